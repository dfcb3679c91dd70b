"""Indexing a folder, and finding what is seen in it."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from colours import Colours, embed, features, film, frame, library, spans, use_colours
from helpers import WIDTH, best, train_args
from PIL import Image

from mstan_plugin import GroundingInferencer, Hit, InputError, InputWarning, Library, cache
from mstan_plugin.models.grounder import Grounder
from mstan_plugin.search import shortlist
from mstan_plugin.search.hits import distinct
from mstan_plugin.search.index import vectors
from mstan_plugin.search.index.database import Database


@pytest.fixture(autouse=True)
def _colours(monkeypatch, own_cache, request):
    monkeypatch.setattr(cache, "_CLOCK_STEP_SECONDS", -1)
    use_colours(monkeypatch)


@pytest.fixture
def folder():
    film(Path("v/a.mp4"), grey=4, red=3, grey2=5)
    film(Path("v/sub/b.mp4"), grey=6, blue=2, grey2=4)
    return Path("v")


def test_a_colour_is_found_and_an_absent_one_is_not(folder):
    found = library(folder)
    (hit,) = found.search("red")
    assert (hit.path, hit.start, hit.end, hit.kind, hit.query) == (folder / "a.mp4", 4, 7, "seen", "red")
    assert hit.score > 0.9 and spans(found.search("Blue.")) == [("b.mp4", 6, 8)]
    absent = found.search("green")
    assert absent == [] and absent.weak.score < 0.1 and found.search("red").weak is None
    assert {hit.path.name for hit in found.search("green", min_score=0)} == {"a.mp4", "b.mp4"}
    assert found.search("red", videos=[folder / "sub/b.mp4"]) == []
    assert [embed.texts.count(text) for text in ("red", "blue", "green")] == [1, 1, 1]
    sample = found.scores(found.video(hit.path).id, "red")
    assert sample.predictions[0]["pred_relevant_windows"][0] == [4, 7, hit.score] and sample.sample.duration == 12


def test_added_changed_moved_and_deleted_files_are_noticed(folder, monkeypatch):
    found = library(folder)
    assert Colours.rows_made == 24
    with monkeypatch.context() as patch:
        patch.delattr(cache, "fingerprint")  # nothing is read if nothing changed
        assert found.update().indexed == 0
    (folder / "a.mp4").rename(folder / "moved.mp4")
    film(folder / "c.mp4", green=2, grey=4)
    before = (folder / "sub/b.mp4").stat()
    film(folder / "sub/b.mp4", grey=2, blue=2, grey2=8)
    os.utime(folder / "sub/b.mp4", ns=(before.st_atime_ns, before.st_mtime_ns))
    changes = found.update()
    assert (changes.indexed, changes.extracted, changes.removed, Colours.rows_made) == (3, 2, 1, 42)
    expected = [[("moved.mp4", 4, 7)], [("b.mp4", 2, 4)], [("c.mp4", 0, 2)]]
    assert list(map(spans, found.search_many(["red", "blue", "green"]))) == expected
    (folder / "c.mp4").unlink()
    assert library(folder).search("green") == [] == found.search("green")  # the other one's update counts here too


def test_the_index_is_made_again_from_the_store_and_outlives_the_store(folder):
    library(folder)
    shutil.rmtree("cache/indexes")
    assert spans(library(folder).search("red")) == [("a.mp4", 4, 7)] and Colours.rows_made == 24
    shutil.rmtree("cache/features")
    assert spans(library(folder).search("red")) == [("a.mp4", 4, 7)] and Colours.rows_made == 24
    cache.prune(max_gb=0)
    assert not list(Path("cache/indexes").iterdir())
    library(folder)
    (file,) = Path("cache/indexes").glob("*.sqlite")
    cache.delete(file)
    file.write_text("damaged" * 999)
    assert spans(library(folder).search("red")) == [("a.mp4", 4, 7)]


def test_the_features_of_a_library_in_use_are_not_pruned(folder):
    library(folder)
    for file in Path("cache").rglob("*"):
        os.utime(file, (0, 0))
    library(folder)
    cache.prune(unused_days=30)
    shutil.rmtree("cache/indexes")
    assert spans(library(folder).search("red")) == [("a.mp4", 4, 7)] and Colours.rows_made == 24


def test_a_broken_video_is_listed_and_copies_answer_once(folder):
    (folder / "broken.mp4").write_text("no")
    shutil.copy(folder / "a.mp4", folder / "z.mp4")
    with pytest.warns(InputWarning, match="broken.mp4: not a video"):
        found = library(folder)
    listed = [(video.name, video.duration, video.indexed, bool(video.error)) for video in found.videos]
    assert listed[:2] == [("a.mp4", 12, True, False), ("broken.mp4", None, False, True)] and len(listed) == 4
    assert spans(found.search("red")) == [("a.mp4", 4, 7)]
    assert spans(found.search("red", videos=folder / "z.mp4")) == [("z.mp4", 4, 7)]
    with pytest.raises(InputError, match=r"broken\.mp4: not a video"):
        found.scores(folder / "broken.mp4", "red")
    with pytest.raises(InputError, match="not a video of this library"):
        found.search("red", videos=["elsewhere.mp4"])


def test_files_and_folders_join_a_library_that_has_no_folder(folder):
    found = library()
    assert found.search("red") == [] and found.videos == []
    found.add(folder / "sub")
    found.add(folder / "a.mp4")
    found.update()
    assert [len(hits) for hits in found.search_many(["red", "blue"])] == [1, 1]
    found.remove(folder / "a.mp4")
    assert found.search("red") == [] and len(list(Path("cache/indexes").glob("*.sqlite"))) == 1


def test_searches_go_on_during_an_update_and_a_cancelled_one_keeps_its_videos(folder):
    library(folder)
    film(folder / "c.mp4", green=2, grey=20)
    found, cancel, steps, answers = library(folder, update=False), threading.Event(), [], []

    def progress(step):
        steps.append(step)
        if step.stage == "extracting" and step.fraction > 0.2:
            with ThreadPoolExecutor(8) as pool:  # the update waits here, in the middle of a video
                answers.extend(pool.map(lambda query: spans(found.search(query)), ["red", "blue"] * 10))
            with pytest.warns(InputWarning, match="another process is indexing"):
                assert spans(library(folder).search("red")) == [("a.mp4", 4, 7)]
            cancel.set()

    assert found.update(progress, cancel).cancelled and Colours.rows_made < 24 + 22
    assert answers == [[("a.mp4", 4, 7)], [("b.mp4", 6, 8)]] * 10 and steps[-1].total == 1
    assert [video.name for video in found.videos if not video.indexed] == ["c.mp4"]
    assert found.update().indexed == 1 and spans(found.search("green")) == [("c.mp4", 0, 2)]


KILLED = """
import os, sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.executescript("PRAGMA cache_size = 1; BEGIN IMMEDIATE;"
                 "DELETE FROM pieces; DELETE FROM files; DELETE FROM embeddings;")
print(flush=True)
sys.stdin.read()
"""


def test_a_writer_that_is_killed_neither_blocks_nor_damages(folder):
    library(folder)
    (file,) = Path("cache/indexes").glob("*.sqlite")
    command = [sys.executable, "-c", KILLED, file]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        assert spans(library(folder).search("red")) == [("a.mp4", 4, 7)]
        writer.kill()
    assert spans(library(folder, update=False).search("red")) == [("a.mp4", 4, 7)]


def test_an_update_that_dies_keeps_what_it_finished(folder, monkeypatch):
    put, calls = Database.put, []

    def dying(*args):
        if calls:
            raise KeyboardInterrupt
        calls.append(put(*args))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Database, "put", dying)
        library(folder)
    found = library(folder, update=False)
    assert sorted(video.indexed for video in found.videos) == [False, True]
    assert (found.update().indexed, Colours.rows_made) == (1, 24)


def test_only_the_videos_that_could_change_the_answer_are_scored(monkeypatch):
    rng, places = np.random.default_rng(0), {"a": (190, 200), "b": (250, 262), "c": (2990, 3000), "d": (1000, 1001)}
    for name, (first, stop) in (places | dict.fromkeys("efgh", (0, 0))).items():
        rows = np.tile(frame("grey"), (3000, 1))
        rows[first:stop] = frame("red")
        features(f"f/{name}.npz", rows + rng.normal(0, 0.002, rows.shape))
    found, scored, add = library("f"), [], shortlist.Search.add
    monkeypatch.setattr(shortlist.Search, "add", lambda *args: scored.append(1) or add(*args))
    hits = found.search("red", top=6)
    assert sorted(spans(hits)) == [(f"{name}.npz", *span) for name, span in places.items()] and len(scored) == 4
    assert hits == found.search("red", top=6, exhaustive=True) and len(scored) == 4 + 8


@pytest.mark.parametrize(("rows", "width"), [(1, 2), (33, 7), (9000, 64)])
def test_a_scan_gives_the_dot_products_within_its_stated_error(rows, width):
    embeddings, query = torch.randn(rows, width) + 5, torch.randn(width)
    embeddings[:, 0] *= 100  # a column of another scale must not cost the others their precision
    query[0] /= 100
    first = vectors.VectorTable().extended([(7, vectors.quantised(torch.randn(5, width)))], width)
    both = first.extended([(9, vectors.quantised(embeddings))], width)
    error = np.abs(both.scan(query)[both.places[9] :][:rows] - (embeddings @ query).numpy())
    assert error.mean() < 0.1 * width**0.5 and error.max() < both.error(query) < width**0.5
    assert first.scan(query).shape == (vectors.BLOCK,)


def test_near_copies_go():
    hits = [Hit(Path("a"), *span, 1 - i / 10) for i, span in enumerate([(10, 20), (12, 14), (0, 100), (18, 30)])]
    assert spans(distinct(hits)) == [("a", 10, 20), ("a", 18, 30)]


def test_a_picture_finds_its_like(folder):
    found = library(folder)
    Image.new("RGB", (9, 9), "blue").save("sky.png")
    for image in ("sky.png", Image.open("sky.png"), np.asarray(Image.open("sky.png"))):
        assert spans(found.search(image=image))[0] == ("b.mp4", 6, 8)
    Path("no.jpg").write_text("no")
    with pytest.raises(InputError, match=r"no\.jpg: not a picture"):
        found.search(image="no.jpg")


def test_a_papers_model_scores_every_video_whole(trained, data):
    with pytest.warns(InputWarning, match="record no rate"):
        found, alone = Library(data / "features", best(trained)), GroundingInferencer(weights=best(trained))
        lines = alone(data / "features", "a man", top=1)["predictions"]
    line = max(lines, key=lambda line: line["pred_relevant_windows"][0][2])
    hit = found.search("a man", min_score=0)[0]
    assert [hit.path.stem, hit.start, hit.end, hit.score] == pytest.approx(
        [line["vid"], *line["pred_relevant_windows"][0]]
    )
    with pytest.raises(InputError, match="needs features from one image-text model"):
        found.search(image=np.zeros((4, 4, 3), np.uint8))


def test_trained_models_share_an_index_but_not_their_embeddings(data, bert, mstan, monkeypatch):
    rng = np.random.default_rng(0)
    Path("f").mkdir()
    for name in range(80):
        np.save(f"f/{name}.npy", rng.normal(size=(600 if name == 0 else 6, WIDTH)))
    mstan(*train_args(data, "w", "train_cfg.max_epochs=1", config="mstrm-small_custom", bert=bert))
    with pytest.warns(InputWarning, match="record no rate"):
        found = Library("f", best("w"))
    hits = found.search("a man opens the door", 3, 0)
    assert spans(hits) == spans(found.search("a man opens the door", 3, 0, exhaustive=True)) and hits[0].phrases
    embed_rows = Grounder.embed_rows
    monkeypatch.setattr(Grounder, "embed_rows", lambda model, rows: 1.01 * embed_rows(model, rows))
    (index,) = Library("f", best("w"))._indexes.values()
    assert index.database._all("SELECT count(*), count(DISTINCT embedder) FROM embeddings") == [(160, 2)]
