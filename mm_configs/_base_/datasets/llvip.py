_base_ = ["whole_frames.py", "imagenet_statistics.py"]

classes = ["person"]
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(name="llvip"))
