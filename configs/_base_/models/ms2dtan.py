model = dict(
    type="Grounder",
    time_axis=dict(type="Window", clips=64),
    backbone=dict(type="ClipBackbone", channels=512),
    text_backbone=dict(type="GloveLSTM", vectors="data/glove/glove.6B.300d.txt", tokenizer="words"),
    neck=dict(type="MultiScaleNeck", scales=3, anchors=16, kind="conv"),
    head=dict(type="TANHead", context=dict(type="ConvContext", kernel=17, layers=2, gated=True)),
    losses=dict(iou=dict(type="IoULoss", min_iou=0.5, max_iou=1.0)),
    decoder=dict(type="NMS", iou_threshold=0.49),
)
