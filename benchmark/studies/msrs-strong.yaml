title: MSRS, 391 RGB-thermal pairs, from COCO features
about: |
  The frames, heads and schedule of the msrs study, with the ResNet-50 of a DETR that was trained on COCO.
seed_variance_from: msrs
rows:
  middle: {config: mm_configs/msrs/middle_strong.py}
