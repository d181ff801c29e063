about: |
  Teledyne FLIR ADAS, version 1: 640x512 thermal frames with labels, and RGB frames from other cameras, not aligned.
  From flir.com, whose licence forbids redistribution. The published val split is our test split.
classes: [person, bicycle, car]
drop: [dog]
modalities:
  thermal: {files: "{split}/thermal_8_bit/{name}", channels: 1}
  rgb:
    files: "{split}/RGB/{name}"
    channels: 3
    optional: true
    alone: false
    # The thermal camera's view: offset (158, 148) and scale 2.479, as measured by github.com/SamVadidar/RGBT.
    windows: {1800x1600: [158, 148, 1745, 1417]}
    registration: resize # the other RGB cameras, whose views have not been measured, as ProbEn treats them all
labels: "{split}/thermal_annotations.json"
splits:
  train: {published: "8,862"}
  test: {folder: val, published: "1,366"}
run_length: 100
refuse:
  images_thermal_train: &v2 >-
    this is FLIR ADAS version 2, whose training and validation images are not RGB-thermal pairs, so nothing can be
    fused. Use version 1 (flir-v1) or its aligned subset (flir-aligned).
  "{folder}/images_thermal_train": *v2
