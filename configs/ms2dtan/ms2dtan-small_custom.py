_base_ = [
    "../_base_/models/ms2dtan-small.py",
    "../_base_/datasets/custom.py",
    "../_base_/schedules/adam_100e.py",
    "../_base_/default_runtime.py",
]

train_cfg = dict(max_epochs=14)
fit_scales = True
