title: FLIR ADAS v1
about: |
  Faster R-CNN R50-FPN from COCO weights, with MMDetection's 1x schedule for every row.
  COCO AP on the published val split, which is our test split. Validation is runs of training frames.
  RGB is cropped to the thermal view, and black where it is missing or from another camera.
baseline: thermal
rows:
  thermal: {config: mm_configs/flir-v1/thermal_r50.py}
  early: {config: mm_configs/flir-v1/early_r50.py}
  middle: {config: mm_configs/flir-v1/middle_r50.py}
  late-pool: {rule: pool, sources: [thermal, early, middle]}
  late-nms: {rule: nms, sources: [thermal, early, middle]}
  late-average: {rule: average, sources: [thermal, early, middle]}
  late-bayes: {rule: bayes, sources: [thermal, early, middle]}
  late-wbf: {rule: wbf, sources: [thermal, early, middle]}
  late-consensus: {rule: consensus, sources: [thermal, early, middle]}
