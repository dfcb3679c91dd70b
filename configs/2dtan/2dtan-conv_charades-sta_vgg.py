_base_ = ["2dtan-pool_charades-sta_vgg.py"]

model = dict(neck=dict(kind="linear"), decoder=dict(iou_threshold=0.5))
