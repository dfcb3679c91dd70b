_base_ = ["mstrm_charades-sta_vgg.py"]

model = dict(head=dict(type="MatchHead"))
