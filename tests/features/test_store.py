"""One store for every command: what is extracted again, what is not, and where files go."""

import json
import os
import shutil
import subprocess
import sys
import time
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from helpers import best, read_jsonl, train_args, write_jsonl, write_video

import mstan_plugin
from mstan_plugin import GroundingInferencer, InputError, cache
from mstan_plugin.extraction import pipeline
from mstan_plugin.features.recipe import Recipe
from mstan_plugin.features.rows import open_features
from mstan_plugin.features.sets import open_feature_set
from mstan_plugin.search.hits import distinct

PIXELS = "--extractor", "pixels"
pytestmark = pytest.mark.usefixtures("own_cache")


@pytest.fixture
def decoded(monkeypatch):
    """The names of the videos that went through an extractor."""
    names, decode = [], pipeline._decoded

    def spy(extractor, paths, *args):
        names.extend(Path(path).as_posix() for path in paths)
        return decode(extractor, paths, *args)

    monkeypatch.setattr(pipeline, "_decoded", spy)
    return names


def film(path, seconds, level=100):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return write_video(path, [level + i % 20 for i in range(2 * seconds)], rate=2)


def cameras():
    for name, seconds in {"cam1/0001": 6, "cam2/0001": 9, "cam1/0002": 12}.items():
        film(f"all/{name}.mp4", seconds)


def labels(*names):
    return write_jsonl("labels.jsonl", [{"vid": v, "query": "a man", "relevant_windows": [[1, 4]]} for v in names])


def from_videos(data, work, *options):
    args = train_args(data, work, "train_cfg.max_epochs=1", *options)
    args[2:10] = "--train-ann", "labels.jsonl", "--videos", "all", *PIXELS
    return args


def test_every_command_shares_the_store(data, mstan, decoded):
    cameras()
    labels("cam1/0001", "cam2/0001.mp4", "0002")
    assert "3 of 3 videos are in order" in mstan("check", "labels.jsonl", "--videos", "all") and not decoded
    mstan(*from_videos(data, "w"))
    assert sorted(decoded) == [os.path.abspath(f"all/{name}.mp4") for name in ("cam1/0001", "cam1/0002", "cam2/0001")]
    table = mstan(
        "test", "w/ms2dtan-small_custom.py", best("w"), "--ann", "labels.jsonl", "--videos", "all", "--out", "p"
    )
    report = json.loads(mstan("eval", "labels.jsonl", "p", "--videos", "all", "--json"))
    assert table.split()[-1] == f"{report['mIoU']:.2f}"
    found = json.loads(mstan("locate", "all/cam2/0001.mp4", "a man", "--checkpoint", best("w"), "--json", "--top", 10))
    (tested,) = [line for line in read_jsonl("p") if line["vid"] == "cam2/0001.mp4"]
    hits = distinct(mstan_plugin.Hit(Path(), *window) for window in tested["pred_relevant_windows"])
    np.testing.assert_allclose(found["pred_relevant_windows"], [hit[1:4] for hit in hits], atol=1e-5)
    assert "0 extracted" in mstan("extract", "all", *PIXELS, "--out", "f")
    mstan("check", "labels.jsonl", "--videos", "all", *PIXELS)
    assert len(decoded) == 3


def test_training_from_videos_in_python_gives_the_model_that_their_features_give(data):
    cameras()
    labels("cam1/0001", "cam2/0001", "0002")
    options = {"model.backbone.channels": 8, "model.text_backbone.vectors": str(data / "words.txt")}
    options = {"cfg_options": options | {"train_cfg.max_epochs": 1}}
    first = mstan_plugin.train("ms2dtan-small_custom", "labels.jsonl", videos="all", extractor="pixels", **options)
    scores = mstan_plugin.test("ms2dtan-small_custom", first, "labels.jsonl", videos="all", **options)
    assert mstan_plugin.extract("all", "pixels", "f").copied == 3
    second = mstan_plugin.train("ms2dtan-small_custom", "labels.jsonl", features="f", work_dir="w", **options)
    assert mstan_plugin.test("ms2dtan-small_custom", second, "labels.jsonl", features="f", **options) == scores
    assert mstan_plugin.check("labels.jsonl", features="f").problems == {}
    with pytest.raises(TypeError, match="vidoes"):
        mstan_plugin.train("ms2dtan-small_custom", "labels.jsonl", vidoes="all")


def test_a_wrong_name_or_a_broken_video_is_named_before_training(data, mstan, decoded):
    cameras()
    labels("0001", "0002")
    assert "could be cam1/0001.mp4, cam2/0001.mp4" in mstan.fails(*from_videos(data, "w")) and not decoded
    Path("all/broken.mp4").write_text("no")
    labels("broken", "absent", "0002")
    report = json.loads(mstan("check", "labels.jsonl", "--videos", "all", "--json", status=1))
    assert (report["features"]["missing"], report["features"]["unreadable"]) == (["absent"], ["broken"])
    labels("broken", "0002")
    assert "broken.mp4: not a video" in mstan.fails(*from_videos(data, "w"))


def test_a_renamed_moved_or_copied_video_is_not_extracted_again(mstan, decoded):
    mstan("extract", film("a/one.mp4", 3), *PIXELS, "--out", "f")
    Path("a/one.mp4").rename("a/two.mp4")
    Path("a").rename("b")
    shutil.copy("b/two.mp4", "b/three.mp4")
    os.chmod("b/two.mp4", 0o600)
    mstan("extract", "b", *PIXELS, "--out", "g")
    mstan("cache", "--clear")
    mstan("extract", "b", *PIXELS, "--out", "f")  # from the file under its old name
    assert decoded == ["a/one.mp4"] and len(open_features("f/three.npz")) == 3
    mstan("extract", "b", *PIXELS, "--row-seconds", 0.5, "--out", "h")
    assert len(decoded) == 2 and len(open_features("h/two.npz")) == 6


@pytest.mark.parametrize("place", [0, 1_234_567, 2_999_999])
def test_one_changed_byte_changes_the_fingerprint_though_size_and_time_stay(place, monkeypatch):
    monkeypatch.setattr(cache, "_CLOCK_STEP_SECONDS", -1)
    path = Path("video.avi")
    path.write_bytes(bytes(3_000_000))
    before, status = cache.fingerprint(path), path.stat()
    assert cache.fingerprint(path) == before and len(cache.entries()) == 1
    time.sleep(0.02)  # a step of the file system's clock
    with path.open("r+b") as file:
        file.seek(place)
        file.write(b"x")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert cache.fingerprint(path) != before


@pytest.mark.parametrize("commands", [[["all"]], [["all/cam1", "all/cam2"]], [["all/cam1"], ["all/cam2"], ["all"]]])
def test_cameras_extract_side_by_side_and_labels_can_name_either(commands, mstan):
    cameras()
    for folders in commands:
        mstan("extract", *folders, *PIXELS, "--out", "f")
    assert "0 extracted, 3 already there, 0 failed\n" in mstan("extract", "all", *PIXELS, "--out", "f")
    assert len(list(Path("f").rglob("*.npz"))) == 3
    features = open_feature_set("f")
    names = {"cam1/0001": 6, "cam2/0001.MP4": 9, "cam2\\0001": 9, "./all/cam1/0001.mp4": 6, "0002": 12}
    assert {name: len(features[name]) for name in names} == names
    with pytest.raises(InputError, match="all fit video 0001"):
        features["0001"]
    with pytest.raises(InputError, match="no features for video cam2/0002"):
        features["cam2/0002"]


def test_a_name_means_the_top_one_and_either_unicode_form():
    Path("f/flow").mkdir(parents=True)
    for name, rows in {"v": 1, "flow/v": 2, unicodedata.normalize("NFD", "été"): 3}.items():
        np.save(f"f/{name}", np.ones((rows, 2)))
    assert [len(open_feature_set("f")[name]) for name in ("v", "flow/v", "été")] == [1, 2, 3]


def as_released(file, video):
    """A feature file as 0.2.0 wrote it, with rows that no extractor gives."""
    record = {"format": 1, "extractor": {"type": "Pixels", "seconds": 1.0}, "row_seconds": 1.0, "duration": 3.0}
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    np.savez(file, features=np.full((3, 576), 7, np.float32), mstan=json.dumps(record | {"source": cache.stamp(video)}))


@pytest.mark.parametrize("file", ["f/a.npz", "f/other.npz", f"cache/features/{'0' * 32}.npz"])
def test_features_that_an_earlier_release_extracted_are_not_adopted(file, mstan, decoded):
    as_released(file, film("a.mp4", 3))
    mstan("extract", "a.mp4", *PIXELS, "--out", "f")
    assert decoded == ["a.mp4"] and (open_features("f/a.npz")[:] != 7).all() and Path(file).exists()


def test_features_that_an_earlier_release_extracted_open_whole_when_named():
    as_released("f/a.npz", film("a.mp4", 3))
    assert mstan_plugin.check(labels("a"), features="f").problems == {}
    np.testing.assert_array_equal(open_feature_set("f")["a"][:], np.full((3, 576), 7))


def test_features_of_a_video_that_an_earlier_release_read_only_half_of_are_made_again(mstan):
    as_released("f/a.npz", film("a.mp4", 6))
    mstan("extract", "a.mp4", *PIXELS, "--out", "f")
    assert len(open_features("f/a.npz")) == 6


def test_an_earlier_releases_file_of_another_video_is_not_replaced(mstan):
    as_released("f/a.npz", film("cam1/a.mp4", 3))
    assert "made from another video" in mstan.fails("extract", film("cam2/a.mp4", 4), *PIXELS, "--out", "f")


def test_a_recipe_knows_local_weights_by_content():
    here = Recipe("Recognizer", config="a.py", checkpoint="a.pth", seconds=1.0, digest="1")
    moved = Recipe.from_dict(here.to_dict() | {"checkpoint": "b.pth", "layer": None, "random_weights": False})
    assert here.matches(moved) and here.key == moved.key
    for change in ({"digest": "2"}, {"layer": "fc6"}, {"seconds": 2}, {"type": "Other"}):
        other = Recipe.from_dict(here.to_dict() | change)
        assert not here.matches(other) and here.key != other.key


def test_the_cache_shows_its_size_and_prunes_only_its_own_files(mstan):
    cameras()
    mstan("extract", "all", *PIXELS, "--out", "f")
    Path("cache/features/mine.npz").write_text("not the cache's")
    files = [entry.path for entry in cache.entries() if entry.kind == "features"]
    assert json.loads(mstan("cache", "--json"))["features"] == {"files": 3, "bytes": sum(map(os.path.getsize, files))}
    for file, days in zip(files, (40, 20, 0), strict=True):
        os.utime(file, (time.time() - days * 86_400,) * 2)
    assert "Deleted 1 files" in mstan("cache", "--prune")
    mstan("cache", "--max-gb", (files[2].stat().st_size + 1000) / 1e9)
    assert [file.exists() for file in files] == [False, False, True]
    mstan("cache", "--clear")
    assert not cache.entries() and Path("cache/features/mine.npz").exists()


def test_a_cache_that_cannot_be_written_stops_nothing(data, mstan):
    cameras()
    labels("cam1/0001", "cam2/0001", "0002")
    Path("cache").write_text("a file in the folder's place")
    mstan(*from_videos(data, "w"))
    assert "cam2/0001" in mstan("locate", "all", "a man", "--checkpoint", best("w"), "--top", 100)
    assert mstan.err.count("mstan: warning: ") == 1 and "full or read-only" in mstan.err
    with pytest.warns(mstan_plugin.InputWarning):
        assert GroundingInferencer(weights=best("w"))("all/cam1/0001.mp4", "a man")["predictions"]


def test_scratch_files_of_dead_processes_go_and_those_of_live_ones_stay(mstan):
    script = "import os; from mstan_plugin.files import replacing\nwith replacing('f/x') as s: s.touch(); os._exit(0)"
    subprocess.run([sys.executable, "-c", script], check=True)
    (dead,) = Path("f").iterdir()
    live = dead.with_name(f"{dead.name.rpartition('-')[0]}-{os.getppid()}")
    old, users = Path(f"f/.partial-{'a' * 32}"), Path("f/.partial-notes")
    for path in (live, old, users):
        path.touch()
    for path in (old, users):
        os.utime(path, (0, 0))
    mstan("extract", film("a.mp4", 1), *PIXELS, "--out", "f")
    assert set(Path("f").glob(".*")) == {live, users}
