_base_ = ["2dtan-pool_activitynet_c3d-pca.py"]

model = dict(neck=dict(kind="linear"), decoder=dict(iou_threshold=0.5))
