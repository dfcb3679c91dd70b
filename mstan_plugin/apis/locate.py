"""Indexing a folder and searching it, with everything that can be made of the hits."""

import dataclasses
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, InputWarning
from ..extraction.source import own_share
from ..features.rows import SUFFIXES
from ..files import PathLike, check_folder, check_output
from ..progress import progress_display
from ..search.export import formats, tables
from ..search.hits import Hit, Hits
from ..search.index.update import Changes, is_features, listed
from ..search.library import Library
from ..search.query import read_picture
from ..structures.query import Prediction, checked_queries
from ..video.discovery import list_folder, no_videos
from .extraction import finishing_together

_MOST_PLOTS = 20


@dataclasses.dataclass
class Located:
    """What `locate` did.

    Attributes:
        hits: For each sentence and then each picture. There are none if no video could be indexed.
        changes: What bringing the index up to date took, with the broken videos' errors.
        clip_errors: One for each clip that could not be cut.
    """

    library: Library
    changes: Changes
    hits: list[Hits] = dataclasses.field(default_factory=list)
    predictions: list[Prediction] = dataclasses.field(default_factory=list)
    clip_errors: list[InputError] = dataclasses.field(default_factory=list)


def _update(library: Library, path: PathLike) -> Changes:
    library.add(path)
    with progress_display() as show:
        changes = library.update(show)
    if changes.busy and not any(video.indexed for video in library.videos):
        raise InputError(f"{path}: no video is indexed yet. Try again in a while.")
    if not library.videos:
        raise no_videos(path)
    return changes


def index(folder: PathLike, **library_options: Any) -> tuple[Library, Changes] | None:
    """An up-to-date library of a folder, and what that took.

    Under torchrun, every process extracts its share. The first then indexes, and the others get None.
    """
    if os.path.isfile(folder):
        raise InputError(f"{folder}: is a file, and only folders keep an index. Give its folder.")
    library = Library(update=False, **library_options)
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        with finishing_together():
            with warnings.catch_warnings(action="ignore", category=InputWarning):
                videos = own_share([path for path in listed(Path(folder)) if not is_features(path)])
            for _ in library.predictor.source.outcomes(videos) if videos else ():
                pass  # what fails here is tried again, and reported, by the process that indexes
        if int(os.environ.get("RANK", 0)):
            return None
    return library, _update(library, folder)


def _check_plot(plot: PathLike, queries: int) -> None:
    from ..visualization.visualizer import image_format

    image_format(plot)
    if queries > _MOST_PLOTS:
        raise InputError(f"{plot}: a plot holds at most {_MOST_PLOTS} queries. Ask fewer at once.")


def _check_has_videos(path: PathLike, things: str, option: str) -> None:
    if any(map(is_features, list_folder(path, SUFFIXES).taken if Path(path).is_dir() else [Path(path)])):
        raise InputError(f"{path}: {things} from videos, not from features. Give the video, or drop `{option}`.")


def _save_plot(
    library: Library, found: Sequence[Hits], images: Sequence[PathLike], exclude: Sequence[str], path: PathLike
) -> None:
    """Draw each query on its best video, one below the other. The last queries are the `images`."""
    from ..visualization.visualizer import picture, save_image

    first, pictures = next(video for video in library.videos if video.indexed), []
    for hits, image in zip(found, [*[None] * (len(found) - len(images)), *images], strict=True):
        video = (hits[0] if hits else hits.weak or first).path
        sample = library.scores(video, image=image) if image else library.scores(video, hits.query, exclude=exclude)
        pictures.append(picture(sample, 0, None if is_features(video) else video))
    save_image(np.concatenate(pictures), path)


def _in_time_order(hit: Hit) -> tuple:
    return hit.path, hit.start, hit.end


def locate(
    path: PathLike,
    queries: str | Sequence[str] = (),
    *,
    images: Sequence[PathLike] = (),
    exclude: Sequence[str] = (),
    top: int | None = 10,
    min_score: float | None = None,
    only: str | None = None,
    pad: float = 0.0,
    out: PathLike | None = None,
    plot: PathLike | None = None,
    clips: PathLike | None = None,
    **library_options: Any,
) -> Located:
    """Find moments in a video, a feature file or a folder of either, as `mstan locate` does.

    Args:
        top: The most hits of each kind. None gives all that are found, in time order.
        pad: Seconds to add before and after each.
        out, plot, clips: A file for the hits, one for a picture of them, and a folder for their videos.
        library_options: Those of `Library`, such as `weights`.
    """
    # What cannot work is refused before the wait for a model and an index.
    queries, outputs = checked_queries(queries), [file for file in (out, plot) if file]
    if not queries and not images:
        raise InputError("There is nothing to search for. Give a sentence in quotes, or a picture with `image`.")
    for image in images:
        read_picture(image)
    for file in outputs:
        check_output(file, images)
    if plot:
        _check_plot(plot, len(queries) + len(images))
    if clips:
        check_folder(clips)
        _check_has_videos(path, "clips are cut", "clips")
    if out and formats.checked_ending(out) in formats.TIMELINES:
        _check_has_videos(path, "a timeline is made", "out")

    library = Library(path, update=False, **library_options)
    result = Located(library, _update(library, path))
    if not any(video.indexed for video in library.videos):
        return result
    for file in outputs:
        library.check_output(file)
    result.hits = library.search_many(queries, top, min_score, only, exclude=exclude)
    result.hits += [library.search(None, top, min_score, only, image=image, exclude=exclude) for image in images]
    if plot:
        _save_plot(library, result.hits, images, exclude, plot)
    for number, hits in enumerate(result.hits):
        hits[:] = library.padded(sorted(hits, key=_in_time_order) if top is None else hits, pad)
        qid = f"{'search' if Path(path).is_dir() else Path(path).stem}-{number}"
        result.predictions += tables.prediction_lines(hits, qid, library.videos)
    everything = [hit for hits in result.hits for hit in hits]
    if out:
        library.export(everything, out)
    if clips:
        result.clip_errors = library.save_clips(everything, clips, queries=[hits.query for hits in result.hits])
    return result
