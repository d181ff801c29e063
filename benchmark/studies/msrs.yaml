title: MSRS, 391 RGB-thermal pairs
rows:
  rgb: {config: mm_configs/msrs/rgb_r18.py}
  thermal: {config: mm_configs/msrs/thermal_r18.py}
  early: {config: mm_configs/msrs/early_r18.py}
  middle: {config: mm_configs/msrs/middle_r18.py}
  late-pool: {rule: pool, sources: [rgb, thermal]}
  late-nms: {rule: nms, sources: [rgb, thermal]}
  late-average: {rule: average, sources: [rgb, thermal]}
  late-bayes: {rule: bayes, sources: [rgb, thermal]}
