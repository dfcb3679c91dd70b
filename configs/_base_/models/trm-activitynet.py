_base_ = ["trm.py"]

model = dict(
    time_axis=dict(clips=64, clip_pool=4),
    neck=dict(scales=3, anchors=16),
    head=dict(context=dict(kernel=9, layers=4), joint_channels=256, phrase_branch=dict(weight=0.1, dropout=0.0)),
    losses=dict(
        consistency=dict(area_iou=0.2),
        exclusiveness=dict(area_iou=0.2),
        contrastive=dict(area_iou=0.2, margin=0.3, weight=0.01),
    ),
)
