_base_ = [
    "../_base_/models/2dtan.py",
    "../_base_/datasets/tacos_c3d-tall.py",
    "../_base_/schedules/adam-clip_100e.py",
    "../_base_/default_runtime.py",
]

model = dict(
    time_axis=dict(clips=128, clip_pool=2),
    neck=dict(scales=4),
    losses=dict(iou=dict(min_iou=0.3, max_iou=0.7)),
    decoder=dict(iou_threshold=0.4),
)
