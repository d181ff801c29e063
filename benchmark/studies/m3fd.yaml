title: M3FD
about: |
  Faster R-CNN R50-FPN from ImageNet weights, with MMDetection's 1x schedule for every row.
  COCO AP. Validation is runs of 100 frames. So is test, unless the source has the toolkit's lists, and scores then do
  not compare with published ones.
rows:
  rgb: {config: mm_configs/m3fd/rgb_r50.py}
  thermal: {config: mm_configs/m3fd/thermal_r50.py}
  early: {config: mm_configs/m3fd/early_r50.py}
  middle: {config: mm_configs/m3fd/middle_r50.py}
  late-pool: {rule: pool, sources: [rgb, thermal]}
  late-nms: {rule: nms, sources: [rgb, thermal]}
  late-average: {rule: average, sources: [rgb, thermal]}
  late-bayes: {rule: bayes, sources: [rgb, thermal]}
  late-wbf: {rule: wbf, sources: [rgb, thermal]}
  late-consensus: {rule: consensus, sources: [rgb, thermal]}
  late-bayes-three-way: {rule: bayes, sources: [thermal, early, middle]}
