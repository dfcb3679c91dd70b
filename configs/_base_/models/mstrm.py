# MS-2D-TAN's neck and gated convolutions, with TRM's text encoder, phrase branch and losses.
_base_ = ["trm.py"]

model = dict(
    time_axis=dict(_delete_=True, type="Window", clips=64),
    neck=dict(type="MultiScaleNeck", scales=3, anchors=16, kind="conv"),
    head=dict(type="TANHead", context=dict(_delete_=True, type="ConvContext", kernel=17, layers=2, gated=True)),
)
