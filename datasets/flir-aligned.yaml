about: |
  The pairs of FLIR ADAS version 1 that Zhang et al. aligned (Cyclic Fuse-and-Refine, ICIP 2020), 640x512, under FLIR's
  licence. The published validation split is our test split.
classes: [person, bicycle, car]
drop: [dog]
modalities:
  rgb: {files: "JPEGImages/{name}_RGB", channels: 3}
  thermal: {files: "JPEGImages/{name}_PreviewData", channels: 1}
labels: "Annotations/{name}_PreviewData.xml"
splits:
  train: {list: [align_train.txt, ImageSets/Main/align_train.txt], published: "4,129"}
  test: {list: [align_validation.txt, ImageSets/Main/align_validation.txt], published: "1,013"}
run_length: 100
refuse:
  images_thermal_train: &v2 >-
    this is FLIR ADAS version 2, whose training and validation images are not RGB-thermal pairs, so nothing can be
    fused. Use version 1 (flir-v1) or its aligned subset (flir-aligned).
  "{folder}/images_thermal_train": *v2
  train/thermal_8_bit: this is FLIR ADAS version 1, which is not aligned. Prepare it as flir-v1.
