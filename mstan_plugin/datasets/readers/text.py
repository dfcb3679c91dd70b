"""Reading a small file of labels whole, in whatever encoding it was saved."""

import warnings

from ...errors import InputError, InputWarning
from ...files import BLOCK_BYTES, PathLike


def read_bytes(path: PathLike) -> bytes:
    try:
        with open(path, "rb") as file:
            data = file.read(BLOCK_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    if len(data) > BLOCK_BYTES:
        raise InputError(f"{path}: larger than the limit of {BLOCK_BYTES >> 20} MB. Split the file.")
    return data


def decoded(data: bytes, path: PathLike) -> str:
    """The text, with plain newlines."""
    import chardet

    encoding = chardet.detect(data, max_bytes=len(data) + 1, prefer_superset=True)["encoding"] or "utf-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        raise InputError(f"{path}: neither whole text nor xlsx. Save it again, as xlsx or as UTF-8 text.") from None
    if not (text.isascii() or encoding.lower().startswith("utf")):  # a file does not name its code page
        message = f"{path}: not Unicode, so it is read as {encoding}. If it is in another code page, save it as UTF-8."
        warnings.warn(message, InputWarning, stacklevel=1)
    return text.replace("\r\n", "\n").replace("\r", "\n")
