_base_ = ["custom.py"]

train_dataloader = dict(num_workers=2, dataset=dict(ann_file="data/qvhighlights/highlight_train_release.jsonl"))
val_dataloader = dict(num_workers=2, dataset=dict(ann_file="data/qvhighlights/highlight_val_release.jsonl"))
test_dataloader = dict(num_workers=2, dataset=dict(ann_file="data/qvhighlights/highlight_test_with_gt.jsonl"))
val_evaluator = dict(ties="hit")
test_evaluator = dict(ties="hit")
