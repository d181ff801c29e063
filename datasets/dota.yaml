about: |
  DOTA (Xia et al., CVPR 2018), with masks from iSAID (Waqas Zamir et al., CVPR Workshops 2019). captain-whu.github.io.
  Academic use only. The classes are those of version 1.0, which are the ones that iSAID has masks for.
classes:
  [plane, baseball-diamond, bridge, ground-track-field, small-vehicle, large-vehicle, ship, tennis-court,
   basketball-court, storage-tank, soccer-ball-field, roundabout, harbor, swimming-pool, helicopter]
drop: [container-crane, airport, helipad]
modalities:
  rgb:
    folder: [images, images/part*/images, images/part*, images/images]
    channels: 3
options:
  labels: [labelTxt, labelTxt-v1.0, labelTxt-v1.5, labelTxt-v2.0]
labels:
  - "{split}/$labels/labelTxt/{name}"
  - "{split}/$labels/DOTA-v1.5_{split}/{name}"
  - "{split}/$labels/DOTA-v2.0_{split}/{name}"
  - "{split}/$labels/{name}"
text_labels: dota
splits: # the scenes that version 2.0 adds have no labels in the earlier ones
  train: {list: labelled, published: "1,411 in version 1"}
  val: {list: labelled, published: "458 in version 1"}
test_from_val: 3
unlabelled: test
resize: 1024
metric: voc07
skip_with_masks: [P1527, P1530] # as iSAID's devkit does
skip_without_masks: true # iSAID lacks the scenes that version 2.0 adds
mask_colours:
  plane: [0, 127, 255]
  baseball-diamond: [0, 63, 0]
  bridge: [0, 127, 63]
  ground-track-field: [0, 63, 255]
  small-vehicle: [0, 0, 127]
  large-vehicle: [0, 127, 127]
  ship: [0, 0, 63]
  tennis-court: [0, 63, 127]
  basketball-court: [0, 63, 191]
  storage-tank: [0, 63, 63]
  soccer-ball-field: [0, 127, 191]
  roundabout: [0, 191, 127]
  harbor: [0, 100, 155]
  swimming-pool: [0, 0, 255]
  helicopter: [0, 0, 191]
