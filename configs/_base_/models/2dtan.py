# One scale with as many anchors as clips is the dense map; more scales make it sparse.
model = dict(
    type="Grounder",
    time_axis=dict(type="Resample", clips=16, clip_pool=16),
    backbone=dict(type="ClipBackbone", channels=512),
    text_backbone=dict(
        type="GloveLSTM", vectors="data/glove/glove.6B.300d.txt", tokenizer="words", bidirectional=False
    ),
    neck=dict(type="SingleScaleNeck", scales=1, anchors=16, kind="pool"),
    head=dict(type="TANHead", context=dict(type="MaskedContext", kernel=5, layers=8)),
    losses=dict(iou=dict(type="IoULoss", min_iou=0.5, max_iou=1.0)),
    decoder=dict(type="NMS", iou_threshold=0.45),
)
