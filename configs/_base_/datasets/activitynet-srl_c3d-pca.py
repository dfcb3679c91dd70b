# TRM's files: the same queries with their phrases, and the verb-phrase test set.
_base_ = ["activitynet_c3d-pca.py"]

train_dataloader = dict(dataset=dict(ann_file="data/activitynet/trm/train.json"))
val_dataloader = dict(dataset=dict(ann_file="data/activitynet/trm/val.json"))
test_dataloader = dict(
    dataset=dict(
        ann_file=dict(
            _delete_=True, sentence="data/activitynet/trm/test.json", verb="data/activitynet/trm/test_verb.json"
        )
    )
)
