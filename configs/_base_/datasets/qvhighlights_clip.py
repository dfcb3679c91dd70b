_base_ = ["qvhighlights.py"]

data_preprocessor = dict(width=512, clip_seconds=2.0)

_features = dict(features="data/qvhighlights/clip_features")
train_dataloader = dict(dataset=_features)
val_dataloader = dict(dataset=_features)
test_dataloader = dict(dataset=_features)
