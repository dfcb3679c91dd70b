_base_ = [
    "../_base_/models/mstrm.py",
    "../_base_/datasets/activitynet-srl_c3d-pca.py",
    "../_base_/schedules/trm_18e.py",
    "../_base_/default_runtime.py",
]

model = dict(time_axis=dict(type="Resample", clip_pool=4))
train_dataloader = dict(batch_size=8, dataset=dict(max_queries=64))
