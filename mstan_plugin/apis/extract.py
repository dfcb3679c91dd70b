"""Features for many videos, in a folder or in the cache."""

import contextlib
import os
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from ..datasets.checks import describe, same_recipe
from ..datasets.features import SUFFIXES, FeatureInfo, open_features, save_features
from ..errors import InputError
from ..extraction import pipeline, video
from ..extraction.base import Extractor
from ..files import PathLike, stamp


def choose_device(device: str | None = None) -> str:
    """The given device, or else this process's GPU if there is one."""
    device = device or (f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError):
        raise InputError(f"There is no device {device!r} here. Use cpu, or cuda:0 with a GPU.") from None
    return device


def find_videos(inputs: Sequence[PathLike], or_features: bool = False) -> list[Path]:
    """The given files, and the videos anywhere in the given folders.

    Args:
        or_features: A folder without videos gives its feature files.
    """
    paths = []
    for given in map(Path, inputs):
        found = [given]
        if given.is_dir():
            files = sorted(path for path in given.rglob("[!.]*") if path.is_file())
            found = [path for path in files if path.suffix.lower() in video.SUFFIXES]
            found = found or [path for path in files if or_features and path.suffix.lower() in SUFFIXES]
            if not found:
                raise InputError(f"{given}: holds no video ({', '.join(video.SUFFIXES[:5])}, ...). Check the folder.")
        paths += found
    return list({os.path.realpath(path): path for path in paths}.values())


def recorded(features: Path) -> FeatureInfo | None:
    """What a feature file records, if it is there, whole and ours."""
    with contextlib.suppress(InputError):
        return open_features(features).info
    return None


def is_current(features: Path, source: Path) -> bool:
    info = recorded(features)
    return info is not None and source.is_file() and info.source == stamp(source)


def extract_to(
    extractor: Extractor, targets: dict[Path, Path], device: str, show_progress: bool = True
) -> Iterator[pipeline.Extracted | pipeline.Failed]:
    """Extract each video and save it to its target."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    console = Console(stderr=True)
    hidden = not (show_progress and console.is_terminal)
    with Progress(*columns, console=console, transient=True, disable=hidden, redirect_stdout=False) as bars:
        videos, seconds = bars.add_task("videos", total=len(targets)), bars.add_task("")

        def report(path: Path, done: float, duration: float) -> None:
            bars.update(seconds, description=f"seconds of {path.name}", completed=done, total=max(done, duration))

        for result in pipeline.extract(extractor, list(targets), device, report):
            if isinstance(result, pipeline.Extracted):
                save_features(targets[result.path], result.rows, result.info)
            bars.advance(videos)
            yield result


def plan(paths: Sequence[Path], extractor: Extractor, out: PathLike) -> tuple[dict[Path, Path], int]:
    """This process's share of the videos that still need features, and how many it can skip."""
    owners: dict[Path, Path] = {}
    for path in paths:
        target = Path(out, f"{path.stem}.npz")
        if owners.setdefault(target, path) != path:
            raise InputError(f"{owners[target]} and {path} would both become {target}. Rename one.")
        if target.exists():
            info = recorded(target)
            theirs = info.extractor if info else None
            if (info and not same_recipe(theirs, extractor.recipe)) or (not info and zipfile.is_zipfile(target)):
                raise InputError(
                    f"{target}: made by {describe(theirs)}, not {describe(extractor.recipe)}. Use another --out."
                )
    share = list(owners.items())[int(os.environ.get("RANK", 0)) :: int(os.environ.get("WORLD_SIZE", 1))]
    todo = {path: target for target, path in share if not is_current(target, path)}
    return todo, len(share) - len(todo)
