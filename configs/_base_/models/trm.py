model = dict(
    type="Grounder",
    time_axis=dict(type="Resample", clips=16, clip_pool=2),
    backbone=dict(type="ClipBackbone", channels=512),
    text_backbone=dict(type="TransformerText", name="distilbert/distilbert-base-uncased"),
    neck=dict(type="SingleScaleNeck", scales=1, anchors=16, kind="pool"),
    head=dict(
        type="MatchHead",
        context=dict(type="MaskedContext", kernel=5, layers=8, norm=True),
        joint_channels=512,
        phrase_branch=dict(type="PhraseBranch", weight=1.0, dropout=0.1),
        contrastive=True,
    ),
    losses=dict(
        iou=dict(type="IoULoss", min_iou=0.5, max_iou=1.0),
        consistency=dict(type="ConsistencyLoss", area_iou=0.1, weight=1.0),
        exclusiveness=dict(type="ExclusivenessLoss", area_iou=0.1, weight=1.0),
        contrastive=dict(type="ContrastiveLoss", area_iou=0.1, margin=0.4, weight=0.05),
    ),
    decoder=dict(type="NMS", iou_threshold=0.5),
)
