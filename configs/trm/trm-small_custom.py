_base_ = [
    "../_base_/models/trm.py",
    "../_base_/datasets/custom.py",
    "../_base_/schedules/trm_18e.py",
    "../_base_/default_runtime.py",
]

model = dict(
    tidy_queries=True,
    backbone=dict(channels=128),
    text_backbone=dict(frozen=True),
    head=dict(context=dict(kernel=5, layers=4), joint_channels=128),
)
optim_wrapper = dict(optimizer=dict(lr=1e-3), paramwise_cfg=None)
train_dataloader = dict(batch_size=12, dataset=dict(max_queries=64))
