_base_ = [
    "../_base_/models/mstrm.py",
    "../_base_/datasets/tacos_c3d.py",
    "../_base_/schedules/trm_18e.py",
    "../_base_/default_runtime.py",
]

model = dict(time_axis=dict(clips=512), neck=dict(scales=5, anchors=8), head=dict(context=dict(kernel=9)))
train_dataloader = dict(batch_size=8, dataset=dict(max_queries=4))
