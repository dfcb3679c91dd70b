"""Our pictures as an MMEngine visualiser."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from mmengine.dist import master_only
from mmengine.visualization import Visualizer
from PIL import Image

from .. import outputs
from ..errors import InputError
from ..files import PathLike
from ..registry import VISUALIZERS
from ..structures.data_sample import GroundingDataSample
from ..video.decoding import thumbnails
from . import figure


def picture(
    data_sample: GroundingDataSample, query: int, video: PathLike | None = None, caption: str = ""
) -> np.ndarray:
    """One query as RGB: frames if there is a video file, timeline, maps and phrases."""
    scored, prediction = data_sample.all_scores.trimmed(), data_sample.predictions[query]
    frames = thumbnails(video, figure.frame_times(scored, prediction)) if video else []
    drawing = figure.draw(scored, query, prediction, frames)
    if caption:
        drawing.supxlabel(caption.encode(errors="replace").decode(), fontsize=9, parse_math=False)
    return figure.to_image(drawing)


def image_format(path: PathLike) -> str:
    formats = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".pdf": "PDF"}
    if Path(path).suffix.lower() not in formats:
        raise InputError(f"{path}: a plot is a .png, .jpg or .pdf file. Change the ending.")
    return formats[Path(path).suffix.lower()]


def save_image(image: np.ndarray, path: PathLike) -> None:
    kind = image_format(path)
    with outputs.writing(path) as scratch:
        Image.fromarray(image).save(scratch, kind)


@VISUALIZERS.register_module()
class GroundingVisualizer(Visualizer):
    """Draws what a model predicted, for its backends or into a file."""

    @master_only
    def add_datasample(
        self,
        name: str,
        video: PathLike | None,
        data_sample: GroundingDataSample,
        queries: Sequence[int] = (0,),
        out_file: PathLike | None = None,
        step: int = 0,
    ) -> None:
        """Draw some of a data sample's queries, one below the other. `get_image` then returns the picture.

        Args:
            video: The file to take frames from, if any.
            out_file: Save it here, and not to the backends.
        """
        image = np.concatenate([picture(data_sample, query, video) for query in queries])
        self.set_image(image)
        if out_file:
            save_image(image, out_file)
        else:
            self.add_image(name, image, step)
