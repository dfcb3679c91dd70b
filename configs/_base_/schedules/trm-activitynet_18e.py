_base_ = ["trm_18e.py"]

optim_wrapper = dict(optimizer=dict(lr=8e-4))
param_scheduler = dict(milestones=[15])
custom_hooks = [
    dict(type="FreezeHook", module="text_backbone.encoder", epochs=4),
    dict(type="LossWeightHook", loss="contrastive", epochs=6, factor=0.01),
]
