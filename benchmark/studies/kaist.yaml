title: KAIST
about: |
  Faster R-CNN R50-FPN from COCO weights, with MMDetection's 1x schedule for every row.
  Log-average miss rate, reasonable setting. Validation is whole training videos.
baseline: [rgb, thermal]
config_folder: mm_configs/kaist
rows: rows/rgb-thermal.yaml
