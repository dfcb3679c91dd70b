# The splits whose test moments lie where the training moments do (iid), and elsewhere (ood).
_base_ = ["activitynet_c3d-pca.py"]

train_dataloader = dict(dataset=dict(ann_file="data/activitynet-cd/anet_train.json"))
val_dataloader = dict(dataset=dict(ann_file="data/activitynet-cd/anet_val.json"))
test_dataloader = dict(
    dataset=dict(
        ann_file=dict(
            _delete_=True, iid="data/activitynet-cd/anet_test_iid.json", ood="data/activitynet-cd/anet_test_ood.json"
        )
    )
)
