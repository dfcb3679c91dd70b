_base_ = [
    "../_base_/models/ms2dtan.py",
    "../_base_/datasets/charades-sta_i3d.py",
    "../_base_/schedules/adam_100e.py",
    "../_base_/default_runtime.py",
]
