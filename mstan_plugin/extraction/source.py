"""The features of video files: from the store, or else extracted and put there."""

import contextlib
import functools
import os
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from .. import cache
from ..errors import InputError
from ..features.recipe import Recipe
from ..features.rows import FeatureError, FeatureInfo, Rows
from ..features.sets import FeatureSet
from ..features.store import FeatureStore
from ..features.streams import JoinedFeatures, JoinedRows
from ..files import PathLike
from ..progress import Estimate, OnProgress, Progress, progress_display
from ..video.decoding import Video
from ..video.discovery import VideoFolder
from . import pipeline
from .base import Extractor
from .presets import Choices, build_extractor, choose_recipes


def choose_device(device: str | None = None) -> str:
    """The given device, or else this process's GPU if there is one."""
    device = device or (f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError):
        raise InputError(f"There is no device {device!r} here. Use cpu, or cuda:0 with a GPU.") from None
    return device


def own_share(videos: Sequence[Path]) -> Sequence[Path]:
    """This process's videos, if several share the work."""
    return videos[int(os.environ.get("RANK", 0)) :: int(os.environ.get("WORLD_SIZE", 1))]


class Outcome(NamedTuple):
    """A video's rows, or why it has none. `fresh` rows were extracted just now."""

    video: Path
    result: Rows | InputError
    fresh: bool = False


class _ProgressTracker:
    """Makes `Progress` of the seconds that are done in each video."""

    def __init__(self, durations: dict[Path, float], progress: OnProgress) -> None:
        self.durations, self.progress, self.estimate = durations, progress, Estimate()
        self.total, self.reached = sum(durations.values()), dict.fromkeys(durations, 0.0)
        self.seconds, self.videos = 0.0, 0

    def __call__(self, video: Path, second: float) -> None:
        second = min(second, self.durations[video])
        self.seconds, self.reached[video] = self.seconds + second - self.reached[video], second
        fraction = min(self.seconds / self.total, 1.0)
        self.progress(Progress("extracting", video, self.videos, len(self.reached), fraction, self.estimate(fraction)))


class Source:
    """Gives videos their features.

    Attributes:
        streams: A `FeatureSource` for each stream.
    """

    streams: Sequence["FeatureSource"]

    def outcomes(self, videos: Iterable[Path], progress: OnProgress | None = None) -> Generator[Outcome]:
        """An outcome for each video. Without a function for the progress, that is shown on standard error."""
        raise NotImplementedError

    def __call__(self, video: Path, progress: OnProgress | None = None) -> Rows:
        (outcome,) = self.outcomes([video], progress)
        if isinstance(outcome.result, InputError):
            raise outcome.result
        return outcome.result


class FeatureSource(Source):
    """The features of one recipe. The extractor is loaded only when it has to be."""

    def __init__(self, recipe: Recipe, device: str | None = None) -> None:
        self.recipe, self.device = recipe, choose_device(device)
        if recipe.seconds is None or (recipe.config and not recipe.digest):  # only the extractor can tell these
            self.extractor, self.recipe = build_extractor(recipe, self.device)
        self.store = FeatureStore(self.recipe)

    @property
    def streams(self) -> Sequence["FeatureSource"]:  # type: ignore[override]
        return [self]

    @functools.cached_property
    def extractor(self) -> Extractor:
        return build_extractor(self.recipe, self.device)[0]

    def _keep(self, copies: list[Path], fingerprint: str, extracted: pipeline.Extracted) -> Rows | InputError:
        video = copies[0]
        try:
            if not video.is_file() or cache.fingerprint(video) != fingerprint:
                return InputError(f"{video}: changed while it was read. Try again once it is whole.")
            info = FeatureInfo(self.recipe, self.extractor.seconds, extracted.duration, fingerprint)
            rows = Rows.of_array(f"The features of {video}", extracted.rows, info)
            return rows if all(map(cache.is_temporary, copies)) else self.store.put(rows)
        except FeatureError as error:
            return error

    def _stored_or_duration(self, video: Path) -> Rows | InputError | float:
        try:
            if video.is_file() and (rows := self.store.get(video)):
                return rows
            return max(Video(video).duration, 1.0)
        except InputError as error:
            return error
        except OSError as error:
            return InputError(f"{video}: {error.strerror}. Check the file and its permissions.")

    def outcomes(self, videos: Iterable[Path], progress: OnProgress | None = None) -> Generator[Outcome]:
        """Those in the store come first, and so do wrong paths. Copies of a video are extracted once."""
        copies: dict[str, list[Path]] = {}
        durations: dict[Path, float] = {}
        for video in videos:
            if isinstance(found := self._stored_or_duration(video), Rows | InputError):
                yield Outcome(video, found)
            else:
                durations[video] = found
                copies.setdefault(cache.fingerprint(video), []).append(video)
        if not copies:
            return
        todo, extractor = {paths[0]: fingerprint for fingerprint, paths in copies.items()}, self.extractor
        with contextlib.nullcontext(progress) if progress else progress_display() as report:
            tracker = _ProgressTracker({video: durations[video] for video in todo}, report)
            for video, made in pipeline.extract(extractor, todo, self.device, tracker):
                result = made if isinstance(made, InputError) else self._keep(copies[todo[video]], todo[video], made)
                tracker.videos += 1
                yield from (Outcome(copy, result, fresh=copy == video) for copy in copies[todo[video]])


class JoinedSource(Source):
    """The features of several recipes, each from its own store."""

    def __init__(self, streams: Sequence[FeatureSource]) -> None:
        self.streams = streams

    def outcomes(self, videos: Iterable[Path], progress: OnProgress | None = None) -> Generator[Outcome]:
        parts: dict[Path, list[Rows]] = {video: [] for video in videos}
        fresh: set[Path] = set()
        for source in self.streams:
            for outcome in source.outcomes(list(parts), progress):
                video = outcome.video
                if isinstance(outcome.result, InputError):
                    del parts[video]
                    yield outcome
                    continue
                parts[video].append(outcome.result)
                if outcome.fresh:
                    fresh.add(video)
                if source is self.streams[-1]:
                    yield Outcome(video, JoinedRows(parts.pop(video)), video in fresh)


class VideoFeatures(FeatureSet):
    """The features of a folder's videos, by the names that labels give them."""

    def __init__(self, folder: PathLike, source: FeatureSource) -> None:
        super().__init__()
        self.videos, self.source = VideoFolder(folder), source
        self._results: dict[Path, Rows | InputError] = {}

    def prepare(self, vids: Iterable[str]) -> None:
        """Extract those that the store lacks. A name that fits no video is refused before that."""
        paths = list(dict.fromkeys(self.videos[vid] for vid in vids))
        # Once a process has done its share, the others' shares are in the store too, or nearly.
        for wanted in (own_share(paths), paths):
            missing = [path for path in wanted if path not in self._results]
            self._results |= {video: result for video, result, _ in self.source.outcomes(missing)}

    def _open(self, vid: str) -> Rows:
        self.prepare([vid])
        if isinstance(result := self._results[self.videos[vid]], InputError):
            raise FeatureError(str(result))
        return result


def video_features(folder: PathLike, extractors: Choices) -> FeatureSet:
    """The features of a folder's videos, with a stream for each extractor."""
    parts = [VideoFeatures(folder, FeatureSource(recipe)) for recipe in choose_recipes(extractors)]
    return JoinedFeatures(parts) if len(parts) > 1 else parts[0]
