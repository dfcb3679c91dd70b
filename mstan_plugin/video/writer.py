"""Writing mp4 files: made-up videos, and moments cut from real ones."""

import contextlib
import heapq
import itertools
from collections.abc import Iterable, Iterator
from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from ..errors import InputError, WriteError
from ..files import PathLike, replacing
from .display import FrameConverter, letterboxed
from .frames import frames_from
from .packets import Packets
from .sound import RATE, sound_between

_TICKS = 90_000  # in a second
_LONGEST_FRAME = _TICKS // 4  # players seek badly in longer ones, so a held frame is repeated
_BT709 = 1  # as FFmpeg numbers colour matrices


@contextlib.contextmanager
def _new_mp4(path: PathLike) -> Iterator[av.container.OutputContainer]:
    try:
        # With its index first, a browser plays it while it loads.
        with replacing(path) as scratch, av.open(str(scratch), "w", "mp4", {"movflags": "faststart"}) as out:
            yield out
    except av.FFmpegError as error:
        raise WriteError(f"{path}: cannot be written ({error.strerror}). Check the free space.") from None


def _add_picture(
    out: av.container.OutputContainer, shape: tuple[int, ...], rate: int, options: dict[str, str]
) -> av.VideoStream:
    # Or the bytes differ from run to run on some CPUs, and a clip that is cut again is not known for the same.
    stream = out.add_stream("libx264", rate, options | {"x264-params": "cpu-independent=1"})
    codec = stream.codec_context
    codec.time_base = Fraction(1, _TICKS)
    codec.height, codec.width = (size + size % 2 for size in shape[:2])  # H.264 takes even sizes
    return stream


def write_video(path: PathLike, images: Iterable[np.ndarray], fps: int) -> None:
    with _new_mp4(path) as out:
        for index, image in enumerate(images):
            if not index:
                stream = _add_picture(out, image.shape, fps, {"preset": "ultrafast", "crf": "18"})
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = round(index / fps * _TICKS), Fraction(1, _TICKS)
            out.mux(stream.encode(frame))
        out.mux(stream.encode())


def _pictures(file: Packets, start: float, end: float) -> Iterator[tuple[range, np.ndarray]]:
    """The pictures of a stretch, each with the ticks from `start` for which it is on screen."""
    converter, since = FrameConverter(file), 0
    for shown in frames_from(file, start):
        until = round((min(shown.end, end) - start) * _TICKS)
        if until > since:
            yield range(since, until), converter.to_rgb(shown)
            since = until
        if shown.end >= end:
            return


def _frames(stream: av.VideoStream, pictures: Iterable[tuple[range, np.ndarray]]) -> Iterator[av.VideoFrame]:
    reformatter, codec, shape = VideoReformatter(), stream.codec_context, None
    for ticks, image in pictures:
        shape = shape or image.shape
        frame = reformatter.reformat(
            av.VideoFrame.from_ndarray(letterboxed(image, shape), "rgb24"),
            codec.width,
            codec.height,
            "yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
        )
        frame.time_base = Fraction(1, _TICKS)
        for tick in ticks[::_LONGEST_FRAME]:
            frame.pts, frame.duration = tick, min(_LONGEST_FRAME, ticks.stop - tick)
            yield frame


def _picture_packets(stream: av.VideoStream, pictures: Iterable[tuple[range, np.ndarray]]) -> Iterator[av.Packet]:
    durations = {}  # the encoder drops them, and the last one ends the clip
    for frame in itertools.chain(_frames(stream, pictures), [None]):
        if frame:
            durations[frame.pts] = frame.duration
        for packet in stream.encode(frame):
            packet.duration = durations.pop(packet.pts)
            yield packet


def _end_of_picture(file: Packets, end: float) -> float:
    """`end`, or where the picture ends if that is earlier."""
    if any(timed.is_picture and timed.time >= end for timed in file.read(end)):
        return end
    return min(end, file.clock.end)


def cut(source: PathLike, start: float, end: float, path: PathLike) -> None:
    """Write one moment with its sound, as H.264 and AAC. A copy could start only on a keyframe."""
    with Packets(source) as file, Packets(source) as for_sound:
        pictures = _pictures(file, start, end)
        if (first := next(pictures, None)) is None:
            raise InputError(f"{source}: has no picture from {start:g} to {end:g} s. Choose a stretch of the video.")
        with _new_mp4(path) as out:
            rate = round(min(max(1 / file.clock.frame_seconds, 1), 60))  # only a hint: frames keep their times
            picture = _add_picture(out, first[1].shape, rate, {"preset": "veryfast", "crf": "20", "bf": "0"})
            codec = picture.codec_context  # players guess the colours of a file that does not state them
            codec.colorspace, codec.color_range = _BT709, ColorRange.MPEG
            codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
            tracks = [_picture_packets(picture, itertools.chain([first], pictures))]
            if for_sound.sound:
                frames = sound_between(for_sound, start, _end_of_picture(for_sound, end))
                sound = out.add_stream("aac", RATE, layout="stereo")
                tracks.append(packet for frame in itertools.chain(frames, [None]) for packet in sound.encode(frame))
            for packet in heapq.merge(*tracks, key=lambda packet: (packet.pts or 0) * packet.time_base):
                out.mux(packet)
