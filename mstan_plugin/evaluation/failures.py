"""Results query by query, to see where a model fails."""

import csv
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import outputs
from ..files import PathLike
from . import protocol
from .predictions import Predictions
from .report import Evaluation


def _as_text(value: Any) -> Any:
    """A cell that no spreadsheet takes for a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def _rows(evaluation: Evaluation, seed: Predictions) -> Iterator[dict[str, Any]]:
    for index, (query, iou) in enumerate(zip(evaluation.queries, evaluation.ious(seed).tolist(), strict=True)):
        truth = max(query.windows, key=lambda window: protocol.generalised_iou([window], seed.best[index]))
        found = ("", "") if seed.missing[index] else seed.best[index].tolist()
        row = {"qid": query.qid, "vid": query.vid, "query": query.text, "true_start": truth[0], "true_end": truth[1]}
        row |= {"pred_start": found[0], "pred_end": found[1], "iou": round(iou, 6)}
        if seed.video_ranks is not None:
            rank = seed.video_ranks[index]
            row |= {"pred_vid": seed.best_videos[index], "video_rank": int(rank) if rank < np.inf else ""}
        yield row


def write_per_query(evaluation: Evaluation, path: PathLike) -> None:
    """A CSV with a row for each query and predictions file."""
    seeds = [(model, seed) for model, own in evaluation.seeds.items() for seed in own]
    rows = (
        row | ({"model": model, "file": seed.path} if len(seeds) > 1 else {})
        for model, seed in seeds
        for row in _rows(evaluation, seed)
    )
    with outputs.writing(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        for index, row in enumerate(rows):
            if index == 0:
                writer.writerow(row)
            writer.writerow(map(_as_text, row.values()))


def worst_queries(evaluation: Evaluation, count: int) -> list[int]:
    """The places of the queries with the lowest mean IoU, and among those the ones missed by most."""
    seeds = [seed for own in evaluation.seeds.values() for seed in own]
    ious = np.mean([evaluation.ious(seed) for seed in seeds], 0)
    limit = np.sort(ious)[:count][-1]

    def badness(index: int) -> tuple[float, float]:
        return ious[index], sum(protocol.generalised_iou(evaluation.truths[index], seed.best[index]) for seed in seeds)

    return sorted(np.flatnonzero(ious <= limit).tolist(), key=badness)[:count]
