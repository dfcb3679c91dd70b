"""What a search is given: words or a picture."""

import os
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.utils.data import default_collate

from ..errors import InputError
from ..extraction import pipeline
from ..extraction.base import Extractor
from ..files import PathLike

Picture = PathLike | IO[bytes] | Image.Image | np.ndarray


def name_of(picture: Picture) -> str:
    return Path(picture).name if isinstance(picture, str | os.PathLike) else "picture"


def read_picture(picture: Picture) -> np.ndarray:
    """RGB, as a viewer shows it: upright, and on white where it is transparent."""
    place = picture if isinstance(picture, str | os.PathLike) else "The picture"
    try:
        image: Any = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
        if not isinstance(image, Image.Image):
            with Image.open(image) as opened:
                image = ImageOps.exif_transpose(opened)
        if image.mode.startswith("I;16"):  # Pillow would clip it to white
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        white = Image.new("RGBA", image.size, "white")
        return np.array(Image.alpha_composite(white, image.convert("RGBA")).convert("RGB"))
    except (OSError, TypeError, ValueError, Image.DecompressionBombError) as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"{place}: {reason}. Check the path.") from None
        raise InputError(f"{place}: not a picture, cut short, or too large. Save it as JPEG or PNG.") from None


def row_of(image: np.ndarray, extractor: Extractor, device: str) -> Tensor:
    """(1, width), the feature row of a video that shows nothing else."""
    batch = default_collate([extractor.preprocess([image] * extractor.frames)])
    return pipeline.run(extractor, batch, torch.device(device))
