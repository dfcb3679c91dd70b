# Table 4, row 2: a sparse single-scale map and plain convolutions.
_base_ = ["ms2dtan-star_tacos_c3d.py"]

model = dict(neck=dict(type="SingleScaleNeck", columns="duration"), head=dict(context=dict(gated=False)))
