title: FLIR aligned
about: |
  Faster R-CNN R50-FPN from ImageNet weights, with MMDetection's 1x schedule for every row.
  COCO AP on the published validation split, which is our test split. Validation is runs of training frames.
rows:
  rgb: {config: mm_configs/flir-aligned/rgb_r50.py}
  thermal: {config: mm_configs/flir-aligned/thermal_r50.py}
  early: {config: mm_configs/flir-aligned/early_r50.py}
  middle: {config: mm_configs/flir-aligned/middle_r50.py}
  late-pool: {rule: pool, sources: [rgb, thermal]}
  late-nms: {rule: nms, sources: [rgb, thermal]}
  late-average: {rule: average, sources: [rgb, thermal]}
  late-bayes: {rule: bayes, sources: [rgb, thermal]}
  late-wbf: {rule: wbf, sources: [rgb, thermal]}
  late-consensus: {rule: consensus, sources: [rgb, thermal]}
  late-bayes-three-way: {rule: bayes, sources: [thermal, early, middle]}
