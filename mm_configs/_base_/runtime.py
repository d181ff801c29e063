custom_imports = dict(imports=["fusion_heads.models"])
runner_type = "FusionRunner"
default_scope = "mmdet"

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50),
    # Two, because MMEngine deletes the oldest checkpoint before it writes the next.
    checkpoint=dict(type="CheckpointHook", interval=1, max_keep_ckpts=2),
    visualization=dict(type="PanelVisualizationHook"),
)
visualizer = dict(type="DetLocalVisualizer", vis_backends=[dict(type="LocalVisBackend")], name="visualizer")
env_cfg = dict(mp_cfg=dict(mp_start_method="fork", opencv_num_threads=0), dist_cfg=dict(backend="nccl"))
randomness = dict(seed=0)
load_from = None
resume = False
