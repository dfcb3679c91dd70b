"""The whole of what `mstan eval` says."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..datasets.annotations import Annotations
from ..errors import InputError
from ..files import PathLike
from . import analysis, protocol
from .predictions import Predictions, read_predictions


class Evaluation:
    """The predictions of some models, each with a file for every seed, scored query by query.

    Attributes:
        over_corpus: Whether they come from a search over many videos.
    """

    def __init__(self, annotations: Annotations, models: Mapping[str, Sequence[PathLike]], ties: str = "miss") -> None:
        annotations.require_moments()
        self.annotations, self.queries, self.ties = annotations, annotations.queries, ties
        self.truths = [query.windows for query in self.queries]
        self.seeds = {name: [read_predictions(file, annotations) for file in files] for name, files in models.items()}
        kinds = {seed.video_ranks is not None: seed.path for seeds in self.seeds.values() for seed in seeds}
        if len(kinds) > 1:
            raise InputError(
                f"{kinds[True]}: answers from many videos, but {kinds[False]} from each query's own. Score them apart."
            )
        self.over_corpus = True in kinds
        self._scores = {name: [self._per_query(seed) for seed in seeds] for name, seeds in self.seeds.items()}

    def _per_query(self, seed: Predictions) -> dict[str, np.ndarray]:
        if seed.video_ranks is None:
            return protocol.per_query(self.truths, seed.windows, self.ties)
        return protocol.per_query_in_corpus(self.truths, seed.windows, seed.video_ranks, self.ties)

    def ious(self, seed: Predictions) -> np.ndarray:
        """The IoU of each query's first moment."""
        return protocol.best_ious(self.truths, seed.windows[:, :1])[:, 0]

    def _part(self, mask: np.ndarray) -> dict[str, Any]:
        chosen = [query for query, kept in zip(self.queries, mask, strict=True) if kept]
        random, resampled = np.random.default_rng(0), {}
        models: dict[str, dict[str, Any]] = {}
        for model, seeds in self._scores.items():
            names = list(seeds[0])
            values = [[scores[name][mask] for name in names] for scores in seeds]
            means = np.array([[column.mean() for column in seed] for seed in values])
            by_seed = [analysis.bootstrap_means(seed, chosen) for seed in values]
            resampled[model] = analysis.bootstrap_seeds(by_seed, random)
            models[model] = dict(zip(names, means.mean(0).tolist(), strict=True)) | {
                "intervals": analysis.confidence_intervals(names, resampled[model]),
                "missing": max(int(seed.missing[mask].sum()) for seed in self.seeds[model]),
                "seeds": len(seeds),
            }
            if len(seeds) > 1:
                models[model]["spread"] = dict(zip(names, means.std(0, ddof=1).tolist(), strict=True))
        first, *others = models
        differences = {
            model: {name: models[model][name] - models[first][name] for name in names}
            | {"intervals": analysis.confidence_intervals(names, resampled[model] - resampled[first])}
            for model in others
        }
        return {"queries": len(chosen), **models[first], "models": models, "differences": differences}

    def groups(self, by: str) -> dict[str, dict[str, Any]]:
        """The scores of each group of a breakdown. See `analysis.groups`."""
        return {name: self._part(mask) for name, mask in analysis.groups(self.queries, by).items() if mask.any()}

    def report(self, by: Sequence[str] = ()) -> dict[str, Any]:
        """Each model's scores with their intervals, and its paired difference from the first model."""
        report = self._part(np.ones(len(self.queries), bool)) | self.annotations.counts()
        groups = {name: part for kind in by for name, part in self.groups(kind).items()}
        return report | {"corpus": self.over_corpus} | ({"groups": groups} if by else {})
