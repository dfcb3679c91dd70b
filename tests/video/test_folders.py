"""Which files a folder gives, and the clips that a search leaves."""

import shutil
from pathlib import Path

import av
import pytest
from footage import write
from helpers import write_image_text_model
from PIL import Image

from mstan_plugin.errors import InputError, InputWarning
from mstan_plugin.files import walk
from mstan_plugin.video.decoding import Video
from mstan_plugin.video.discovery import VideoFolder, find_videos
from mstan_plugin.video.writer import cut


def touch(*names):
    for name in map(Path, names):
        name.parent.mkdir(parents=True, exist_ok=True)
        name.write_text("not what its name says\n" * 20)


def found(folder):
    return [path.relative_to(folder).as_posix() for path in find_videos([folder])]


def test_endings_that_tell_open_no_file(monkeypatch):
    videos = ["a.GIF", "b.mxf", "c.dv", "d.vob", "sub/e.mp4"]
    touch(*(f"v/{name}" for name in [*videos, "a.srt", "b.jpg", ".hidden/f.mp4", "._a.mp4"]))
    touch("v/found/query1_rank2_a_1.0-3.5s.mp4")
    monkeypatch.delattr(av, "open")
    with pytest.warns(InputWarning, match=r"v: passed over 3 files \(not video: a.srt, b.jpg; exported clips: query1"):
        assert found("v") == videos
    assert found("v/found") == ["query1_rank2_a_1.0-3.5s.mp4"]  # asked for, and nothing else is there


def test_other_endings_are_taken_if_they_decode():
    touch("v/notes", "v/go.mod", "v/art.ans")
    Image.new("RGB", (8, 8)).save("v/still.ppm")
    for name in ("v/avseq01.dat", "v/recording"):
        shutil.copy(write("a.mpg", range(25), "mpeg2video"), name)
    with pytest.warns(InputWarning, match="passed over 4 files"):
        assert found("v") == ["avseq01.dat", "recording"]
    assert VideoFolder("v")["avseq01"] == VideoFolder("v")["avseq01.dat"] == Path("v/avseq01.dat")


def test_linked_folders_are_searched_once_each():
    touch("v/z/a.mp4", "elsewhere/b.mp4", "beside.mp4")
    links = {"v/alias": "z", "v/linked": "../elsewhere", "v/up": "..", "v/z/loop": "..", "elsewhere/back": "../v"}
    for link, target in links.items():
        Path(link).symlink_to(target)
    assert found("v") == ["linked/b.mp4", "z/a.mp4"]
    assert VideoFolder("v")["linked/b"] == Path("v/linked/b.mp4")
    assert list(walk("v")) == [Path("v/z/a.mp4")]  # the cache deletes what it walks


def test_a_cut_past_the_end_names_the_video():
    with pytest.raises(InputError, match=r"a\.mp4: has no picture from 5 to 6 s"):
        cut(write("a.mp4", range(25)), 5, 6, "clip.mp4")
    assert not Path("clip.mp4").exists()


def test_one_failed_clip_does_not_stop_the_rest(mstan):
    write_image_text_model("model")
    write("a.mp4", range(250))
    args = "locate", "a.mp4", "a", "a a", "--extractor", "model", "--top", 1, "--min-score", 0, "--clips", "clips"
    mstan(*args)
    first, second = sorted(Path("clips").iterdir())
    first.unlink()
    second.unlink()
    first.mkdir()
    assert mstan.fails(*args).startswith(f"mstan: error: {first}: cannot be written")
    assert "1 of 2 clips failed" in mstan.err and Video(second).duration > 0
