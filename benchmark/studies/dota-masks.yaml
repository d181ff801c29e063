title: "DOTA: one mask at a time (Table II)"
about: |
  Each row is given one class's shifted mask, as an Eq. 1 map, with the recipe of Table I. The masks are made from the
  labels, so a row's gain in its own class comes from shifted labels.
heat_map: dota
seed_variance_from: dota
baseline: rgb
rows:
  rgb: {config: mm_configs/dota/rgb_r50.py}
  plane: {config: mm_configs/dota/early_one_mask_r50.py, maps: {classes: [plane]}}
  baseball-diamond: {config: mm_configs/dota/early_one_mask_r50.py, maps: {classes: [baseball-diamond]}}
  bridge: {config: mm_configs/dota/early_one_mask_r50.py, maps: {classes: [bridge]}}
  ground-track-field: {config: mm_configs/dota/early_one_mask_r50.py, maps: {classes: [ground-track-field]}}
  small-vehicle: {config: mm_configs/dota/early_one_mask_r50.py, maps: {classes: [small-vehicle]}}
  large-vehicle: {config: mm_configs/dota/early_one_mask_r50.py, maps: {classes: [large-vehicle]}}
  ship: {config: mm_configs/dota/early_one_mask_r50.py, maps: {classes: [ship]}}
  tennis-court: {config: mm_configs/dota/early_one_mask_r50.py, maps: {classes: [tennis-court]}}
  basketball-court: {config: mm_configs/dota/early_one_mask_r50.py, maps: {classes: [basketball-court]}}
  storage-tank: {config: mm_configs/dota/early_one_mask_r50.py, maps: {classes: [storage-tank]}}
  soccer-ball-field: {config: mm_configs/dota/early_one_mask_r50.py, maps: {classes: [soccer-ball-field]}}
  roundabout: {config: mm_configs/dota/early_one_mask_r50.py, maps: {classes: [roundabout]}}
  harbor: {config: mm_configs/dota/early_one_mask_r50.py, maps: {classes: [harbor]}}
  swimming-pool: {config: mm_configs/dota/early_one_mask_r50.py, maps: {classes: [swimming-pool]}}
  helicopter: {config: mm_configs/dota/early_one_mask_r50.py, maps: {classes: [helicopter]}}
  other-image: {config: mm_configs/dota/early_one_mask_r50.py, maps: {classes: [plane], fault: other-image}, control: true}
