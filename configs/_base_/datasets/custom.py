# Your own data. `mstan train` fills in the files and the features from its flags.
data_preprocessor = dict(width=None, clip_seconds=None, clip_pool=1)

train_dataloader = dict(
    batch_size=32,
    num_workers=0,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="GroundingDataset", ann_file=None, features=None, max_queries=1),
)
val_dataloader = dict(
    batch_size=32,
    num_workers=0,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="GroundingDataset", ann_file=None, features=None, test_mode=True),
)
test_dataloader = dict(
    batch_size=32,
    num_workers=0,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="GroundingDataset", ann_file=None, features=None, test_mode=True),
)
val_evaluator = dict(type="GroundingMetric", ties="miss")
test_evaluator = dict(type="GroundingMetric", ties="miss")
