"""The untrained MS-TRM, and how far training is trusted."""

import json
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
import torch
from helpers import (
    WIDTH,
    batch,
    best,
    read_jsonl,
    tiny_model,
    train_args,
    video,
    whole_scores,
    write_image_text_model,
    write_jsonl,
)
from mmengine.hooks import Hook
from mmengine.logging import MessageHub, MMLogger

from mstan_plugin import GroundingInferencer
from mstan_plugin.compat import checkpoints
from mstan_plugin.datasets.sampler import SimilarLengths
from mstan_plugin.engine.hooks import model_selection
from mstan_plugin.engine.runner_state import averaged_models
from mstan_plugin.registry import HOOKS

CONFIG = "mstrm-small_custom"


@pytest.fixture
def untrained(data):
    """The untrained search's answer to the first test query."""
    write_image_text_model("clip-like", width=WIDTH)
    line = read_jsonl(data / "test.jsonl")[0]

    def ask(**model):
        result = GroundingInferencer(**model)(data / "features" / "test0.npy", line["query"], duration=line["duration"])
        return result["predictions"][0]["pred_relevant_windows"][0]

    return ask(extractor="clip-like"), ask


def test_testing_without_a_checkpoint_scores_the_search_without_one(untrained, data, bert, mstan):
    args = "test", CONFIG, "--ann", data / "test.jsonl", "--features", data / "features", "--clip-seconds", 1
    options = "--cfg-options", f"model.text_backbone.name={bert}"
    assert "answer at random" in mstan.fails(*args, *options)
    mstan(*args, "--text-model", "clip-like", "--out", "p.jsonl", *options)
    (found,) = (line for line in read_jsonl("p.jsonl") if line["qid"] == "test0-0")
    assert found["pred_relevant_windows"][0] == pytest.approx(untrained[0], abs=1e-4)


def test_the_untrained_model_can_be_the_best_checkpoint(untrained, data, bert, mstan):
    worst_wins = "default_hooks.choosing.enough=1", "default_hooks.checkpoint.save_best=dropped"  # all epochs tie
    mstan(*train_args(data, "w", *worst_wins, config=CONFIG, bert=bert), "--text-model", "clip-like")
    expected, ask = untrained
    assert best("w").name.endswith("epoch_0.pth") and ask(weights=best("w")) == pytest.approx(expected, abs=1e-4)
    last = checkpoints.load("w/epoch_2.pth")
    assert last["state_dict"]["trust"] == last["ema_state_dict"]["module.trust"] == 1
    assert list(last["message_hub"]["runtime_info"]["comparison"])[:2] == ["Trained", "No training"]


@pytest.mark.parametrize("trust", [0.0, 0.5])
def test_few_labels_are_trusted_as_far_as_cross_validation_says(trust, untrained, data, bert, mstan, monkeypatch):
    seen = []
    monkeypatch.setattr(model_selection, "choose_trust", lambda ious: seen.append(ious) or trust)
    args = train_args(data, "w", config=CONFIG, bert=bert)
    assert "No training" in mstan(*args, "--text-model", "clip-like")
    labels = sum(len(read_jsonl(data / f"{split}.jsonl")) for split in ("train", "val"))
    assert [len(ious) for ious in seen[0].values()] == [labels] * 4
    mstan(*args, "train_cfg.max_epochs=3", "--text-model", "clip-like", "--resume")
    assert best("w").name.endswith("epoch_3.pth") and checkpoints.load(best("w"))["state_dict"]["trust"] == trust
    if not trust:
        assert untrained[1](weights=best("w")) == pytest.approx(untrained[0], abs=1e-4)


@HOOKS.register_module()
class RecordingHook(Hook):
    """Notes what each Runner trained with."""

    runs: ClassVar[list[dict]] = []

    def before_train(self, runner):
        self.start = runner.model.backbone.linear.weight.clone()
        self.rates, self.vids = [], set()

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        self.rates.append(runner.optim_wrapper.get_lr()["lr"][0])
        self.vids |= {sample.vid for sample in data_batch["data_samples"]}

    def after_train(self, runner):
        self.runs.append(vars(self) | {"runner": runner, "current_hub": MessageHub.get_current_instance()})


def test_folds_train_as_the_run_does_and_leave_it_alone(untrained, data, bert, mstan, monkeypatch):
    monkeypatch.setattr(RecordingHook, "runs", [])
    monkeypatch.setattr(model_selection, "choose_trust", lambda ious: 1.0)
    options = "default_hooks.record.type=RecordingHook", "param_scheduler.type=StepLR", "param_scheduler.step_size=1"
    mstan(*train_args(data, "w", *options, config=CONFIG, bert=bert), "--text-model", "clip-like")
    *folds, main = RecordingHook.runs
    model, vids = (
        main["runner"].model,
        {line["vid"] for part in ("train", "val") for line in read_jsonl(data / f"{part}.jsonl")},
    )
    assert len(folds) == 4 and sorted(vid for fold in folds for vid in vids - fold["vids"]) == sorted(vids)
    for fold in folds:
        runner = fold["runner"]
        assert set(fold["rates"]) == set(main["rates"]) and len(set(fold["rates"])) == 2
        assert torch.equal(fold["start"], main["start"])
        assert isinstance(runner.train_dataloader.batch_sampler, SimilarLengths) and averaged_models(runner)
        assert runner.model.similarity.pretrained is model.similarity.pretrained
        assert next(runner.model.text_backbone.encoder.parameters()) is next(model.text_backbone.encoder.parameters())
    assert main["current_hub"] is main["runner"].message_hub
    assert MMLogger.get_current_instance() is main["runner"].logger

    fixed = {trust: {name: np.zeros(1) for name in ("R1@0.5", "R1@0.7", "mIoU")} for trust in (0.0, 1.0)}
    monkeypatch.setattr(model_selection, "cross_validate", lambda runner, trusts: fixed)
    mstan(*train_args(data, "alone", *options, config=CONFIG, bert=bert), "--text-model", "clip-like")
    with_folds, alone = (checkpoints.load(f"{work}/epoch_2.pth") for work in ("w", "alone"))
    exact = {} if torch.cuda.is_available() else {"atol": 0, "rtol": 0}
    torch.testing.assert_close(with_folds["state_dict"], alone["state_dict"], **exact)
    logs = [
        {key: len(log.data[0]) for key, log in each["message_hub"]["log_scalars"].items()}
        for each in (with_folds, alone)
    ]
    assert logs[0] == logs[1]
    assert len(list(Path("w").rglob("*"))) == len(list(Path("alone").rglob("*")))


def test_a_validation_moment_beyond_reach_does_not_stop_the_folds(untrained, data, bert, mstan):
    lines = [line | {"relevant_windows": [[0, line["duration"]]]} for line in read_jsonl(data / "val.jsonl")]
    args = train_args(data, "w", "model.neck.scales=1", "train_cfg.max_epochs=1", config=CONFIG, bert=bert)
    assert "cross-validated" in mstan(*args, "--text-model", "clip-like", "--val-ann", write_jsonl("long.jsonl", lines))


def test_trust_travels_in_the_state_dict_and_fine_tuning_starts_at_one(untrained, data, bert, mstan, monkeypatch):
    monkeypatch.setattr(model_selection, "choose_trust", lambda ious: 0.25)
    mstan(*train_args(data, "w", "train_cfg.max_epochs=1", config=CONFIG, bert=bert), "--text-model", "clip-like")
    model = tiny_model(CONFIG, data, bert, {"model.similarity.text_model": "clip-like"})
    assert model.trust == 1 and "trust" not in tiny_model(CONFIG, data, bert).state_dict()
    model.load_state_dict(checkpoints.load(best("w"))["state_dict"])
    assert model.trust == 0.25

    options = f"load_from={best('w')}", "train_cfg.max_epochs=1", "default_hooks.choosing.type=EmptyCacheHook"
    mstan(*train_args(data, "tuned", *options, config=CONFIG, bert=bert), "--text-model", "clip-like")
    assert checkpoints.load(best("tuned"))["state_dict"]["trust"] == 1


def test_format_2_keeps_its_trust_when_it_is_opened_or_resumed(untrained, data, bert, mstan, monkeypatch):
    monkeypatch.setattr(model_selection, "choose_trust", lambda ious: 0.5)
    args = train_args(data, "w", config=CONFIG, bert=bert)
    mstan(*args, "--text-model", "clip-like")
    old = checkpoints.load("w/epoch_2.pth")
    old["mstan"] |= {"format": 2, "trust": old["state_dict"].pop("trust").item()}
    del old["ema_state_dict"]["module.trust"]
    checkpoints.save(old, "old.pth")
    _, ask = untrained
    assert GroundingInferencer(weights="old.pth").model.trust == 0.5
    assert ask(weights="old.pth") == ask(weights="w/epoch_2.pth")

    for work, start in (("from-old", "old.pth"), ("from-new", "w/epoch_2.pth")):
        mstan(*args, "train_cfg.max_epochs=3", "--text-model", "clip-like", "--work-dir", work, "--resume", start)
    from_old, from_new = (checkpoints.load(f"{work}/epoch_3.pth") for work in ("from-old", "from-new"))
    assert (from_old["mstan"]["format"], from_old["state_dict"]["trust"]) == (3, 0.5)
    for key in ("state_dict", "ema_state_dict"):
        torch.testing.assert_close(from_old[key], from_new[key])


def test_predictions_do_not_replace_a_text_model_that_only_the_checkpoint_names(untrained, data, bert, mstan):
    options = "train_cfg.max_epochs=1", "default_hooks.choosing.enough=1"
    mstan(*train_args(data, "w", *options, config=CONFIG, bert=bert), "--text-model", "clip-like")
    args = "test", CONFIG, best("w"), "--ann", data / "test.jsonl", "--features", data / "features"
    assert "is one of the inputs" in mstan.fails(*args, "--out", "clip-like/config.json")


def test_a_gain_within_the_noise_earns_no_trust():
    none, noise = np.full(100, 0.4), np.tile([0.3, -0.3], 50)
    assert model_selection.choose_trust({0.0: none, 0.5: none + noise + 0.02, 1.0: none - 0.1}) == 0
    assert model_selection.choose_trust({0.0: none, 0.5: none + noise + 0.05, 1.0: none + noise + 0.04}) == 0.5


@torch.no_grad()
def test_where_moments_lie_is_not_carried_into_videos_longer_than_any_in_training(data, bert):
    model = tiny_model(CONFIG, data, bert)
    model(*batch(video(30), video(40, vid="w")), mode="loss")

    def spread_over_starts(rows):
        (scores,) = whole_scores(model.eval(), [torch.ones(rows, WIDTH)], [video(rows)[1]])
        start, end = scores.spans.T
        inner = (scores.maps == 0) & (end - start == 4) & (start > 12) & (end < rows - 16)
        return scores.log_scores[0, inner].std()

    assert spread_over_starts(600) < 1e-5 < 1e-4 < spread_over_starts(45)


def test_case_spacing_and_a_final_stop_change_no_answer_and_unknown_words_are_named(trained, data, mstan):
    args = "locate", data / "features" / "test0.npy", "a man opens", " A  MAN opens. ", "a zebra opens"
    plain, typed, _ = map(
        json.loads, mstan(*args, "--checkpoint", best(trained), "--json", "--min-score", 0).splitlines()
    )
    assert plain["pred_relevant_windows"] == typed["pred_relevant_windows"] and typed["query"] == "A  MAN opens."
    assert "does not know 'zebra'" in mstan.err
