"""The protocol as a metric for the Runner."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log

from .. import outputs
from ..datasets.readers.records import write_lines
from ..registry import METRICS
from ..structures.data_sample import prediction_lines
from ..structures.query import Prediction, Query, Span
from . import protocol


def predictions_file(out: str, split: str) -> Path:
    path = Path(out)
    return path.with_suffix(f".{split}{path.suffix}") if split else path


@METRICS.register_module()
class GroundingMetric(BaseMetric):
    """Rank n@m and mIoU in percent, and mAP where queries have several windows.

    A named split reports as `SPLIT/R1@0.5`. Where annotations give the phrases' own moments, the
    phrase branch is scored as `phrase/R1@0.5`. `dropped` and `clipped` count the file's queries
    that were empty or cut to their video, and `left_out` any that are no labels or whose video is gone.

    Args:
        ties: What an IoU equal to the threshold is: "miss" or "hit".
        out: A file for the predictions. A named split goes to `NAME.SPLIT.jsonl` beside it.
    """

    default_prefix = ""

    def __init__(self, ties: str = "miss", out: str | None = None, prefix: str | None = None) -> None:
        super().__init__(prefix=prefix)
        self.ties, self.out = ties, out
        self.notes: list[str] = []  # of the last scores, for the terminal

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        # One entry a sample, because MMEngine cuts the results to the length of the dataset.
        for fields in data_samples:
            self.results.append(list(zip(fields["sample"].queries, prediction_lines(fields), strict=True)))

    def _scores(self, pairs: list[tuple[Sequence[Span], dict]]) -> dict[str, float]:
        """The scores of the predictions that have annotated windows."""
        truths = [truth for truth, _ in pairs if truth]
        predicted = [found["pred_relevant_windows"] for truth, found in pairs if truth]
        return protocol.summarise(protocol.per_query(truths, predicted, self.ties)) if truths else {}

    def _split_scores(self, pairs: list[tuple[Query, Prediction]]) -> dict[str, float]:
        phrases: list[tuple[Sequence[Span], dict]] = []
        for query, found in pairs:  # the model reads only a sentence's first phrases
            phrases += zip(query.phrase_windows or (), found.get("phrases", ()), strict=False)
        scores = self._scores([(query.windows, found) for query, found in pairs])
        return scores | {f"phrase/{name}": value for name, value in self._scores(phrases).items()}

    def compute_metrics(self, results: list) -> dict[str, float]:
        splits: dict[str, list[tuple[Query, Prediction]]] = {}
        for query, prediction in itertools.chain.from_iterable(results):
            splits.setdefault(query.split, []).append((query, prediction))
        meta = self.dataset_meta or {}
        metrics: dict[str, float] = {}
        self.notes = [protocol.describe(self.ties, meta.get("clipped", True))]
        for split, pairs in sorted(splits.items()):
            if self.out:
                with outputs.writing(predictions_file(self.out, split)) as scratch:
                    write_lines(scratch, (prediction for _, prediction in pairs))
                self.notes.append(f"Predictions are in {predictions_file(self.out, split)}")
            if scores := self._split_scores(pairs):
                scores |= meta.get("counts", {}).get(split, {})
            metrics |= {f"{split}/{name}" if split else name: value for name, value in scores.items()}
        for note in self.notes:
            print_log(note, "current")
        return metrics
