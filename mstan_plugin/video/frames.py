"""Decoding the picture: each frame, with the time for which it is on screen."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import av

from ..errors import InputError
from .packets import STEPS_BACK, Packets

INSTANT = 1e-6  # seconds: times that differ by less are the same


class TimedFrame(NamedTuple):
    """A frame on screen. Deinterlacing needs its neighbours."""

    start: float
    end: float
    frame: av.VideoFrame
    before: av.VideoFrame
    after: av.VideoFrame


def _decode(file: Packets, packet: av.Packet | None) -> list[av.VideoFrame]:
    try:
        return file.picture.codec_context.decode(packet)
    except av.FFmpegError:
        file.damage.append(file.clock.end)
        return []


def _decoded(file: Packets, time: float) -> Iterator[tuple[float, av.VideoFrame | None]]:
    """Frames with the times at which they appear, and then None with the time at which the last one leaves."""
    pictures = (timed for timed in file.read(time) if timed.is_picture)
    if (first := next(pictures, None)) is None:
        return
    # An empty packet repeats a frame. The stump of an unfinished file would cost the frames still in the decoder.
    packets = (
        packet
        for _, packet, _ in itertools.chain([first], pictures)
        if packet.size and not (packet.is_corrupt and (packet.pos or 0) + packet.size >= (file.container.size or 0))
    )
    clock, start, end = file.clock, None, max(first.time, 0.0)
    for packet in itertools.chain(packets, [None]):
        for frame in _decode(file, packet):
            stamp = frame.dts if frame.pts is None else frame.pts
            if stamp is None and start is None and time > 0 and first.packet.dts is not None:
                return  # the file's last frames have no time of their own, so reading must start earlier
            start = max(start or 0.0, end if stamp is None else clock.seconds(stamp))
            end = start + (frame.duration * clock.tick or clock.frame_seconds)
            if frame.is_corrupt:
                file.damage.append(start)
            yield start, frame
    if start is not None:
        yield max(end, clock.end), None


def _shown(file: Packets, time: float) -> Iterator[TimedFrame]:
    before = None
    for (start, frame), (end, after) in itertools.pairwise(_decoded(file, time)):
        assert frame
        yield TimedFrame(start, end, frame, before or frame, after or frame)
        before = frame


def frames_from(file: Packets, time: float = 0.0) -> Iterator[TimedFrame]:
    """The frame on screen at `time`, and all later ones. Before the first frame or past the last, it is that one."""
    # After some keyframes a decoder shows nothing for a while, so this backs up.
    for target in (*(time + INSTANT - back for back in STEPS_BACK if back < time), 0.0):
        frames = _shown(file, target)
        current = next(frames, None)
        if current and (current.start <= time + INSTANT or not target):
            break
    else:
        raise InputError(f"{file.path}: damaged or cut short: no frame can be decoded. Copy or export it again.")
    while current.end <= time + INSTANT and (following := next(frames, None)):
        current = following
    yield current
    yield from frames
