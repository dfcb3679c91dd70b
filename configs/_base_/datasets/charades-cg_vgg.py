# The compositional splits. A tenth of the training videos are held out for validation.
_base_ = ["charades-sta_vgg.py"]

train_dataloader = dict(dataset=dict(ann_file="data/charades-cg/train.json", holdout=0.1))
val_dataloader = dict(dataset=dict(ann_file="data/charades-cg/train.json", holdout=0.1))
test_dataloader = dict(
    dataset=dict(
        ann_file=dict(
            _delete_=True,
            trivial="data/charades-cg/test_trivial.json",
            novel_composition="data/charades-cg/novel_composition.json",
            novel_word="data/charades-cg/novel_word.json",
        )
    )
)
