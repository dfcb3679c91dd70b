"""Pictures that clients send, to search by."""

import io
from pathlib import Path

import xxhash
from PIL import Image

from ..errors import InputError
from ..files import replacing
from ..search.query import read_picture

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "AVIF")  # for some others, Pillow starts a program


class Pictures:
    """They are kept by id, so that a page can be reloaded."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.paths: dict[str, Path] = {}

    def add(self, data: bytes) -> str:
        Image.init()
        try:
            with Image.open(io.BytesIO(data), formats=[name for name in _FORMATS if name in Image.OPEN]) as image:
                ending = "jpeg" if image.format == "MPO" else str(image.format).lower()
        except (OSError, ValueError, Image.DecompressionBombError):
            raise InputError("The picture: not a picture, or too large. Save it as JPEG or PNG.") from None
        read_picture(io.BytesIO(data))
        picture = xxhash.xxh3_128_hexdigest(data)
        path = self._folder / picture / f"picture.{ending}"
        with replacing(path) as scratch:
            scratch.write_bytes(data)
        self.paths[picture] = path
        return picture
