import contextlib
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mmengine.dist import all_gather_object
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ... import outputs
from ...errors import InputError
from ...evaluation import protocol
from ...extraction.source import VideoFeatures
from ...files import PathLike, check_folder
from ...registry import HOOKS
from ...structures.query import Query
from ..runner_state import loop_datasets, loop_queries

_COUNT = 10


class _Case(NamedTuple):
    giou: float
    query: Query
    content: Any  # its data sample until it is drawn, and its picture after


def picture_files(folder: PathLike, kind: str) -> list[Path]:
    """The names for the "worst" or the "best". They hold no query's text."""
    return [Path(folder, f"{kind}_{rank:02d}.png") for rank in range(1, _COUNT + 1)]


def _extremes(cases: Iterable[_Case]) -> list[_Case]:
    """From worst to best, less those in between. A query that two processes were given counts once."""
    ordered = sorted({case.query: case for case in cases}.values(), key=lambda c: (c.giou, str(c.query.qid)))
    del ordered[_COUNT:-_COUNT]
    return ordered


def _video_file(runner: Runner, vid: str) -> Path | None:
    for dataset in loop_datasets(runner.test_loop):
        if isinstance(features := dataset.features.parts[0], VideoFeatures):
            with contextlib.suppress(InputError):  # it is another dataset's
                return features.videos[vid]
    return None


def _draw(case: _Case, video: Path | None) -> _Case:
    from ...visualization.visualizer import picture

    giou, query, data_sample = case
    split = f" of {query.split}" if query.split else ""
    caption = f"IoU {max(0.0, giou):.2f}, query {query.qid}{split}, video {query.vid}"
    return case._replace(content=picture(data_sample, data_sample.sample.queries.index(query), video, caption))


@HOOKS.register_module()
class ExtremesHook(Hook):
    """Draws a test's ten worst and ten best queries into a folder. Misses are ordered by how far off they are."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.notes: list[str] = []
        self._cases: list[_Case] = []

    def before_test(self, runner: Runner) -> None:
        check_folder(self.folder)
        if (queries := loop_queries(runner.test_loop)) and not any(query.windows for query in queries):
            raise InputError("The test's annotations have no moments, so none is worst or best. Leave out `show_dir`.")

    def after_test_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Sequence | None = None
    ) -> None:
        for data_sample in outputs or []:
            for query, line in zip(data_sample.sample.queries, data_sample.predictions, strict=True):
                if query.windows:
                    found = line["pred_relevant_windows"]
                    giou = protocol.generalised_iou(query.windows, found[0]) if found else -1.0
                    self._cases.append(_Case(giou, query, data_sample))
        self._cases = _extremes(self._cases)

    def after_test_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        from ...visualization.visualizer import save_image

        own, self._cases = [_draw(case, _video_file(runner, case.query.vid)) for case in self._cases], []
        cases = _extremes(case for share in all_gather_object(own) for case in share)
        if runner.rank == 0:
            half = len(cases) // 2
            for kind, chosen in (("worst", cases[:half]), ("best", cases[half:][::-1])):
                for path, case in itertools.zip_longest(picture_files(self.folder, kind), chosen):
                    if case:
                        save_image(case.content, path)
                    elif path.is_file():  # of an earlier test with more queries
                        outputs.discard(path)
            self.notes = [f"Pictures of the {half} worst and the {len(cases) - half} best queries are in {self.folder}"]
