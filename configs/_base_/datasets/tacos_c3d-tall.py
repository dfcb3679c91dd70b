# These rows follow each video's own frame rate, so they are spread evenly over its duration.
_base_ = ["tacos.py"]

data_preprocessor = dict(width=4096, clip_seconds=None)

_features = dict(features="data/tacos/tall_c3d_features.hdf5")
train_dataloader = dict(dataset=_features)
val_dataloader = dict(dataset=_features)
test_dataloader = dict(dataset=_features)
