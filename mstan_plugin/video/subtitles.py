"""Subtitles, in a video or in files beside it. FFmpeg reads both."""

import io
import itertools
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import av

from ..errors import InputError
from ..files import PathLike
from .container import audio_stream, open_file

SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
_FORMATS = {"srt", "webvtt", "ass"}
_SEAMLESS = 0.05  # seconds between two cues


class Cue(NamedTuple):
    start: float
    end: float
    text: str


class Speech(NamedTuple):
    """What a video file holds: the cues of each subtitle track, and whether it has sound."""

    tracks: list[list[Cue]]
    has_sound: bool


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def beside(videos: Iterable[Path], files: Iterable[Path]) -> dict[Path, list[Path]]:
    """Each video's subtitles among these files: `talk.srt`, `talk.en.vtt` or `talk.mp4.srt` for `talk.mp4`.

    A file goes to the longest name that fits, so `talk.2.srt` is not for `talk.mp4` if there is a `talk.2.mp4`.
    """
    found: dict[Path, list[Path]] = {video: [] for video in videos}
    files = [file for file in files if file.suffix.lower() in SUFFIXES]
    by_name: dict[tuple[Path, str], list[Path]] = {}
    for video in found if files else ():
        for name in {video.stem, video.name}:
            by_name.setdefault((video.parent, _folded(name)), []).append(video)
    for file in files:
        name = _folded(file.stem)
        while name and (file.parent, name) not in by_name:
            name = name.rpartition(".")[0]
        for video in by_name.get((file.parent, name), []):
            found[video].append(file)
    return found


def _without_repeats(cues: Sequence[Cue]) -> list[Cue]:
    """Rolling captions, such as YouTube's, show each line again above the next. It counts once."""
    kept = []
    for before, cue in itertools.pairwise([Cue(0, 0, ""), *cues]):
        old, lines = before.text.splitlines(), cue.text.splitlines()
        if cue.start - before.end < _SEAMLESS:
            lines = lines[max(count for count in range(len(old) + 1) if old[len(old) - count :] == lines[:count]) :]
        if lines:
            kept.append(cue._replace(text=" ".join(lines)))
    return kept


def _text(parts: Iterable[Any]) -> str:
    shown = b"\n".join(part.dialogue for part in parts).decode(errors="replace").replace("\\h", " ")
    return "\n".join(" ".join(line.split()) for line in shown.splitlines() if line.strip())


def _tracks(container: av.container.InputContainer, origin: float) -> list[list[Cue]]:
    # Subtitles that are pictures, as on discs, hold no text.
    streams = [each for each in container.streams.subtitles if each.codec_context and each.codec_context.codec.text_sub]
    tracks: dict[int, list[Cue]] = {stream.index: [] for stream in streams}
    packets = container.demux(tuple(streams)) if streams else iter(())
    while True:
        try:
            packet = next(packets)
            if packet.pts is not None and (text := _text(packet.decode())):
                start, seconds = float(packet.pts * packet.time_base), float((packet.duration or 0) * packet.time_base)
                start, end = round(max(start - origin, 0), 3), round(start - origin + seconds, 3)
                if end > start:
                    tracks[packet.stream_index].append(Cue(start, end, text))
        except av.FFmpegError:
            continue  # a broken cue is lost, and a broken file ends here
        except StopIteration:
            return [_without_repeats(sorted(cues, key=lambda cue: cue.start)) for cues in tracks.values()]


def inside(video: PathLike) -> Speech:
    with open_file(video) as container:
        has_sound = audio_stream(container) is not None
        return Speech(_tracks(container, (container.start_time or 0) / av.time_base), has_sound)


def parse(text: str, path: PathLike) -> list[Cue]:
    """The cues of a subtitle file's text. Its format is told from that, whatever its ending."""
    if not (text := text.replace("\0", "").strip("\ufeff \n")):
        return []
    try:
        data = io.BytesIO(f"{text}\n\n".encode())
        with av.open(data, "r", container_options={"format_whitelist": ",".join(_FORMATS)}) as container:
            return [cue for track in _tracks(container, 0) for cue in track]
    except av.FFmpegError:
        raise InputError(f"{path}: not SRT, WebVTT or ASS subtitles. Save it as one of these.") from None
