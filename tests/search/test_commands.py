"""`mstan index` and `mstan locate`, as a user runs them."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from colours import Colours, film, use_colours
from helpers import WIDTH, best, narrow_options
from PIL import Image

from mstan_plugin import GroundingInferencer, progress
from mstan_plugin.config import load_config
from mstan_plugin.datasets.annotations import read_annotations
from mstan_plugin.models import spectra
from mstan_plugin.video.decoding import Video

MODEL = "--extractor", "Colours"


@pytest.fixture(autouse=True)
def _folder(monkeypatch, own_cache, _seeded):
    use_colours(monkeypatch)
    film(Path("v/a.mp4"), grey=4, red=3, grey2=5)
    film(Path("v/b.mp4"), sound=True, grey=6, blue=2, grey2=4)
    Path("v/a.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\n[bold] \x1b[2J Look, a red one\n")


def test_index_reports_to_a_log_and_locate_needs_no_more(mstan, monkeypatch):
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0)
    assert "v: 2 indexed, 0:24.0 in all, 1 with speech. This time: 2 new or changed, 2 extr" in mstan(
        "index", "v", *MODEL
    )
    assert "mstan: extracting " in mstan.err and "1 video has sound" in mstan.err and "passed over" not in mstan.err
    out = mstan("locate", "v", *MODEL, "red", "green")
    assert Colours.rows_made == 24 and 'said: "[bold]  [2J Look, a red one"' in out and "0:04.0   0:07.0" in out
    assert "green\n  Not found. These are only the closest" in out
    listed = mstan("locate", "v", "green", "--min-score", 0, *MODEL)
    assert "Not found" not in listed and " 0.00" not in listed
    found, absent = map(json.loads, mstan("locate", "v", "red", "green", "--json", "--pad", 2, *MODEL).splitlines())
    assert [window[:2] for window in found["pred_relevant_windows"]] == [[0, 4], [2, 9]] and found["qid"] == "search-0"
    assert found["said"][0][:2] == [0, 4] and absent["pred_relevant_windows"] == []


def test_processes_share_the_extraction_and_the_first_indexes(mstan, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    assert (mstan("index", "v", *MODEL), Colours.rows_made, Path("cache/indexes").exists()) == ("", 12, False)
    monkeypatch.setenv("RANK", "0")
    assert "2 indexed" in mstan("index", "v", *MODEL) and Colours.rows_made == 24


def test_a_picture_is_searched_as_a_picture(mstan):
    Image.new("RGB", (9, 9), "blue").save("sky.png")
    assert "put --image first" in mstan.fails("locate", "v", "sky.png", *MODEL)
    mstan("locate", "v", "green", "--image", "sky.png", "--top", 1, "--clips", "c", "--pad", 1, *MODEL)
    assert Video("c/query2_rank1_b_5.0-9.0s.mp4").duration == pytest.approx(4, abs=0.1)
    assert "is one of the inputs" in mstan.fails("locate", "v", "--image", "sky.png", "--plot", "sky.png", *MODEL)


def test_bad_requests_fail_before_any_extraction(mstan):
    Path("empty").mkdir()
    np.save("f.npy", np.ones((3, 7)))
    for args, message in {
        ("locate", "v"): "nothing to search for",
        ("locate", "v", "red", "--out", "x.doc"): "Change the ending",
        ("locate", "v", "--image", "absent.png"): "absent.png: No such file",
        ("locate", "f.npy", "red", "--out", "x.edl"): "not from features",
        ("index", "v/a.mp4"): "Give its folder",
        ("index", "empty"): "holds no video",
    }.items():
        assert message in mstan.fails(*args, *MODEL)
    assert Colours.rows_made == 0


@pytest.mark.parametrize("name", ["labels.csv", "labels.jsonl"])
def test_an_export_is_valid_labels(name, data, mstan):
    mstan("locate", "v", "=red", "-1 blue", "--min-score", 0, "--top", 2, "--only", "seen", "--out", name, *MODEL)
    report = json.loads(mstan("check", name, "--videos", "v", "--json"))
    assert (report["queries"], report["dropped"], report["clipped"]) == (4, 0, 0)
    if name.endswith(".csv"):
        rows = list(csv.reader(Path(name).read_text("utf-8-sig").splitlines()))
        rows[1][3:5] = "0:02", "5,5"  # as someone corrects a moment in a spreadsheet
        with open(name, "w", newline="") as file:
            csv.writer(file, delimiter=";").writerows(rows)
        tiny = [
            f"{key}={value}" for key, value in narrow_options(load_config("ms2dtan-small_custom"), data, None).items()
        ]
        labels = "--train-ann", name, "--val-ann", name, "--videos", "v", *MODEL
        mstan(
            "train",
            "ms2dtan-small_custom",
            *labels,
            "--work-dir",
            "w",
            "--cfg-options",
            *tiny,
            "train_cfg.max_epochs=1",
        )
        assert best("w")
    Path("lengths.csv").write_text("id,length\nv/a.mp4,12\nv/b.mp4,12\n")
    queries = read_annotations(name, "lengths.csv").queries
    assert [query.text for query in queries] == ["=red", "=red", "-1 blue", "-1 blue"]
    assert name.endswith(".jsonl") or queries[0].windows == ((2, 5.5),)


def test_spectra_are_kept_only_when_more_calls_come(trained, mstan, monkeypatch):
    scopes, scope = [], spectra.Spectra.scope
    monkeypatch.setattr(spectra.Spectra, "scope", lambda self: scopes.append(self) or scope(self))
    np.save("one.npy", np.ones((20, WIDTH)))
    mstan("locate", "one.npy", "a man", "a door", "--checkpoint", best(trained), "--duration", 20)
    inferencer = GroundingInferencer(weights=best(trained))
    inferencer("one.npy", "a man", duration=20)
    assert scopes == []
    inferencer("one.npy", "a man", duration=20)
    assert scopes
