# Charades-STA has no validation set, so a tenth of its training videos are held out.
_base_ = ["custom.py"]

train_dataloader = dict(num_workers=2, dataset=dict(ann_file="data/charades-sta/charades_sta_train.txt", holdout=0.1))
val_dataloader = dict(num_workers=2, dataset=dict(ann_file="data/charades-sta/charades_sta_train.txt", holdout=0.1))
test_dataloader = dict(num_workers=2, dataset=dict(ann_file="data/charades-sta/charades_sta_test.txt"))
