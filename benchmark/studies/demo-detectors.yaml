title: Stock detectors on generated scenes
about: |
  RTMDet, YOLOX, DINO and Cascade R-CNN from their stock configs, made small and trained from random weights. It shows
  that each learns early and middle fusion. The schedules differ, so it does not rank the detectors.
generated: true
baseline: early-rtmdet
config_folder: mm_configs/demo
rows:
  early-rtmdet: {config: early_rtmdet.py, sweep: true}
  middle-rtmdet:
    config: early_rtmdet.py
    cfg_options: &middle {model.streams: [[rgb], [thermal]], model.merge_stage: 2}
  early-yolox: {config: early_yolox.py}
  middle-yolox: {config: early_yolox.py, cfg_options: *middle}
  early-cascade-rcnn: {config: early_cascade_rcnn.py}
  middle-cascade-rcnn: {config: early_cascade_rcnn.py, cfg_options: *middle}
  early-dino: {config: early_dino.py}
  middle-dino: {config: early_dino.py, cfg_options: *middle}
