"""Feature files for many videos."""

import contextlib
import dataclasses
import datetime
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from ..errors import InputError
from ..extraction.presets import Choice, choose_recipe
from ..extraction.source import FeatureSource, own_share
from ..features.export import ExportFolder
from ..files import PathLike, check_folder, check_output, expanded
from ..video.discovery import find_videos


@dataclasses.dataclass
class Extraction:
    """What became of this process's videos.

    Attributes:
        files: Each good video's feature file.
        extracted: How many went through the extractor.
        copied: How many had features in the store, or under another name.
        errors: One for each broken video.
    """

    files: dict[Path, Path] = dataclasses.field(default_factory=dict)
    extracted: int = 0
    copied: int = 0
    errors: list[InputError] = dataclasses.field(default_factory=list)

    @property
    def already_there(self) -> int:
        return len(self.files) - self.extracted - self.copied


@contextlib.contextmanager
def finishing_together() -> Iterator[None]:
    """torchrun kills all its processes once one exits with an error, so none may leave before the last is done."""
    if "TORCHELASTIC_RUN_ID" not in os.environ or torch.distributed.is_initialized():
        yield
        return
    torch.distributed.init_process_group("gloo", timeout=datetime.timedelta(days=30))
    yield
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


def extract(
    videos: PathLike | Sequence[PathLike], extractor: Choice, out: PathLike, device: str | None = None
) -> Extraction:
    """Write a feature file for each video. Under torchrun, each process takes its share.

    Args:
        videos: Video files, or folders of them.
        extractor: A name such as "siglip2", or the keys of a recipe.
    """
    check_folder(out)
    given = [videos] if isinstance(videos, str | os.PathLike) else videos
    paths = find_videos(path for each in given for path in expanded(each) or [os.fspath(each)])
    with finishing_together():
        source = FeatureSource(choose_recipe(extractor), device)
        folder = ExportFolder(out, source.recipe)
        source.store.others = folder.files
        files = folder.assign([path for path in paths if os.access(path, os.R_OK)])
        result, todo = Extraction(), []
        for video in own_share(paths):
            if video in files and folder.is_current(files[video], video):
                result.files[video] = files[video]
            else:
                todo.append(video)
        for video, rows, fresh in source.outcomes(todo):
            if isinstance(rows, InputError):
                result.errors.append(rows)
                continue
            check_output(files[video], [*paths, *source.recipe.files])
            folder.write(files[video], video, rows)
            result.files[video] = files[video]
            result.extracted += fresh
            result.copied += not fresh
    return result
