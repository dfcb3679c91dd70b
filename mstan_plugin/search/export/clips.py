"""Hits as videos."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from ... import outputs
from ...errors import InputError
from ...files import PathLike, check_folder
from ...video.discovery import CLIP_NAME, clip_name
from ...video.writer import cut
from ..hits import Hit, ranked


def _moment(clip: Path) -> str:
    """A clip's name, less its query and its rank."""
    return clip.name.split("_", 2)[2]


def _clear_earlier(clips: Iterable[Path], written: Collection[Path], searched: set[str], queries: set[str]) -> None:
    """Take away the clips that a search has outdated: its own earlier answers, and the moments that it cut again."""
    by_content = {outputs.content_hash(clip): _moment(clip) for clip in written}
    moments = {(video, _moment(clip)) for clip in written for video in ("", outputs.origin_of(clip).video)}
    for clip in clips:
        (video, query), again = outputs.origin_of(clip), by_content.get(outputs.content_hash(clip))
        if again and (video or again == _moment(clip)):  # the same bytes under another rank, or a video's new name
            clip.unlink()
        elif (video, _moment(clip)) in moments or (query in queries and video in searched):
            outputs.discard(clip)
        elif query in queries and not os.path.exists(video):
            outputs.keep(clip, "its video is gone")


def save_clips(
    hits: Sequence[Hit], folder: PathLike, videos: Sequence[PathLike], queries: Sequence[str]
) -> list[InputError]:
    """Cut out every hit in place of the same queries' earlier clips of `videos`, and return the errors.

    A clip's name counts its query's place among `queries`.
    """
    check_folder(folder)
    queries, errors = list(dict.fromkeys([*queries, *(hit.query for hit in hits)])), []
    inputs = {os.path.realpath(video) for video in (*videos, *(hit.path for hit in hits))}
    searched, written = set(inputs), dict[tuple, Path]()
    for rank, hit in ranked(hits):
        if (moment := (hit.query, hit.path, hit.start, hit.end)) in written:  # padding can make two hits one
            continue
        path = Path(folder, clip_name(queries.index(hit.query) + 1, rank, hit.path, hit.start, hit.end))
        while os.path.realpath(path) in inputs:  # a clip of an earlier search, in the folder that was searched
            path = path.with_stem(f"{path.stem}+")
        try:
            with outputs.writing(path, outputs.Origin(os.path.realpath(hit.path), hit.query)) as scratch:
                cut(hit.path, hit.start, hit.end, scratch)
            written[moment] = path
        except InputError as error:
            errors.append(error)
            searched.discard(os.path.realpath(hit.path))  # its earlier clips may be the only ones
    names = {path.name.casefold() for path in written.values()}  # some disks ignore case
    earlier = [
        path
        for path in sorted(Path(folder).glob("*.mp4"))
        if CLIP_NAME.fullmatch(path.name) and path.name.casefold() not in names
        if path.is_file() and os.path.realpath(path) not in inputs
    ]
    _clear_earlier(earlier, written.values(), searched, set(filter(None, queries)))
    return errors
