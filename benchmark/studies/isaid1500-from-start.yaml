title: "isaid1500: misaligned masks, learned from the start (Table I)"
about: |
  Faster R-CNN with ResNet-18 on 900 tiles of 512x512; VOC AP on 200 validation tiles. Every trained row starts from
  ImageNet weights and trains for 14 epochs, with its masks from the first step. The exception is encoder-tuned, which
  has five epochs more than rgb, and whose model the encoder's controls use. Each class's mask is shifted by 5 to
  10% of the width. Direct rows get all 15 masks, and indirect rows harbor, bridge and roundabout.

  The masks are made from the labels, so the rows with masks are shown shifted labels even when they are scored. The
  rows masks-alone have no detector, and show how much of a gain is the labels. The control encoder-empty keeps
  whatever the further epochs and the encoder's own two losses give without masks.

  The calibrated rows are scored by five-fold cross-validation. The others use the defaults of context, which were
  chosen on this validation split and are not cross-validated.
baseline: rgb
config_folder: mm_configs/isaid1500
rows:
  rgb: {config: rgb_r18.py}
  binary: {config: early_binary_r18.py}
  eq1: {config: early_distance_r18.py}
  eq2: {config: early_neighbourhood_r18.py}
  binary-indirect: {config: early_binary_indirect_r18.py}
  eq1-indirect: {config: early_distance_indirect_r18.py}
  eq2-indirect: {config: early_neighbourhood_indirect_r18.py}
  encoder: {config: encoder_binary_r18.py}
  encoder-eq1: {config: encoder_distance_r18.py}
  encoder-eq2: {config: encoder_neighbourhood_r18.py}
  encoder-tuned: &tuned {config: encoder_tuned_r18.py, start: rgb, note: rgb after five more epochs with the encoder}
  context: &context {rule: context, sources: [rgb], maps: &shifted {shift: [0.05, 0.1]}}
  context-propose: &proposing {<<: *context, options: {propose: true, judge: false}, calibrate: true}
  encoder-tuned-context: {<<: *proposing, sources: [encoder-tuned]}

  unshifted: {config: early_binary_r18.py, maps: {shift: [0, 0]}, control: true, note: masks in place}
  masks-alone: {masks_of: rgb, maps: *shifted, control: true}
  masks-alone-unshifted: {masks_of: rgb, control: true, note: masks in place}

  # Poor masks, for context at its defaults and for the model of encoder-tuned.
  context-other-image:
    <<: &poor {<<: *context, control: true}
    maps: {<<: *shifted, fault: other-image}
    note: another tile's masks
  context-half-wrong: {<<: *poor, maps: {<<: *shifted, fault: half-wrong}, note: another tile's masks in half of the tiles}
  context-empty: {<<: *poor, maps: {fault: empty}, note: empty masks}
  context-one-layer: {<<: *poor, maps: {<<: *shifted, fault: one-layer}, note: masks of planes only}
  context-far: {<<: *poor, maps: {shift: [0.2, 0.2]}, note: a shift of 20%}
  encoder-other-image:
    <<: &encoder {<<: *tuned, control: true}
    cfg_options: {val_dataloader.dataset.maps.fault: other-image, test_dataloader.dataset.maps.fault: other-image}
    note: another tile's masks
  encoder-half-wrong:
    <<: *encoder
    cfg_options: {val_dataloader.dataset.maps.fault: half-wrong, test_dataloader.dataset.maps.fault: half-wrong}
    note: another tile's masks in half of the tiles
  encoder-empty:
    <<: *encoder
    cfg_options: {val_dataloader.dataset.maps.fault: empty, test_dataloader.dataset.maps.fault: empty}
    note: empty masks
  encoder-one-layer:
    <<: *encoder
    cfg_options: {val_dataloader.dataset.maps.fault: one-layer, test_dataloader.dataset.maps.fault: one-layer}
    note: masks of planes only
  encoder-far:
    <<: *encoder
    cfg_options: {val_dataloader.dataset.maps.shift: [0.2, 0.2], test_dataloader.dataset.maps.shift: [0.2, 0.2]}
    note: a shift of 20%
