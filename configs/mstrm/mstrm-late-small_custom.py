_base_ = ["mstrm-small_custom.py"]

model = dict(head=dict(type="MatchHead"))
