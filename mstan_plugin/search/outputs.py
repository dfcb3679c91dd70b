"""What `mstan locate` makes of its hits besides exports: prediction lines and plots."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..features.rows import SUFFIXES
from ..files import PathLike, check_output
from ..structures.query import Prediction
from ..video.discovery import list_folder
from .export import tables
from .hits import Hits
from .index.folder import LibraryVideo
from .index.update import is_features
from .library import Library
from .pictures import read_picture

_MOST_PICTURES = 20


def check(
    root: PathLike,
    queries: Sequence[str],
    images: Sequence[PathLike],
    out: PathLike | None,
    plot: PathLike | None,
    clips: PathLike | None,
) -> None:
    """Refuse what cannot work, before the wait for a model and an index."""
    for image in images:
        read_picture(image)
    for path in filter(None, (out, plot)):
        check_output(path, images)
    if out:
        tables.check_ending(out)
    if plot:
        from ..visualization.visualizer import image_format

        image_format(plot)
        if len(queries) + len(images) > _MOST_PICTURES:
            raise InputError(f"{plot}: a plot holds at most {_MOST_PICTURES} queries. Ask fewer at once.")
    if clips or (out and Path(out).suffix.lower() in tables.TIMELINES):
        files = list_folder(root, SUFFIXES).taken if Path(root).is_dir() else [Path(root)]
        if any(map(is_features, files)):
            things, option = ("clips are cut", "clips") if clips else ("a timeline is made", "out")
            raise InputError(f"{root}: {things} from videos, not from features. Give the video, or drop `{option}`.")


def _vids(videos: Sequence[LibraryVideo]) -> dict[Path, str]:
    """Each file's path from the folder, without its ending unless another differs only by that."""
    stems = {video.path: video.name.removesuffix(video.path.suffix) for video in videos}
    return stems if len(set(stems.values())) == len(videos) else {video.path: video.name for video in videos}


def prediction_lines(hits: Hits, number: int, videos: Sequence[LibraryVideo]) -> list[Prediction]:
    """A line for each video with a hit of query `number`, best first. If there is none, one empty line."""
    vids, lines = _vids(videos), []
    for path in dict.fromkeys(hit.path for hit in hits) or [(hits.weak or videos[0]).path]:
        own = [hit for hit in hits if hit.path == path]
        line: Prediction = {"qid": f"{vids[path]}-{number}", "vid": vids[path], "query": hits.query}
        line["pred_relevant_windows"] = [[hit.start, hit.end, hit.score] for hit in own]
        if phrases := next((hit.phrases for hit in (*own, hits.weak) if hit and hit.phrases), None):
            line["phrases"] = list(phrases)
        if said := [[hit.start, hit.end, hit.text] for hit in own if hit.kind == "said"]:
            line["said"] = said
        lines.append(line)
    return lines


def save_plot(library: Library, found: Sequence[Hits], images: Sequence[PathLike], path: PathLike) -> None:
    """Draw each query on its best video, one below the other. The last queries are the `images`."""
    from ..visualization.visualizer import picture, save_image

    library.check_output(path)
    first, pictures = next(video for video in library.videos if video.indexed), []
    for hits, image in zip(found, [*[None] * (len(found) - len(images)), *images], strict=True):
        video = (hits[0] if hits else hits.weak or first).path
        sample = library.scores(video, image=image) if image else library.scores(video, hits.query)
        pictures.append(picture(sample, 0, None if is_features(video) else video))
    save_image(np.concatenate(pictures), path)
