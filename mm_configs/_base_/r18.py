"""The small size, for any dataset. The configs that `prepare` writes inherit it."""

_base_ = ["models/faster_rcnn_r18.py", "datasets/object_crops.py", "schedules/adamw_12e.py", "runtime.py"]

# Unlike MMDetection's ClassAwareSampler, it also draws the frames that have no objects.
train_dataloader = dict(sampler=dict(type="BalancedSampler"))
