# These rows follow each video's own frame rate, so they are spread evenly over its duration.
_base_ = ["activitynet.py"]

data_preprocessor = dict(width=500, clip_seconds=None)

_features = dict(features="data/activitynet/sub_activitynet_v1-3.c3d.hdf5")
train_dataloader = dict(dataset=_features)
val_dataloader = dict(dataset=_features)
test_dataloader = dict(dataset=_features)
