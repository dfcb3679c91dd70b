_base_ = ["mstrm_tacos_c3d.py"]

model = dict(head=dict(type="MatchHead"))
