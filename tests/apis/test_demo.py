"""The demo, and `locate` and the inferencer on what it leaves."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import best, read_jsonl, write_video
from PIL import Image

from mstan_plugin import GroundingInferencer, Hit, InputError
from mstan_plugin.apis.demo import run_demo
from mstan_plugin.search.hits import distinct
from mstan_plugin.video.decoding import Video


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    root = tmp_path_factory.mktemp("demo")
    result = run_demo(root, videos=60, epochs=8)
    line = read_jsonl(root / "synthetic/test.jsonl")[0]
    return root, result, root / f"synthetic/videos/{line['vid']}.mp4", line["query"]


def test_the_demo_learns_and_draws(demo):
    root, result, *_ = demo
    model, blind = result.scores.values()
    assert model["mIoU"] > blind["mIoU"] + 15
    assert Image.open(root / "prediction.png").width > 800


def test_locate_prints_plots_and_cuts(demo, mstan):
    root, _, video, query = demo
    odd = "[red] $x^ :smile: ../../é 窗"
    args = "locate", video, query, odd, "--checkpoint", best(root), "--top", 2, "--min-score", 0
    first, second = map(json.loads, mstan(*args, "--json", "--plot", "p.png", "--clips", "c").splitlines())
    assert (first["vid"], second["query"], len(first["pred_relevant_windows"])) == (video.stem, odd, 2)
    assert sum(phrase["weight"] for phrase in first["phrases"]) == pytest.approx(1, abs=1e-4)
    start, end, _ = first["pred_relevant_windows"][0]
    assert len(os.listdir("c")) == 4 and Image.open("p.png").height > 800
    assert Video(next(Path("c").glob("query1_rank1_*"))).duration == pytest.approx(end - start, abs=0.3)
    assert odd in mstan(*args)
    assert "Not found" in mstan(*args, "--min-score", 1.5)


def test_a_folder_ranks_across_its_videos_and_lists_a_broken_one(demo, mstan):
    root, _, video, query = demo
    Path("all/deeper").mkdir(parents=True)
    for path in sorted(video.parent.glob("val*"))[:3]:
        shutil.copy(path, "all/deeper")
    inferencer = GroundingInferencer(weights=best(root))
    lines = {path: inferencer(path, query)["predictions"][0] for path in Path("all/deeper").iterdir()}
    alone = [hit for path in lines for hit in distinct(Hit(path, *w) for w in lines[path]["pred_relevant_windows"])]
    Path("all/broken.mp4").write_text("no")
    lines = mstan("locate", "all", query, "--checkpoint", best(root), "--json", "--min-score", 0, status=1).splitlines()
    found = [window for line in lines for window in json.loads(line)["pred_relevant_windows"]]
    assert (
        sorted(found) == sorted(list(hit[1:4]) for hit in sorted(alone, key=lambda hit: -hit.score)[:10])
        and "broken.mp4" in mstan.err
    )


def test_a_video_encoded_once_answers_as_the_file_does(demo):
    root, _, video, query = demo
    inferencer = GroundingInferencer(weights=best(root))
    encoded, expected = inferencer.encode(video), inferencer(video, query)
    assert len(inferencer(encoded, ["jumps"] * 70)["predictions"]) == 70
    assert inferencer(encoded, query) == expected == inferencer(root / f"synthetic/features/{video.stem}.npz", [query])


def test_features_are_cached_but_a_changed_file_is_not_served_stale(demo):
    root, _, _, query = demo
    path = write_video("v.mp4", [40] * 50)
    GroundingInferencer(weights=best(root))(path, query)
    inferencer = GroundingInferencer(weights=best(root))
    assert inferencer.encode(path).encoded.samples[0].duration == 5 and "extractor" not in vars(
        inferencer.predictor.source
    )
    before = path.stat()
    write_video(path, [40] * 50, rate=5)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert inferencer.encode(path).encoded.samples[0].duration == 10


def test_mismatches_name_both_sides(demo, trained, mstan):
    root, _, video, query = demo
    mstan("extract", video, "--extractor", "pixels", "--row-seconds", 2, "--out", "slow")
    assert "every 2 s, but one every 1 s" in mstan.fails(
        "locate", f"slow/{video.stem}.npz", query, "--checkpoint", best(root)
    )
    assert "seconds=1.0, not type=Pixels seconds=2.0" in mstan.fails(
        "locate", video, query, "--checkpoint", best(root), "--row-seconds", 2
    )
    assert "does not record" in mstan.fails("locate", video, query, "--checkpoint", best(trained))
    assert "empty" in mstan.fails("locate", video, " ", "--checkpoint", best(root))
    assert "no such file" in mstan.fails("locate", "absent.mp4", query)
    with pytest.raises(InputError, match="7 wide, but 576"):
        GroundingInferencer(weights=best(root))(np.ones((9, 7)), query)
