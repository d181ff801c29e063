about: |
  KAIST Multispectral Pedestrian Benchmark (Hwang et al., CVPR 2015): aligned 640x512 RGB-thermal driving videos.
  github.com/SoonminHwang/rgbt-ped-detection. CC BY-NC-SA 4.0.
classes: [person]
ignore: [people, "person?", "person?a", cyclist]
modalities:
  rgb: {files: "images/{set}/{video}/visible/{frame}", channels: 3}
  thermal: {files: "images/{set}/{video}/lwir/{frame}", channels: 1}
options:
  train_list: imageSets/train-all-02.txt
  train_labels: [annotations-xml-new, annotations-xml-new-sanitized, sanitized_annotations, annotations_paired]
  test_labels:
    [annotations-xml-new, KAIST_annotation.json, kaist_annotations_test20.json, annotations-xml-new-sanitized,
     annotations_paired]
  paired_side: [lwir, visible]
text_labels: bbgt
labels:
  - $train_labels/{set}/{video}/{frame}
  - $train_labels/{set}_{video}_{frame}
  - $train_labels/{set}/{video}/$paired_side/{frame}
splits:
  train:
    list: $train_list
    only: &training_sets "set0[0-5]/*" # label folders often cover the test sets too
    unlisted: *training_sets
    published: 25,086 in train-all-02.txt; 7,601 with sanitized labels
  test:
    list: imageSets/test-all-20.txt
    unlisted: ["set0[6-9]/*[13579]9", "set1[01]/*[13579]9"] # every twentieth frame, as in that list
    first_id: 0 # as in the evaluation JSON
    labels:
      - $test_labels/{set}/{video}/{frame}
      - $test_labels/{set}_{video}_{frame}
      - $test_labels/{set}/{video}/$paired_side/{frame}
      - $test_labels
    published: 2,252 (1,455 day, 797 night)
video: 'set\d\d/V\d+'
tags: {day: "set0[012678]/*", night: ["set0[3459]/*", "set1[01]/*"]}
metric: miss-rate
