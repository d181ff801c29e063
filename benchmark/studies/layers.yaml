title: Fast layers against the stock ones
about: |
  Early fusion on MSRS, with the recipe and data of the MSRS study, scored on validation. The two sets of layers draw
  different samples from the same seed, so each run is an independent draw. Training times are rough, as the machine
  was shared; docs/speed.md compares speed.
baseline: fast
rows:
  fast: {config: mm_configs/msrs/early_r18.py}
  stock: {config: mm_configs/msrs/early_r18.py, cfg_options: {model.layers: stock, model.precision: fp32}}
