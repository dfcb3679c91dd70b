"""The commands as users run them, start-up and loading included."""

import json
import os
import random
import re
import resource
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from mstan_plugin.datasets.annotations import read_annotations
from mstan_plugin.datasets.readers.records import write_lines
from mstan_plugin.features.sets import open_feature_set

from .common import WORDS, Setup, apart, compared, peak_gb, seconds
from .models import DEFAULT, Case, run_case, save_untrained

SMALL = "ms2dtan-small_custom"


def _mstan(setup: Setup, *args: object, repeats: int = 1) -> dict:
    command = [sys.executable, "-m", "mstan_plugin", *map(str, args)]
    environment = os.environ | ({"CUDA_VISIBLE_DEVICES": ""} if setup.device == "cpu" else {})
    outputs = []
    took = seconds(lambda: outputs.append(subprocess.check_output(command, text=True, env=environment)), 0, repeats)
    return {"seconds": took, "gb": peak_gb(resource.RUSAGE_CHILDREN), "output": outputs[-1]}


def _annotations(path: Path, videos: int, queries: int) -> dict[str, int]:
    """Queries on videos as long as Charades', and each video's rows."""
    rng = random.Random(0)
    rows = {f"v{i}": min(70, max(7, round(rng.gauss(30, 9)))) for i in range(videos)}
    vids = [f"v{i % videos}" for i in range(queries)]
    write_lines(path, (
        {"qid": i, "vid": vid, "query": " ".join(rng.choices(WORDS, k=7)), "duration": rows[vid],
         "relevant_windows": [[(start := rng.uniform(0, rows[vid] - 6)), start + 6]]}
        for i, vid in enumerate(vids)
    ))  # fmt: skip
    return rows


def _features(path: Path, rows: dict[str, int]) -> Path:
    values = np.random.default_rng(0).random((70, 512), np.float32)
    if path.suffix:
        with h5py.File(path, "w") as file:
            file.update({vid: values[:count] for vid, count in rows.items()})
    else:
        path.mkdir()
        for vid, count in rows.items():
            np.save(path / vid, values[:count])
    return path


def _data(setup: Setup, split: str, videos: int, queries: int) -> tuple[Path, Path, list[int], int]:
    """Annotations, features, each query's rows, and the width."""
    if setup.data:
        annotations, features = Path(setup.data[split]), Path(setup.data["features"])
    else:
        annotations = setup.folder / f"{split}.jsonl"
        features = _features(setup.folder / split, _annotations(annotations, videos, queries))
    store = open_feature_set(features)
    shapes = [store[query.vid].shape for query in read_annotations(annotations).queries]
    return annotations, features, [rows for rows, _ in shapes], shapes[0][1]


def _train(setup: Setup, annotations: Path, features: Path, *options: str) -> dict:
    """One epoch of the small model, without validation."""
    return _mstan(
        setup, "train", SMALL, "--train-ann", annotations, "--features", features, "--clip-seconds", 1,
        "--val-ann", annotations, "--work-dir", setup.folder / "work", *["--amp"] * setup.amp, "--cfg-options",
        f"model.text_backbone.vectors={setup.vectors}", "train_cfg.max_epochs=1", "train_cfg.val_begin=2", *options,
    )  # fmt: skip


def _untrained(setup: Setup, options: dict) -> dict:
    return {"path": save_untrained(setup, setup.config(DEFAULT, options), "default.pth")}


def run(setup: Setup, only: list[str]) -> Iterator[dict]:
    if not only or "test" in only:
        annotations, features, rows, width = _data(setup, "test", 311, 816)
        options: dict = {"data_preprocessor.width": width}
        baseline = apart(run_case, setup, Case("", DEFAULT, False, 4, 64, 1, 4, options=options), True)
        baseline["seconds"] *= sum(max(64, count) for count in rows) / (4 * 64)
        flags = (
            "--ann",
            annotations,
            "--features",
            features,
            "--work-dir",
            setup.folder / "work",
            *["--amp"] * setup.amp,
        )
        ours = apart(_mstan, setup, "test", DEFAULT, apart(_untrained, setup, options)["path"], *flags)
        note = {"note": "baseline timed on 4 and scaled, without loading"}
        yield compared(f"mstan test, MS-2D-TAN, {len(rows)} queries", baseline | note, ours)
    if not only or "train" in only:
        annotations, features, rows, width = _data(setup, "train", 853, 2464)
        options = {"data_preprocessor.width": width, "data_preprocessor.clip_seconds": 1.0}
        baseline = apart(run_case, setup, Case("", SMALL, True, 32, 64, 1, 32, options=options), True)
        baseline |= {
            "seconds": baseline["seconds"] * len(rows) / 32,
            "note": "baseline timed on one step and scaled, without loading",
        }
        yield compared(
            f"mstan train, small MS-2D-TAN, an epoch of {len(rows)}",
            baseline,
            apart(_train, setup, annotations, features),
        )


def run_overheads(setup: Setup, only: list[str]) -> Iterator[dict]:
    yield {"work": "mstan --help", "value": _mstan(setup, "--help", repeats=9)["seconds"], "unit": "s"}
    annotations, predictions, rng = setup.folder / "many.jsonl", setup.folder / "predictions.jsonl", random.Random(0)
    _annotations(annotations, 5000, 17_000)
    windows = ([[(start := round(rng.uniform(0, 20), 3)), start + 6.0, 0.5] for _ in range(10)] for _ in range(17_000))
    predictions.write_text(
        "".join(json.dumps({"qid": i, "pred_relevant_windows": w}) + "\n" for i, w in enumerate(windows))
    )
    took = _mstan(setup, "eval", annotations, predictions, repeats=3)["seconds"]
    yield {"work": "mstan eval, 17,000 queries", "value": took, "unit": "s"}
    rows = _annotations(annotations, 20_000, 20_000)
    for name in ("folder", "file.hdf5"):
        steps = (
            "train_dataloader.dataset.indices=960",
            "default_hooks.logger.interval=30",
            "default_hooks.progress=None",
            "log_processor.window_size=25",
        )
        output = _train(setup, annotations, _features(setup.folder / name, rows), *steps)["output"]
        step, loading = map(float, re.findall(r" time: (\S+)  data_time: (\S+)", output)[-1])
        yield {
            "work": f"Loading in a small MS-2D-TAN step, 20,000 videos in a {name}",
            "value": 100 * loading / step,
            "unit": "%",
        }
