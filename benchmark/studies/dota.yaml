title: "DOTA with misaligned masks (Table I)"
about: |
  Faster R-CNN R50-FPN from COCO weights, 50 epochs, as in El Hafyani et al.; VOC07 AP on whole scenes. Each class's mask
  is shifted by 5 to 10% of the width. Direct rows get all 15 masks, and indirect rows harbor, bridge and roundabout.
  The masks are made from the labels, so the direct rows and context are shown shifted labels even when they are scored.
baseline: rgb
rows:
  rgb: {config: mm_configs/dota/rgb_r50.py}
  binary: {config: mm_configs/dota/early_binary_r50.py}
  eq1: {config: mm_configs/dota/early_distance_r50.py, sweep: [maps]}
  eq2: {config: mm_configs/dota/early_neighbourhood_r50.py}
  eq2-wide: {config: mm_configs/dota/early_neighbourhood_wide_r50.py}
  binary-indirect: {config: mm_configs/dota/early_binary_indirect_r50.py}
  eq1-indirect: {config: mm_configs/dota/early_distance_indirect_r50.py}
  eq2-indirect: {config: mm_configs/dota/early_neighbourhood_indirect_r50.py}
  eq2-wide-indirect: {config: mm_configs/dota/early_neighbourhood_wide_indirect_r50.py}
  middle: {config: mm_configs/dota/middle_r50.py}
  maps: {config: mm_configs/dota/maps_r50.py}
  late-nms: {rule: nms, sources: [rgb, maps]}
  late-bayes: {rule: bayes, sources: [rgb, maps]}
  late-consensus: {rule: consensus, sources: [rgb, maps]}
  shift-prior: {config: mm_configs/dota/early_shift_prior_r50.py}
  encoder: {config: mm_configs/dota/encoder_binary_r50.py, sweep: [maps]}
  encoder-eq1: {config: mm_configs/dota/encoder_distance_r50.py}
  encoder-eq2: {config: mm_configs/dota/encoder_neighbourhood_r50.py}
  context: {rule: context, sources: [rgb], maps: &shifted {shift: [0.05, 0.1]}, calibrate: true, sweep: [maps]}
  context-propose: {rule: context, sources: [rgb], maps: *shifted, options: {propose: true}, calibrate: true, sweep: [maps]}
  unshifted: {config: mm_configs/dota/early_binary_r50.py, maps: {shift: [0, 0]}, control: true}
  masks-alone: {masks_of: rgb, maps: *shifted, control: true}
  masks-alone-unshifted: {masks_of: rgb, control: true}
  realigned: {realign: unshifted, by: rgb}
  presence: {config: mm_configs/dota/early_binary_r50.py, maps: {method: presence}, control: true}
  other-image: {config: mm_configs/dota/early_distance_r50.py, maps: {fault: other-image}, control: true}
