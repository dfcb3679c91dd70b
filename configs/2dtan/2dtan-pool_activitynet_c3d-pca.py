_base_ = [
    "../_base_/models/2dtan.py",
    "../_base_/datasets/activitynet_c3d-pca.py",
    "../_base_/schedules/adam-clip_100e.py",
    "../_base_/default_runtime.py",
]

model = dict(
    time_axis=dict(clips=64, clip_pool=4),
    neck=dict(scales=3),
    head=dict(context=dict(kernel=9, layers=4)),
    decoder=dict(iou_threshold=0.5),
)
