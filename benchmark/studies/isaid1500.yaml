title: "isaid1500: aerial tiles with misaligned masks (Table I)"
about: |
  Faster R-CNN with ResNet-18 on 900 tiles of 512x512; VOC AP on 200 validation and 400 test tiles. The row base trains
  on RGB for 14 epochs from ImageNet weights. Every other trained row, rgb included, is the same seed's base after two
  more epochs. Each class's mask is shifted by 5 to 10% of the width. Direct rows get all 15 masks, and indirect rows
  harbor, bridge and roundabout. An early row also trains its first convolution, which rgb keeps frozen; the controls
  presence and other-image share that.

  The masks are made from the labels, so the direct rows and context are shown shifted labels even when they are scored.
  Real masks are less exact, and will give less. The splits are only roughly scene-disjoint, and the scores do not
  compare with published DOTA scores.

  Chosen on validation, with seed 0: the RGB recipe, of five begun (one was finished); the fine-tuning rate and the
  maps' scale, of two settings; Eq. 2's values, of the three shown; and the evidence that context weighs. Its weights
  are fitted on validation and scored there by five-fold cross-validation.

  **This fine-tune learns very little from masks.** With the masks in place, its control unshifted stays far below the
  masks with no detector in isaid1500-from-start. So the early and middle rows say little about the paper's method.
baseline: rgb
rows:
  base: {config: mm_configs/isaid1500/rgb_r18.py, note: what every other row starts from}
  rgb: &tuned
    config: mm_configs/isaid1500/rgb_r18.py
    start: base
    cfg_options: {train_cfg.max_epochs: 2, optim_wrapper.optimizer.lr: 0.0002}
  binary: {<<: *tuned, config: mm_configs/isaid1500/early_binary_r18.py}
  eq1: {<<: *tuned, config: mm_configs/isaid1500/early_distance_r18.py}
  eq2: {<<: *tuned, config: mm_configs/isaid1500/early_neighbourhood_r18.py, note: "the authors' alpha 1, radius 5"}
  eq2-chosen:
    <<: &once
      <<: *tuned
      config: mm_configs/isaid1500/early_neighbourhood_wide_r18.py
      note: alpha 0.1, radius 25
      single_seed: true
    sweep: [maps]
  eq2-widest: {<<: *once, maps: {alpha: 0.02, radius: 50}, note: "alpha 0.02, radius 50"}
  binary-indirect: &plain {<<: *tuned, config: mm_configs/isaid1500/early_binary_indirect_r18.py, single_seed: true}
  eq1-indirect: {<<: *plain, config: mm_configs/isaid1500/early_distance_indirect_r18.py}
  eq2-indirect: {<<: *plain, config: mm_configs/isaid1500/early_neighbourhood_indirect_r18.py}
  eq2-chosen-indirect: {<<: *once, config: mm_configs/isaid1500/early_neighbourhood_wide_indirect_r18.py}
  middle: {<<: *plain, config: mm_configs/isaid1500/middle_r18.py}
  maps: {<<: *plain, config: mm_configs/isaid1500/maps_r18.py}
  late-pool: {rule: pool, sources: [rgb, maps]}
  late-nms: {rule: nms, sources: [rgb, maps]}
  late-average: {rule: average, sources: [rgb, maps]}
  late-bayes: {rule: bayes, sources: [rgb, maps]}
  late-wbf: {rule: wbf, sources: [rgb, maps]}
  late-consensus: {rule: consensus, sources: [rgb, maps]}
  shift-prior: {<<: *plain, config: mm_configs/isaid1500/early_shift_prior_r18.py}
  context: &context
    rule: context
    sources: [rgb]
    calibrate: true
    options: {judge: false}
    maps: {shift: [0.05, 0.1]}
    sweep: [maps]
  context-propose:
    <<: *context
    options: &proposing {judge: false, propose: true, everywhere: false}
    note: adding the masks' uncovered objects
  unshifted:
    <<: *plain
    config: mm_configs/isaid1500/early_binary_r18.py
    maps: {shift: [0, 0]}
    control: true
    note: masks in place
  realigned: {realign: unshifted, by: rgb}
  presence:
    <<: *tuned
    config: mm_configs/isaid1500/early_binary_r18.py
    maps: {method: presence}
    control: true
    note: a constant map for each class that is present
  other-image:
    <<: *plain
    config: mm_configs/isaid1500/early_distance_r18.py
    maps: {fault: other-image}
    control: true
    note: another tile's masks
  context-presence:
    <<: &check {<<: *context, sweep: false, control: true}
    options: {judge: false, reach: 0, visible: 0, inside: 0, around: 0, overlap: 0, beaten: 0}
    note: knowing only which classes are present
  context-other-image: &blind
    <<: *check
    maps: {shift: [0.05, 0.1], fault: other-image}
    note: fitted on and given another tile's masks
  context-propose-other-image: {<<: *blind, options: *proposing}
