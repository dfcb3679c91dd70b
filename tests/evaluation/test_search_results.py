"""`mstan eval` on what `mstan locate --json` prints for a folder."""

import json
import sys
import warnings
from pathlib import Path

import pytest
from helpers import write_jsonl

import mstan_plugin
from mstan_plugin import InputError, InputWarning

sys.path.append(str(Path(__file__).parents[1] / "search"))  # under any other name, it would be loaded twice
from colours import film, use_colours

pytestmark = pytest.mark.filterwarnings("error::mstan_plugin.InputWarning")
RIGHT = [0, 10, 0.9]


def evaluate(labels, found):
    """Labels are (qid, vid, query) and perhaps a window, and found lines (qid, vid, query) and their windows."""
    annotations = [
        {"qid": qid, "vid": vid, "query": query, "duration": 30, "relevant_windows": windows or [[0, 10]]}
        for qid, vid, query, *windows in labels
    ]
    lines = [{"qid": qid, "vid": vid, "query": query, "pred_relevant_windows": own} for qid, vid, query, *own in found]
    return mstan_plugin.evaluate(write_jsonl("labels.jsonl", annotations), write_jsonl("found.jsonl", lines))


@pytest.mark.parametrize("qids", [(None, None, None), ("x", "y", "z"), (2, 1, 0), (0, 2, 1), (0, 1, 2)])
def test_a_search_answers_each_query_with_its_sentence(qids):
    labels = zip(qids, ("a.mp4", "cam/b.mp4", "c"), ("a door opens", "A door  opens", "a car"), strict=True)
    found = [
        ("search-0", "cam/b", "A door opens.", RIGHT, [20, 30, 0.1]),
        ("search-0", "a", "A door opens.", [0, 10, 0.8]),
        ("search-1", "a", "a car"),
    ]
    report = evaluate(labels, found)
    assert report["corpus"] and report["missing"] == 1
    assert [report[f"moment/R{n}@0.7"] for n in (1, 10)] == pytest.approx([100 / 3, 200 / 3])


def test_the_output_of_locate_is_scored_over_its_folder(mstan, monkeypatch):
    use_colours(monkeypatch)
    film(Path("v/a.mp4"), grey=4, red=3, grey2=5)
    film(Path("v/cam/b.mp4"), grey=6, blue=2, grey2=4)
    film(Path("v/unlabelled.mp4"), grey=2, green=4, grey2=6)
    labels = [  # numbered in the order in which they are searched for
        {"qid": 0, "vid": "a.mp4", "query": "red", "start": 4, "end": 7},
        {"qid": 1, "vid": "b", "query": "blue", "start": 6, "end": 8},
        {"qid": 2, "vid": "a.mp4", "query": "green", "start": 2, "end": 6},  # found then, but in another video
    ]
    Path("found.jsonl").write_text(mstan("locate", "v", "red", "blue", "green", "--extractor", "Colours", "--json"))
    report = json.loads(mstan("eval", write_jsonl("labels.jsonl", labels), "found.jsonl", "--videos", "v", "--json"))
    assert (report["corpus"], report["missing"], mstan.err) == (True, 0, "")
    assert [report[name] for name in ("video/R100", "moment/R1@0.7")] == pytest.approx([200 / 3, 200 / 3])


def test_a_qid_is_not_scored_against_another_sentence():
    labels = [(0, "a", "a door"), (1, "a", "a car", [20, 30])]
    assert evaluate(labels, [(0, "a", "a car", RIGHT), (1, "a", "a door", [20, 30, 1])])["moment/R100@0.5"] == 0
    with pytest.warns(InputWarning, match="line 1: is left out"):
        report = evaluate(labels, [("search-0", "a", "a cat", RIGHT), ("search-1", "b", "a car", RIGHT)])
    assert (report["moment/R100@0.5"], report["missing"]) == (0, 1)
    with pytest.warns(InputWarning, match="line 1: is scored by its qid, though labels.jsonl has another sentence"):
        assert evaluate(labels, [(0, "a", "the door", RIGHT)])["mIoU"] == 50


@pytest.mark.parametrize("sentence", [None, "a cat"])
def test_predictions_for_another_split_are_refused(sentence):
    with warnings.catch_warnings(action="ignore"), pytest.raises(InputError, match="line 1: is for the video val7"):
        evaluate([(0, "test3", "a door")], [(0, "val7", sentence, RIGHT)])


def test_hits_in_videos_without_labels_are_misses():
    report = evaluate([(None, "a", "a door")], [(0, "x", "a door", RIGHT)])
    assert (report["corpus"], report["video/R100"], report["missing"]) == (True, 0, 0)
    found = [("search-0", "x", "a door", RIGHT), ("search-1", "b", "a car", RIGHT)]
    report = evaluate([(0, "a", "a door"), (1, "b", "a car")], found)
    assert report["moment/R100@0.5"] == 50


def test_a_namesake_in_another_folder_is_another_video():
    report = evaluate([(None, "a", "a door"), (None, "cam/a", "a door")], [(0, "cam/a", "a door", RIGHT)])
    assert report["video/R100"] == 50


def test_lines_with_the_annotations_own_qids_answer_only_those():
    labels = [(0, "a", "a door"), (1, "b", "a door"), (2, "c", "a door"), (3, "d", "a door", [9, 2])]
    report = evaluate(labels, [(0, "a", "A door.", RIGHT), (1, "b", "a door", RIGHT), (3, "d", "a door", RIGHT)])
    assert (report["corpus"], report["missing"], report["dropped"]) == (False, 1, 1)


def test_a_search_that_finds_nothing_scores_nothing():
    assert evaluate([(None, "a", "a door")], [(0, None, "a door")])["missing"] == 1


@pytest.mark.parametrize(
    ("line", "message"), [((1, "a", None), "line 2: no 'query'"), ((0, "b", "a door", [0, 1]), "start, end, score")]
)
def test_a_search_needs_its_sentences_and_scores(line, message):
    with pytest.raises(InputError, match=message):
        evaluate([(None, "a", "a door")], [(0, "a", "a door", RIGHT), line])
