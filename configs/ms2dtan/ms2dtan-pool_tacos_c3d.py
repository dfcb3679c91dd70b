# Table 4, row 5: max pooling in place of stacked convolutions.
_base_ = ["ms2dtan-star_tacos_c3d.py"]

model = dict(neck=dict(kind="pool"))
