# The ablation's first row: without the phrase branch, TRM is MMN.
_base_ = ["trm_charades-sta_vgg.py"]

model = dict(head=dict(phrase_branch=None), losses=dict(consistency=None, exclusiveness=None))
