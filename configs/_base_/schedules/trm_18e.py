optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=1e-4, betas=(0.9, 0.99), weight_decay=1e-5, fused=True),
    paramwise_cfg=dict(custom_keys={"text_backbone.encoder": dict(lr_mult=0.1)}),
    clip_grad=dict(max_norm=5),
)
param_scheduler = dict(type="MultiStepLR", milestones=[8, 13], gamma=0.1)
custom_hooks = [
    dict(type="FreezeHook", module="text_backbone.encoder", epochs=2),
    dict(type="LossWeightHook", loss="contrastive", epochs=7, factor=0.01),
]
find_unused_parameters = True  # while the text encoder is frozen
train_cfg = dict(by_epoch=True, max_epochs=18, val_interval=1)
val_cfg = dict()
test_cfg = dict()
