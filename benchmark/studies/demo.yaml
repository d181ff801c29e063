title: Generated scenes
generated: true
about: |
  Shapes in 128x96 scenes: 400 for training and 100 for validation. At night half of them are invisible in RGB, and
  by day half are invisible in thermal, so neither sensor alone can find more than about three quarters. A tiny
  Faster R-CNN trains from random weights.
baseline: [rgb, thermal]
rows:
  rgb: {config: mm_configs/demo/rgb_tiny.py}
  thermal: {config: mm_configs/demo/thermal_tiny.py}
  early: {config: mm_configs/demo/early_tiny.py}
  middle: {config: mm_configs/demo/middle_tiny.py}
  late-pool: {rule: pool, sources: [rgb, thermal]}
  late-nms: {rule: nms, sources: [rgb, thermal]}
  late-average: {rule: average, sources: [rgb, thermal]}
  late-bayes: {rule: bayes, sources: [rgb, thermal]}
