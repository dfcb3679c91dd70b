"""A label belongs to the footage that it was made on."""

import csv
import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import best, read_jsonl, train_args, write_jsonl, write_video
from retagging import retag

import mstan_plugin
from mstan_plugin import InputError
from mstan_plugin.datasets.grounding import GroundingDataset
from mstan_plugin.video import fingerprints
from mstan_plugin.video.fingerprints import Fingerprint

pytestmark = pytest.mark.usefixtures("own_cache")
HEADER = "query", "path", "start", "end", "kind", "fingerprint"


def film(name, shade):
    Path("v", name).parent.mkdir(exist_ok=True)
    return write_video(Path("v", name), [0] * 25 + [shade] * 15)


def row(name, query="a man", kind="seen"):
    return [query, f"v/{name}", 1, 3, kind, str(Fingerprint.of(Path("v", name)))]


def table(*rows):
    with open("cuts.csv", "w", newline="") as file:
        csv.writer(file).writerows([HEADER, *rows])


def labelled(**data):
    """Each sentence's video, on which `check` and a run agree."""
    queries = mstan_plugin.check("cuts.csv", **data).annotations.queries
    dataset = GroundingDataset("cuts.csv", **data, extractor="pixels")
    assert dataset.queries == queries and pickle.dumps(dataset)  # as a loader's worker gets it where there is no fork
    return {query.text: Path(query.vid).stem for query in queries}


@pytest.fixture
def cuts():
    for name, shade in (("a.mp4", 50), ("b.mp4", 100), ("c.mp4", 150)):
        film(name, shade)
    table(row("a.mp4", "a man"), row("b.mp4", "a door"), row("c.mp4", "a cup"))


@pytest.mark.parametrize("source", ["videos", "features"])
def test_labels_follow_their_footage_and_never_go_to_other_footage(cuts, source):
    Path("v/a.mp4").rename("v/old.mp4")
    film("a.mp4", 200)
    retag("v/b.mp4")
    film("c.mp4", 250)
    data = {"videos": "v"}
    if source == "features":
        mstan_plugin.extract("v", "pixels", "f")
        data = {"features": "f"}
    assert labelled(**data) == {"a man": "old", "a door": "b"}
    result = mstan_plugin.check("cuts.csv", **data)
    assert "v/c.mp4 is other footage than was labelled" in str(result.problems.pop("v/c.mp4")) and not result.problems
    assert "1 left out whose video is missing or replaced (v/c.mp4); v/a.mp4 is now old" in result.annotations.summary()


def test_videos_may_swap_names_move_and_change_container_on_another_machine(cuts):
    for old, new in (("a", "x"), ("b", "a"), ("x", "b")):
        Path(f"v/{old}.mp4").rename(f"v/{new}.mp4")
    retag("v/c.mp4", "v/d.mkv")
    Path("v/c.mp4").unlink()
    shutil.rmtree("cache")
    assert labelled(videos=str(Path("v").rename("w"))) == {"a man": "b", "a door": "a", "a cup": "d"}


@pytest.mark.parametrize("source", ["videos", "features"])
def test_a_video_under_two_spellings_is_not_both_trained_and_validated_on(cuts, source):
    write_jsonl("a.jsonl", [{"vid": vid, "query": "a man", "start": 1, "end": 2} for vid in ("a", "v/a.mp4", "b")])
    mstan_plugin.extract("v", "pixels", "f")
    dataset = GroundingDataset("a.jsonl", **{source: source[0]}, extractor="pixels")
    assert [query.vid for query in dataset.queries] == ["a", "a", "b"]


def test_one_other_frame_or_other_times_are_other_footage(monkeypatch):
    monkeypatch.setattr(fingerprints, "_SAMPLE_BYTES", 4000)
    frames = list(np.random.default_rng(0).integers(0, 256, (600, 2, 2, 3), np.uint8))
    original = Fingerprint.of(write_video("a.mp4", frames))
    assert original.is_of(retag("a.mp4")) and Fingerprint.of(Path("a.mp4")).file != original.file
    assert not original.is_of(write_video("b.mp4", [*frames[:510], frames[0], *frames[511:]]))
    assert not original.is_of(write_video("c.mp4", frames, times=[i / 5 for i in range(600)]))


def test_a_row_that_was_added_or_copied_is_never_guessed(cuts):
    rows = [row("a.mp4"), ["a book", "v/a.mp4", 0, 1, "", ""], row("b.mp4", "a door")]
    table(*rows, ["a cup", "v/c.mp4", *rows[2][2:]])
    with pytest.raises(InputError, match=r"v/c\.mp4 is not the footage of its fingerprint"):
        labelled(videos="v")
    table(*rows)
    Path("v/a.mp4").rename("v/old.mp4")
    assert labelled(videos="v") == {"a man": "old", "a book": "old", "a door": "b"}
    film("a.mp4", 200)
    with pytest.raises(InputError, match="could mean either"):
        labelled(videos="v")


@pytest.mark.parametrize("name", ["cuts.csv", "cuts.jsonl"])
def test_spoken_hits_and_hits_for_a_picture_are_no_labels(cuts, name):
    rows = [row("a.mp4", kind="said"), row("a.mp4", "cat.JPG"), row("b.mp4", "a door")]
    for count in (2, 3):
        table(*rows[:count])
        write_jsonl("cuts.jsonl", [dict(zip(HEADER, each, strict=True)) for each in rows[:count]])
        if count == 2:
            with pytest.raises(InputError, match="1 left out as said and not seen; 1 left out as hits for a picture"):
                mstan_plugin.check(name, videos="v")
    result = mstan_plugin.check(name, videos="v")
    assert [query.text for query in result.annotations.queries] == ["a door"] and result.to_dict()["left_out"] == 2


def test_every_command_leaves_out_a_deleted_video_and_counts_it(cuts, data, mstan):
    odd = os.fsdecode(b"caf\xe9.mp4")
    film(odd, 200)
    lines = [{"vid": vid, "query": "a man", "start": 1, "end": 3} for vid in ("a", "b", "c", odd)]
    labels = write_jsonl("labels.jsonl", lines)
    args = train_args(data, "w", "train_cfg.max_epochs=1")
    args[2:10] = "--train-ann", labels, "--videos", "v", "--extractor", "pixels"
    test = "test", "w/ms2dtan-small_custom.py", "--ann", labels, "--videos", "v", "--out", "p.jsonl"
    Path("v/a.mp4").unlink()
    assert "1 left out whose video is missing or replaced (a)" in mstan(*args) + mstan.err
    assert "3 of 4 videos are in order" in mstan("check", labels, "--videos", "v", status=1)
    assert "1 left out" in mstan(*test, best("w")) and len(read_jsonl("p.jsonl")) == 3
    Path("v/b.mp4").unlink()
    report = json.loads(mstan("eval", labels, "p.jsonl", "--videos", "v", "--json"))
    assert (report["queries"], report["left_out"], report["missing"]) == (2, 2, 0)
    Path("empty").mkdir()
    assert "Give the folder with the labelled videos" in mstan.fails("check", labels, "--videos", "empty")
