title: "isaid1500: masks like those of a real map"
about: |
  The trained models of isaid1500-from-start, given worse masks. A quarter of the objects are missing, a quarter are
  copied to a false place, and one in ten absent classes gains such a copy. Each class's mask moves by up to 10 pixels,
  each object by up to 8 more on its own, and outlines are drawn on a grid of 4 pixels. This setting was fixed before
  any method was scored in it. The encoder meets these faults in a fifth of its training frames.

  The masks are still made from the labels, and their faults are random, whereas a real map's need not be. The
  calibrated rows are scored by five-fold cross-validation.
baseline: rgb
config_folder: mm_configs/isaid1500
rows:
  rgb: {config: rgb_r18.py}
  encoder-tuned:
    config: encoder_tuned_r18.py
    start: rgb
    note: rgb after five more epochs with the encoder
    cfg_options:
      val_dataloader.dataset.maps.shift: [0, 0.02]
      val_dataloader.dataset.maps.fault: realistic
      test_dataloader.dataset.maps.shift: [0, 0.02]
      test_dataloader.dataset.maps.fault: realistic
  context: &context {rule: context, sources: [rgb], maps: &realistic {shift: [0, 0.02], fault: realistic}}
  context-propose: &proposing {<<: *context, options: {propose: true, reach: 0.03, judge: false}, calibrate: true}
  encoder-tuned-context: {<<: *proposing, sources: [encoder-tuned]}
  masks-alone: {masks_of: rgb, maps: *realistic, control: true}
