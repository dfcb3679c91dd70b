"""What a run shows in the terminal, in its log, and in pictures; and its saved config."""

import os
import re
import sys
from pathlib import Path

import pytest
import torch
from helpers import best, read_jsonl, train_args
from mmengine.config import Config
from mmengine.hooks import Hook
from PIL import Image

from mstan_plugin import __version__
from mstan_plugin.evaluation import protocol
from mstan_plugin.registry import HOOKS
from mstan_plugin.visualization import figure


@HOOKS.register_module()
class ComparingHook(Hook):
    def before_train_epoch(self, runner):
        if runner.iter == 0:
            runner.val_loop.run()

    def after_train(self, runner):
        runner.message_hub.update_info("comparison", {"Trained": {"mIoU": 40.0}, "[red] guess": {"mIoU": 30.0}})


def test_the_terminal_has_a_row_an_epoch_and_the_log_the_rest(data, mstan):
    args = train_args(
        data, "w", "train_cfg.max_epochs=3", "train_cfg.val_interval=2", "default_hooks.comparing.type=ComparingHook"
    )
    del args[4:6]  # so that a video is held out
    out = mstan(*args)
    rows = [line.split() for line in out.splitlines() if re.match(r"\s+\d+ ", line)]
    assert [row[0] for row in rows] == ["0", "1", "2", "3"] and len(rows[1]) == 3 and "best" in out
    assert out.count("R1@0.5") == 1 and "Epoch(" not in out and re.search(r"\[red\] guess +30.00", out)

    log = next(Path("w").glob("*/*.log")).read_text()
    sizes = re.findall(r"(?:Training|Validation): (\d+) queries of (\d+) videos", log)
    assert [videos for _, videos in sizes] == ["7", "1"]
    assert sum(int(queries) for queries, _ in sizes) == len(read_jsonl(data / "train.jsonl"))
    for fact in (f"mstan {__version__}", "torch 2", "seed 0", " parameters", "Epoch(val)"):
        assert fact in log
    assert float(rows[2][4]) == pytest.approx(float(re.findall(r" mIoU: ([\d.]+)", log)[1]), abs=0.006)
    assert "earlier run's files are now in" in mstan(*train_args(data, "w", "train_cfg.max_epochs=1"))
    assert "Epoch(val)" in mstan(*train_args(data, "x", "train_cfg.max_epochs=1", "default_hooks.progress=None"))


def test_show_dir_draws_the_worst_and_the_best(data, trained, mstan, monkeypatch):
    captions = {}

    def tiny_image(drawing):
        captions[len(captions)] = drawing.get_supxlabel()
        return torch.full((1, 1, 3), len(captions) - 1, dtype=torch.uint8).numpy()

    monkeypatch.setattr(figure, "to_image", tiny_image)
    test = "test", trained / "ms2dtan-small_custom.py", "--work-dir", "t", best(trained), "--ann", data / "test.jsonl"
    out = mstan(*test, "--show-dir", "pictures", "--out", "p.jsonl")
    assert "Protocol: " in out and "are in pictures" in out and "Predictions are in p.jsonl" in out
    truths = {line["qid"]: line["relevant_windows"] for line in read_jsonl(data / "test.jsonl")}
    found = {line["qid"]: line["pred_relevant_windows"][0] for line in read_jsonl("p.jsonl")}
    ranked = sorted(truths, key=lambda qid: protocol.generalised_iou(truths[qid], found[qid]))
    assert len(os.listdir("pictures")) == len(ranked)
    for name, qid in (("worst_01", ranked[0]), ("worst_02", ranked[1]), ("best_01", ranked[-1])):
        assert f"query {qid}," in captions[Image.open(f"pictures/{name}.png").getpixel((0, 0))[0]]
    assert "is a file" in mstan.fails(*test, "--show-dir", "p.jsonl")


def test_a_miss_is_worse_the_further_off_it_is():
    assert [protocol.generalised_iou([(0, 10)], found) for found in [(0, 5), (10, 20), (30, 40)]] == [0.5, 0, -0.5]


def test_the_saved_config_finds_the_users_modules(data, mstan, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("project/my_parts").mkdir(parents=True)
    Path("project/my_parts/__init__.py").touch()
    Path("project/my_parts/extra.py").write_text("FOUND = True")
    Path("project/mine.py").write_text(
        '_base_ = ["mstan_plugin::ms2dtan/ms2dtan-small_custom.py"]\ncustom_imports = dict(imports=["my_parts.extra"])'
    )
    mstan(*train_args(data, "w", "train_cfg.max_epochs=1", config="project/mine.py"))
    sys.path.remove(str(Path("project").resolve()))
    del sys.modules["my_parts"], sys.modules["my_parts.extra"]
    assert "mIoU" in mstan("test", "w/mine.py", best("w"), "--ann", data / "test.jsonl", "--work-dir", "t")
    assert sys.modules["my_parts.extra"].FOUND


def test_clip_seconds_is_one_row_whatever_the_config_pools(data, mstan):
    loaders = (f"{part}_dataloader.num_workers=0" for part in ("train", "val"))
    small = "train_cfg.max_epochs=1", "model.head.context.kernel=3"
    mstan(*train_args(data, "w", *loaders, *small, config="ms2dtan_charades-sta_vgg"))
    spec = Config.fromfile("w/ms2dtan_charades-sta_vgg.py").data_preprocessor
    assert (spec.clip_seconds, spec.clip_pool) == (1, 1)
