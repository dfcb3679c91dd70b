_base_ = [
    "../_base_/models/mstrm.py",
    "../_base_/datasets/custom.py",
    "../_base_/schedules/adamw-ema_12e.py",
    "../_base_/default_runtime.py",
]

model = dict(
    time_axis=dict(centre=True),
    backbone=dict(channels=64, dropout=0.5),
    text_backbone=dict(frozen=True),
    neck=dict(anchors=8, kind="pool"),
    span_embedding=dict(type="SpanEmbedding"),
    head=dict(context=dict(kernel=3, layers=2, residual=True), joint_channels=64),
    losses=dict(contrastive=dict(weight=0.5), softmax=dict(type="SoftmaxLoss")),
    decoder=dict(type="ExpectedOverlap"),
)
train_dataloader = dict(batch_size=16, batch_sampler=dict(type="SimilarLengths"), dataset=dict(max_queries=8))
fit_scales = True
