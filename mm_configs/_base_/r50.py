"""The paper size, for any dataset. The configs that `prepare` writes inherit it."""

_base_ = ["models/faster_rcnn_r50_coco.py", "datasets/whole_frames.py", "schedules/sgd_1x.py"]
