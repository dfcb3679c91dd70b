"""Searching large libraries. They are synthetic: real clips' rows from `--videos`, repeated with noise and joined.

MSTAN_BENCHMARK_CHECKPOINT names a model that was trained on SigLIP 2's rows, to time it too.
MSTAN_BENCHMARK_SETS names a folder that keeps the libraries and their indexes for the next run.
"""

import dataclasses
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mstan_plugin import GroundingInferencer, InputError, Library
from mstan_plugin.compat.memory import keep_freed_memory
from mstan_plugin.features.rows import SUFFIXES, save_features
from mstan_plugin.video.discovery import find_videos

from .common import Setup, apart

SETS = {"100 hours": (100, 3600), "10,000 short videos": (10_000, 15), "1,000 hours": (1000, 3600)}  # videos, seconds
QUERIES = (
    "a red car on a road", "a woman is cooking in a kitchen", "people play basketball", "a cartoon character talks",
    "a dog runs on grass", "a man sings on a stage", "a news anchor in a studio", "a baby laughs",
    "someone folds a piece of paper", "a video game with a gun", "a crowd cheers in a stadium", "a boat on the sea",
    "a girl puts on make-up", "two men wrestle", "a rocket in space", "a teacher writes on a board",
    "models walk down a runway", "a cat on a sofa", "a man rides a horse", "snow in the mountains",
)  # fmt: skip
_COPY_NOISE, _ROW_NOISE = 0.2, 0.1  # lengths beside a unit row: for each copy of a clip, and for each row


def _write(folder: Path, videos: int, seconds: int, sources: list[Path]) -> dict:
    inferencer, rng = GroundingInferencer(), np.random.default_rng(0)
    read = [inferencer.read(path).rows for path in find_videos(sources, SUFFIXES)]
    clips = [rows[:] / np.linalg.norm(rows[:], axis=1, keepdims=True) for rows in read]
    width, info = clips[0].shape[1], read[0].info
    assert info
    noise = rng.standard_normal((1 << 14, width), np.float32) / np.float32(width**0.5)
    for video in range(videos):
        parts, rows = [], 0
        while rows < seconds:
            clip = clips[rng.integers(len(clips))]
            offset, own = noise[rng.integers(len(noise))], noise[rng.integers(len(noise), size=len(clip))]
            parts.append(clip + _COPY_NOISE * offset + _ROW_NOISE * own)
            rows += len(clip)
        table = np.concatenate(parts)[:seconds].astype(np.float16)
        save_features(folder / f"{video:05d}.npz", table, dataclasses.replace(info, duration=seconds, video=None))
    return {}


def _index(folder: Path, weights: str | None) -> dict:
    library = Library(folder, weights, update=False)
    start = time.perf_counter()
    library.update()
    return {"seconds": time.perf_counter() - start}


def _search(folder: Path, weights: str | None) -> dict:
    keep_freed_memory()  # as the mstan command does
    library, times = Library(folder, weights), []
    for query in ("a tree", "a house", *QUERIES):
        start = time.perf_counter()
        library.search(query, min_score=0)
        times.append(time.perf_counter() - start)
    return {"median": statistics.median(times[2:]), "most": max(times[2:])}


def _agreement(folder: Path, weights: str | None) -> dict:
    """The share of the first ten hits of scoring every video that a search returns too."""
    library = Library(folder, weights)
    ours, full = (library.search_many(QUERIES, min_score=0, exhaustive=each) for each in (False, True))
    shared = [len({hit[:3] for hit in a} & {hit[:3] for hit in b}) for a, b in zip(ours, full, strict=True)]
    return {"share": sum(shared) / sum(map(len, full))}


def _cold(path: Path, weights: str | None) -> float:
    command = [sys.executable, "-m", "mstan_plugin", "locate", str(path), QUERIES[0]]
    start = time.perf_counter()
    subprocess.run([*command, *(["--checkpoint", weights] if weights else [])], check=True, capture_output=True)
    return time.perf_counter() - start


def _sets(setup: Setup) -> Iterator[tuple[str, Path, str | None]]:
    """Each library, for each model. With `--quick`, not the largest."""
    if not setup.videos:
        raise InputError("The library suites need real footage, or its SigLIP 2 features. Give --videos.")
    root = Path(os.environ.get("MSTAN_BENCHMARK_SETS", setup.folder))
    os.environ["MSTAN_CACHE"] = str(root / "cache")
    for name, (videos, seconds) in list(SETS.items())[: 2 if setup.quick else None]:
        folder = root / f"{videos}x{seconds}"
        if len(list(folder.glob("*.npz"))) < videos:
            apart(_write, folder, videos, seconds, setup.videos)
        for weights in dict.fromkeys([None, os.environ.get("MSTAN_BENCHMARK_CHECKPOINT")]):
            yield f"{name}, {'trained' if weights else 'untrained'}", folder, weights


def run(setup: Setup, only: list[str]) -> Iterator[dict]:
    start_up: dict[str | None, float] = {}
    for work, folder, weights in _sets(setup):
        indexing, warm = apart(_index, folder, weights), apart(_search, folder, weights)
        if weights not in start_up:
            start_up[weights] = _cold(find_videos(setup.videos, SUFFIXES)[0], weights)
        yield {
            "work": work,
            "update s": indexing["seconds"],
            "warm query s": warm["median"],
            "slowest s": warm["most"],
            "GB": warm["gb"],
            "cold locate s": _cold(folder, weights),
            "on one clip s": start_up[weights],
        }


def run_agreement(setup: Setup, only: list[str]) -> Iterator[dict]:
    for work, folder, weights in _sets(setup):
        yield {"work": work, "first ten shared": apart(_agreement, folder, weights)["share"]}
