"""Reading a small file of labels whole, in whatever encoding it was saved."""

import warnings

from ...errors import InputError, InputWarning
from ...files import BLOCK_BYTES, PathLike

_SURE = 0.5  # below this, chardet mistakes the code page of some tables, even of long ones


def read_bytes(path: PathLike) -> bytes:
    try:
        with open(path, "rb") as file:
            data = file.read(BLOCK_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    if len(data) > BLOCK_BYTES:
        raise InputError(f"{path}: larger than the limit of {BLOCK_BYTES >> 20} MB. Split the file.")
    return data


def decoded(data: bytes, path: PathLike, encoding: str | None = None, least_confidence: float = 0.0) -> str:
    """The text, with plain newlines.

    Args:
        encoding: What it is in, unless it is Unicode.
        least_confidence: Without that, refuse a code page that is guessed with less.
    """
    import chardet

    guess = chardet.detect(data, max_bytes=len(data) + 1, prefer_superset=True, exclude_encodings=["utf-7"])
    guessed = guess["encoding"] or "utf-8"
    is_unicode = bool(guess["encoding"]) and guessed.lower().startswith("utf")
    used = guessed if is_unicode else encoding or guessed
    try:
        text = data.decode(used)
    except LookupError:
        raise InputError(f"The `encoding` {encoding!r} is unknown. Give a name such as cp1252.") from None
    except UnicodeError:
        raise InputError(f"{path}: neither whole {used} text nor xlsx. Save it again, as xlsx or as UTF-8.") from None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not (is_unicode or encoding or text.isascii()):  # a file does not name its code page
        if guess["confidence"] < least_confidence:
            before = data.decode("utf-8", "replace").partition("\ufffd")[0]
            raise InputError(
                f"{path}, line {len((before + '.').splitlines())}: not UTF-8, and its code page is uncertain. "
                "Save it as UTF-8 or xlsx, or name its `encoding`, such as cp1252 for Windows in Western Europe."
            )
        message = f"{path}: not Unicode, so it is read as {used}. If it is in another code page, save it as UTF-8."
        warnings.warn(message, InputWarning, stacklevel=1)
    return text


def decoded_labels(data: bytes, path: PathLike, encoding: str | None) -> str:
    return decoded(data, path, encoding, _SURE)
