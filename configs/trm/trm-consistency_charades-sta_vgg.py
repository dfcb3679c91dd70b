_base_ = ["trm_charades-sta_vgg.py"]

model = dict(losses=dict(exclusiveness=None))
