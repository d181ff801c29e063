_base_ = "early_r18.py"

model = dict(data_preprocessor=dict(dropout=0.3))
