title: FLIR aligned
about: |
  Faster R-CNN R50-FPN from COCO weights, with MMDetection's 1x schedule for every row.
  COCO AP on the published validation split, which is our test split. Validation is runs of training frames.
baseline: [rgb, thermal]
config_folder: mm_configs/flir-aligned
rows: rows/rgb-thermal.yaml
