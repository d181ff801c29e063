title: "isaid1500: one mask at a time (Table II)"
about: |
  Each row is given one class's shifted mask, as an Eq. 1 map, with one seed. The recipe, and the rows base and rgb, are
  those of Table I. The masks are made from the labels, so a row's gain in its own class comes from shifted labels.

  A row with a mask differs from rgb in two more ways. It trains its first convolution, and, because shifting a mask
  draws a random number, it trains on other crops. The control other-image shares both, and the second heat map is
  against it. The gain in helicopter is not due to a mask, as the control has most of it. Read each cell against the
  spread below it, which is rough: it comes from three seeds.

  **This fine-tune learns very little from masks**, even from masks in place, so a tie here does not show that a mask is
  of no use.
heat_map: isaid1500
seed_variance_from: isaid1500
baseline: rgb
rows:
  base: {config: mm_configs/isaid1500/rgb_r18.py, note: what every other row starts from}
  rgb: &tuned {config: mm_configs/isaid1500/rgb_r18.py, start: base, cfg_options: {train_cfg.max_epochs: 2, optim_wrapper.optimizer.lr: 0.0002}}
  plane: &one {<<: *tuned, config: mm_configs/isaid1500/early_one_mask_r18.py, maps: {classes: [plane]}}
  baseball-diamond: {<<: *one, maps: {classes: [baseball-diamond]}}
  bridge: {<<: *one, maps: {classes: [bridge]}}
  ground-track-field: {<<: *one, maps: {classes: [ground-track-field]}}
  small-vehicle: {<<: *one, maps: {classes: [small-vehicle]}}
  large-vehicle: {<<: *one, maps: {classes: [large-vehicle]}}
  ship: {<<: *one, maps: {classes: [ship]}}
  tennis-court: {<<: *one, maps: {classes: [tennis-court]}}
  basketball-court: {<<: *one, maps: {classes: [basketball-court]}}
  storage-tank: {<<: *one, maps: {classes: [storage-tank]}}
  soccer-ball-field: {<<: *one, maps: {classes: [soccer-ball-field]}}
  roundabout: {<<: *one, maps: {classes: [roundabout]}}
  harbor: {<<: *one, maps: {classes: [harbor]}}
  swimming-pool: {<<: *one, maps: {classes: [swimming-pool]}}
  helicopter: {<<: *one, maps: {classes: [helicopter]}}
  other-image: {<<: *one, maps: {classes: [plane], fault: other-image}, control: true, note: another tile's plane mask}
