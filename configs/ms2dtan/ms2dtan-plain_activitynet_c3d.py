# Table 4, row 3: multi-scale maps and plain convolutions.
_base_ = ["ms2dtan_activitynet_c3d.py"]

model = dict(head=dict(context=dict(gated=False)))
