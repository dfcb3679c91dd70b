import json
import random

import numpy as np
import pytest
from helpers import write_jsonl

from mstan_plugin.evaluation import analysis, protocol
from mstan_plugin.structures.query import Query

ANNOTATIONS = [
    {"qid": 1, "vid": "a", "query": "sits", "duration": 10, "relevant_windows": [[0.1, 0.7]]},
    {"qid": 2, "vid": "a", "query": "sits, then stands", "duration": 10, "relevant_windows": [[6, 16]]},
    {"qid": 3, "vid": "b", "query": "runs", "duration": 10, "relevant_windows": [[0, 8]]},
    {"qid": 4, "vid": "c", "query": "has no prediction", "duration": 10, "relevant_windows": [[0, 8]]},
    {"qid": 5, "vid": "c", "query": "is dropped", "duration": 10, "relevant_windows": [[8, 2]]},
]
PREDICTIONS = [
    {"qid": 1, "pred_relevant_windows": [[0.1, 0.4, 0.9]]},  # an IoU of one half, give or take rounding
    {"qid": "2", "pred_relevant_windows": [["6", "10"]]},  # 1 if clipped, 0.4 if not
    {"qid": 3, "pred_relevant_windows": [[9, 10, 0.9], [0, 8, 0.5]]},
    {"qid": 5, "pred_relevant_windows": [[0, 1, 0.9]]},
]


@pytest.fixture
def files():
    return write_jsonl("a.jsonl", ANNOTATIONS), write_jsonl("p.jsonl", PREDICTIONS)


@pytest.mark.parametrize(
    ("flags", "r1", "r5", "miou"), [([], 25, 50, 37.5), (["--ties", "hit"], 50, 75, 37.5), (["--no-clip"], 0, 25, 22.5)]
)
def test_ties_clipping_and_missing_predictions(flags, r1, r5, miou, files, mstan):
    report = json.loads(mstan("eval", *files, "--json", *flags))
    assert [report[key] for key in ("R1@0.5", "R5@0.5", "mIoU", "queries", "missing")] == pytest.approx(
        [r1, r5, miou, 4, 1]
    )
    assert "mAP" not in report


def test_the_text_states_the_protocol(files, mstan):
    text = mstan("eval", *files, files[1], "--by", "length")
    assert "threshold is a miss" in text and "clipped to their video" in text and "no prediction for 1 " in text


def test_breakdown_and_paired_difference(files, mstan):
    better = write_jsonl("q.jsonl", [*PREDICTIONS, {"qid": 4, "pred_relevant_windows": [[0, 8]]}])
    report = json.loads(mstan("eval", *files, better, "--json", "--by", "complexity", "--by", "length"))
    assert {name: group["queries"] for name, group in report["groups"].items()} == {
        "simple": 3,
        "complex": 1,
        "0-5 s": 2,
        "5-10 s": 2,
    }
    (difference,) = report["differences"].values()
    assert difference["mIoU"] == 25
    assert difference["intervals"]["mIoU"][0] == 0  # paired: no resample can be worse


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"qid": 9, "pred_relevant_windows": []}, "has no query '9'"),
        (PREDICTIONS[0], "second prediction"),
        ({"qid": 4, "pred_relevant_windows": [[5, 2, 1]]}, "ends before it starts"),
        ({"qid": 4, "pred_relevant_windows": [[float("nan"), 2, 1]]}, "not a finite number"),
        ({"qid": 4}, "no 'pred_relevant_windows'"),
    ],
)
def test_bad_predictions(line, message, files, mstan):
    error = mstan.fails("eval", files[0], write_jsonl("bad.jsonl", [*PREDICTIONS, line]))
    assert "bad.jsonl, line 5" in error and message in error


def test_average_precision_by_hand():
    # Ranks 1 and 4 are hits at every threshold; rank 2 finds a window that is already taken.
    scores = protocol.per_query([[(0, 10), (20, 30)]], [[(0, 10), (0, 10), (40, 50), (20, 30)]])
    assert scores["mAP"][0] == pytest.approx(100 * (1 + 2 / 4) / 2)


def test_intervals_resample_videos_not_queries():
    values = np.repeat(np.random.default_rng(0).normal(size=400), 9)
    queries = [Query(i, str(i // 9), "") for i in range(len(values))]
    low, high = analysis.confidence_intervals(["x"], analysis.bootstrap_means([values], queries))["x"]
    assert high - low == pytest.approx(2 * 1.96 / 20, rel=0.12)


@pytest.mark.parametrize(("scales", "anchors"), [(1, 3), (3, 4), (5, 2)])
def test_the_upper_bound_is_the_best_of_all_candidates(scales, anchors):
    rng, queries, best = random.Random(0), [], []
    for i in range(200):
        duration = rng.uniform(1, 60)
        window = tuple(sorted(rng.uniform(0, duration) for _ in range(2)))
        units = [2**scale for scale in range(scales)]
        spans = [
            (s, s + u * a)
            for u in units
            for s in range(0, 60, u)
            for a in range(1, anchors + 1)
            if s + u * a <= duration
        ]
        queries.append(Query(i, "v", "", duration, (window,)))
        best.append(protocol.iou(np.array(spans), np.array(window)).max())
    expected = {str(m): 100 * (np.array(best) > m).mean() for m in protocol.IOUS}
    assert analysis.upper_bound(queries, scales, anchors, 1.0, "miss") == pytest.approx(expected)
