"""Exports, read back by their libraries."""

import csv
import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import opentimelineio as otio
import pysubs2
import pytest
from colours import film, library, use_colours
from helpers import write_tone

from mstan_plugin import Hit, InputError
from mstan_plugin.search.export.formats import export
from mstan_plugin.video.decoding import Video, thumbnails

NTSC = Fraction(30000, 1001)
ODD = '=1+1, "é" <b> & 窗'


def numbered(path, frames, rate=NTSC, timecode=None, sound=False):
    """A video whose frames show their number in binary."""
    with av.open(path, "w") as out:
        stream = out.add_stream("libx264", rate, {"qp": "0", "preset": "ultrafast"}, width=32, height=2)
        audio = out.add_stream("aac", 8000, layout="mono") if sound else None
        if timecode:
            stream.metadata["timecode"] = timecode
        for number in range(frames):
            bits = (255 * (number >> np.arange(16) & 1)).astype(np.uint8).repeat(2)
            out.mux(stream.encode(av.VideoFrame.from_ndarray(np.tile(bits, (2, 1)), "gray")))
        out.mux(stream.encode())
        if audio:
            write_tone(out, audio, 1)
    return Path(path)


def number_at(path, time):
    return int(((thumbnails(path, [time])[0][0, ::2, 0] > 127) << np.arange(16)).sum())


def read_back(path, rate=NTSC):
    options = {"rate": float(rate)} if path.endswith(".edl") else {}
    return otio.adapters.read_from_file(path, **options)


def frames(track):
    return [(clip.source_range.start_time.value, clip.source_range.duration.value) for clip in track.find_clips()]


@pytest.mark.parametrize(("timecode", "first"), [(None, 0), ("01:00:00:00", 108_000), ("01:00:00;00", 107_892)])
def test_timelines_are_frame_exact_at_29_97(timecode, first):
    video = numbered("a é&.mov", 2100, timecode=timecode, sound=True)
    hits = [Hit(video, 61.0, 65.0, 0.9, query=ODD), Hit(video, 1.001, 2.002, 0.8), Hit(video, 69.0, 99.0, 0.7)]
    assert [number_at(video, time) for time in (61, 64.9999, 1.001)] == [1828, 1948, 30]
    for name in ("t.otio", "t.edl", "t.xml"):
        export(hits, name)
        timeline = read_back(name)
        expected = [(first + 1828, 121), (first + 30, 30), (first + 2067, 33)]
        assert frames(timeline.video_tracks()[0]) == expected == frames(timeline.audio_tracks()[0]), name
        clip = timeline.video_tracks()[0][0]
        assert (clip.name, timeline.duration().value) == (video.name, 184)
        assert clip.source_range.start_time.rate == pytest.approx(float(NTSC))
        assert name == "t.edl" or clip.markers[0].name == ODD
    assert clip.media_reference.target_url == video.absolute().as_uri()
    assert ODD.upper() in Path("t.edl").read_text()
    starts = {None: "00:01:00:28", "01:00:00:00": "01:01:00:28", "01:00:00;00": "01:01:01;00"}
    mode = "FCM: DROP" if first == 107_892 else "FCM: NON-DROP"
    assert f"C        {starts[timecode]} " in Path("t.edl").read_text() and mode in Path("t.edl").read_text()


def test_timelines_of_mixed_and_odd_rates_and_of_nothing():
    hits = [Hit(numbered("a.mp4", 75, 25), 1, 2, 1), Hit(numbered("b.mp4", 36, 12), 1, 3, 1)]
    for name, expected in {"t.otio": [(25, 25), (12, 24)], "t.xml": [(25, 25), (30, 60)]}.items():
        export(hits, name)
        assert frames(read_back(name)) == expected and read_back(name).duration().to_seconds() == 3
    with pytest.raises(InputError, match=r"one frame rate, but a\.mp4 has 25"):
        export(hits, "t.edl")
    for name in ("t.otio", "t.edl", "t.xml"):
        export([], name)
        assert frames(read_back(name)) == []


def test_tables_keep_text_as_text():
    hits = [Hit(Path("=v/a.mp4"), 1.5, 3.0, 0.75, query=ODD), Hit(Path("b.mp4"), 0.0, 2.0, 1e-5, "said", "hi", ODD)]
    for name in ("t.csv", "t.jsonl"):
        export(hits, name)
    rows = list(csv.reader(Path("t.csv").read_text("utf-8-sig").splitlines()))
    assert rows[:2] == [
        ["query", "rank", "path", "start", "end", "score", "kind"],
        [f"'{ODD}", "1", "./=v/a.mp4", "1.5", "3.0", "0.75", "seen"],
    ]
    last = json.loads(Path("t.jsonl").read_text().splitlines()[1])
    assert last == dict(zip(rows[0], [ODD, 2, "b.mp4", 0, 2, 1e-5, "said"], strict=True))


def test_subtitles_are_in_order_of_time():
    export([Hit(Path("a"), 61.5, 63, 1, query="two\n\nlines"), Hit(Path("a"), 1, 2, 1, "said", "Hello.", "x")], "t.srt")
    assert [(cue.start, cue.end, cue.text) for cue in pysubs2.load("t.srt")] == [
        (1000, 2000, "Hello."),
        (61_500, 63_000, "two lines"),
    ]


def test_padding_stays_in_the_video_and_no_export_replaces_an_input(monkeypatch):
    use_colours(monkeypatch)
    film(Path("v/a.mp4"), grey=1, red=2, grey2=5)
    Path("v/a.en.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nHello\n")
    Path("link.srt").symlink_to("v/a.en.srt")
    Path("link.csv").symlink_to("v/a.mp4")
    found = library("v")
    hits = found.search("red")
    found.export(hits, "t.jsonl", pad=2)
    assert json.loads(Path("t.jsonl").read_text()).items() >= {"start": 0, "end": 5}.items()
    assert found.save_clips(hits, "c", pad=9) == [] and Video("c/query1_rank1_a_0.0-8.0s.mp4").duration == 8
    for name in ("v/a.en.srt", "v/a.srt", "link.srt", "link.csv"):
        with pytest.raises(InputError, match="another name"):
            found.export(hits, name)
    with pytest.raises(InputError, match="Change the ending"):
        found.export(hits, "t.doc")
