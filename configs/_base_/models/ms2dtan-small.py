_base_ = ["ms2dtan.py"]

model = dict(backbone=dict(channels=128), neck=dict(anchors=8), head=dict(context=dict(kernel=9)))
