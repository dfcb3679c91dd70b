"""The features of video files: from the store, or else extracted and put there."""

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from .. import cache, progress
from ..errors import InputError
from ..features.recipe import Recipe
from ..features.rows import FeatureError, FeatureInfo, Rows
from ..features.sets import FeatureSet
from ..features.store import FeatureStore
from ..features.streams import JoinedFeatures, JoinedRows
from ..files import PathLike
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


class Source:
    """Gives videos their features."""

    def outcomes(self, videos: Iterable[Path]) -> Iterator[Outcome]:
        raise NotImplementedError

    def __call__(self, video: Path) -> Rows:
        (outcome,) = self.outcomes([video])
        if isinstance(outcome.result, InputError):
            raise outcome.result
        return outcome.result


class FeatureSource(Source):
    """The features of one recipe. The extractor is loaded only when it has to be."""

    def __init__(self, recipe: Recipe, device: str | None = None, show_progress: bool = True) -> None:
        self.recipe, self.device, self.show_progress = recipe, choose_device(device), show_progress
        if recipe.seconds is None or (recipe.config and not recipe.digest):  # only the extractor can tell these
            self.extractor, self.recipe = build_extractor(recipe, self.device)
        self.store = FeatureStore(self.recipe)

    @functools.cached_property
    def extractor(self) -> Extractor:
        return build_extractor(self.recipe, self.device)[0]

    def _stored(self, video: Path) -> Rows | InputError | None:
        try:
            if video.is_file() and (rows := self.store.get(video)):
                return rows
            Video(video)  # a wrong path should not wait for a model to load
        except InputError as error:
            return error
        except OSError as error:
            return InputError(f"{video}: {error.strerror}. Check the file and its permissions.")
        return None

    @contextlib.contextmanager
    def _bars(self, count: int) -> Iterator[tuple[pipeline.Progress, functools.partial]]:
        """Progress bars, as a function to report seconds to and one to call after each video."""
        with progress.bars(self.show_progress) as bars:
            videos, seconds = bars.add_task("videos", total=count), bars.add_task("")

            def report(path: Path, done: float, duration: float) -> None:
                bars.update(seconds, description=f"seconds of {path.name}", completed=done, total=max(done, duration))

            yield report, functools.partial(bars.advance, videos)

    def _keep(self, video: Path, fingerprint: str, extracted: pipeline.Extracted) -> Rows | InputError:
        try:
            if not video.is_file() or cache.fingerprint(video) != fingerprint:
                return InputError(f"{video}: changed while it was read. Try again once it is whole.")
            info = FeatureInfo(self.recipe, self.extractor.seconds, extracted.duration, fingerprint)
            return self.store.put(Rows.of_array(f"The features of {video}", extracted.rows, info))
        except FeatureError as error:
            return error

    def outcomes(self, videos: Iterable[Path]) -> Iterator[Outcome]:
        """An outcome for each video, those in the store first. Copies of a video are extracted once."""
        copies: dict[str, list[Path]] = {}
        for video in videos:
            if (stored := self._stored(video)) is None:
                copies.setdefault(cache.fingerprint(video), []).append(video)
            else:
                yield Outcome(video, stored)
        if not copies:
            return
        todo = {paths[0]: fingerprint for fingerprint, paths in copies.items()}
        extractor = self.extractor
        with self._bars(len(todo)) as (report, advance):
            for video, made in pipeline.extract(extractor, todo, self.device, report):
                result = made if isinstance(made, InputError) else self._keep(video, todo[video], made)
                advance()
                yield from (Outcome(copy, result, fresh=copy == video) for copy in copies[todo[video]])


class JoinedSource(Source):
    """The features of several recipes, each from its own store."""

    def __init__(self, sources: Sequence[FeatureSource]) -> None:
        self.sources = sources

    def outcomes(self, videos: Iterable[Path]) -> Iterator[Outcome]:
        parts: dict[Path, list[Rows]] = {video: [] for video in videos}
        fresh: set[Path] = set()
        for source in self.sources:
            for outcome in source.outcomes(list(parts)):
                video = outcome.video
                if isinstance(outcome.result, InputError):
                    del parts[video]
                    yield outcome
                    continue
                parts[video].append(outcome.result)
                if outcome.fresh:
                    fresh.add(video)
                if source is self.sources[-1]:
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
