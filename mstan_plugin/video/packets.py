"""A video file's packets on one timeline, from any time on, without decoding them."""

import bisect
import functools
import itertools
import mmap
import os
from collections.abc import Iterator
from typing import NamedTuple, Self

import av

from ..cache import stamp
from ..errors import InputError
from ..files import PathLike
from .clock import Clock
from .container import audio_stream, open_file, video_stream

SHORTFALL = 0.5  # seconds by which a whole file may end before its header says
STEPS_BACK = (0, 2, 30)  # seconds before its target from which a seek is tried
_FOUND_BY_BYTE = ("mpegts", "mpeg")  # no index, and a timestamp may occur twice
_WITH_HEADER = ("mov", "matroska", "flv", "asf")  # FFmpeg, like a player, may stop at a second header
_SEEK_POINT_SECONDS = 5
_PLACEHOLDER_BYTES = 19  # Xvid and DivX write such packets for frames that they packed into an earlier one
_BLOCK_BYTES = 64  # more than Matroska wraps a packet in
_MAX_HELD = 20_000  # packets


class TimedPacket(NamedTuple):
    time: float
    packet: av.Packet
    is_picture: bool

    @property
    def is_keyframe(self) -> bool:
        return self.is_picture and self.packet.is_keyframe


class _SeekPoint(NamedTuple):
    """A keyframe, where it lies in the file, and the clock's shift there."""

    time: float
    byte: int
    shift: int


@functools.lru_cache(maxsize=64)
def _seek_points(path: str, stamp: str) -> list[_SeekPoint]:
    """What has been seen of a file so far. Its readers add to it, so that each part is looked through once."""
    return []


def _from_keyframe(packets: Iterator[TimedPacket], time: float) -> Iterator[TimedPacket]:
    """Leave out what lies before the last keyframe at or before `time`."""
    held: list[TimedPacket] = []
    for timed in packets:
        if timed.is_keyframe and timed.time <= time:
            held.clear()
        held.append(timed)
        if (timed.is_picture and timed.time > time) or len(held) > _MAX_HELD:
            break
    return itertools.chain(held, packets)


class Packets:
    """An open video file. It serves one `read` at a time.

    Attributes:
        stated: The duration that its header states, or 0.
        clock: The timeline of the latest `read`.
        damage: The times at which that met a broken packet.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self._open()
        self.origin = (self.container.start_time or 0) / av.time_base
        self.stated = (self.container.duration or 0) / av.time_base
        flags = self.container.format.flags
        self._may_leap = bool(flags & av.format.Flags.ts_discont.value)
        self._is_timed = not self._may_leap and not flags & av.format.Flags.no_timestamps.value
        by_byte = self.container.format.name in _FOUND_BY_BYTE
        self._seek_points = _seek_points(os.path.realpath(path), stamp(path)) if by_byte else None
        self._start_clock(0.0)

    def _open(self) -> None:
        self.container = open_file(self.path)
        picture = video_stream(self.container)
        if picture is None:
            self.container.close()
            raise InputError(f"{self.path}: has no picture, only sound or other data. Give a video.")
        if not picture.codec_context:
            self.container.close()
            raise InputError(f"{self.path}: its picture is in a format that FFmpeg cannot decode. Export it as H.264.")
        picture.codec_context.thread_type = "AUTO"
        self.picture, self.sound, self._untouched = picture, audio_stream(self.container), True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.container.close()

    def is_cut_short(self) -> bool:
        """Whether a file that was read to its end holds less than it says, or stops within a packet."""
        if not self._is_timed:  # FFmpeg only estimates their length
            return False
        index, size = self.picture.index_entries, self.container.size or 0
        if not self.stated and self.container.format.name.startswith("matroska"):  # a live stream, or never closed
            return size - self._last_byte > _BLOCK_BYTES
        if len(index) and index[len(index) - 1].pos > size:
            return True
        # Formats differ on whether a duration counts from the first timestamp or from 0.
        return max(self._reached, self.clock.end) + max(self.origin, 0) < self.stated - SHORTFALL

    def has_appended_file(self) -> bool:
        """Whether a file that was read to its end starts all over again behind that."""
        if not self.container.format.name.startswith(_WITH_HEADER):
            return False
        with open(self.path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return data.find(data[:8], self._last_byte) > 0

    def _start_clock(self, now: float | None, shift: int = 0) -> None:
        self.clock = Clock(self.picture, self.origin, self._may_leap, now, shift)
        self.damage: list[float] = []
        self._reached, self._last_byte = 0.0, 1  # by any of the streams

    def _demux(self) -> Iterator[av.Packet]:
        self._untouched = False
        try:
            for packet in self.container.demux():
                if not packet.size and packet.pts is None and packet.dts is None:
                    return  # PyAV's mark of the end
                self._last_byte = max(self._last_byte, (packet.pos or 0) + packet.size)
                yield packet
        except av.FFmpegError:
            self.damage.append(self.clock.end)

    def _note_seek_point(self, time: float, packet: av.Packet) -> None:
        marks = self._seek_points
        if marks is None or packet.pos is None or packet.pts is None:
            return
        if not marks or time >= marks[-1].time + _SEEK_POINT_SECONDS:
            bisect.insort(marks, _SeekPoint(time, packet.pos, self.clock.shift))  # another thread may be ahead

    def _timed(self, packets: Iterator[av.Packet]) -> Iterator[TimedPacket]:
        picture, sound = self.picture.index, self.sound.index if self.sound else None
        for packet in packets:
            index = packet.stream_index
            if index == picture:
                if packet.size <= _PLACEHOLDER_BYTES and self.picture.codec_context.name == "mpeg4":
                    packet.is_keyframe = False
                time = self.clock.place_picture(packet)
                if packet.is_keyframe:
                    self._note_seek_point(time, packet)
            elif index == sound:
                time = self.clock.place_sound(packet)
            else:
                time = (packet.pts or 0) * float(packet.time_base or 0) - self.origin
            self._reached = max(self._reached, time + (packet.duration or 0) * float(packet.time_base or 0))
            if index in (picture, sound):
                if packet.is_corrupt:
                    self.damage.append(time)
                yield TimedPacket(time, packet, index == picture)

    def _reopen(self) -> None:
        self.container.close()
        self._open()

    def _from_start(self) -> Iterator[TimedPacket]:
        if not self._untouched:  # not every format can seek to its very first packet
            self._reopen()
        self._start_clock(0.0)
        return self._timed(self._demux())

    def _from_seek_point(self, marks: list[_SeekPoint], time: float) -> Iterator[TimedPacket]:
        earlier = marks[: bisect.bisect(marks, time, key=lambda mark: mark.time)]
        if len(earlier) < 2:
            return self._from_start()
        # The first timestamps after a seek can be a frame out, so it aims at the seek point before.
        run_up, mark = earlier[-2:]
        self.container.seek(run_up.byte, unsupported_byte_offset=True)
        self._start_clock(mark.time, mark.shift)

        def is_before(packet: av.Packet) -> bool:
            return packet.stream_index != self.picture.index or (packet.pos or 0) < mark.byte

        return self._timed(itertools.dropwhile(is_before, self._demux()))

    def _seek(self, time: float) -> Iterator[TimedPacket]:
        if self._seek_points is not None:
            return self._from_seek_point(self._seek_points, time)
        if self.clock.joins:  # FFmpeg has added the later recordings' times to its index
            self._reopen()
        self._untouched = False
        self.container.seek(round((self.origin + time) / self.clock.tick), stream=self.picture)
        self._start_clock(None)
        return self._timed(self._demux())

    def _has_landed(self, first: TimedPacket, time: float) -> bool:
        """Some formats seek past their target. In an MXF file that has lost its index, FFmpeg makes up the time."""
        made_up = self.container.format.name == "mxf" and first.packet.pts is None
        return first.is_keyframe and first.time <= time and not made_up

    def read(self, time: float = 0.0) -> Iterator[TimedPacket]:
        """The packets of picture and sound, from a keyframe at or before `time`, or else from the start."""
        if time <= 0:
            return self._from_start()
        # Past its stated end, a file holds either nothing or a recording that was joined to it.
        aim = min(time, self.stated - 1) if self._seek_points is None else time
        can_seek = self._is_timed or self._seek_points is not None
        for target in (aim - back for back in STEPS_BACK if can_seek and back < aim):
            try:
                packets = _from_keyframe(self._seek(target), time)
            except av.FFmpegError:
                continue
            first = next(packets, None)
            if first and self._has_landed(first, time):
                return itertools.chain([first], packets)
        return _from_keyframe(self._from_start(), time)
