_base_ = [
    "../_base_/models/mstrm.py",
    "../_base_/datasets/qvhighlights_clip.py",
    "../_base_/schedules/trm_18e.py",
    "../_base_/default_runtime.py",
]

model = dict(time_axis=dict(clips=80), neck=dict(scales=4, anchors=10), head=dict(context=dict(kernel=9)))
