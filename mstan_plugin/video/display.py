"""Turning a decoded frame into the picture that a player shows."""

import functools
import threading
from typing import NamedTuple

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import ColorTrc, VideoReformatter
from PIL import Image, ImageOps

from ..compat.pyav import display_matrix
from ..errors import InputError
from .frames import TimedFrame
from .packets import Packets

_HDR = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)  # PQ and HLG
# HDR's reference white becomes white, so that faces and rooms are as bright as in an ordinary video.
_TO_SDR = "out_transfer=bt709:out_primaries=bt709:intent=relative_colorimetric"


class _FrameFormat(NamedTuple):
    """What the frames in one filter graph must share."""

    width: int
    height: int
    format: str
    colorspace: int
    range: int
    transfer: int


def _format_of(frame: av.VideoFrame) -> _FrameFormat:
    return _FrameFormat(
        frame.width, frame.height, frame.format.name, frame.colorspace, frame.color_range, frame.color_trc
    )


def _graph(form: _FrameFormat, *filters: tuple[str, str]) -> Graph:
    graph = Graph()
    source = (
        f"video_size={form.width}x{form.height}:pix_fmt={form.format}:time_base=1/90000:pixel_aspect=1"
        f":colorspace={form.colorspace}:range={form.range}"
    )
    nodes = [graph.add("buffer", source), *(graph.add(*each) for each in filters), graph.add("buffersink")]
    graph.link_nodes(*nodes).configure()
    return graph


@functools.lru_cache(maxsize=16)
def _tone_mapper(form: _FrameFormat, thread: int) -> Graph:
    """Its colour table takes long to make, so each thread keeps it for the next video."""
    return _graph(form, ("scale", _TO_SDR), ("format", "rgb24"))


def _oriented(image: np.ndarray, frame: av.VideoFrame) -> np.ndarray:
    """Turn and mirror as the display matrix says: it sends (x, y) to (ax + cy, bx + dy)."""
    a, b, c, d = display_matrix(frame)
    across, down = a, d
    if abs(b) > abs(a):
        image, across, down = image.swapaxes(0, 1), c, b
    return image[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]


def letterboxed(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A picture in the shape of another, with black bars if need be. A video may change its size as it plays."""
    if image.shape == shape:
        return image
    return np.array(ImageOps.pad(Image.fromarray(image), (shape[1], shape[0])))


class FrameConverter:
    """Converts the frames of one file. It keeps FFmpeg's filters from one to the next."""

    def __init__(self, file: Packets) -> None:
        self._path = file.path
        self._aspect = float(file.picture.sample_aspect_ratio or 1)
        self._reformatter = VideoReformatter()
        self._deinterlacers: dict[_FrameFormat, Graph] = {}
        self._awaited: av.VideoFrame | None = None  # the frame that is already in its deinterlacer

    def _deinterlaced(self, shown: TimedFrame) -> av.VideoFrame:
        frame, form = shown.frame, _format_of(shown.frame)
        before, after = (each if _format_of(each) == form else frame for each in (shown.before, shown.after))
        if form not in self._deinterlacers:
            self._deinterlacers[form] = _graph(form, ("yadif", "mode=send_frame"))
            self._deinterlacers[form].vpush(before)
        graph = self._deinterlacers[form]
        for each in [after] if frame is self._awaited else [before, frame, after]:
            graph.vpush(each)
            result = graph.vpull()  # the filter answers one frame late
        self._awaited = None if after is frame else after
        return result

    def to_rgb(self, shown: TimedFrame) -> np.ndarray:
        """RGB (height, width, 3): progressive, in ordinary colours, with square pixels, and the right way round."""
        frame = shown.frame
        try:
            if frame.interlaced_frame:
                frame = self._deinterlaced(shown)
            if frame.color_trc in _HDR:
                mapper = _tone_mapper(_format_of(frame), threading.get_ident())
                mapper.vpush(frame)
                frame = mapper.vpull()
            frame = self._reformatter.reformat(frame, round(frame.width * self._aspect), frame.height, "rgb24")
        except av.FFmpegError as error:
            raise InputError(
                f"{self._path}: the frame at {shown.start:.1f} s cannot be converted ({error.strerror}). "
                "Export the video as H.264."
            ) from None
        return np.ascontiguousarray(_oriented(frame.to_ndarray(), shown.frame))
