"""Hits as videos."""

from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError
from ...files import PathLike, is_one_of
from ...video.discovery import clip_name
from ...video.writer import cut
from ..hits import Hit, ranked


def save_clips(
    hits: Sequence[Hit], folder: PathLike, inputs: Sequence[PathLike], queries: Sequence[str]
) -> list[InputError]:
    """Cut out every hit, and return the errors. A clip's name counts its query's place among `queries`."""
    queries, errors = list(dict.fromkeys([*queries, *(hit.query for hit in hits)])), []
    for rank, hit in ranked(hits):
        path = Path(folder, clip_name(queries.index(hit.query) + 1, rank, hit.path, hit.start, hit.end))
        while is_one_of(path, inputs):  # a clip of an earlier search, in the folder that was searched
            path = path.with_stem(f"{path.stem}+")
        try:
            cut(hit.path, hit.start, hit.end, path)
        except InputError as error:
            errors.append(error)
    return errors
