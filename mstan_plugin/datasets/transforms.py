import dataclasses
import zlib

import numpy as np

from ..registry import TRANSFORMS


@TRANSFORMS.register_module()
class BlankVideo:
    """Zero the features, to measure what a model gets from the text and the timing alone."""

    def __call__(self, data: dict) -> dict:
        return {**data, "inputs": np.zeros(data["inputs"].shape, np.float32)}


@TRANSFORMS.register_module()
class RotateVideo:
    """Move the start of a video to its end, and its moments with it, without cutting any.

    This takes away what a model can gain from where moments usually lie. Give each sample one
    query (`max_queries=1`), so that its moment can land anywhere.

    Args:
        seed: Rotate each sample the same way every time, as a test needs.
        probability: The share of samples to rotate.
    """

    def __init__(self, seed: int | None = None, probability: float = 1.0) -> None:
        self.seed, self.probability = seed, probability

    def __call__(self, data: dict) -> dict:
        sample, count = data["data_samples"], len(data["inputs"])
        if self.seed is None:
            random = np.random.default_rng(np.random.randint(1 << 31))
        else:
            random = np.random.default_rng([self.seed, zlib.crc32(str(sample.queries[0].qid).encode())])
        if random.random() >= self.probability:
            return data
        cuts = np.arange(count) * sample.duration / count
        windows = np.array([window for query in sample.queries for window in query.windows])
        row = random.choice(
            np.flatnonzero(((cuts[:, None] <= windows[:, 0]) | (cuts[:, None] >= windows[:, 1])).all(1))
        )
        cut = float(cuts[row])

        def moved(start: float, end: float) -> tuple[float, float]:
            shift = -cut if start >= cut else sample.duration - cut
            return start + shift, end + shift

        queries = tuple(
            dataclasses.replace(query, windows=tuple(moved(*window) for window in query.windows), phrase_windows=None)
            for query in sample.queries
        )
        return {
            "inputs": np.roll(data["inputs"][:], -row, 0),
            "data_samples": dataclasses.replace(sample, queries=queries),
        }
