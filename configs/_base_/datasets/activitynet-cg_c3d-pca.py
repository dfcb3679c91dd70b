# The compositional splits. A tenth of the training videos are held out for validation.
_base_ = ["activitynet_c3d-pca.py"]

train_dataloader = dict(dataset=dict(ann_file="data/activitynet-cg/train.json", holdout=0.1))
val_dataloader = dict(dataset=dict(ann_file="data/activitynet-cg/train.json", holdout=0.1))
test_dataloader = dict(
    dataset=dict(
        ann_file=dict(
            _delete_=True,
            trivial="data/activitynet-cg/test_trivial.json",
            novel_composition="data/activitynet-cg/novel_composition.json",
            novel_word="data/activitynet-cg/novel_word.json",
        )
    )
)
