"""Indexing a folder from a command: with progress, and spread over torchrun's processes."""

import os
import warnings
from pathlib import Path
from typing import Any

from ..apis.extraction import finishing_together
from ..errors import InputError, InputWarning
from ..extraction.source import own_share
from ..files import PathLike
from ..video.discovery import no_videos
from . import progress
from .index.update import Changes, Update, is_features, listed
from .library import Library


def _extract_own_share(library: Library, folder: Path) -> None:
    """Into the feature store. What fails here is tried again, and reported, by the process that indexes."""
    with finishing_together(), progress.shown() as show:
        with warnings.catch_warnings(action="ignore", category=InputWarning):
            videos = [path for path in listed(folder) if not is_features(path)]
        if share := own_share(videos):
            Update(library.inferencer, progress=show).store(share)


def indexed(folder: PathLike, shared: bool = False, **options: Any) -> tuple[Library, Changes] | None:
    """An up-to-date library of a folder that holds videos, and what that took.

    Args:
        shared: Under torchrun, every process extracts its share. The first then indexes, and the others get None.
        options: Those of `Library`.
    """
    library = Library(update=False, **options)
    if shared and int(os.environ.get("WORLD_SIZE", 1)) > 1:
        _extract_own_share(library, Path(folder))
        if int(os.environ.get("RANK", 0)):
            return None
    library.add(folder)
    with progress.shown() as show:
        changes = library.update(show)
    if changes.busy and not any(video.indexed for video in library.videos):
        raise InputError(f"{folder}: no video is indexed yet. Try again in a while.")
    if not library.videos:
        raise no_videos(folder)
    return library, changes
