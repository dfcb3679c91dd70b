"""Several streams of features: how they are joined, and what a checkpoint makes of the wrong ones."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import WIDTH, best, read_jsonl, train_args, write_jsonl, write_video

import mstan_plugin
from mstan_plugin import GroundingInferencer, InputError
from mstan_plugin.features.recipe import Recipe
from mstan_plugin.features.rows import FeatureInfo, Rows
from mstan_plugin.features.streams import JoinedRows, open_streams


def rows(array, seconds=None):
    return Rows.of_array("x", np.array(array, np.float32), seconds and FeatureInfo(Recipe("Pixels"), seconds, 0))


def test_streams_are_scaled_and_brought_to_the_first_ones_rate():
    first = rows([[300, 400]] * 4)
    faster = rows([[9, 0], [0, 1], [2, 0], [2, 0], [0, 0], [0, 0], [0, 5], [0, 0]])
    joined = JoinedRows([first, faster, rows([[7, 0], [0, 7]])])
    half = 0.5**0.5
    expected = [[0.6, 0.8, half, half, 1, 0], [0.6, 0.8, 1, 0, 1, 0], [0.6, 0.8, 0, 0, 0, 1], [0.6, 0.8, 0, 1, 0, 1]]
    np.testing.assert_allclose(joined[:], expected, atol=1e-6)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(joined))[1:3], expected[1:3], atol=1e-6)


def test_recorded_rates_align_by_time_though_a_stream_stops_early():
    joined = JoinedRows([rows([[1]] * 5, 1.0), rows(np.eye(2), 1.5)])
    np.testing.assert_allclose(joined[:][:, 1:], [[1, 0], [0.5**0.5] * 2, [0, 1], [0, 1], [0, 1]], atol=1e-6)


def test_a_slice_reads_only_what_it_covers():
    asked = []
    other = Rows("x", (300, 2), lambda part: asked.append(part) or np.ones((300, 2))[part])
    assert JoinedRows([rows(np.ones((100, 1))), other])[10:20].shape == (10, 3) and asked == [slice(30, 60)]


@pytest.fixture
def two(data):
    """The folders rgb and flow, of one width. Flow has two rows a second."""
    shutil.copytree(data / "features", "rgb")
    Path("flow").mkdir()
    for file in Path("rgb").iterdir():
        np.save(Path("flow", file.name), np.load(file)[:, ::-1].repeat(2, 0))
    return "--features", "rgb", "--features", "flow"


def test_check_looks_at_every_stream(data, two, mstan):
    command = "check", data / "train.jsonl", *two
    assert "rgb, flow: 8 of 8 videos are in order" in mstan(*command)
    Path("flow/train1.npy").unlink()
    np.save("flow/train2.npy", np.load("flow/train2.npy")[:2])
    found = json.loads(mstan(*command, "--json", status=1))["features"]
    assert (found["missing"], found["wrong_length"]) == (["train1"], ["train2"])
    assert "twice" in mstan.fails(*command, "--features", "rgb/")
    with pytest.raises(InputError, match="once for all, or 3 times"):
        mstan_plugin.check(data / "train.jsonl", features=["rgb", "flow"], feature_key=["a", "b", "c"])


def test_one_file_can_hold_the_streams():
    np.savez("v.npz", rgb=np.ones((4, 1)), flow=np.ones((2, 4)))
    assert open_streams(".", keys=["rgb", "flow"])["v"][:].tolist() == [[1, 0.5, 0.5, 0.5, 0.5]] * 4


def test_a_checkpoint_takes_its_own_streams_and_no_others(data, two, mstan):
    args = train_args(data, "w", "train_cfg.max_epochs=1")
    args[6:8] = two
    mstan(*args)
    test = "test", "w/ms2dtan-small_custom.py", best("w"), "--ann", data / "test.jsonl", "--work-dir", "t"
    mstan(*test, "--out", "p.jsonl")
    for wrong in (two[:2], (*two[2:], *two[:2]), (*two, "--features", data / "features")):
        assert "takes the feature streams [rgb (6 wide), flow (6 wide)]" in mstan.fails(*test, *wrong)
    assert "is one of the inputs" in mstan.fails(*test, "--out", "flow/test0.npy")

    locate, line = GroundingInferencer(weights=best("w")), read_jsonl("p.jsonl")[0]
    assert locate.model.data_preprocessor.widths == (WIDTH, WIDTH)
    files = {name: f"{name}/{line['vid']}.npy" for name in ("rgb", "flow")}
    (found,) = locate(files, line["query"], duration=len(np.load(files["rgb"])))["predictions"]
    np.testing.assert_allclose(found["pred_relevant_windows"], line["pred_relevant_windows"], atol=1e-4)
    with pytest.raises(InputError, match="feature streams"):
        locate(files["rgb"], "a man", duration=9)


def test_two_extractors_are_stored_apart_and_run_by_locate(data, mstan, tmp_path, monkeypatch, own_cache):
    Path("all").mkdir()
    for index, name in enumerate(["all/a", "all/b", "new"]):
        write_video(f"{name}.mp4", [50 * index + i for i in range(24)], rate=4)
    write_jsonl("labels.jsonl", [{"vid": vid, "query": "a man", "relevant_windows": [[1, 4]]} for vid in "ab"])
    slow, fast = ("--extractor", "pixels"), ("--extractor", "pixels", "--row-seconds", 0.5)
    args = train_args(data, "w", "train_cfg.max_epochs=1")
    args[2:10] = "--train-ann", "labels.jsonl", "--videos", "all", *slow, *fast
    mstan(*args)
    spec = GroundingInferencer(weights=best("w")).model.data_preprocessor
    assert [recipe.seconds for recipe in spec.recipes] == [1, 0.5] and spec.recipe == spec.recipes[0]

    locate = "locate", "new.mp4", "a man", "--checkpoint", best("w")
    assert json.loads(mstan(*locate, "--json"))["pred_relevant_windows"]
    assert [len(list(folder.glob("*.npz"))) for folder in Path("cache/features").iterdir()] == [3, 3]
    assert "once for each" in mstan.fails(*locate, *slow)
    test = "test", "w/ms2dtan-small_custom.py", best("w"), "--ann", "labels.jsonl", "--videos", "all"
    assert "mIoU" in mstan(*test, "--work-dir", "t")
    assert "feature streams" in mstan.fails(*test, *fast, *slow, "--row-seconds", 1, "--work-dir", "t")
    assert "one --extractor" in mstan.fails("extract", "all", "--out", "f", *slow, *fast)
