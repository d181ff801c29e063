"""Paper size: MMDetection's Faster R-CNN R50-FPN and its 1x schedule, for a GPU."""

_base_ = ["mmdet::_base_/models/faster-rcnn_r50_fpn.py", "runtime.py"]

assigner = dict(type="IgnoreAwareAssigner", ignore_iof_thr=0.5)
model = dict(
    type="FusionDetector",
    detector="FasterRCNN",
    layers="fast",
    precision="auto",
    data_preprocessor=dict(_delete_=True, type="ModalityPreprocessor", pad_size_divisor=32),
    backbone=dict(init_cfg=dict(type="Pretrained", checkpoint="hf://timm/resnet50.tv_in1k")),
    roi_head=dict(bbox_head=dict(type="PosteriorBBoxHead")),
    train_cfg=dict(rpn=dict(assigner=assigner), rcnn=dict(assigner=assigner)),
    # Late fusion needs the weak detections too.
    test_cfg=dict(rcnn=dict(score_thr=0.01)),
)

resize = dict(type="Resize", scale=(1333, 800), keep_ratio=True)
train_dataloader = dict(
    batch_size=8,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(
        type="ManifestDataset",
        split="train",
        pipeline=[
            dict(type="LoadModalities"),
            dict(type="LoadAnnotations"),
            dict(type="Registered", transforms=[resize, dict(type="RandomFlip", prob=0.5)]),
            dict(type="PackModalities"),
        ],
    ),
)
val_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="ManifestDataset",
        split="val",
        test_mode=True,
        pipeline=[
            dict(type="LoadModalities"),
            dict(type="Registered", transforms=[resize]),
            dict(type="LoadAnnotations"),
            dict(type="PackModalities"),
        ],
    ),
)
test_dataloader = dict(val_dataloader, dataset=dict(val_dataloader["dataset"], split="test"))

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=12, val_interval=1)
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="SGD", lr=0.01, momentum=0.9, weight_decay=1e-4))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, by_epoch=False, end=500),
    dict(type="MultiStepLR", milestones=[8, 11], gamma=0.1),
]
auto_scale_lr = dict(enable=False, base_batch_size=8)
del assigner, resize
