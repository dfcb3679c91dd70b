"""A library outlasts pruning, an unmounted drive, damage, and a cache that cannot be written."""

import contextlib
import errno
import os
import shutil
import sqlite3
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock
import numpy as np
import pytest
from colours import Colours, features, film, frame, library, spans, use_colours

from mstan_plugin import Hit, InputError, InputWarning, cache
from mstan_plugin.search import hits
from mstan_plugin.search.index import database, text, update
from mstan_plugin.search.index.transcription import Transcriber
from mstan_plugin.video.subtitles import Cue

BOTH = [[("a.mp4", 4, 7)], [("b.mp4", 6, 8)]]


@pytest.fixture(autouse=True)
def _colours(monkeypatch, own_cache):
    monkeypatch.setattr(cache, "_CLOCK_STEP_SECONDS", -1)
    use_colours(monkeypatch)


@pytest.fixture
def folder():
    film(Path("v/a.mp4"), grey=4, red=3, grey2=5)
    film(Path("v/sub/b.mp4"), sound=True, grey=6, blue=2, grey2=4)
    Path("v/a.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nGood morning\n")
    return Path("v")


@pytest.fixture
def heard(monkeypatch):
    windows = []
    monkeypatch.setattr(Transcriber, "load", lambda self: None)
    monkeypatch.setattr(Transcriber, "_hear", lambda self, samples: windows.append(1) or [Cue(1, 2, "good night")])
    return windows


def seen(found):
    return list(map(spans, found.search_many(["red", "blue"])))


def index_file():
    (file,) = Path("cache/indexes").glob("*.sqlite")
    return file


def age_cache():
    for file in Path("cache").rglob("*"):
        os.utime(file, (0, 0))


def close(found):
    for index in found._indexes.values():
        index.database._db.close()


def sql(script):
    with contextlib.closing(sqlite3.connect(index_file())) as db:
        db.executescript(script)


# Pruning, and drives that come and go


def test_searching_alone_keeps_features_and_transcripts_from_pruning(folder, heard):
    running = library(folder, transcribe=True)
    for found in (lambda: running, lambda: library(folder, update=False)):
        age_cache()
        found().search("red")
        assert {entry.kind for entry in cache.prune(30)} <= {"fingerprints"}
    shutil.rmtree("cache/indexes")
    assert library(folder).search("good night") and (Colours.rows_made, len(heard)) == (24, 1)


@pytest.mark.parametrize("leaves", ["an empty folder", "a note", "nothing"])
@pytest.mark.parametrize("drive", ["v", "v/sub"])
def test_an_unmounted_drive_loses_nothing(folder, drive, leaves, monkeypatch):
    found = library(folder)
    age_cache()
    Path(drive).rename("unmounted")
    if leaves != "nothing":
        Path(drive).mkdir()
    if leaves == "a note":
        Path(drive, "NOT MOUNTED.txt").touch()
    with warnings.catch_warnings(action="ignore"):
        assert [found.update().removed for _ in range(2)] == [2 if drive == "v" else 1, 0]
    assert found.search("blue") == [] and "sub/b.mp4" not in [video.name for video in found.videos]
    assert "features" not in {entry.kind for entry in cache.prune(30)}
    shutil.rmtree("cache/features")
    shutil.rmtree(drive, ignore_errors=True)
    Path("unmounted").rename(drive)
    monkeypatch.delattr(cache, "fingerprint")  # nor is the drive read again
    found = library(folder)
    assert seen(found) == BOTH and found.search("good morning") and Colours.rows_made == 24


def test_a_link_to_an_unmounted_drive_loses_nothing(folder):
    (folder / "c.mp4").symlink_to(film(Path("drive/c.mp4"), green=2, grey=4).absolute())
    found = library(folder)
    shutil.rmtree("cache/features")
    Path("drive").rename("unmounted")
    with warnings.catch_warnings(action="ignore"):
        found.update()
    assert found.search("green") == []
    Path("unmounted").rename("drive")
    assert found.update().extracted == 0 and spans(found.search("green")) == [("c.mp4", 0, 2)]


def test_deleted_videos_and_long_absent_ones_are_let_go(folder, monkeypatch):
    film(folder / "c.mp4", green=2)
    found = library(folder)
    (folder / "c.mp4").unlink()
    shutil.rmtree(folder / "sub")
    for patience in (update._AWAY_SECONDS, -1):
        monkeypatch.setattr(update, "_AWAY_SECONDS", patience)
        age_cache()
        found.update()
        age_cache()
        found.update()
        assert [entry.kind for entry in cache.prune(30)].count("features") == 1
    (index,) = found._indexes.values()
    assert index.database._all("SELECT count(*) FROM pieces") == [(1,)]


# Damage


@pytest.mark.filterwarnings("ignore:.*index is damaged")
def test_no_zeroed_block_of_the_index_changes_hits(monkeypatch):
    monkeypatch.setattr(database, "_SCHEMA", database._SCHEMA.replace("16384", "8192"))  # half the blocks to try
    film(Path("v/a.mp4"), grey=150, red=3, grey2=200, blue=2, grey3=5)
    cues = (f"{i}\n00:0{i // 60}:{i % 60:02},000 --> 00:0{i // 60}:{i % 60:02},900\nword {i}\n" for i in range(360))
    Path("v/a.srt").write_text("\n".join(cues))
    found = library("v")

    def answers():
        return found.search_many(["red", "blue", "word"], top=None)

    expected, file = answers(), index_file()
    close(found)
    whole = file.read_bytes()
    for start in range(0, len(whole), 4096):
        if any(whole[start : start + 4096]):
            cache.delete(file)
            file.write_bytes(whole[:start] + bytes(4096) + whole[start + 4096 :])
            found.remove("v")
            found.add("v")
            assert answers() == expected, start
            close(found)
    assert list(map(len, expected)) == [1, 1, 360] and Colours.rows_made == 360


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE pieces SET data = zeroblob(length(data))",
        "UPDATE embeddings SET data = zeroblob(length(data))",
        "UPDATE contents SET duration = 5",
        "UPDATE files SET speech = CAST(x'ff' AS TEXT)",
        "UPDATE documents SET stems = x''",
        "DELETE FROM pieces",
        "DELETE FROM contents",
        "DROP TABLE documents",
    ],
)
def test_a_library_that_is_open_mends_damage_for_all_its_threads(folder, damage):
    library(folder)
    found, other, start = library(folder, update=False), library(folder, update=False), threading.Barrier(4)
    sql(damage)

    def ask(_):
        start.wait()
        return seen(found), spans(found.search("good morning"))

    with pytest.warns(InputWarning, match="the index is damaged"), ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(4))) == [(BOTH, [("a.mp4", 1, 2)])] * 4
        mended = index_file().stat().st_ino
        assert seen(other) == BOTH and other.search("good morning")
    assert index_file().stat().st_ino == mended and Colours.rows_made == 24


def test_a_file_that_the_index_has_lost_is_noticed(folder):
    close(library(folder))
    with contextlib.closing(sqlite3.connect(index_file())) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'files'").fetchone()
    with index_file().open("r+b") as file:
        file.seek((page - 1) * 16384 + 4)
        file.write(b"\1")  # the page's count of records
    with pytest.warns(InputWarning, match="the index is damaged"):
        assert seen(library(folder, update=False)) == BOTH


def test_a_damaged_transcript_is_not_believed(folder, heard):
    library(folder, transcribe=True)
    (file,) = Path("cache/transcripts").iterdir()
    file.write_text(file.read_text().replace("night", "fight"))
    with pytest.warns(InputWarning, match="transcript is damaged"):
        assert library(folder / "sub").search("good fight") == []
        assert library(folder, transcribe=True).search("good night") and len(heard) == 2
    assert library(folder / "sub").search("good night")  # this index had it as unheard


def test_a_transcript_of_an_earlier_release_serves(folder):
    Path("cache/transcripts").mkdir(parents=True)
    Path("cache/transcripts", cache.fingerprint(folder / "sub/b.mp4")).write_text('["m", [[1.0, 2.0, "good night"]]]')
    assert spans(library(folder).search("good night")) == [("b.mp4", 1, 2)]


# A cache that cannot be written


def test_a_cache_that_fills_up_stops_nothing():
    resource = pytest.importorskip("resource")
    for name, colour in {"a": "red", "b": "blue", "c": "green"}.items():
        features(f"f/{name}.npz", [frame(colour)] * 3 + [frame("grey")] * 9000)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        with pytest.warns(InputWarning, match="full or read-only"):
            found = library("f")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert 0 < sum(video.indexed for video in library("f", update=False).videos) < 3
    for each in (found, library("f")):
        assert [spans(each.search(colour)) for colour in ("red", "blue", "green")] == [
            [(f"{name}.npz", 0, 3)] for name in "abc"
        ]


def test_a_read_only_index_with_a_log_serves_and_takes_new_videos(folder, monkeypatch):
    writer, connect = library(folder), sqlite3.connect
    (entry,) = [entry for entry in cache.entries() if entry.kind == "indexes"]
    assert entry.size - entry.path.stat().st_size == os.path.getsize(f"{entry.path}-wal") > 0
    shutil.rmtree("cache/features")

    def read_only(file, *args, **options):
        return connect(file if file == ":memory:" else f"file:{file}?mode=ro", *args, uri=True, **options)

    def refuse(*args, **options):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(sqlite3, "connect", read_only)
    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    assert seen(library(folder)) == BOTH
    film(folder / "c.mp4", green=2, grey=4)
    with pytest.warns(InputWarning, match="full or read-only"):
        found = library(folder)
    assert seen(found) == BOTH and found.search("green") and not writer.search("green") and Colours.rows_made == 30


def test_a_locked_index_and_a_lack_in_sqlite_are_named(folder, monkeypatch):
    monkeypatch.setattr(database, "_WAIT_SECONDS", 0)
    found = library(folder, update=False)
    with contextlib.closing(sqlite3.connect(index_file())) as other, pytest.warns(InputWarning, match="locked"):
        other.execute("BEGIN IMMEDIATE")
        found.update()
    assert seen(found) == BOTH
    monkeypatch.setattr(text, "_TABLES", text._TABLES.replace("fts5(", "fts9("))
    with pytest.raises(InputError, match=r"SQLite 3\.\d+\.\d+ cannot search what is said \(no such module: fts9\)"):
        found.search("good morning")


# Many hits


def test_near_copies_are_found_among_neighbours_alone(monkeypatch):
    rng, is_near_copy, calls = np.random.default_rng(0), hits._is_near_copy, []
    given = [Hit(Path(), start, start + length, 1) for start, length in rng.integers(0, [2000, 12], (600, 2)).tolist()]
    expected = []
    for hit in given:
        if not any(is_near_copy(hit, other) for other in expected):
            expected.append(hit)
    monkeypatch.setattr(hits, "_is_near_copy", lambda *pair: calls.append(1) or is_near_copy(*pair))
    assert list(hits.distinct(given)) == expected and len(calls) < 2 * len(given)


def test_every_repetition_is_matched_and_no_phrase_joins_two_tracks():
    first, second = [Cue(0, 1, "no"), Cue(1, 2, "no"), Cue(2, 3, "♪"), Cue(3, 4, "way")], [Cue(4, 5, "out")]
    document = text.Document.of([first, second])
    assert list(document.matches(text.phrase("no"))) == first[:2]
    assert list(document.matches(text.phrase("No way!"))) == [Cue(1, 4, "no ♪ way")]
    assert list(document.matches(text.phrase("way out"))) == []
