"""The service, as a program sees it."""

import csv
import http.client
import io
import mimetypes
import os
import queue
import shutil
import signal
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT
from PIL import Image
from serving import PATIENCE, TOKEN, Client, colours, footage, png, served

from mstan_plugin import Library, cache
from mstan_plugin.app import guard, playback, server
from mstan_plugin.cli import serve
from mstan_plugin.video.decoding import Video

RED, GREEN = [("a.mp4", 10, 18)], [("deep/b.mp4", 4, 12)]


def refusal(response, status):
    assert response.status_code == status, response.text
    return response.json()["detail"]


def test_a_search_gives_the_hits_of_the_library(client):
    assert client.spans("red", top=1) == RED
    hits = client.read("search", q="red", top=7, min_score=0)["hits"]
    expected = client.service.library.search("red", 7, 0)
    assert [(hit["start"], hit["end"], hit["score"]) for hit in hits] == [hit[1:4] for hit in expected]
    absent = client.read("search", q="red", video=client.id_of("deep/b.mp4"))
    assert absent["hits"] == [] and absent["weak"]["score"] < 0.5 and absent["searched"] == 1
    picture = client.post("/api/pictures", content=png("green")).json()["id"]
    assert client.spans(picture=picture, top=1) == GREEN
    assert {"/api/search", "/api/labels", "/api/uploads"} <= client.get("/openapi.json").json()["paths"].keys()


def test_bad_requests_get_one_sentence(client):
    video = client.id_of("a.mp4")
    assert "empty" in refusal(client.get("/api/search?q=+"), 400)
    assert "top" in refusal(client.get("/api/search?q=red&top=0"), 422)
    assert "Choose it again" in refusal(client.get("/api/search?picture=7"), 404)
    assert "not a picture" in refusal(client.post("/api/pictures", content=b"%!PS-Adobe-3.0"), 400)
    assert "not a picture" in refusal(client.post("/api/pictures", content=png("red")[:50]), 400)
    assert "a.mp4: 40 to 50 s" in refusal(client.get(f"/api/videos/{video}/clip?start=40&end=50"), 400)
    assert "start" in refusal(client.get(f"/api/videos/{video}/clip?start=nan&end=5"), 422)
    assert "no piece 3" in refusal(client.get(f"/api/videos/{video}/pieces/3"), 404)


def test_the_curve_and_the_maps_peak_at_the_moment(client):
    scores = client.read(f"videos/{client.id_of('a.mp4')}/scores", q="red", maps=True)
    assert scores["step"] == 1 and np.flatnonzero(np.array(scores["curve"]) > 0.9).tolist() == list(range(10, 18))
    cells = np.array(scores["maps"][0]["cells"], float)
    assert np.nanmax(cells) == cells[7, 10] > 0.9 > 0.1 > cells[7, 0]
    assert max(client.read(f"videos/{client.id_of('a.mp4')}/scores", q="zebra")["curve"]) < 0.1


@pytest.mark.filterwarnings("ignore:The model does not know")
def test_a_checkpoint_is_named_and_gives_phrases():
    stored = ROOT / "tests/data/stored/format1"
    with served(Library(stored / "video.npz", stored / "mstrm.pth", update=False)) as client:
        assert client.settle().read("status")["model"]["name"] == "mstrm.pth"
        query = "a man opens the door"
        scores = client.read(f"videos/{client.id_of('video.npz')}/scores", q=query, maps=True)
        (hit,) = client.read("search", q=query, top=1)["hits"]
        expected = [(each["phrase"], *each["pred_relevant_windows"][0][:2]) for each in hit["phrases"]]
        assert [(each["text"], each["start"], each["end"]) for each in scores["phrases"]] == expected != []
        assert all(hit["start"] <= start < end <= hit["end"] for _, start, end in expected)


def test_twenty_clients_are_answered_while_a_video_is_extracted(client, gate):
    extraction = gate(colours.Colours, "forward", after=5)
    client.upload(colours.film(Path("c.mp4"), grey=12, blue=8, grey2=10))
    assert extraction.reached.wait(PATIENCE)
    with ThreadPoolExecutor(20) as clients:
        answers = list(clients.map(lambda query: client.spans(query, top=1), ["red", "green", "blue"] * 20))
    assert answers == [RED, GREEN, []] * 20 and client.read("search", q="blue")["waiting"] == 1
    progress = client.read("status")["progress"]
    assert progress["name"] == "c.mp4" and 0 < progress["fraction"] < 0.5
    extraction.open()
    assert client.settle().spans("blue", top=1) == [("c.mp4", 12, 20)]


def test_uploads_come_and_go_at_once_while_the_library_is_busy(client, gate):
    extraction = gate(colours.Colours, "forward")
    client.upload(colours.film(Path("c.mp4"), grey=6))
    assert extraction.reached.wait(PATIENCE)
    clip = "query1_rank1_d_0.0-9.0s.mp4"
    added = client.upload(colours.film(Path(clip), grey=4, blue=5, grey2=9)).json()
    assert (added["name"], added["duration"], added["is_upload"]) == (clip, None, True)
    assert client.upload(Path(clip), "copy.mp4").json() == added
    assert [video["name"] for video in client.read("videos")] == [clip, "c.mp4", "a.mp4", "deep/b.mp4"]
    extraction.open()
    assert client.settle().spans("blue", top=1) == [(clip, 4, 9)]
    client.delete(f"/api/uploads/{added['id']}").raise_for_status()
    assert client.spans("blue") == [] and client.read("status")["videos"] == 3
    assert [entry.kind for entry in cache.entries()].count("indexes") == 1  # the served folder's


def stored():
    return {entry.path for entry in cache.entries() if entry.kind in ("features", "transcripts")}


def test_all_that_is_made_of_an_upload_goes_with_it(client, folder):
    before, scratch = stored(), client.service.scratch
    own_files = set(scratch.rglob("*"))
    videos = [client.upload(path).json()["id"] for path in (colours.film(Path("c.mp4"), blue=4), folder / "a.mp4")]
    assert client.settle().spans("blue", top=1) == [("c.mp4", 0, 4)]
    assert stored() == before and len(before) == 2 and scratch.stat().st_mode & 0o777 == 0o700
    for video in videos:
        client.get(f"/api/videos/{video}/pieces/0").raise_for_status()
        client.delete(f"/api/uploads/{video}").raise_for_status()
    assert client.settle().spans("red") == RED and len(client.service.library.videos) == 2
    assert stored() == before and set(scratch.rglob("*")) - own_files == {scratch / "pieces"}


def test_a_start_clears_what_a_killed_server_left_and_spares_a_running_one(start, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    running = start()
    running.upload(colours.film(Path("c.mp4"), blue=4))
    killed = shutil.copytree(running.settle().service.scratch, tmp_path / "mstan-serve-killed")  # less the hold on it
    Path("mstan-serve-notes").mkdir()
    start(None)
    assert not killed.exists() and Path("mstan-serve-notes").exists()
    assert running.get(f"/api/videos/{running.id_of('c.mp4')}/file").content == Path("c.mp4").read_bytes()


def test_a_video_plays_by_range_and_is_cut_and_exported(client, folder):
    video = client.id_of("a.mp4")
    part = client.get(f"/api/videos/{video}/file", headers={"Range": "bytes=5-20"})
    assert (part.status_code, part.content) == (206, (folder / "a.mp4").read_bytes()[5:21])
    thumbnail = Image.open(io.BytesIO(client.get(f"/api/videos/{video}/thumbnail?time=12").content))
    assert thumbnail.getpixel((8, 8)) == pytest.approx((255, 0, 0), abs=8)
    Path("clip.mp4").write_bytes(client.get(f"/api/videos/{video}/clip?start=27&end=99").content)
    assert Video("clip.mp4").duration == pytest.approx(3, abs=0.1)
    upload = client.upload(colours.film(Path("c.mp4"), blue=4)).json()["id"]
    hits = [{"video": video, "start": 1.5, "end": 3}, {"video": upload, "start": 0, "end": 2}]
    table = client.post("/api/exports", json={"format": "csv", "query": "red", "hits": hits}).content
    rows = [(row["path"], row["start"]) for row in csv.DictReader(io.StringIO(table.decode("utf-8-sig")))]
    assert rows == [(str(folder / "a.mp4"), "1.5"), ("c.mp4", "0.0")]
    assert client.post("/api/exports", json={"format": "otio", "query": "red", "hits": hits}).json()["tracks"]


def test_pieces_hold_every_frame_once_and_only_the_latest_are_kept(client, monkeypatch):
    monkeypatch.setattr(playback, "_KEPT_PIECES", 1)
    video = client.upload(footage.write("v.avi", range(82), "mpeg4", 4)).json()["id"]
    how = client.read(f"videos/{video}/playback")
    assert (how["is_direct"], how["pieces"]) == (False, 2)
    seen = []
    for index in range(2):
        Path(f"{index}.mp4").write_bytes(client.get(f"/api/videos/{video}/pieces/{index}").content)
        seen += footage.numbers(f"{index}.mp4", 0.25)
    assert seen == footage.numbers("v.avi", 0.25) and len(list(client.service.scratch.glob("pieces/*"))) == 1


def test_a_video_is_named_by_its_id_and_never_by_a_path(client, folder):
    assert client.get("/api/search", params={"q": "red", "video": str(folder / "a.mp4")}).status_code == 404
    assert client.label("videos/a.mp4", "red", 1, 2).status_code == 404
    assert client.get("/%2e%2e/api.py").status_code == 404
    assert "not an upload" in refusal(client.delete(f"/api/uploads/{client.id_of('a.mp4')}"), 400)
    assert client.upload(folder / "a.mp4", "../../.x.mp4").json()["name"] == "x.mp4"
    assert [path.name for path in client.service.scratch.glob("uploads/*/*")] == ["x.mp4"]


@pytest.mark.parametrize(
    "playlist",
    ["ffconcat version 1.0\nfile {}\n", "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{}\n#EXT-X-ENDLIST\n"],
)
def test_an_uploaded_playlist_is_refused(client, playlist):
    Path("list.mp4").write_text(playlist.format(footage.write("private.ts", range(25)).absolute()))
    assert refusal(client.upload(Path("list.mp4")), 400).startswith("list.mp4: not a video")
    assert "not the name of a video" in refusal(client.upload(Path("list.mp4"), "list.m3u8"), 400)
    assert not list(client.service.scratch.glob("uploads/*"))


def test_a_playlist_is_refused_though_what_it_names_would_play(client):
    with client.service.uploads.receiving("list.mp4") as path:
        footage.write(path.with_name("beside.ts"), range(25))
        path.write_text("ffconcat version 1.0\nfile beside.ts\n")
        assert footage.numbers(path, 0.5)
        with pytest.raises(ValueError, match="not a video"):
            client.service.uploads.add(path)


def test_too_much_is_refused_before_it_is_sent(client):
    for route, limit in (("uploads?name=v.mp4", guard.UPLOAD_BYTES), ("pictures", guard.BODY_BYTES)):
        connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=PATIENCE)
        connection.request("POST", f"/api/{route}", headers={**client.headers, "Content-Length": str(limit + 1)})
        response = connection.getresponse()
        assert response.status == 413 and b"past the limit" in response.read()
        connection.close()
    assert "Content-Length" in refusal(client.post("/api/uploads?name=v.mp4", content=iter([b"x"])), 411)


def test_other_sites_are_refused(client):
    for headers in (
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert client.get("/api/videos", headers=headers).status_code == 403
        assert client.post("/api/indexing", headers=headers).status_code == 403
    assert client.post("/api/indexing", headers={"Origin": client.url}).status_code == 204
    linked = client.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert linked.status_code == 200 and "frame-ancestors 'none'" in linked.headers["Content-Security-Policy"]


def test_every_request_needs_the_token(client, stack):
    stranger, video = stack.enter_context(Client(client.url, None)), client.id_of("a.mp4")
    for route in ("/", "/?token=", "/?token=é", "/js/main.js", "/openapi.json", f"/api/videos/{video}/file?token=x"):
        assert "token" in refusal(stranger.get(route), 401)
    rebound = {"Host": "rebound.example", "Sec-Fetch-Site": "same-origin"}
    for headers in (rebound, {"Authorization": "Bearer"}, {"Authorization": f"Bearer {TOKEN}x"}):
        assert stranger.post("/api/indexing", headers=headers).status_code == 401
    assert stranger.get(f"/api/videos?token={TOKEN}").status_code == 200
    login = stranger.get(f"/?q=red&token={TOKEN}")
    assert login.headers["Location"] == "/?q=red" and TOKEN not in login.headers["Set-Cookie"]
    assert stranger.get("/api/videos").status_code == 200  # by its cookie


def test_the_token_is_kept_where_only_its_user_can_read_it(monkeypatch, mstan):
    token, file = guard.user_token(), Path("state/mstan/token")
    assert len(token) >= 32 and guard.user_token() == token == file.read_text()
    assert file.stat().st_mode & 0o777 == 0o600
    file.chmod(0o644)  # others may have read it by now
    assert token != guard.user_token() == file.read_text() and file.stat().st_mode & 0o777 == 0o600
    file.write_text("\n")
    assert len(guard.user_token()) >= 32
    shutil.rmtree("state")
    Path("state").touch()
    with pytest.warns(UserWarning, match="for this run only"):
        assert len(guard.user_token()) >= 32
    monkeypatch.setenv("MSTAN_TOKEN", "a+b/c=")
    assert server.link_to("::1", 80, guard.user_token()) == "http://[::1]:80/?token=a%2Bb%2Fc%3D"
    monkeypatch.setenv("MSTAN_TOKEN", "clé")
    assert "MSTAN_TOKEN" in mstan.fails("serve")


def test_the_page_has_its_media_types_whatever_the_system_says(start):
    wanted = {"index.html": "text/html", "js/main.js": "text/javascript", "css/base.css": "text/css"}
    wanted["icons.svg"] = "image/svg+xml"
    for name in wanted:
        mimetypes.add_type("text/plain", Path(name).suffix)
    client = start()
    assert {name: client.get(f"/{name}").headers["Content-Type"].split(";")[0] for name in wanted} == wanted


def test_a_file_whose_name_is_not_text_is_listed_and_found(start, folder):
    (folder / "a.mp4").rename(folder / os.fsdecode(b"caf\xe9.mp4"))
    (folder / "deep/broken.mp4").write_text("no")
    with pytest.warns(UserWarning, match="broken.mp4"):
        client = start().settle()
    assert client.spans("red", top=1) == [("caf?.mp4", 10, 18)]
    assert client.read("videos")[-1]["error"].startswith("deep/broken.mp4: not a video")


def test_a_port_in_use_is_told_with_its_flag(mstan):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use. Choose another with --port." in mstan.fails("serve", "--port", taken.getsockname()[1])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_the_command_removes_its_uploads_as_it_stops(folder, mstan, monkeypatch, tmp_path, stack, stop):
    links, found, scratch = queue.Queue(), [], tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(serve, "_announce", links.put)
    for number, usual in ((signal.SIGHUP, signal.SIG_DFL), (signal.SIGINT, signal.default_int_handler)):
        stack.callback(signal.signal, number, signal.signal(number, usual))  # a shell may have them ignored
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def use():
        url, token = links.get(timeout=PATIENCE).split("?token=")
        with Client(url, token) as client, socket.create_connection(("127.0.0.1", port)) as stalled:
            try:
                request = f"POST /api/uploads?name=v.avi&token={token} HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n"
                stalled.send(request.encode())
                client.upload(colours.film(Path("c.mp4"), blue=4))
                found.extend([*client.settle().spans("red"), *(path.name for path in scratch.rglob("*.mp4"))])
            finally:
                os.kill(os.getpid(), stop)
            stalled.settimeout(PATIENCE)
            return stalled.recv(1)

    using = stack.enter_context(ThreadPoolExecutor()).submit(use)
    args = "serve", folder, "--extractor", "Colours", "--top", 1, "--port", port
    if stop == signal.SIGINT:
        mstan(*args, status=130)
    else:
        with pytest.raises(SystemExit, match="143"):
            mstan(*args)
    assert found == [*RED, "c.mp4"] and not list(scratch.glob("mstan-*"))
    assert using.result() == b""  # it hung up on a request that would never end
