_base_ = ["2dtan-pool_tacos_c3d-tall.py"]

model = dict(neck=dict(kind="linear"), decoder=dict(iou_threshold=0.5))
