title: MSRS, 391 RGB-thermal pairs, from COCO features
about: |
  The frames, heads and schedule of the msrs study, with the ResNet-50 of a DETR that was trained on COCO, and new layers
  at the full learning rate. Every row has the same recipe, which was chosen on validation for middle fusion alone. The
  row middle sums the streams after stage 2.
baseline: [rgb, thermal]
seed_variance_from: msrs
rows:
  middle: {config: mm_configs/msrs/middle_strong.py}
  rgb: {config: mm_configs/msrs/rgb_strong.py}
  thermal: {config: mm_configs/msrs/thermal_strong.py}
  middle-robust:
    config: mm_configs/msrs/middle_robust.py
    sweep: true
    note: trained with dark and shifted sensors
