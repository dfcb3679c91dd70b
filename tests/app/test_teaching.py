"""Labels that are saved through the service."""

import itertools
import json
import shlex
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import ROOT, read_jsonl, write_jsonl
from retagging import retag
from serving import colours, served

import mstan_plugin
from mstan_plugin import cache
from mstan_plugin.app.labels import LabelStore
from mstan_plugin.cli.main import build_parser
from mstan_plugin.datasets.annotations import read_annotations
from mstan_plugin.search.index.folder import LibraryVideo
from mstan_plugin.video.discovery import VideoFolder
from mstan_plugin.video.names import parse_name

FILE = Path("taught/labels.jsonl")


def windows():
    return [(line["vid"], line["query"], line["relevant_windows"]) for line in read_jsonl(FILE)]


def test_a_label_is_saved_corrected_and_taken_back(client):
    video = client.id_of("deep/b.mp4")
    assert client.read("labels")["count"] == 0 and not FILE.parent.exists()
    for window in ((4, 12), (4, 12), (20, 99)):
        client.label(video, "green", *window)
    assert windows() == [("deep/b.mp4", "green", [[4, 12], [20, 30]])]
    taught = client.label(video, "Green.", 5, 11, replaces=[4, 12]).json()
    assert windows() == [("deep/b.mp4", "green", [[5, 11], [20, 30]])]
    assert (taught["count"], taught["videos"], taught["moments"][0]) == (2, 1, {"video": video, "start": 5, "end": 11})
    client.delete("/api/labels", params={"video": video, "q": "green", "start": 20, "end": 30})
    assert client.label(video, "green", 9, 9).status_code == client.label(video, " ", 1, 2).status_code == 400
    assert windows() == [("deep/b.mp4", "green", [[5, 11]])]


def test_what_the_file_holds_stays_as_it_is(client):
    FILE.parent.mkdir()
    earlier = b'{"vid":"x",  "query": "caf\xc3\xa9", "start": "0:01", "end": 2}\nnot JSON \xff\n[1]'
    FILE.write_bytes(earlier)
    client.label(client.id_of("a.mp4"), "red", 10, 18).raise_for_status()
    assert FILE.read_bytes().startswith(earlier + b'\n{"vid": "a.mp4"')


def test_two_servers_and_many_clients_lose_no_label(client, start):
    servers, video = [client, start().settle()], client.id_of("a.mp4")
    with ThreadPoolExecutor(20) as clients:
        list(clients.map(lambda second: servers[second % 2].label(video, "red", second, second + 1), range(20)))
    assert windows() == [("a.mp4", "red", [[second, second + 1] for second in range(20)])]


def test_the_command_finds_each_video_after_the_uploads_are_gone(folder, start):
    namesake = colours.film(Path("a.mp4"), blue=6)
    with served(colours.library(folder, update=False)) as client:
        client.label(client.settle().id_of("a.mp4"), "red", 10, 18)
        command = client.label(client.upload(namesake).json()["id"], "blue", 1, 5).json()["command"]
    assert not client.service.scratch.exists()
    args = build_parser().parse_args(shlex.split(command)[1:])
    queries, videos = read_annotations(*args.train_ann, clip=False).queries, VideoFolder(args.videos)
    assert [(query.text, query.windows, videos[query.vid].read_bytes()) for query in queries] == [
        ("red", ((10, 18),), (folder / "a.mp4").read_bytes()),
        ("blue", ((1, 5),), namesake.read_bytes()),
    ]
    assert videos["a-2.mp4"].stat().st_mode & 0o077 == 0
    later = start()
    again = later.upload(namesake).json()["id"]
    assert later.settle().read("labels", q="blue")["moments"] == [{"video": again, "start": 1, "end": 5}]


def test_labels_follow_a_video_that_is_moved(client, folder, start):
    client.label(client.id_of("a.mp4"), "red", 10, 18)
    moved = folder.rename("moved")
    (moved / "a.mp4").rename(moved / "renamed.mp4")
    colours.film(moved / "a.mp4", blue=30)
    later = start(moved).settle()
    assert VideoFolder("taught/.videos")["a.mp4"].samefile(moved / "renamed.mp4")
    assert later.read("labels", q="red")["moments"] == [{"video": later.id_of("renamed.mp4"), "start": 10, "end": 18}]
    later.label(later.id_of("renamed.mp4"), "red", 1, 2)
    later.label(later.id_of("a.mp4"), "red", 3, 4)
    assert windows() == [("a.mp4", "red", [[1, 2], [10, 18]]), ("a-2.mp4", "red", [[3, 4]])]


def test_a_label_that_cannot_be_written_is_an_error(client):
    FILE.parent.write_text("in the way")
    response = client.label(client.id_of("a.mp4"), "red", 10, 18)
    assert response.status_code == 507 and "--labels" in response.json()["detail"]


def moments(client, query):
    names = {video["id"]: video["name"] for video in client.read("videos")}
    return sorted(
        (names[each["video"]], each["start"], each["end"]) for each in client.read("labels", q=query)["moments"]
    )


def take_back(client, video, query, start, end):
    return client.delete("/api/labels", params={"video": video, "q": query, "start": start, "end": end})


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize(
    "line",
    [
        '{"vid": "b", "query": "green", "relevant_windows": [["0:04", "0:12"]], "note": "mine"}',
        '{"Video": "deep/b.mp4", "Description": "Green.", "start_ms": 4000, "end_ms": 12000, "note": "mine"}',
        '{\r\n  "vid": "deep\\\\b",\r\n  "query": "green", "start": 4, "end": 12, "duration": 8, "note": "mine"\r\n}',
    ],
    ids=range(3),
)
def test_a_line_that_check_accepts_is_shown_corrected_and_taken_back(client, line, linked):
    video = client.id_of("deep/b.mp4")
    client.label(video if linked else client.id_of("a.mp4"), "grey", 0, 4)
    before, after = b"\xef\xbb\xbf" + FILE.read_bytes(), b'{"vid":"x", "query":"green", "start":1, "end":2}\r\n'
    FILE.write_bytes(before + line.encode() + b"\r\n" + after)
    assert read_annotations(FILE, clip=False).queries[1].windows == ((4, 12),)
    assert moments(client, "green") == [("deep/b.mp4", 4, 12)]
    taught = client.label(video, "green", 4, 12).json()
    assert (taught["count"], taught["videos"]) == (3, 2 if linked else 3) and line.encode() in FILE.read_bytes()
    client.label(video, "green", 5, 11, replaces=[4, 12]).raise_for_status()
    assert json.loads(FILE.read_bytes().removeprefix(before).removesuffix(after))["note"] == "mine"
    query = read_annotations(FILE, clip=False).queries[1]
    assert query.windows == ((5, 11),) and query.duration in (None, 30) and VideoFolder("taught/.videos")[query.vid]
    take_back(client, video, "green", 5, 11)
    assert FILE.read_bytes() == before + after


def test_what_cannot_be_rewritten_alone_is_left_as_it_is(client):
    FILE.parent.mkdir()
    video, text = (
        client.id_of("a.mp4"),
        json.dumps([{"vid": "a", "query": "red", "start": i, "end": 9} for i in (1, 2)]),
    )
    FILE.write_text(text)
    assert moments(client, "red") == [("a.mp4", 1, 9), ("a.mp4", 2, 9)]
    assert "a line of its own" in take_back(client, video, "red", 1, 9).json()["detail"]
    assert client.label(video, "red", 10, 18).json()["count"] == 3 and FILE.read_text().startswith(text + "\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_label_is_saved_in_the_files_own_encoding(client, encoding):
    FILE.parent.mkdir()
    video, line = client.id_of("a.mp4"), '{"vid": "a", "query": "café 窗", "start": 1, "end": 2}'
    for text in (f"\ufeff{line}\r\n", f"\ufeff{line}", line):
        FILE.write_bytes(text.encode(encoding))
        assert client.label(video, "red", 10, 18).json()["count"] == 2
        assert FILE.read_bytes().startswith(text.encode(encoding)) and moments(client, "café 窗") == [("a.mp4", 1, 2)]
        client.label(video, "café 窗", 1, 3, replaces=[1, 2])
        queries = read_annotations(FILE).queries
        assert [(query.text, query.windows) for query in queries] == [("café 窗", ((1, 3),)), ("red", ((10, 18),))]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"video,query,start,end\na,red,1,2\n", "not JSON Lines"),
        (b'[{"data": {"video": "a.mp4"}, "annotations": []}]', "not JSON Lines"),
        ('{"vid": "a"}'.encode("utf-16") + b"\n", "mixes encodings"),
        (b'{"vid": "a", "query": "red", "relevant_windows": [[1, 2]], "note": "caf\xe9"}', "line is not UTF-8"),
    ],
    ids=range(4),
)
def test_a_file_that_a_label_would_spoil_is_left_as_it_is(client, data, message):
    FILE.parent.mkdir()
    FILE.write_bytes(data)
    assert message in client.label(client.id_of("a.mp4"), "red", 10, 18).json()["detail"]
    assert FILE.read_bytes() == data


def trained_on():
    videos = VideoFolder("taught/.videos")
    return {query.text: videos[query.vid].resolve().name for query in read_annotations(FILE, media=videos).queries}


def test_a_new_video_under_a_labelled_ones_name_never_gets_its_labels(client, folder, start):
    client.label(client.id_of("a.mp4"), "red", 10, 18)
    client.label(client.id_of("deep/b.mp4"), "green", 4, 12)
    (folder / "a.mp4").rename(folder / "old.mp4")
    colours.film(folder / "a.mp4", blue=30)
    assert trained_on() == {"red": "old.mp4", "green": "b.mp4"}
    later = start().settle()
    assert Path("taught/.videos/a.mp4").samefile(folder / "old.mp4")
    later.label(later.id_of("a.mp4"), "blue", 1, 2)
    assert trained_on() == {"red": "old.mp4", "green": "b.mp4", "blue": "a.mp4"}
    (folder / "old.mp4").unlink()
    colours.film(folder / "deep/b.mp4", grey=4, green=9, grey2=17)
    assert trained_on() == {"blue": "a.mp4"}
    assert list(mstan_plugin.check(FILE, videos="taught/.videos").problems) == ["a.mp4", "deep/b.mp4"]


@pytest.mark.parametrize("is_old", [False, True])
def test_labels_outlast_a_videos_tags(client, folder, start, is_old):
    client.label(client.id_of("a.mp4"), "red", 10, 18)
    if is_old:
        write_jsonl(FILE, [line | {"fingerprint": line["fingerprint"][:32]} for line in read_jsonl(FILE)])
    retag(folder / "a.mp4")
    later = start().settle()
    assert moments(later, "red") == [("a.mp4", 10, 18)] and trained_on() == {"red": "a.mp4"}
    later.label(later.id_of("a.mp4"), "red", 1, 2)
    later.label(later.id_of("a.mp4"), "grey", 0, 9)
    assert windows() == [("a.mp4", "red", [[1, 2], [10, 18]]), ("a.mp4", "grey", [[0, 9]])]


def test_the_work_of_finding_labels_grows_as_their_number_does(monkeypatch):
    monkeypatch.setattr(cache, "fingerprint", lambda path: f"{int(path.parent.name):032x}")

    def calls(count):
        videos = [LibraryVideo(str(i), Path(f"{i}/a.mp4"), f"{i}/a.mp4", 9.0, None, "") for i in range(count)]
        lines = [{"vid": each.name, "query": "red", "duration": 9, "relevant_windows": [[1, 2]]} for each in videos]
        write_jsonl("labels.jsonl", [line | {"fingerprint": f"{i:032x}" * (i % 2)} for i, line in enumerate(lines)])
        parse_name.cache_clear()
        steps, tracer = itertools.count(), sys.gettrace()

        def step(*_):
            next(steps)
            return step

        sys.settrace(step)
        try:
            found = LabelStore(".").find("red", videos)
        finally:
            sys.settrace(tracer)
        assert [video for video, _ in found] == videos
        return next(steps)

    assert calls(800) < 4.4 * calls(200)


def test_a_folder_that_a_release_wrote_opens_whole(start):
    """0.3.0 wrote it, with two served videos and an upload. Only its links were made relative. Never remake it."""
    shutil.copytree(ROOT / "tests/data/labels-0.3.0", "old", symlinks=True)
    Path("taught").symlink_to("old/taught")
    moved = Path("old/videos").rename("moved")  # which breaks the links
    lines, client = FILE.read_bytes().splitlines(), start(moved)
    client.upload(Path("taught/.videos/a-2.mp4"), "sent.mp4")
    taught = client.settle().read("labels")
    assert (taught["count"], taught["videos"]) == (4, 3)
    assert moments(client, "red") == [("a.mp4", 2, 5), ("a.mp4", 6.5, 7), ("sent.mp4", 0, 1.5)]
    assert moments(client, "la fenêtre 窗") == [("deep/b.mp4", 1, 4)]
    assert mstan_plugin.check(FILE, videos="taught/.videos").problems == {}
    take_back(client, client.id_of("a.mp4"), "red", 6.5, 7)
    assert FILE.read_bytes().splitlines() == [lines[0].replace(b", [6.5, 7.0]", b""), *lines[1:]]
