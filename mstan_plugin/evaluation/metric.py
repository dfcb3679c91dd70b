"""The protocol as a metric for the Runner."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log

from ..datasets.records import write_lines
from ..registry import METRICS
from ..structures.query import Prediction, Query
from . import protocol


@METRICS.register_module()
class GroundingMetric(BaseMetric):
    """Rank n@m and mIoU in percent, and mAP where queries have several windows.

    A named split reports as `SPLIT/R1@0.5`. Where annotations give the phrases' own moments, the
    phrase branch is scored as `phrase/R1@0.5`.

    Args:
        ties: What an IoU equal to the threshold is: "miss" or "hit".
        out: A file for the predictions. A named split goes to `NAME.SPLIT.jsonl` beside it.
    """

    default_prefix = ""

    def __init__(self, ties: str = "miss", out: str | None = None, prefix: str | None = None) -> None:
        super().__init__(prefix=prefix)
        self.ties, self.out = ties, out

    def process(self, data_batch: Any, data_samples: Sequence) -> None:
        # One entry a sample, because MMEngine cuts the results to the length of the dataset.
        self.results += [list(zip(sample.queries, predictions, strict=True)) for sample, predictions in data_samples]

    def compute_metrics(self, results: list) -> dict[str, float]:
        splits: dict[str, list[tuple[Query, Prediction]]] = {}
        for entry in results:
            for query, prediction in entry:
                splits.setdefault(query.split, []).append((query, prediction))
        metrics: dict[str, float] = {}
        for split, pairs in sorted(splits.items()):
            if self.out:
                path = Path(self.out)
                path = path.with_suffix(f".{split}{path.suffix}") if split else path
                write_lines(path, (prediction for _, prediction in pairs))
                print_log(f"Predictions are in {path}", "current")
            sentences = [(query.windows, found) for query, found in pairs]
            phrases = [
                pair
                for query, found in pairs
                for pair in zip(query.phrase_windows or (), found.get("phrases", ()), strict=False)
            ]  # the model reads only a sentence's first phrases
            for names, items in (([split], sentences), ([split, "phrase"], phrases)):
                if known := [(truth, found) for truth, found in items if truth]:
                    predicted = [found["pred_relevant_windows"] for _, found in known]
                    scores = protocol.per_query([truth for truth, _ in known], predicted, self.ties)
                    metrics |= {"/".join(filter(None, [*names, k])): v for k, v in protocol.summarise(scores).items()}
        print_log(protocol.describe(self.ties, (self.dataset_meta or {}).get("clipped", True)), "current")
        return metrics
