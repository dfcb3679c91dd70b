import json
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from helpers import WIDTH, best, read_jsonl, train_args, write_jsonl, write_video
from mmengine.runner import Runner

from mstan_plugin import GroundingInferencer
from mstan_plugin.compat import checkpoints
from mstan_plugin.datasets.grounding import GroundingDataset
from mstan_plugin.datasets.wrappers import as_config

CONFIG = "ms2dtan-small_custom.py"


def scoring_args(work, data, checkpoint=None, features=None):
    return [
        "test",
        work / CONFIG,
        checkpoint or best(work),
        "--ann",
        data / "test.jsonl",
        "--features",
        features or data / "features",
    ]


def test_test_eval_and_the_inferencer_agree(trained, data, mstan):
    config = (trained / CONFIG).read_text()
    table = mstan(*scoring_args(trained, data), "--out", "out/predictions.jsonl")
    assert (trained / CONFIG).read_text() == config
    report = json.loads(mstan("eval", data / "test.jsonl", "out/predictions.jsonl", "--json"))
    assert table.split()[-1] == f"{report['mIoU']:.2f}" and report["missing"] == 0
    inferencers = (
        GroundingInferencer(weights=best(trained)),
        GroundingInferencer(str(trained / CONFIG), str(best(trained))),
    )
    for line in read_jsonl("out/predictions.jsonl"):
        file = data / "features" / f"{line['vid']}.npy"
        for inferencer, video in zip(inferencers, (file, np.load(file)), strict=True):
            (found,) = inferencer(video, line["query"])["predictions"]
            np.testing.assert_allclose(found["pred_relevant_windows"], line["pred_relevant_windows"], atol=1e-5)


def test_several_splits_and_one_without_moments(trained, data, mstan):
    hidden = write_jsonl(
        "hidden.jsonl", [line | {"relevant_windows": None} for line in read_jsonl(data / "train.jsonl")]
    )
    table = mstan(
        *scoring_args(trained, data), "--ann", data / "val.jsonl", data / "test.jsonl", hidden, "--out", "p.jsonl"
    )
    assert [line.split()[0] for line in table.splitlines()[-2:]] == ["test", "val"]
    assert len(read_jsonl("p.hidden.jsonl")) == len(read_jsonl(hidden))


def test_a_checkpoint_needs_no_word_vector_file(data, mstan):
    shutil.copy(data / "words.txt", "gone.txt")
    mstan(*train_args(data, "w", "model.text_backbone.vectors=gone.txt", "train_cfg.max_epochs=1"), "--amp")
    Path("gone.txt").unlink()
    assert "mIoU" in mstan(*scoring_args(Path("w"), data), "--amp")


def test_a_second_run_in_a_folder_loses_nothing(trained, data, mstan):
    shutil.copytree(trained, "w")
    mstan(*train_args(data, "w", "train_cfg.max_epochs=1"))
    assert best("w").name.endswith("epoch_1.pth")
    (aside,) = Path("w").glob("before_*")
    assert best(aside).read_bytes() == best(trained).read_bytes()


def test_long_training_moments_add_scales_and_validation_is_held_out(data, mstan):
    lines = [
        line | {"duration": 10 * line["duration"], "relevant_windows": [[0, 70]]}
        for line in read_jsonl(data / "train.jsonl")
    ]
    Path("f").mkdir()
    for line in lines:
        np.save(f"f/{line['vid']}", np.random.default_rng(0).random((line["duration"], WIDTH)))
    args = train_args(data, "w", "train_cfg.max_epochs=1")
    args[2:8] = "--train-ann", write_jsonl("long.jsonl", lines), "--features", "f"
    mstan(*args)
    assert GroundingInferencer(weights=best("w")).model.neck.longest == 128


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("model.neck.scalse=2", "no key 'scalse'. Did you mean 'scales'?"),
        ("model.nek.scales=2", "no key 'nek'"),
        ("modle.neck.scales=2", "Did you mean 'model'?"),
        ("model.head.type=TanHead", "Did you mean 'TANHead'?"),
        ("model.neck.anchors=7", "must be even"),
        ("train_dataloader.dataset.max_querys=2", "'max_querys'"),
        ("train_dataloader.batchsize=2", "batchsize"),
        ("optim_wrapper.optimizer.lrr=1", "lrr"),
        ("train_cfg.max_epoch=1", "max_epoch"),
        ("default_hooks.checkpoint.save_best=miou", "save_best"),
        ("optim_wrapper.optimizer.lr=1e30", "loss_iou is not finite on the batch of queries train"),
        ("lr", "has no '='"),
    ],
)
def test_a_wrong_config_is_one_clear_error(option, message, data, mstan):
    assert message in mstan.fails(*train_args(data, "w", option))


FAULTS = {
    "missing": ("no features for video test1", lambda path, rows: path.unlink()),
    "empty": ("are empty", lambda path, rows: np.save(path, rows[:0])),
    "non_finite": ("row 0 is not finite", lambda path, rows: np.save(path, rows * np.nan)),
    "wrong_width": ("3 wide, but 6", lambda path, rows: np.save(path, rows[:, :3])),
    "wrong_length": ("a row every 0.5 s", lambda path, rows: np.save(path, rows.repeat(2, 0))),
    "unreadable": ("cut short", lambda path, rows: path.write_bytes(path.read_bytes()[:150])),
}


@pytest.mark.parametrize("kind", FAULTS)
def test_faulty_features_are_found_by_check_and_stop_a_test(kind, trained, data, mstan):
    message, spoil = FAULTS[kind]
    shutil.copytree(data / "features", "f")
    spoil(Path("f/test1.npy"), np.load("f/test1.npy"))
    report = json.loads(mstan("check", data / "test.jsonl", "--features", "f", "--json", status=1))
    assert {name: vids for name, vids in report["features"].items() if vids} == {kind: ["test1"]}
    assert message in mstan.fails(*scoring_args(trained, data, features="f"))


def test_faulty_stores_and_rates(trained, data, mstan):
    Path("none").mkdir()
    assert "holds no .npy" in mstan.fails(*scoring_args(trained, data, features="none"))
    with h5py.File("f.hdf5", "w") as file:
        file.update({path.stem: np.load(path) for path in (data / "features").iterdir()})
    assert "mIoU" in mstan(
        *scoring_args(trained, data, features="f.hdf5"), "--cfg-options", "test_dataloader.num_workers=1"
    )
    Path("cut.hdf5").write_bytes(Path("f.hdf5").read_bytes()[:3000])
    assert "cut.hdf5: not readable" in mstan.fails(*scoring_args(trained, data, features="cut.hdf5"))
    assert "its clips last 1 s, these 0.5 s" in mstan.fails(*scoring_args(trained, data), "--clip-seconds", 0.5)
    assert "Correct --clip-seconds" in mstan.fails(*train_args(data, "w"), "--clip-seconds", 2)


def test_a_shipped_config_takes_the_checkpoints_features_unless_a_rate_is_stated(trained, data, mstan):
    args = scoring_args(trained, data)
    expected = mstan(*args).splitlines()[-1]
    args[1] = "ms2dtan-small_custom"
    args += "--cfg-options", "model.backbone.channels=8", "model.head.joint_channels=8"
    assert mstan(*args).splitlines()[-1] == mstan(*args, "--clip-seconds", 1).splitlines()[-1] == expected
    for rate in (["--clip-seconds", 0.5], ["data_preprocessor.clip_seconds=0.5"]):
        assert "its clips last 1 s, these 0.5 s" in mstan.fails(*args, *rate)
    assert "these span their video" in mstan.fails(*args, "--rows-span-video")


@pytest.mark.parametrize("duration", [4, None])
def test_a_dataset_extracts_when_its_loader_is_built_and_not_before(duration, own_cache):
    video = write_video("a.mp4", range(40))
    line = {"vid": "a", "query": "a man", "duration": duration, "relevant_windows": [[1, 3]]}
    labels = write_jsonl("a.jsonl", [line])
    dataset = GroundingDataset(labels, videos=".", extractor={"type": "Pixels", "seconds": 0.4})
    store = dataset.features.source.store
    assert dataset.video_durations == {"a": 4} and store.get(video) is None
    Runner.build_dataloader({"dataset": as_config(dataset), "sampler": {"type": "DefaultSampler"}})
    assert store.get(video) is not None


class Trap:
    def __reduce__(self):
        return Path("sprung").touch, ()


def test_faulty_and_hostile_checkpoints(trained, data, mstan):
    whole = best(trained).read_bytes()
    Path("cut.pth").write_bytes(whole[: len(whole) // 2])
    torch.save({"state_dict": {}, "meta": Trap()}, "object.pth")
    torch.save({"weight": torch.ones(1)}, "foreign.pth")
    messages = {
        "cut.pth": "cut short",
        "object.pth": "pickled object",
        "foreign.pth": "mstan convert",
        "absent.pth": "no such",
    }
    for name, message in messages.items():
        assert message in mstan.fails(*scoring_args(trained, data, name))
    for option in ("model.backbone.channels=12", "model.time_axis.clips=32"):
        assert "made for another config" in mstan.fails(*scoring_args(trained, data), "--cfg-options", option)
    hostile = checkpoints.load(best(trained))
    hostile["mstan"]["model"]["decoder"] = {"type": "os.mkdir", "path": "sprung"}
    checkpoints.save(hostile, "config.pth")
    assert "not registered" in mstan.fails(
        "locate", data / "features" / "test0.npy", "a man", "--checkpoint", "config.pth"
    )
    assert not Path("sprung").exists()


def test_what_a_config_takes_from_a_checkpoint_cannot_name_code(trained, data, mstan):
    hostile = checkpoints.load(best(trained))
    hostile["mstan"]["model"]["data_preprocessor"] = {"type": "os.mkdir", "path": "sprung"}
    checkpoints.save(hostile, "hostile.pth")
    for command in (
        ("test", "ms2dtan-small_custom", "hostile.pth", "--ann", data / "test.jsonl", "--features", data / "features"),
        (
            "locate",
            data / "features" / "test0.npy",
            "a",
            "--config",
            "ms2dtan-small_custom",
            "--checkpoint",
            "hostile.pth",
        ),
    ):
        mstan.fails(*command)
        assert not Path("sprung").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda w: w | {"extra.weight": torch.ones(1)}, "extra.weight has no place"),
        (lambda w: {k: v for k, v in w.items() if k != "pred_layer.bias"}, "nothing for head.predictors.0.bias"),
        (lambda w: w | {"pred_layer.weight": torch.ones(2, 12, 1, 1)}, "pred_layer.weight has shape"),
    ],
)
def test_the_converter_accounts_for_every_tensor(change, message, mstan):
    from mmengine.config import Config
    from test_golden import FILES, Golden

    golden = Golden(FILES[0].with_name("2dtan_pool.safetensors"))
    Config(golden.config("auto")).dump("config.py")
    torch.save(change({k[8:]: v for k, v in golden.tensors.items() if k.startswith("weights/")}), "theirs.pkl")
    assert message in mstan.fails("convert", "config.py", "theirs.pkl", "ours.pth")


def test_help_eval_and_check_never_import_torch(data):
    predictions = write_jsonl("p.jsonl", [{"qid": "val0-0", "pred_relevant_windows": [[0, 1]]}])
    script = f"""
import sys
from mstan_plugin.cli.main import main
assert main(["eval", r"{data / "val.jsonl"}", "{predictions}"]) == 0
assert main(["check", r"{data / "val.jsonl"}", "--features", r"{data / "features"}"]) == 0
assert not {{"torch", "mmengine"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_a_mac_runs_on_its_cpu(trained, data, mstan, monkeypatch):
    monkeypatch.setattr("mmengine.device.utils.DEVICE", "mps")
    assert "mIoU" in mstan(*scoring_args(trained, data))
