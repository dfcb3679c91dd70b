"""Outputs never replace inputs, a work folder has one run, and a resumed run is what its config says."""

import contextlib
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import WIDTH, best, read_jsonl, train_args, write_jsonl, write_video
from mmengine.config import Config
from mmengine.runner import Runner

from mstan_plugin import GroundingInferencer, InputError
from mstan_plugin.compat import checkpoints
from mstan_plugin.config import shipped_configs
from mstan_plugin.registry import RUNNERS
from mstan_plugin.video.writer import cut

CONFIG = "ms2dtan-small_custom.py"
BASE = f"_base_ = [{str(shipped_configs()['ms2dtan-small_custom'])!r}]\n"


@pytest.mark.parametrize("given", ["own/my.py", "link/my.py", "heir/my.py"])
def test_the_saved_config_replaces_none_of_its_sources(given, data, mstan):
    for folder in ("own", "heir"):
        Path(folder).mkdir()
    Path("own/my.py").write_text(BASE)
    Path("link").symlink_to("own")
    Path("heir/my.py").write_text("_base_ = ['../own/my.py']\n")
    mstan(*train_args(data, "own", "train_cfg.max_epochs=1", config=given))
    assert Path("own/my.py").read_text() == BASE
    assert Config.fromfile("own/my_filled.py").data_preprocessor.width == WIDTH


def test_predictions_replace_no_input(trained, data, mstan):
    shutil.copytree(data, "d")
    shutil.copytree(trained, "w")
    Path("w", CONFIG).write_text((trained / CONFIG).read_text().replace(str(data), os.path.abspath("d")))
    Path("link.jsonl").symlink_to("d/test.jsonl")
    os.link("d/test.jsonl", "hard.jsonl")
    shutil.copy("d/test.jsonl", "p.val.jsonl")
    test = "test", f"w/{CONFIG}", best("w"), "--ann", "d/test.jsonl"
    names = "d/train.jsonl", "d/../d/val.jsonl", "link.jsonl", "hard.jsonl", "d/words.txt", "d/features/val0.npy"
    for name in (*names, best("w"), f"w/{CONFIG}"):
        before = Path(name).read_bytes()
        assert "is one of the inputs" in mstan.fails(*test, "--out", name)
        assert "is one of the inputs" in mstan.fails(*test, "--cfg-options", f"test_evaluator.out={name}")
        assert Path(name).read_bytes() == before
    assert "p.val.jsonl: is one" in mstan.fails(*test, "d/val.jsonl", "p.val.jsonl", "--out", "p.jsonl")
    assert "is one of the inputs" in mstan.fails(*train_args(data, "v", f"val_evaluator.out={data}/train.jsonl"))
    assert "is one of the inputs" in mstan.fails("convert", f"w/{CONFIG}", best("w"), "d/words.txt")
    for _ in range(2):  # earlier predictions are replaced, even in the features' folder
        mstan(*test, "--out", "d/features/p.jsonl")


HOLD = """
import sys
from mstan_plugin.engine.work_folder import WorkFolder
with WorkFolder("w").locked():
    print(flush=True)
    sys.stdin.read()
"""


def test_a_live_run_keeps_others_out_and_a_killed_one_does_not(trained, data, mstan):
    shutil.copytree(trained, "w")
    before = {path: path.read_bytes() for path in Path("w").glob("*.p*")}
    with subprocess.Popen([sys.executable, "-c", HOLD], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert "another run is training here" in mstan.fails(*train_args(data, "w", "train_cfg.max_epochs=1"))
        cfg = Config.fromfile(trained / CONFIG)
        cfg.work_dir = "w"
        with pytest.raises(InputError, match="another run"):
            RUNNERS.build(cfg).train()
        holder.kill()
    assert {path: path.read_bytes() for path in Path("w").glob("*.p*")} == before
    mstan(*train_args(data, "w", "train_cfg.max_epochs=1"))
    (aside,) = Path("w").glob("before_*")
    assert {Path("w", path.name): path.read_bytes() for path in aside.iterdir()} == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (["optim_wrapper.optimizer.lr=0.5"], "optim_wrapper.optimizer.lr from 0.0001 to 0.5"),
        (["optim_wrapper.optimizer.weight_decay=0.1"], "weight_decay from None to 0.1"),
        (["param_scheduler.type=StepLR", "param_scheduler.step_size=1"], "param_scheduler"),
        (["val_evaluator.ties=hit", "model.decoder.iou_threshold=0.1"], "iou_threshold"),
        (["--seed", 3], "randomness.seed"),
        (["--val-ann", "other.jsonl"], "the annotations"),
        (["--resume", "best.pth"], "holds no optimiser"),
    ],
)
def test_resuming_refuses_what_it_cannot_apply(change, message, trained, data, mstan):
    shutil.copytree(trained, "w")
    shutil.copy(data / "test.jsonl", "other.jsonl")
    shutil.copy(best("w"), "best.pth")
    args = train_args(data, "w", "train_cfg.max_epochs=3")
    assert message in mstan.fails(*args[:2], "--resume", *args[2:], *change)
    assert Path("w", CONFIG).read_text() == (trained / CONFIG).read_text() and Path("w/epoch_2.pth").exists()


def test_resuming_applies_more_epochs_to_the_schedule_and_follows_moved_data(data, mstan):
    steps = "param_scheduler.type=MultiStepLR", "param_scheduler.milestones=[3]"
    mstan(*train_args(data, "w", *steps))
    shutil.copytree(data, "moved")
    mstan(*train_args(Path("moved"), "w", *steps, "train_cfg.max_epochs=4"), "--resume")
    assert checkpoints.load("w/epoch_4.pth")["optimizer"]["param_groups"][0]["lr"] == pytest.approx(1e-5)


@pytest.mark.parametrize("best_is_gone", [False, True])
@pytest.mark.parametrize("epochs", [2, 3])
def test_resuming_into_another_folder_names_a_checkpoint_that_exists(epochs, best_is_gone, trained, data, mstan):
    shutil.copytree(trained, "old")
    checkpoint = checkpoints.load("old/epoch_2.pth")
    checkpoint["message_hub"]["runtime_info"]["best_score"] = 101.0
    checkpoints.save(checkpoint, "old/epoch_2.pth")
    if best_is_gone:
        best("old").unlink()
    before = sorted(os.listdir("old"))
    out = mstan(*train_args(data, "new", f"train_cfg.max_epochs={epochs}"), "--resume", "old/epoch_2.pth")
    assert Path(out.split("The model is in ")[1].strip()).is_file() and sorted(os.listdir("old")) == before


def test_resuming_an_early_epoch_sets_the_later_ones_aside(data, mstan):
    args = train_args(data, "w", "default_hooks.checkpoint.max_keep_ckpts=-1")
    mstan(*args)
    later = Path("w/epoch_2.pth").read_bytes()
    mstan(*args, "--resume", "w/epoch_1.pth")
    assert next(Path("w").glob("before_*/epoch_2.pth")).read_bytes() == later and best("w")


def test_fine_tuning_with_resume_starts_from_its_weights_if_there_is_nothing_to_resume(trained, data, mstan):
    options = f"load_from={best(trained)}", "optim_wrapper.optimizer.lr=0", "train_cfg.max_epochs=1"
    mstan(*train_args(data, "w", *options), "--resume")
    weights = [checkpoints.load(best(work))["state_dict"]["backbone.linear.weight"] for work in (trained, "w")]
    assert torch.equal(*weights)


@pytest.mark.parametrize("loop", ["", "_delete_=True, by_epoch=False, max_iters=5, val_interval=4"])
def test_checkpoints_by_step(loop, data, mstan):
    hook = "default_hooks = dict(checkpoint=dict(by_epoch=False, interval=3, max_keep_ckpts=-1))\n"
    Path("c.py").write_text(f"{BASE}{hook}train_cfg = dict({loop})\n")
    args = train_args(data, "w", config="c.py")
    mstan(*(arg for arg in args if not (loop and arg == "train_cfg.max_epochs=2")))
    assert Path("w/iter_3.pth").exists() and "iter" in best("w").name


def test_mmengines_own_runner_resumes_and_tests_but_does_not_ignore_fit_scales(trained, data):
    shutil.copytree(trained, "w")
    cfg = Config.fromfile(trained / CONFIG)
    cfg.merge_from_dict({"work_dir": "w", "resume": True, "load_from": "w/epoch_2.pth", "train_cfg.max_epochs": 3})
    Runner.from_cfg(cfg).train()
    cfg.merge_from_dict({"resume": False, "load_from": str(best("w")), "experiment_name": "plain-test"})
    cfg.test_dataloader.dataset.ann_file = str(data / "test.jsonl")
    assert "mIoU" in Runner.from_cfg(cfg).test() and Path("w/epoch_3.pth").exists()

    cfg.merge_from_dict({"load_from": None, "model.neck.scales": 1, "model.neck.anchors": 2, "experiment_name": "fit"})
    with pytest.raises(InputError, match="fit_scales has scales to add"):
        Runner.from_cfg(cfg).train()
    cfg.experiment_name = "fitted"
    assert RUNNERS.build(cfg).model.neck.longest == 8


def test_importing_the_plugin_leaves_mmengines_loader_and_saver_alone(trained):
    from mmengine.runner import CheckpointLoader, checkpoint, runner

    assert CheckpointLoader._schemes[""] is checkpoint.load_from_local
    assert (runner.save_checkpoint, runner._load_checkpoint) == (
        checkpoint.save_checkpoint,
        checkpoint._load_checkpoint,
    )


def test_every_report_counts_dropped_and_clipped_queries(trained, data, mstan):
    line = read_jsonl(data / "test.jsonl")[0]
    windows = [[1, 999]], [[3, 2]], [[2, 2]]
    write_jsonl("a.jsonl", [line | {"qid": i, "relevant_windows": w} for i, w in enumerate(windows)])
    said = "1 queries clipped to their video, 2 dropped"
    assert said in mstan("test", trained / CONFIG, best(trained), "--ann", "a.jsonl", "--out", "p.jsonl")
    assert said in mstan("eval", "a.jsonl", "p.jsonl")
    for command in (("eval", "a.jsonl", "p.jsonl"), ("check", "a.jsonl")):
        assert json.loads(mstan(*command, "--json")).items() >= {"queries": 1, "dropped": 2, "clipped": 1}.items()


@pytest.mark.parametrize(
    ("rows", "duration", "passes"),
    [(515, 600, False), (515, None, False), (594, 600, False), (597, 600, True), (602, 600, True), (590, None, True)],
)
def test_features_may_be_short_by_a_window_and_not_by_a_share(rows, duration, passes, mstan):
    np.save("v.npy", np.ones((rows, 2)))
    write_jsonl("a.jsonl", [{"vid": "v", "query": "a", "duration": duration, "relevant_windows": [[560, 580]]}])
    report = json.loads(mstan("check", "a.jsonl", "--features", ".", "--clip-seconds", 1, "--json", status=not passes))
    assert report["features"]["wrong_length"] == ([] if passes else ["v"])


def test_locate_refuses_short_features_and_says_when_it_assumes_their_rate(trained, mstan):
    np.save("v.npy", np.ones((261, WIDTH)))
    args = "locate", "v.npy", "a man", "--checkpoint", best(trained)
    assert "make 261 s, but the video lasts 300 s" in mstan.fails(*args, "--duration", 300)
    mstan(*args)
    assert "a row every 1 s. Give the video's --duration" in mstan.err
    mstan(*args, "--duration", 261)
    assert mstan.err == ""


@pytest.mark.parametrize(
    ("option", "named"),
    [
        ("head.context.residual=False", "residual"),
        ("head.phrase_branch.weight=0.5", "weight is 1.0 there and 0.5 here"),
    ],
)
def test_every_key_that_changes_scores_is_verified(option, named):
    from mstan_plugin.config import load_config

    stored = Path(__file__).parents[1] / "data/stored/format1/mstrm.pth"
    key, value = option.split("=")
    options = {"model.backbone.channels": 6, "model.head.joint_channels": 6, "model.head.context.method": "direct"}
    GroundingInferencer(load_config("mstrm-small_custom", options), stored)
    with pytest.raises(InputError, match=named):
        GroundingInferencer(
            load_config("mstrm-small_custom", options | {f"model.{key}": json.loads(value.lower())}), stored
        )


@contextlib.contextmanager
def files_of_at_most(size):
    """Writing past it fails as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("size", [100, 5000, 100_000])
def test_a_full_disk_stops_training_with_one_line_that_names_the_place(size, trained, data, mstan):
    args = train_args(data, "full")
    with files_of_at_most(size):
        error = mstan.fails(*args)
    place = tempfile.gettempdir() if size == 100 else "full"  # where MMEngine copies the config to
    assert place in error and "cannot be written" in error and not list(Path("full").glob(".partial*"))


def test_a_full_disk_is_not_blamed_on_the_video():
    source = write_video("a.mp4", list(np.random.default_rng(0).integers(255, size=(30, 64, 64, 3), dtype=np.uint8)))
    with files_of_at_most(1000), pytest.raises(InputError, match=r"clips/c\.mp4: cannot be written"):
        cut(source, 0, 3, "clips/c.mp4")
    assert os.listdir("clips") == []
