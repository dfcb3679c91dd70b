"""`mstan eval` over a corpus, over seeds, and query by query."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, write_jsonl

import mstan_plugin
from mstan_plugin import InputWarning
from mstan_plugin.evaluation import analysis
from mstan_plugin.structures.query import Query

ODD = '=HYPERLINK("x"), <script>alert(1)</script> {{ 7 * 7 }} 窗'


@pytest.fixture
def labels():
    moments = {"a": [0, 10], "b": [10, 20], "c": [20, 30], "d": [0, 4]}
    lines = [
        {"qid": vid, "vid": vid, "query": ODD if vid == "c" else "a man", "duration": 30, "relevant_windows": [window]}
        for vid, window in moments.items()
    ]
    return write_jsonl("labels.jsonl", lines)


def line(qid, vid, *windows):
    return {"qid": qid, "vid": vid, "pred_relevant_windows": list(windows)}


def answers(path, right):
    """Predictions that are exact for these queries, and miss the others."""
    moments = {"a": [0, 10], "b": [10, 20], "c": [20, 30], "d": [0, 4]}
    Path(path).parent.mkdir(exist_ok=True)
    return write_jsonl(path, [line(q, q, window if q in right else [40, 50]) for q, window in moments.items()])


def table(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_a_corpus_is_ranked_by_score_across_lines(labels, mstan):
    lines = [
        line("a", "b", [0, 10, 0.2]),
        line("b", "a", [10, 20, 0.9]),  # the right seconds in the wrong video
        line("a", "films/a.mp4", [0, 10, 0.7]),
        line("b", "b", [10, 16, 0.5]),
        line("c", "x", *([0, 1, 0.9] for _ in range(99))),
        line("c", "c", [0, 1, 0.5], [20, 30, 0.4]),  # the second video, but the 101st moment
        *(line("d", f"x{i}", [0, 4, 0.9]) for i in range(10)),
        line("d", "d", [0, 4, 0.1]),
    ]
    out = mstan("eval", labels, write_jsonl("p.jsonl", lines), "--json", "--per-query", "q.csv", "--report", "r.html")
    report = json.loads(out)
    assert report["corpus"] and [report[f"video/R{n}"] for n in (1, 10, 100)] == [25, 75, 100]
    assert [report[f"moment/R{n}@0.5"] for n in (1, 10, 100)] == [25, 50, 75]
    assert [report[f"moment/R{n}@0.7"] for n in (1, 10, 100)] == [25, 25, 50]
    rows = [(row["pred_vid"], row["video_rank"], row["iou"]) for row in table("q.csv")]
    assert rows == [("films/a.mp4", "1", "1.0"), ("a", "2", "0.0"), ("x", "2", "0.0"), ("x0", "11", "0.0")]
    assert "video/R10" in mstan("eval", labels, "p.jsonl") and "in x0" in Path("r.html").read_text()
    assert "Score them apart" in mstan.fails("eval", labels, "p.jsonl", answers("own.jsonl", "ab"))


def test_one_line_in_another_querys_video_is_a_corpus_but_another_spelling_is_not(labels):
    report = mstan_plugin.evaluate(labels, write_jsonl("p.jsonl", [line("a", "b", [0, 10, 1])]))
    assert (report["video/R100"], report["moment/R100@0.5"], report["missing"]) == (0, 0, 3)
    with pytest.warns(InputWarning, match="another name of its query's video"):
        assert mstan_plugin.evaluate(labels, write_jsonl("p.jsonl", [line("a", "v_a", [0, 10, 1])]))["mIoU"] == 25


@pytest.mark.parametrize(
    ("last", "message"), [(line("a", "c", [0, 1]), "[start, end, score]"), (line("a", "b"), "second prediction")]
)
def test_bad_corpus_lines(last, message, labels, mstan):
    lines = [line("a", "a", [0, 1, 0.5]), line("a", "b", [0, 1, 0.5]), last]
    error = mstan.fails("eval", labels, write_jsonl("p.jsonl", lines))
    assert "p.jsonl, line 3" in error and message in error


def test_seeds_give_means_spreads_and_paired_differences(labels, mstan):
    for seed, right in enumerate(["a", "ab", "abc"]):
        answers(f"base/{seed}.jsonl", right)
        answers(f"mine{seed}/p.jsonl", "abcd")
    models = "base", "mine*/p.jsonl", answers("none.jsonl", "")
    report = json.loads(mstan("eval", labels, *models, "--json", "--by", "position"))
    base, mine, _ = report["models"].values()
    assert (base["mIoU"], base["spread"]["mIoU"], base["seeds"], mine["spread"]["mIoU"]) == (50, 25, 3, 0)
    assert [each["mIoU"] for each in report["differences"].values()] == [50, -50]
    assert {name: part["mIoU"] for name, part in report["groups"].items()} == pytest.approx(
        {"first third": 50, "middle third": 200 / 3, "last third": 100 / 3}
    )
    assert "50.00 ± 25.00" in mstan("eval", labels, *models, "--per-query", "q.csv")
    assert len(table("q.csv")) == 7 * 4 and table("q.csv")[0]["file"] == "base/0.jsonl"
    assert "no file of predictions" in mstan.fails("eval", labels, "nothing*.jsonl")


def test_a_lucky_seed_is_no_gain(labels):
    perfect, useless = answers("all.jsonl", "abcd"), answers("none.jsonl", "")
    report = mstan_plugin.evaluate(labels, {"base": useless, "mine": [useless, perfect]})
    assert report["differences"]["mine"]["mIoU"] == 50
    assert report["differences"]["mine"]["intervals"]["mIoU"] == [0, 100]


def test_the_table_and_the_page_keep_text_as_text(labels, mstan):
    write_jsonl("p.jsonl", [line("a", "a", [0, 5], [0, 10]), line("b", "b", [10, 20]), line("c", "c", [0, 2])])
    mstan("eval", labels, "p.jsonl", "--per-query", "q.csv", "--report", "r.html")
    a, _, c, d = table("q.csv")
    assert list(a.values()) == ["a", "a", "a man", "0.0", "10.0", "0.0", "5.0", "0.5"]
    assert (c["query"], d["pred_start"], d["iou"]) == (f"'{ODD}", "", "0.0")
    page = Path("r.html").read_text()
    assert "<script" not in page and "{{ 7 * 7 }} 窗" in page and not re.search(r'href=|src="(?!data:)', page)
    assert re.findall(r"query (\w), video", page) == ["c", "d", "a", "b"]
    assert re.search(r"Fixed guess: always 0 to .*<td>35.0</td></tr>", page)  # IoUs of 1 and 0.4
    assert re.search(r"Upper bound.*<td>100.0</td></tr>", page) and "last third" in page


def test_no_output_replaces_an_input(labels, mstan):
    command = "eval", labels, answers("seeds/0.jsonl", "a"), "seeds"
    assert "one of the inputs" in mstan.fails(*command, "--per-query", labels)
    assert "one of the inputs" in mstan.fails(*command, "--report", answers("seeds/1.jsonl", "a"))
    assert "its own file" in mstan.fails(*command, "--report", "x", "--per-query", "./x")


def test_the_page_needs_no_torch(labels):
    code = "import sys, mstan_plugin as m; m.evaluate(*sys.argv[1:3], report=sys.argv[3]); exit('torch' in sys.modules)"
    files = [Path(file).resolve() for file in (labels, answers("p.jsonl", "a"), "r.html")]
    assert subprocess.run([sys.executable, "-c", code, *files], cwd=ROOT).returncode == 0 and files[2].exists()


def test_the_best_run_of_clips():
    queries = [Query(0, "v", "", 9.5, (window,)) for window in [(1.2, 3.9), (2.25, 2.75), (8, 9.5)]]
    assert analysis.best_grid_ious(queries, 1.0) == pytest.approx([0.9, 0.5, 1])
