about: |
  MSRS (Tang et al., PIAFusion, Information Fusion 2022; derived from MFNet): aligned 640x480 RGB-thermal road scenes.
  Images: github.com/Linfeng-Tang/MSRS, 1,444 pairs in train and test.
  Boxes: github.com/Lele-3/MSRS-detection-label. Neither states a licence. Metric: COCO AP50.
classes: [person, bicycle, car]
modalities:
  rgb: {folder: vi, channels: 3}
  thermal: {folder: ir, channels: 1}
labels: labels
background: false # every frame has a label file
tags: {day: "*D", night: "*N"}
