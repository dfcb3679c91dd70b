"""Reading a video as a player shows it: as a stream of rows, or at chosen times."""

import collections
import math
import warnings
from collections.abc import Iterator

import numpy as np
from PIL import Image

from ..errors import InputError, InputWarning
from ..files import PathLike
from .display import FrameConverter, letterboxed
from .frames import INSTANT, frames_from
from .packets import SHORTFALL, Packets

MAX_SECONDS = 48 * 3600
_SEAM = 1.0  # seconds around a join, where packets are marked as lost though none is


def _warn_of_faults(file: Packets, duration: float) -> None:
    """One warning, if a file that was read to its end is not whole."""
    damage = [time for time in file.damage if all(abs(time - join) > _SEAM for join in file.clock.joins)]
    fix = "copy or export it again"
    if file.has_appended_file():
        fault, fix = f"another file is appended to it at {duration:.1f} s", "join the parts with a video editor"
    elif file.is_cut_short():
        fault = f"cut short at {duration:.1f} s" + (f" of {file.stated:.1f} s" if file.stated else "")
    elif damage and min(damage) > duration - SHORTFALL:
        fault = f"cut short at {duration:.1f} s"
    elif damage:
        fault = f"damaged at {max(min(damage), 0):.1f} s"
    else:
        return
    message = f"{file.path}: {fault}, so only what plays is used. For all of it, {fix}."
    warnings.warn(message, InputWarning, stacklevel=1)


class Video:
    """A video file. `duration` is what its header says, until it has been measured or read to its end."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        with Packets(path) as file:
            self.duration, stream = file.stated, file.picture
            if stream.duration:  # the sound may go on for longer
                self.duration = min(self.duration, file.clock.seconds((stream.start_time or 0) + stream.duration))
        self._refuse_past_limit(self.duration)

    def measure(self) -> float:
        """The duration of what plays. Nothing is decoded, and of a whole file with an index only the end is read."""
        with Packets(self.path) as file:
            collections.deque(file.read(math.inf), maxlen=0)
            if file.is_cut_short():  # or a subtitle that began earlier lasts to the stated end
                collections.deque(file.read(), maxlen=0)
            if file.clock.end <= 0:
                raise InputError(f"{self.path}: cut short before its first frame. Copy or export it again.")
            self._refuse_past_limit(file.clock.end)
            self.duration = file.clock.end
            _warn_of_faults(file, self.duration)
        return self.duration

    def _refuse_past_limit(self, seconds: float) -> None:
        if seconds > MAX_SECONDS:
            raise InputError(f"{self.path}: longer than the limit of {MAX_SECONDS // 3600} hours. Split it.")

    def rows(self, seconds: float, frames: int) -> Iterator[list[np.ndarray]]:
        """For each stretch of `seconds`, the frames on screen in the middle of its `frames` parts.

        A last stretch counts if the video fills half of it, or has no other.
        """
        step, taken = seconds / frames, 0
        row: list[np.ndarray] = []
        with Packets(self.path) as file:
            converter = FrameConverter(file)
            for shown in frames_from(file):
                self._refuse_past_limit(shown.end)  # a header can be wrong
                image = None
                while (taken + 0.5) * step < shown.end - INSTANT:
                    image = converter.to_rgb(shown) if image is None else image
                    row.append(image)
                    taken += 1
                    if len(row) == frames:
                        yield [letterboxed(each, row[0].shape) for each in row]
                        row = []
            self.duration = shown.end
            _warn_of_faults(file, self.duration)
            if taken < frames or 2 * len(row) >= frames:
                row += [converter.to_rgb(shown)] * (frames - len(row))
                yield [letterboxed(each, row[0].shape) for each in row]


def thumbnails(path: PathLike, times: list[float], height: int = 96) -> list[np.ndarray]:
    """The frames on screen at these times, at most `height` pixels high."""
    with Packets(path) as file:
        converter = FrameConverter(file)
        images = [Image.fromarray(converter.to_rgb(next(frames_from(file, time)))) for time in times]
    for image in images:
        image.thumbnail((image.width, height))
    return [np.array(image) for image in images]
