_base_ = ["custom.py"]

train_dataloader = dict(num_workers=2, dataset=dict(ann_file="data/tacos/train.json"))
val_dataloader = dict(num_workers=2, dataset=dict(ann_file="data/tacos/val.json"))
test_dataloader = dict(num_workers=2, dataset=dict(ann_file="data/tacos/test.json"))
