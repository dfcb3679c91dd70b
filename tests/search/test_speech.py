"""Finding what is said."""

from pathlib import Path

import av
import pytest
from colours import film, library, spans, use_colours

from mstan_plugin import InputError, InputWarning, cache
from mstan_plugin.search.index.transcription import Transcriber
from mstan_plugin.video import subtitles
from mstan_plugin.video.subtitles import Cue

CUES = [Cue(1, 2.5, "Good morning, and"), Cue(2.5, 4, "welcome to the café & bar.")]
SRT = "1\n00:00:01,000 --> 00:00:02,500\n<i>Good morning,</i>\nand\n\n2\n00:00:02,500 --> 00:00:04,000\n{}\n"
SRT = SRT.format(CUES[1].text)
VTT = """WEBVTT

NOTE not spoken

first
00:01.000 --> 00:02.500 align:start
<v Ann>Good morning, and

second
00:02.500 --> 00:04.000
welcome to the café &amp; bar.
"""
ROLLING = """WEBVTT
Kind: captions

00:00:01.000 --> 00:00:02.500 align:start position:0%
\x20
Good<00:00:01.500><c> morning,</c><00:00:02.000><c> and</c>

00:00:02.500 --> 00:00:02.510 align:start position:0%
Good morning, and
\x20

00:00:02.500 --> 00:00:04.000 align:start position:0%
Good morning, and
welcome<00:00:03.000><c> to the café &amp; bar.</c>
"""
ASS = r"""[Script Info]
ScriptType: v4.00+

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:02.50,0:00:04.00,Default,,0,0,0,,welcome to\hthe café & bar.
Comment: 0,0:00:00.00,0:00:01.00,Default,,0,0,0,,not spoken
Dialogue: 0,0:00:01.00,0:00:02.50,Default,Ann,0,0,0,,{\i1}Good morning,{\i0}\Nand
"""


@pytest.fixture(autouse=True)
def _colours(monkeypatch, own_cache):
    monkeypatch.setattr(cache, "_CLOCK_STEP_SECONDS", -1)
    use_colours(monkeypatch)


@pytest.mark.parametrize(
    "text", [SRT, SRT.replace("bar.", "bar.\0"), VTT, ROLLING, ASS], ids=["srt", "nul", "vtt", "rolling", "ass"]
)
def test_each_format_gives_the_same_cues(text):
    assert subtitles.parse(text, "a") == CUES


def test_a_file_goes_to_the_longest_name_that_fits():
    videos = [Path(name) for name in ("talk.mp4", "talk.2.mp4", "b/talk.mkv")]
    files = [
        Path(name) for name in ("Talk.SRT", "talk.en.vtt", "talk.mp4.ass", "talk.2.en.srt", "talks.srt", "talk.txt")
    ]
    assert list(subtitles.beside(videos, files).values()) == [files[:3], files[3:4], []]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_phrase_is_found_across_cues(encoding):
    film(Path("v/talk.mp4"), grey=10, red=2, grey2=8)
    more = "\n3\n00:00:15,000 --> 00:00:16,000\nRed 我们去北京吧\n"
    Path("v/talk.en.srt").write_text(SRT + more, encoding, newline="\r\n")
    Path("v/talk.vtt").write_text(VTT)
    found = library("v")
    (hit,) = found.search("morning and WELCOME to the cafe")
    assert hit[1:6] == (1, 4, 1.0, "said", "Good morning, and welcome to the café & bar.")
    assert spans(found.search("北京")) == [("talk.mp4", 15, 16)] == spans(found.search("red", only="said"))
    assert [hit.kind for hit in found.search("red")] == ["said", "seen"]
    assert spans(found.search("red", only="seen")) == [("talk.mp4", 10, 12)]
    for absent in ("bar red", "welcome morning", 'good" OR "bar', "welc*", "NEAR(good bar)", "?!", "not spoken", "\0x"):
        assert found.search(absent, only="said") == [], absent


def test_changed_and_broken_subtitles_are_noticed():
    film(Path("v/a.mp4"), grey=5)
    found = library("v")
    Path("v/a.srt").write_text(SRT)
    assert found.update().extracted == 0 and found.search("welcome") and found.videos[0].speech == "subtitles"
    assert library("v/a.mp4").search("welcome")
    Path("v/a.srt").write_text("Just some notes.\n")
    with pytest.warns(InputWarning, match=r"a\.srt: not SRT"):
        found.update()
    assert found.search("welcome") == [] and found.videos[0].indexed


def test_subtitles_inside_a_video():
    Path("a.srt").write_text(SRT)
    with av.open(film(Path("a.mp4"), grey=5)) as video, av.open("a.srt") as text, av.open("b.mkv", "w") as out:
        streams = [(file, out.add_stream_from_template(file.streams[0])) for file in (video, text)]
        for file, stream in streams:
            for packet in file.demux():
                if packet.size:
                    packet.stream = stream
                    out.mux(packet)
    assert spans(library("b.mkv").search("and welcome")) == [("b.mkv", 1, 4)]


def test_transcripts_are_made_once_on_the_videos_clock(monkeypatch):
    windows = []

    def hear(self, samples):
        windows.append(len(samples) / 16_000)
        return [Cue(1, 20, f"part {len(windows)}"), Cue(20, 30, "cut off")]

    monkeypatch.setattr(Transcriber, "load", lambda self: None)
    monkeypatch.setattr(Transcriber, "_hear", hear)
    film(Path("v/a.mp4"), sound=True, grey=45)
    film(Path("v/silent.mp4"), grey=3)
    assert [video.speech for video in library("v").videos] == ["unheard", ""]
    found = library("v", transcribe=True)
    assert windows == pytest.approx([30, 25]) and spans(found.search("part 2 cut off")) == [("a.mp4", 21, 45)]
    Path("v/a.mp4").rename("b.mp4")
    assert library("b.mp4").search("part 1") and library("b.mp4", transcribe=True).search("part 1")
    assert len(windows) == 2 and library("b.mp4", transcribe="another").search("part 3")


def test_a_model_that_is_not_whisper_is_refused(bert):
    with pytest.raises(InputError, match="not a Whisper model"):
        library(film(Path("a.mp4"), sound=True, grey=2), transcribe=bert)
