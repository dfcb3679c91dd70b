"""Opening a video file, and choosing the streams that a player would."""

import os

import av
from av.stream import Disposition

from ..compat.pyav import OPEN_OPTIONS
from ..errors import InputError
from ..files import PathLike


def _open(path: PathLike, **options: str) -> av.container.InputContainer:
    options["protocol_whitelist"] = "file"  # a playlist must not make FFmpeg reach the network
    return av.open(os.path.abspath(path), container_options=options, **OPEN_OPTIONS)


def open_file(path: PathLike) -> av.container.InputContainer:
    """A local file, for the caller to close."""
    if not os.path.isfile(path):
        raise InputError(f"{path}: no such file. Check the path.")
    try:
        container = _open(path)
        if container.format.name == "mpegts":  # joined recordings may number their streams differently
            container.close()
            container = _open(path, merge_pmt_versions="1")
    except PermissionError as error:
        raise InputError(f"{path}: {error.strerror}. Check the file and its permissions.") from None
    except av.FFmpegError as error:
        raise InputError(f"{path}: not a video, or cut short ({error.strerror}). Copy or export it again.") from None
    # PyAV has FFmpeg make up missing timestamps, which puts the B-frames of an AVI out of order.
    container.flags &= ~av.container.Flags.gen_pts.value
    return container


def video_stream(container: av.container.InputContainer) -> av.VideoStream | None:
    """The default video stream, or else the largest. Cover art is none."""

    def rank(stream: av.VideoStream) -> tuple[bool, bool, int]:
        area = stream.codec_context.width * stream.codec_context.height if stream.codec_context else 0
        return area > 0, bool(stream.disposition & Disposition.default), area

    streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    return max(streams, key=rank, default=None)


def audio_stream(container: av.container.InputContainer) -> av.AudioStream | None:
    """The default audio stream, or else the first, of those that can be decoded."""
    streams = [stream for stream in container.streams.audio if stream.codec_context]
    return max(streams, key=lambda stream: bool(stream.disposition & Disposition.default), default=None)
