about: |
  1,500 tiles of 512x512 from iSAID (Waqas Zamir et al., 2019) on DOTA (Xia et al., 2018), as cut by
  github.com/mihajlov39547/iSAID-Sliced-512. Academic use only.
classes:
  [plane, baseball-diamond, bridge, ground-track-field, small-vehicle, large-vehicle, ship, tennis-court,
   basketball-court, storage-tank, soccer-ball-field, roundabout, harbor, swimming-pool, helicopter]
modalities:
  rgb: {folder: images, channels: 3}
labels: labelTxt
text_labels: dota
metric: voc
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
