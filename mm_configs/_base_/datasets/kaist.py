_base_ = ["whole_frames.py", "imagenet_statistics.py"]

classes = ["person"]
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(name="kaist"))
# The miss rate's setting leaves out people under 55 pixels tall and those heavily occluded.
val_evaluator = test_evaluator = dict(metric="miss-rate", setting="reasonable")
