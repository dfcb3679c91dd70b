# The splits whose test moments lie where the training moments do (iid), and elsewhere (ood).
_base_ = ["charades-sta_vgg.py"]

train_dataloader = dict(dataset=dict(ann_file="data/charades-cd/charades_train.json", holdout=0.0))
val_dataloader = dict(dataset=dict(ann_file="data/charades-cd/charades_val.json", holdout=0.0))
test_dataloader = dict(
    dataset=dict(
        ann_file=dict(
            _delete_=True, iid="data/charades-cd/charades_test_iid.json", ood="data/charades-cd/charades_test_ood.json"
        )
    )
)
