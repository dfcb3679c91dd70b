"""Every occurrence, by every road, and queries that leave things out or name them in order."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from colours import features, film, frame, library, spans, use_colours
from helpers import WIDTH, best, read_jsonl, train_args, write_image_text_model, write_jsonl
from serving import served

from mstan_plugin import GroundingInferencer, InputError, Library
from mstan_plugin.extraction.presets import choose_recipe
from mstan_plugin.features.rows import FeatureInfo, save_features
from mstan_plugin.models import calibration, tiling
from mstan_plugin.models.compound import parse

MODEL = "--extractor", "Colours"
pytestmark = pytest.mark.usefixtures("own_cache")


@pytest.fixture
def colours(monkeypatch):
    use_colours(monkeypatch)


@pytest.mark.filterwarnings("ignore::mstan_plugin.InputWarning")
@pytest.mark.parametrize("kind", ["untrained", "text model", "learnt"])
def test_a_video_gives_the_same_moments_by_every_road(kind, data, bert, mstan, monkeypatch):
    monkeypatch.setattr(tiling, "TILE_CLIPS", 64)
    monkeypatch.setitem(calibration._MEASURED, "clip-like", calibration.Calibration(6.0, 0.1, (0.0, 0.5)))
    write_image_text_model("clip-like", width=WIDTH)
    rng, query, lengths = np.random.default_rng(0), "a man opens the door", {"a": 9, "b": 70, "c": 333, "d": 1}
    for name, length in lengths.items():
        rows = rng.normal(size=(40, WIDTH)).repeat(rng.integers(1, 30, 40), 0)[:length]
        info = FeatureInfo(choose_recipe("clip-like"), 1.0, float(length))
        save_features(f"f/{name}.npz", (rows + rng.normal(0, 0.2, rows.shape)).astype(np.float32), info)
    write_jsonl("ask.jsonl", [{"vid": name, "query": query, "relevant_windows": [[0, 1]]} for name in lengths])
    if kind == "untrained":
        model = {"extractor": "clip-like"}
        test = "mstrm-small_custom", "--cfg-options", f"model.text_backbone.name={bert}"
    else:
        text_model = ("--text-model", "clip-like") if kind == "text model" else ()
        mstan(
            *train_args(data, "w", "default_hooks.choosing.enough=1", config="mstrm-small_custom", bert=bert),
            *text_model,
        )
        model, test = (
            {"weights": "w/epoch_2.pth", "extractor": "clip-like"},
            ("w/mstrm-small_custom.py", "w/epoch_2.pth", "--cfg-options"),
        )
    mstan("test", *test, "model.decoder.top=999", "--ann", "ask.jsonl", "--features", "f", "--out", "p.jsonl")
    tested = {line["vid"]: line["pred_relevant_windows"] for line in read_jsonl("p.jsonl")}
    folder, inferencer = Library("f", **model), GroundingInferencer(**model)
    together = folder.search(query, None, 0)
    assert len(tested["c"]) > 3 and folder.search(query, None) == [h for h in together if h.score >= together.threshold]
    with served(folder) as client:
        client.settle()
        for name, expected in tested.items():
            file = Path(f"f/{name}.npz")
            roads = (
                inferencer(file, query, top=999)["predictions"][0]["pred_relevant_windows"],
                [hit[1:4] for hit in Library(file, **model).search(query, None, 0)],
            )
            for windows in roads:
                np.testing.assert_allclose(windows, expected, atol=1e-4)
            in_folder = [hit[1:4] for hit in together if hit.path == file]
            np.testing.assert_allclose(sorted(in_folder), sorted(expected), atol=1e-4)
            timeline = np.zeros(lengths[name])
            for start, end, score in expected:
                timeline[int(start) : int(end)] = score * (score >= 0.01)
            assert client.read(f"videos/{client.id_of(file.name)}/scores", q=query)["curve"] == pytest.approx(
                timeline, abs=1e-3
            )
    for hit in together:
        windows = [phrase["pred_relevant_windows"][0] for phrase in hit.phrases]
        assert bool(windows) == (kind != "untrained") and all(hit.start <= a < b <= hit.end for a, b, _ in windows)


def test_all_lists_every_hit_in_time_order_with_a_count(colours, mstan):
    expected = []
    for video in range(40):
        rows = np.tile(frame("grey"), (2000 if video < 30 else 9, 1))
        for start in range(2, len(rows), 900):
            rows[start : start + 3] = frame("red") + 0.0001 * start * frame("grey")
            expected.append((f"{video:02d}.npz", start, start + 3))
        rows[0, 0] += video * 1e-4  # or they would be copies
        features(f"f/{video:02d}.npz", rows)
    assert sorted(spans(library("f").search("red", top=None))) == expected
    lines = map(json.loads, mstan("locate", "f", "red", "--all", "--json", *MODEL).splitlines())
    assert [(f"{line['vid']}.npz", *w[:2]) for line in lines for w in line["pred_relevant_windows"]] == expected
    assert "100 hits in 40 videos." in mstan("locate", "f", "red", "--all", *MODEL)
    out = mstan("locate", "f", "red", *MODEL)
    assert len(re.findall(r"\.npz", out)) == 10 and "There are more. --all lists them." in out


def test_a_model_that_cannot_tell_what_is_found_lists_no_all(trained, data, mstan):
    args = "locate", data / "features/test0.npy", "a man", "--checkpoint", best(trained)
    assert "--min-score above 0" in mstan.fails(*args, "--all")
    assert "hit" in mstan(*args, "--all", "--min-score", 1e-9)
    assert "cannot tell where 'a cup' is absent" in mstan.fails(*args, "--not", "a cup")


def test_spoken_and_seen_hits_do_not_crowd_each_other_out(colours):
    film(Path("v/a.mp4"), grey=4, red=2, grey2=4, red2=3, grey3=30)
    Path("v/a.srt").write_text("".join(f"{n}\n00:00:{n}0,000 --> 00:00:{n}1,000\nred\n\n" for n in range(1, 5)))
    found = library("v")
    assert [hit.kind for hit in found.search("red", top=2)] == ["said", "said", "seen", "seen"]
    assert found.search("red", top=2).has_more and len(found.search("red", top=None)) == 6


def test_the_threshold_rises_with_variety_and_not_with_length(colours):
    rng = np.random.default_rng(0)
    features("camera/a.npz", frame("grey") + rng.normal(0, 0.01, (20_000, 7)))
    features("varied/a.npz", rng.normal(size=(2000, 7)))
    features("short/a.npz", [frame("grey")] * 5)
    camera, varied, short = (library(name).search("red").threshold for name in ("camera", "varied", "short"))
    assert camera == short < 0.5 < varied


@pytest.mark.parametrize(
    ("query", "steps", "excluded"),
    [
        ("food but not pizza", ["food"], ["pizza"]),
        ("No fireworks", [], ["fireworks"]),
        ("a street without cars or people", ["a street"], ["cars", "people"]),
        ("a room with no people, and no dog", ["a room"], ["people", "dog"]),
        ("a car, then a dog followed by a cat except at night", ["a car", "a dog", "a cat"], ["at night"]),
        ('"no entry sign"', ["no entry sign"], []),
        ("a knot and nothing northern", ["a knot and nothing northern"], []),
        ("no", ["no"], []),
        ("then", ["then"], []),
    ],
)
def test_how_a_query_is_read(query, steps, excluded):
    assert parse(query) == (tuple(steps), tuple(excluded))


def test_what_is_excluded_is_in_no_hit(colours, mstan):
    purple = frame("red") + frame("blue") - frame("zebra")
    features("f/a.npz", [frame("grey")] * 5 + [frame("red")] * 6 + [purple] * 6 + [frame("grey")] * 9)
    found = library("f")
    assert spans(found.search("red")) == [("a.npz", 5, 17)]
    assert spans(found.search("red but not blue")) == spans(found.search("red", exclude="blue")) == [("a.npz", 5, 10)]
    assert sorted(spans(found.search("no red"))) == [("a.npz", 0, 4), ("a.npz", 18, 26)]
    assert found.search("blue without red") == []
    line = json.loads(mstan("locate", "f", "red", "--not", "blue", "--json", *MODEL))
    (alone,) = GroundingInferencer(extractor="Colours")("f/a.npz", "red but not blue", min_score=0.5)["predictions"]
    assert line["pred_relevant_windows"] == alone["pred_relevant_windows"] != []


def test_one_thing_and_then_another_is_not_its_reverse(colours):
    film(Path("v/a.mp4"), grey=3, red=4, blue=3, grey2=40, blue2=5, grey3=2, red2=3, green=2, grey4=2)
    found = library("v")
    assert spans(found.search("red and then blue")) == [("a.mp4", 3, 10)]
    assert spans(found.search("blue, then red")) == [("a.mp4", 50, 60)]
    assert spans(found.search("blue then red then green")) == [("a.mp4", 50, 62)]
    assert found.search("green and then red") == []


def test_a_query_that_the_text_model_cannot_read_whole_is_refused(colours):
    with pytest.raises(InputError, match="too long for the text model"):
        library().search("very " * 70 + "red")


def test_a_sentence_encoder_serves_as_a_text_model(bert, mstan):
    from mstan_plugin.extraction.text import TextEncoder

    encoder, captions = TextEncoder(bert), ["a man"] * 9 + ["the woman reads a book"] * 4 + ["a cup"] * 7
    np.testing.assert_allclose(encoder(captions)[0], TextEncoder(bert)(["a man"])[0], atol=1e-5)  # padding is not read
    Path("f").mkdir()
    np.save("f/v.npy", encoder(captions).numpy())
    write_jsonl("a.jsonl", [{"vid": "v", "query": captions[9], "relevant_windows": [[18, 26]]}])
    data = "--ann", "a.jsonl", "--features", "f", "--clip-seconds", 2, "--text-model", bert, "--out", "p.jsonl"
    mstan("test", "mstrm-small_custom", *data, "--cfg-options", f"model.text_backbone.name={bert}")
    assert read_jsonl("p.jsonl")[0]["pred_relevant_windows"][0][:2] == [18, 26]
