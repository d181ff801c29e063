title: MSRS, 391 RGB-thermal pairs
rows:
  middle: {config: mm_configs/msrs/middle_r18.py}
  thermal: {config: mm_configs/msrs/thermal_r18.py}
  rgb: {config: mm_configs/msrs/rgb_r18.py}
