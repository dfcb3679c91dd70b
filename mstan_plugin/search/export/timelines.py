"""Hits, one after another, as a timeline for a video editor."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from ...errors import InputError
from ...video.decoding import Video
from ...video.packets import Packets
from ..hits import Hit

_TIMECODE_RATES = (24000 / 1001, 24, 25, 30000 / 1001, 30, 48000 / 1001, 48, 50, 60000 / 1001, 60)
_OTHER_RATE = 30.0  # for formats that count in timecode, where a video's own rate has none
_SLACK = 1e-3  # of a frame
_EVENT = re.compile(r"^(\d+  .{8} )V    (?= C )", re.MULTILINE)


class _Media(NamedTuple):
    """A video as an editor counts it.

    Attributes:
        first: The frame number that its timecode starts at.
        lead: The seconds before its first frame.
    """

    path: Path
    rate: float
    first: int
    frames: int
    lead: float
    drops_frames: bool
    has_sound: bool
    size: dict[str, int]

    def range_of(self, hit: Hit) -> TimeRange:
        """The frames that are on screen during a hit."""
        first = min(max(math.floor((hit.start - self.lead) * self.rate + _SLACK), 0), self.frames - 1)
        stop = min(max(math.ceil((hit.end - self.lead) * self.rate - _SLACK), first + 1), self.frames)
        return TimeRange(RationalTime(self.first + first, self.rate), RationalTime(stop - first, self.rate))


def _media(path: Path, needs_timecode: bool) -> _Media:
    with Packets(path) as file:
        picture = file.picture
        rate = float(picture.guessed_rate or picture.average_rate or _OTHER_RATE)
        usual = [float(each) for each in _TIMECODE_RATES if math.isclose(each, rate, rel_tol=2e-4)]
        rate = usual[0] if usual else _OTHER_RATE if needs_timecode else rate
        tags = [picture.metadata, file.container.metadata, *(each.metadata for each in file.container.streams.data)]
        timecode = next((value for each in tags for key, value in each.items() if key.lower() == "timecode"), "")
        lead = max(file.clock.seconds(picture.start_time or 0), 0.0)
        size = {"width": picture.codec_context.width, "height": picture.codec_context.height}
        has_sound = file.sound is not None
    try:
        first = round(otio.opentime.from_timecode(timecode, rate).value) if usual else 0
    except ValueError:
        first, timecode = 0, ""
    frames = max(1, round((Video(path).measure() - lead) * rate))
    return _Media(
        Path(os.path.abspath(path)), rate, first, frames, lead, bool(usual) and ";" in timecode, has_sound, size
    )


def _line(text: str) -> str:
    return " ".join(re.sub("[\x00-\x1f\ud800-\udfff]", " ", text).split())


def _clip(hit: Hit, media: _Media, url: str) -> otio.schema.Clip:
    whole = TimeRange(RationalTime(media.first, media.rate), RationalTime(media.frames, media.rate))
    described = {
        "timecode": {"displayformat": "DF" if media.drops_frames else "NDF"},
        "media": {"video": {"samplecharacteristics": media.size}} | ({"audio": {}} if media.has_sound else {}),
    }
    reference = otio.schema.ExternalReference(url, whole, {"fcp_xml": described})
    reference.name = _line(media.path.name)
    span, note = media.range_of(hit), _line(hit.text or hit.query)
    clip = otio.schema.Clip(reference.name, reference, span)
    clip.metadata["mstan"] = {"query": _line(hit.query), "score": hit.score, "kind": hit.kind}
    clip.markers.append(otio.schema.Marker(note, TimeRange(span.start_time, RationalTime(0, media.rate))))
    return clip


def _timeline(hits: Sequence[Hit], media: dict[Path, _Media], name: str) -> otio.schema.Timeline:
    first = next(iter(media.values()), None)
    timeline = otio.schema.Timeline(name, global_start_time=RationalTime(0, first.rate if first else _OTHER_RATE))
    picture, sound = otio.schema.Track("V1"), otio.schema.Track("A1", kind=otio.schema.TrackKind.Audio)
    for hit in hits:
        own = media[hit.path]
        picture.append(_clip(hit, own, own.path.as_uri()))
        heard = _clip(hit, own, own.path.as_uri())
        heard.markers.clear()
        heard.metadata["fcp_xml"] = {"sourcetrack": {"mediatype": "audio", "trackindex": 1}}
        sound.append(heard if own.has_sound else otio.schema.Gap(duration=heard.duration()))
    timeline.tracks.extend([picture, sound] if any(each.has_sound for each in media.values()) else [picture])
    return timeline


def _edl(hits: Sequence[Hit], media: dict[Path, _Media], path: Path) -> str:
    rates = {each.rate: each.path for each in media.values()}
    if len(rates) > 1:
        named = " and ".join(f"{video.name} has {rate:.5g}" for rate, video in list(rates.items())[:2])
        raise InputError(f"{path}: an EDL has one frame rate, but {named}. Export .otio or .xml.")
    drops_frames = any(each.drops_frames for each in media.values())
    head = f"TITLE: {_line(path.stem)}\nFCM: {'DROP' if drops_frames else 'NON-DROP'} FRAME\n\n"
    if not hits:
        return head
    # The adapter writes drop-frame timecode whenever the rate is 29.97. Counting 30 to the second is non-drop.
    (rate,) = rates
    counted = rate if drops_frames else float(round(rate))
    track = otio.schema.Track("V1")
    for hit in hits:
        own = media[hit.path]
        clip, span = _clip(hit, own, _line(str(own.path))), own.range_of(hit)
        clip.source_range = TimeRange(*(RationalTime(each.value, counted) for each in (span.start_time, span.duration)))
        clip.markers[0].marked_range = TimeRange(
            RationalTime(track.duration().value, counted), RationalTime(0, counted)
        )
        track.append(clip)
    events = otio.adapters.write_to_string(otio.schema.Timeline("", [track]), "cmx_3600", rate=counted)
    channels = ("AA/V " if media[hit.path].has_sound else "V    " for hit in hits)  # it writes only the picture
    return head + _EVENT.sub(lambda event: event[1] + next(channels), events)


def as_timeline(hits: Sequence[Hit], path: Path) -> str:
    """The text of a timeline, in the format that the path's ending names."""
    ending = path.suffix.lower()
    media = {video: _media(video, ending != ".otio") for video in dict.fromkeys(hit.path for hit in hits)}
    if ending == ".edl":
        return _edl(hits, media, path)
    timeline = _timeline(hits, media, _line(path.stem))
    return otio.adapters.write_to_string(timeline, "otio_json" if ending == ".otio" else "fcp_xml")
