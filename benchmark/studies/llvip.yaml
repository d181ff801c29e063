title: LLVIP
about: |
  Faster R-CNN R50-FPN from COCO weights, with MMDetection's 1x schedule for every row.
  COCO AP. Validation is whole locations of the training split.
baseline: [rgb, thermal]
config_folder: mm_configs/llvip
rows: rows/rgb-thermal.yaml
