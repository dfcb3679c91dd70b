# MS-2D-TAN*, which the paper tunes for the long videos of TACoS.
_base_ = ["ms2dtan.py"]

model = dict(time_axis=dict(clips=512), neck=dict(scales=5, anchors=8), head=dict(context=dict(kernel=9)))
