_base_ = ["mstrm_activitynet_c3d-pca.py"]

model = dict(head=dict(type="MatchHead"))
