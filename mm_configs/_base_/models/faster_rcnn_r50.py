"""Paper size: MMDetection's Faster R-CNN R50-FPN, for a GPU."""

_base_ = "mmdet::_base_/models/faster-rcnn_r50_fpn.py"

assigner = dict(type="IgnoreAwareAssigner", ignore_iof_thr=0.5)
model = dict(
    type="FusionDetector",
    detector="FasterRCNN",
    layers="fast",
    precision="auto",
    new_layer_rate="full",
    data_preprocessor=dict(_delete_=True, type="ModalityPreprocessor", pad_size_divisor=32),
    backbone=dict(init_cfg=dict(type="Pretrained", checkpoint="hf://timm/resnet50.tv_in1k")),
    roi_head=dict(bbox_head=dict(type="PosteriorBBoxHead")),
    train_cfg=dict(rpn=dict(assigner=assigner), rcnn=dict(assigner=assigner)),
    # Late fusion needs the weak detections too.
    test_cfg=dict(rcnn=dict(score_thr=0.01)),
)
del assigner
