"""Labels that are saved through the service."""

import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from helpers import read_jsonl
from serving import colours, served

from mstan_plugin.cli.main import build_parser
from mstan_plugin.datasets.annotations import read_annotations
from mstan_plugin.video.discovery import VideoFolder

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
