name: released
title: Generated scenes
generated: true
cfg_options:
  train_cfg.max_epochs: 40
  optim_wrapper.optimizer.lr: 0.01
  model.precision: fp32
  model.layers: stock
  model.backbone.base_channels: 2
  model.backbone.stem_channels: 2
  model.neck.in_channels: [4, 8]
  model.neck.out_channels: 8
  model.neck.norm_cfg.num_groups: 2
  model.rpn_head.in_channels: 8
  model.rpn_head.feat_channels: 8
  model.roi_head.bbox_roi_extractor.out_channels: 8
  model.roi_head.bbox_head.in_channels: 8
  model.roi_head.bbox_head.fc_out_channels: 12
  model.test_cfg.rcnn.max_per_img: 10
rows:
  early: {config: mm_configs/demo/early_tiny.py}
  late: {rule: bayes, sources: [early]}
