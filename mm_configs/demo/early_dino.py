"""Stock DINO, made shallow enough to learn the generated scenes from random weights."""

_base_ = "mmdet::dino/dino-4scale_r50_8xb2-12e_coco.py"
from fusion_heads.stock import to_fusion

to_fusion(_base_, "demo", streams=[["rgb", "thermal"]], epochs=6, image_scale=0.12)
model = dict(
    num_queries=20,
    backbone=dict(
        depth=18,
        base_channels=16,
        frozen_stages=-1,
        norm_eval=False,
        norm_cfg=dict(requires_grad=True),
        init_cfg=None,
    ),
    neck=dict(in_channels=[32, 64, 128]),
    encoder=dict(num_layers=1, layer_cfg=dict(ffn_cfg=dict(feedforward_channels=128))),
    decoder=dict(num_layers=1, layer_cfg=dict(ffn_cfg=dict(feedforward_channels=128))),
    dn_cfg=dict(group_cfg=dict(num_dn_queries=10)),
    test_cfg=dict(max_per_img=20),
)
train_dataloader = dict(batch_size=4)
optim_wrapper = dict(optimizer=dict(lr=6e-4), paramwise_cfg=dict(custom_keys={"backbone": dict(lr_mult=3)}))
