# TRM's files: the same queries with their phrases, and the verb-phrase test set.
_base_ = ["charades-sta_vgg.py"]

train_dataloader = dict(dataset=dict(ann_file="data/charades-sta/charades_train.json", holdout=0.1))
val_dataloader = dict(dataset=dict(ann_file="data/charades-sta/charades_train.json", holdout=0.1))
test_dataloader = dict(
    dataset=dict(
        ann_file=dict(
            _delete_=True,
            sentence="data/charades-sta/charades_test.json",
            verb="data/charades-sta/charades_test_verb.json",
        )
    )
)
