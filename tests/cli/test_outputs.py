"""Our own unchanged output is replaced. Anything else is kept under another name, which is printed."""

import json
import os
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import WIDTH, best, read_jsonl, train_args, write_jsonl

from mstan_plugin import InputError, InputWarning, outputs
from mstan_plugin.cli.main import main
from mstan_plugin.compat import checkpoints
from mstan_plugin.features.rows import open_features
from mstan_plugin.ops.devices import send

sys.path.append(str(Path(__file__).parents[1] / "search"))  # under any other name, it would be loaded twice
from colours import film, library, use_colours

MODEL = "--extractor", "Colours"
CONFIG = "ms2dtan-small_custom.py"


@pytest.fixture(autouse=True)
def _videos(monkeypatch, own_cache, _seeded):
    use_colours(monkeypatch)
    film(Path("v/b.mp4"), grey=4, red=3, grey2=3, blue=2, grey3=2)


def write(path, text):
    with outputs.writing(path) as scratch:
        scratch.write_text(text)


def kept(folder="."):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.kept-*")}


def check_rule(mstan, name, first, second):
    """Two commands that write different things to one file."""
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"mine")
    mstan(*first)
    assert f"kept as {path.with_stem(path.stem + '.kept-1')}" in mstan.err
    before = path.read_bytes()
    mstan(*second)
    assert "kept" not in mstan.err and path.read_bytes() != before
    path.write_bytes(edited := path.read_bytes() + b"\n")
    mstan(*first)
    assert kept(path.parent) == {f"{path.stem}.kept-{n}{path.suffix}": b for n, b in ((1, b"mine"), (2, edited))}


@pytest.mark.parametrize(("flag", "name"), [("--out", "cuts.csv"), ("--out", "o/talk.srt"), ("--plot", "p.png")])
def test_locate(flag, name, mstan):
    check_rule(mstan, name, *(("locate", "v", query, *MODEL, flag, name) for query in ("red", "green")))


@pytest.mark.parametrize(("flag", "name"), [("--per-query", "q.csv"), ("--report", "r.html")])
def test_eval(flag, name, mstan):
    write_jsonl("a.jsonl", [{"qid": 0, "vid": "v", "query": "a", "duration": 9, "relevant_windows": [[1, 5]]}])
    files = [write_jsonl(f"{end}.jsonl", [{"qid": 0, "pred_relevant_windows": [[1, end]]}]) for end in (3, 5)]
    check_rule(mstan, name, *(("eval", "a.jsonl", file, flag, name) for file in files))


def test_predictions_that_are_kept_count_as_no_seed(trained, data, mstan):
    test = "test", trained / CONFIG, trained / "best_*.pth", "--out", "runs/p.jsonl", "--ann"
    check_rule(mstan, "runs/p.jsonl", (*test, data / "test.jsonl"), (*test, data / "val.jsonl"))
    for model in ("runs", "runs/*.jsonl", "runs/p.kept-2.jsonl"):
        labels = data / ("val.jsonl" if "kept" in model else "test.jsonl")
        assert json.loads(mstan("eval", labels, model, "--json"))["seeds"] == 1


def test_a_test_leaves_no_picture_of_an_earlier_one(trained, data, mstan):
    write("pictures/best_02.png", "ours")
    Path("pictures/worst_01.png").write_text("mine")
    write_jsonl("one.jsonl", [read_jsonl(data / "test.jsonl")[0] | {"qid": os.fsdecode(b"caf\xe9-0")}])
    mstan("test", trained / CONFIG, best(trained), "--ann", "one.jsonl", "--show-dir", "pictures")
    assert sorted(os.listdir("pictures")) == ["best_01.png", "worst_01.kept-1.png"]


def test_a_config_that_training_moves_aside_is_named(data, mstan):
    Path("w").mkdir()
    Path("w", CONFIG).write_text("mine")
    out = mstan(*train_args(data, "w", "train_cfg.max_epochs=1"))
    (moved,) = Path("w").glob("before_*/*")
    assert str(moved.parent) in out and moved.read_text() == "mine"


def test_a_run_in_folders_whose_names_are_not_utf8(data, capfd):
    folder, work = (Path(os.fsdecode(name)) for name in (b"data\xe9", b"work\xe9"))
    shutil.copytree(data, folder)
    sys.stdout.reconfigure(errors="replace")  # as the program does
    for epochs in (1, 2):
        assert main([*map(str, train_args(folder, work, f"train_cfg.max_epochs={epochs}")), "--resume"]) == 0
    assert "Resumed after" in capfd.readouterr().out


def test_extract_keeps_edited_features_but_not_those_of_a_moved_video(mstan):
    mstan("extract", "v/*.mp4", *MODEL, "--out", "f")
    shutil.rmtree("cache/outputs")
    os.rename("v", "w")
    mstan("extract", "w", *MODEL, "--out", "f")
    film(Path("w/b.mp4"), red=3)
    mstan("extract", "w", *MODEL, "--out", "f")
    assert os.listdir("f") == ["b.npz"]
    arrays = dict(np.load("f/b.npz"))
    np.savez("f/b.npz", **arrays | {"features": 2 * arrays["features"]})
    edited = Path("f/b.npz").read_bytes()
    film(Path("w/b.mp4"), blue=5)
    for _ in range(2):
        mstan("extract", "w", *MODEL, "--out", "f")
    assert kept("f") == {"b.kept-1.npz": edited} and len(open_features("f/b.npz")) == 5


def test_extract_mends_a_damaged_file(mstan):
    mstan("extract", "v", *MODEL, "--out", "f")
    good = Path("f/b.npz").read_bytes()
    Path("f/b.npz").write_bytes(good[:200] + b"\xff" * 50 + good[250:])
    mstan("extract", "v", *MODEL, "--out", "f")
    assert Path("f/b.npz").read_bytes() == good


@pytest.mark.parametrize("cache", ["deleted", "unwritable"])
def test_without_the_cache_only_the_same_bytes_are_replaced(cache):
    write("a.csv", "one")
    shutil.rmtree("cache")
    if cache == "unwritable":
        Path("cache").touch()
    with pytest.warns(InputWarning, match="kept as a.kept-1.csv"):
        write("a.csv", "two")
    write("a.csv", "two")
    assert kept() == {"a.kept-1.csv": b"one"}


@pytest.mark.filterwarnings("ignore::mstan_plugin.InputWarning")
def test_copies_links_empty_files_long_names_and_failures():
    write("a.csv", "one")
    shutil.copy("a.csv", "copy.csv")
    Path("link.csv").symlink_to("copy.csv")
    Path("empty.csv").touch(0o600)
    Path(long := "é" * 125 + ".csv").write_text("long")
    for name in ("link.csv", "empty.csv", long):
        write(name, "two")
    assert kept() == {"copy.kept-1.csv": b"one", "é" * 100 + ".kept-1.csv": b"long"}
    assert Path("link.csv").is_symlink() and Path("empty.csv").stat().st_mode & 0o777 == 0o600
    Path("a.csv").write_text("mine")
    with pytest.raises(InputError, match=r"^a\.csv: cannot be written"), outputs.writing("a.csv") as scratch:
        checkpoints.save({}, scratch)
        raise OSError(28, "No space left on device")
    assert Path("a.csv").read_text() == "mine" and len(kept()) == 2
    write(os.devnull, "nothing")


def clips(mstan, *args, path="v"):
    mstan("locate", path, *args, *MODEL, "--clips", "c")
    return sorted(name.removeprefix("query").removesuffix("s.mp4") for name in os.listdir("c"))


def test_clips_replace_those_of_the_same_query_or_moment(mstan):
    assert clips(mstan, "red", "blue") == ["1_rank1_b_4.0-7.0", "2_rank1_b_10.0-12.0"]
    assert clips(mstan, "blue", "red") == [blue := "1_rank1_b_10.0-12.0", "2_rank1_b_4.0-7.0"]
    assert clips(mstan, "red", "--pad", 1) == [blue, "1_rank1_b_3.0-8.0"]
    assert clips(mstan, "green", "very red", "--pad", 1) == [blue, "2_rank1_b_3.0-8.0"]
    os.rename("v/b.mp4", "v/z.mp4")
    assert clips(mstan, "red", "--pad", 1) == [blue, "1_rank1_z_3.0-8.0"]
    shutil.rmtree("cache")
    assert clips(mstan, "green", "red", "--pad", 1) == [blue, red := "2_rank1_z_3.0-8.0"]
    assert clips(mstan, "green") == [blue, red] and mstan.err == ""
    assert clips(mstan, "grey", "--pad", 20) == [blue, "1_rank1_z_0.0-14.0", red]
    assert "is a file" in mstan.fails("locate", "v", "red", *MODEL, "--clips", "v/z.mp4")


def test_clips_delete_nothing_of_the_users_nor_of_other_videos(mstan):
    film(Path("other/b.mp4"), grey=2, red=2, grey2=4)
    film(Path("v/gone.mp4"), grey=2, green=2, grey2=4)
    clips(mstan, "red", path="other/b.mp4")
    clips(mstan, "red", "blue", "green")
    shutil.copy("c/query1_rank1_b_4.0-7.0s.mp4", "c/favourite.mp4")
    shutil.copy("c/query1_rank1_b_4.0-7.0s.mp4", "c/query1_rank1_good_4.0-7.0s.mp4")
    Path("c/query2_rank1_b_10.0-12.0s.mp4").write_text("edited")
    os.remove("v/gone.mp4")
    before = sorted(path.read_bytes() for path in Path("c").iterdir())
    clips(mstan, "red", "green", "blue")
    assert not Counter(before) - Counter(path.read_bytes() for path in Path("c").iterdir())
    assert len(kept("c")) == 2 and all(name in mstan.err for name in kept("c"))
    assert Path("c/query1_rank1_b_2.0-4.0s.mp4").exists() and Path("c/favourite.mp4").exists()
    os.rename("c", "v/c")
    assert {video.path.name for video in library("v").videos} == {"b.mp4", "favourite.mp4"}


@pytest.mark.parametrize("name", ["cuts.csv", "cuts.jsonl"])
def test_an_exported_table_stays_with_its_footage(name, mstan):
    os.rename("v/b.mp4", odd := os.fsdecode(b"v/caf\xe9.mp4"))
    mstan("locate", "v", "red", *MODEL, "--out", name, "--json", "--plot", "p.png", "--clips", "c")
    os.rename(odd, "v/renamed.mp4")
    film(Path(odd), green=14)
    Path("p.jsonl").write_text(mstan("locate", "v", "red", *MODEL, "--json"))
    assert json.loads(mstan("eval", name, "p.jsonl", "--videos", "v", "--json"))["moment/R1@0.7"] == 100


def test_wildcards_name_one_checkpoint(trained, data, mstan):
    shutil.copytree(trained, "w[1]")
    np.save("one.npy", np.ones((20, WIDTH)))
    locate = "locate", "one.npy", "a man", "--duration", 20, "--checkpoint"
    assert mstan(*locate, "w[1]/best_*.pth") == mstan(*locate, best(trained))
    assert "Give one of them" in mstan.fails(*locate, "w[1]/*.pth")
    assert "no such checkpoint" in mstan.fails(*locate, "absent/best_*.pth")
    assert "Resumed after" in mstan(*train_args(data, "w[1]", "train_cfg.max_epochs=3"), "--resume", "w[1]/epoch_*.pth")
    assert sorted(path.name for path in Path("w[1]").glob("epoch_*")) == ["epoch_3.pth"]


@pytest.mark.skipif(not os.path.exists("/proc/self/maps"), reason="lists mapped files as Linux does")
def test_on_windows_a_checkpoint_in_use_is_not_mapped(trained, monkeypatch):
    shutil.copy(best(trained), "in-use.pth")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        contents = checkpoints.load("in-use.pth")
    assert contents["state_dict"] and os.path.abspath("in-use.pth") not in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize("device", ["mps", "xpu", "cuda:1"])
def test_only_a_copy_to_cuda_is_not_waited_for(device, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, device, non_blocking: non_blocking)
    assert send([1.0], device) is (device == "cuda:1")
