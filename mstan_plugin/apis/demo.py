"""The whole way on synthetic videos: video files, features, training, and a located moment."""

import os
from pathlib import Path
from typing import NamedTuple

from ..config import shipped_configs
from ..datasets import synthetic
from ..datasets.annotations import read_annotations
from ..errors import InputError
from ..evaluation import analysis, protocol
from ..files import PathLike
from ..visualization.visualizer import save_image
from . import runs
from .extraction import extract
from .inferencer import GroundingInferencer

_CONFIG = "mstrm-small_custom"
_SHOWN = ("R1@0.3", "R1@0.5", "R1@0.7", "mIoU")
_BRIEF = {"default_hooks.progress": {"type": "ProgressHook", "brief": True}}  # so that all of it fits on a screen


class DemoResult(NamedTuple):
    scores: dict[str, dict[str, float]]
    example: str


def prepare(data: Path, videos: int, seconds: float = 24, longest: float = 6) -> None:
    """Write the synthetic set and its features. See `synthetic.make_dataset`."""
    synthetic.make_dataset(data, videos, seconds, longest)
    extract(data / "videos", "pixels", data / "features", "cpu")


def train_on(data: Path, name: str, work_dir: PathLike, options: dict) -> Path:
    """Train a shipped config on the synthetic set, with an LSTM over its random word vectors for text."""
    words = {"_delete_": True, "type": "GloveLSTM", "vectors": os.path.abspath(data / "words.txt"), "layers": 1}
    options = {
        "model.text_backbone": words,
        "test_dataloader.dataset.ann_file": os.path.abspath(data / "test.jsonl"),
    } | options
    annotations = data / "train.jsonl", data / "val.jsonl"
    config = shipped_configs()[name]
    return runs.train(config, *annotations, features=data / "features", work_dir=work_dir, cfg_options=options)


def run_demo(work_dir: PathLike, videos: int, epochs: int) -> DemoResult:
    root = Path(work_dir)
    data = root / "synthetic"
    if data.exists() and not (data / ".made-by-demo").exists():
        raise InputError(f"{data}: already exists, and the demo would overwrite it. Give another --work-dir.")
    data.mkdir(parents=True, exist_ok=True)
    (data / ".made-by-demo").touch()
    print(f"Making synthetic videos and their features in {data}", flush=True)
    with runs.subnormals_flushed():
        prepare(data, videos)
        # Augmentation pays only over more epochs than these.
        checkpoint = train_on(
            data, _CONFIG, root, {"train_cfg.max_epochs": epochs, "model.augmentation": None} | _BRIEF
        )
    trained = runs.test(root / f"{_CONFIG}.py", checkpoint, cfg_options={"log_level": "WARNING"})

    train, test = (read_annotations(data / f"{part}.jsonl").queries for part in ("train", "test"))
    guess = analysis.best_fixed_window(train)
    blind = protocol.summarise(protocol.per_query([query.windows for query in test], [[guess]] * len(test)))
    scores = {"MS-TRM": trained, "Blind: always {:g} to {:g} s".format(*guess): blind}

    query = next((query for query in test if "then" in query.text and "blinks" not in query.text), test[0])
    video, picture = data / "videos" / f"{query.vid}.mp4", root / "prediction.png"
    found = GroundingInferencer(weights=checkpoint)(video, query.text, return_vis=True)
    save_image(found["visualization"][0], picture)
    best = found["predictions"][0]["pred_relevant_windows"][0]
    example = (
        f'mstan locate {video} "{query.text}" --checkpoint {checkpoint}\n'
        "  finds {:g} to {:g} s; the true moment is {:g} to {:g} s.\n".format(*best[:2], *query.windows[0])
    )
    shown = {name: {key: values[key] for key in _SHOWN} for name, values in scores.items()}
    return DemoResult(shown, f"{example}  Its picture is {picture}")
