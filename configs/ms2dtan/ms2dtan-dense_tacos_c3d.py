# Table 4, row 1: a dense single-scale map and plain convolutions.
_base_ = ["ms2dtan-star_tacos_c3d.py"]

model = dict(neck=dict(scales=1, anchors=128), head=dict(context=dict(gated=False)))
