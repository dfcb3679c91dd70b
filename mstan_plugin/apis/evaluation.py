"""Scoring predictions against annotations. It needs no model, and does not import torch."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..datasets.readers.durations import duration_files
from ..errors import InputError
from ..evaluation import analysis, failures, protocol
from ..evaluation.report import Evaluation
from ..features.checks import raise_first
from ..features.streams import listed
from ..files import PathLike, check_output, expanded, walk
from .data import Data
from .data_check import DataChecker, candidate_layout

ModelFiles = PathLike | Sequence[PathLike]  # a file of predictions, or one for each seed

_WORST = 20


def _seed_files(model: ModelFiles) -> list[PathLike]:
    if not isinstance(model, str | os.PathLike):
        files = list(model)
    elif os.path.isdir(model):
        files = [file for file in walk(model) if file.suffix == ".jsonl"]
    else:
        files = [*expanded(model)] if glob.has_magic(os.fspath(model)) else [model]
    if not files:
        raise InputError(f"{model}: has no file of predictions. Give a .jsonl file for each seed.")
    return files


def _files_by_model(models: Sequence[ModelFiles | Mapping[str, ModelFiles]]) -> dict[str, list[PathLike]]:
    """Each model's files, under the name that a dict gives it, or else under its path."""
    named: dict[str, list[PathLike]] = {}
    for entry in models:
        for name, model in entry.items() if isinstance(entry, Mapping) else [("", entry)]:
            files = _seed_files(model)
            name = name or os.fspath(model if isinstance(model, str | os.PathLike) else files[0])
            while name in named:
                name += "+"
            named[name] = files
    if not named:
        raise InputError("No predictions are given. Give a file of them.")
    return named


def _check_outputs(outputs: Sequence[PathLike], annotations: PathLike, files: Sequence[PathLike], data: Data) -> None:
    def inputs() -> Iterator[PathLike]:
        yield from (*files, *duration_files(annotations, data.durations))
        for path in filter(None, [annotations, data.videos, *listed(data.features)]):
            # A report may well lie among the videos, but is never one of their kind.
            yield from (path, *(file for file in walk(path) if file.suffix not in (".csv", ".html")))

    if len({os.path.realpath(path) for path in outputs}) < len(outputs):
        raise InputError(f"{outputs[0]}: is given as both `per_query` and `report`. Give each its own file.")
    for path in outputs:
        check_output(path, inputs())


def _references(evaluation: Evaluation, clip_seconds: float, candidates: tuple[int, int] | None) -> dict[str, Any]:
    """Each query's IoU under a guess that is blind to it, and under a perfect model."""
    queries, guess = evaluation.queries, analysis.best_fixed_window(evaluation.queries)
    blind = protocol.best_ious(evaluation.truths, np.broadcast_to(guess, (len(queries), 1, 2)))[:, 0]
    if candidates:
        reach = "K={}, A={}".format(*candidates)
        perfect = analysis.best_candidate_ious(queries, *candidates, clip_seconds)
    else:
        reach, perfect = "any run", analysis.best_grid_ious(queries, clip_seconds)
    return {
        "Fixed guess: always {:g} to {:g} s".format(*guess): blind,
        f"Upper bound: {reach} of {clip_seconds:g} s clips": perfect,
    }


def _failure(evaluation: Evaluation, index: int) -> dict[str, Any]:
    """A query, with what the first seed of each model found."""
    query, found = evaluation.queries[index], {}
    for model, (seed, *_) in evaluation.seeds.items():
        iou = protocol.best_ious([query.windows], seed.windows[index : index + 1, :1]).item()
        elsewhere = seed.video_ranks is not None and seed.video_ranks[index] > 1
        window = None if seed.missing[index] else seed.best[index].tolist()
        found[model] = {"window": window, "iou": iou, "elsewhere": seed.best_videos[index] if elsewhere else None}
    return {"query": query, "found": found}


def _write_report(
    evaluation: Evaluation, path: PathLike, clip: bool, clip_seconds: float, candidates: tuple[int, int] | None
) -> None:
    """One self-contained page.

    Args:
        candidates: The scales and anchors of the upper bound.
    """
    from ..visualization import report_page

    def curve(ious: np.ndarray) -> list[float]:
        return [100 * protocol.passes(ious, m, evaluation.ties).mean() for m in report_page.THRESHOLDS]

    references = {} if evaluation.over_corpus else _references(evaluation, clip_seconds, candidates)
    ious = {model: np.array([evaluation.ious(seed) for seed in seeds]) for model, seeds in evaluation.seeds.items()}
    report_page.write(
        path,
        curves={model: curve(values) for model, values in ious.items()},
        reference_curves={name: curve(values) for name, values in references.items()},
        references={
            name: {f"R1@{m}": 100 * protocol.passes(values, m, evaluation.ties).mean() for m in protocol.IOUS}
            | {"mIoU": 100 * values.mean()}
            for name, values in references.items()
        },
        annotations=evaluation.annotations,
        protocol=protocol.describe(evaluation.ties, clip),
        report=evaluation.report(),
        breakdowns={by: evaluation.groups(by) for by in ("length", "position")},
        worst=[_failure(evaluation, index) for index in failures.worst_queries(evaluation, _WORST)],
    )


def evaluate(
    annotations: PathLike,
    predictions: ModelFiles | Mapping[str, ModelFiles],
    *others: ModelFiles,
    ties: str = "miss",
    clip: bool = True,
    by: Sequence[str] = (),
    per_query: PathLike | None = None,
    report: PathLike | None = None,
    scales: int | None = None,
    anchors: int | None = None,
    **data: Any,
) -> dict[str, Any]:
    """Score any model's predictions, with intervals. Further models are compared with the first.

    Args:
        predictions: A file; or a folder, a pattern or a list with one for each seed; or a dict that names such models.
        ties: What an IoU equal to the threshold is: "miss" or "hit".
        clip: Clip the annotated moments to their video.
        by: Breakdowns, of "complexity", "length" and "position".
        per_query: A CSV file to write, with each query's moments and IoU.
        report: An HTML page to write.
        scales, anchors: With `clip_seconds`, the candidates of that page's upper bound.
        data: The fields of `Data`, from which annotations without durations get them.
    """
    given = Data(**data)
    candidates = candidate_layout(scales, anchors, given)
    models = _files_by_model([predictions, *others])
    files = [file for seeds in models.values() for file in seeds]
    _check_outputs([path for path in (per_query, report) if path], annotations, files, given)
    checker = DataChecker(given)
    labels = checker.read(annotations, clip)
    raise_first(checker.problems)
    evaluation = Evaluation(labels, models, ties)
    scores = evaluation.report(by) | {"ties": ties, "clip": clip}
    if per_query:
        failures.write_per_query(evaluation, per_query)
    if report:
        _write_report(evaluation, report, clip, given.clip_seconds or 1.0, candidates)
    return scores
