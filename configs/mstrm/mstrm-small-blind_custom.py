# The same model without the video: what it scores is what the text and the timing give away.
_base_ = ["mstrm-small_custom.py"]

_blank = dict(pipeline=[dict(type="BlankVideo")])
train_dataloader = dict(dataset=_blank)
val_dataloader = dict(dataset=_blank)
test_dataloader = dict(dataset=_blank)
