"""Small size with one stage: RetinaNet on the backbone, neck and anchors of faster_rcnn_r18.py."""

_base_ = "faster_rcnn_r18.py"

model = dict(
    detector="RetinaNet",
    rpn_head=None,
    roi_head=None,
    bbox_head=dict(
        type="RetinaHead",
        in_channels=96,
        feat_channels=96,
        stacked_convs=2,
        norm_cfg=dict(type="GN", num_groups=16),
        anchor_generator=_base_.model.rpn_head.anchor_generator,
        loss_cls=dict(type="FocalLoss", use_sigmoid=True),
        loss_bbox=dict(type="GIoULoss", loss_weight=2.0),
        reg_decoded_bbox=True,
    ),
    train_cfg=dict(
        _delete_=True,
        assigner=dict(type="IgnoreAwareAssigner", pos_iou_thr=0.5, neg_iou_thr=0.4, ignore_iof_thr=0.5),
        sampler=dict(type="PseudoSampler"),
        allowed_border=-1,
        pos_weight=-1,
    ),
    test_cfg=dict(
        _delete_=True, nms_pre=1000, score_thr=0.01, nms=dict(type="nms", iou_threshold=0.5), max_per_img=100
    ),
)
