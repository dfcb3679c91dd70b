# Trains on two datasets at once, and validates and tests on Charades-STA.
_base_ = ["ms2dtan_charades-sta_c3d.py"]

_tacos = dict(type="GroundingDataset", ann_file="data/tacos/train.json", features="data/tacos/c3d.hdf5", max_queries=1)
train_dataloader = dict(
    dataset=dict(_delete_=True, type="ConcatDataset", datasets=[_base_.train_dataloader.dataset, _tacos])
)
