title: MSRS, 391 RGB-thermal pairs
rows:
  early: {config: mm_configs/msrs/early_r18.py}
