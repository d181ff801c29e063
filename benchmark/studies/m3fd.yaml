title: M3FD
about: |
  Faster R-CNN R50-FPN from COCO weights, with MMDetection's 1x schedule for every row.
  COCO AP. Validation is runs of 100 frames. So is test, unless the source has the toolkit's lists, and scores then do
  not compare with published ones.
baseline: [rgb, thermal]
config_folder: mm_configs/m3fd
rows: rows/rgb-thermal.yaml
