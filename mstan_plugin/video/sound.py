"""The sound of a stretch of a video, in one format however the file's own changes."""

import itertools
from collections.abc import Iterator
from fractions import Fraction

import av
import numpy as np

from ..files import PathLike
from .clock import REORDERED
from .packets import Packets, TimedPacket

RATE = 48_000
_NEAR, _FAR = 3, 120  # seconds that sound may lie from its picture, in a well and in a badly interleaved file
_SLACK = RATE // 25  # samples by which timestamps may be out before that counts as a gap or an overlap


def _packets(file: Packets, since: float, end: float) -> Iterator[TimedPacket]:
    """The sound's packets, from those that lie beside the picture at `since`."""
    late = 0
    for timed in file.read(since):
        if timed.is_picture:
            # The sound may have ended. One late frame does not show that: it may be decoded long before its time.
            late = late + 1 if timed.time > end + _FAR else 0
        elif timed.packet.size:
            yield timed
        if late > REORDERED:
            return


def _decoded(file: Packets, start: float, end: float) -> Iterator[tuple[float, av.AudioFrame]]:
    """Frames with their times, from a little before `start`, since a decoder needs a few to settle."""
    for back in (_NEAR, _FAR):
        packets = _packets(file, start - back, end)
        first = list(itertools.islice(packets, 1))
        if first and first[0].time <= start:
            break
    for time, packet, _ in itertools.chain(first, packets):
        if time > end + _NEAR:
            return
        if time + (packet.duration or 0) * float(packet.time_base) < start - _NEAR:
            continue
        assert file.sound
        try:
            frames = file.sound.codec_context.decode(packet)
        except av.FFmpegError:
            continue  # a lost packet is a moment's silence
        for frame in frames:
            yield time, frame
            time += frame.samples / frame.rate


def _stereo(frames: Iterator[tuple[float, av.AudioFrame]]) -> Iterator[tuple[float, np.ndarray]]:
    """Samples (2, n) at our rate. A resampler takes one kind of input, so each change needs a new one."""
    for _, run in itertools.groupby(frames, lambda each: (each[1].format.name, each[1].layout.name, each[1].rate)):
        resampler = av.AudioResampler("fltp", "stereo", RATE)
        for time, frame in run:
            frame.pts, frame.time_base = round(time * frame.rate), Fraction(1, frame.rate)
            try:
                converted = resampler.resample(frame)
            except av.FFmpegError:
                break  # FFmpeg cannot mix these channels down
            yield from ((each.time or 0.0, each.to_ndarray()) for each in converted)


def sound_between(file: Packets, start: float, end: float) -> Iterator[av.AudioFrame]:
    """Stereo frames without a gap, timed from `start`. Where the file has no sound, they are silent."""
    written, total = 0, round((end - start) * RATE)

    def frame_of(samples: np.ndarray) -> av.AudioFrame:
        nonlocal written
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", "stereo")
        frame.rate, frame.pts, frame.time_base = RATE, written, Fraction(1, RATE)
        written += frame.samples
        return frame

    def silence(until: int) -> Iterator[av.AudioFrame]:
        while written < until:
            yield frame_of(np.zeros((2, min(RATE, until - written)), np.float32))

    for time, samples in _stereo(_decoded(file, start, end)):
        place = round((time - start) * RATE)
        if not written or abs(place - written) > _SLACK:
            yield from silence(min(place, total))
            samples = samples[:, max(0, written - place) :]
        if written == total:
            break
        if samples.size:
            yield frame_of(samples[:, : total - written])
    yield from silence(total)


def mono(path: PathLike, start: float, end: float, rate: int) -> np.ndarray:
    """The samples of a stretch, in one channel."""
    resampler = av.AudioResampler("flt", "mono", rate)
    with Packets(path) as file:
        frames = itertools.chain(sound_between(file, start, end), [None])
        parts = [each.to_ndarray()[0] for frame in frames for each in resampler.resample(frame)]
    return np.concatenate([np.empty(0, np.float32), *parts])
