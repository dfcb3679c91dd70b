"""Made-up inputs, timing, and a fresh process for each measurement."""

import multiprocessing
import platform
import random
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.logging import MMLogger

from mstan_plugin.config import load_config
from mstan_plugin.engine.checkpoint import build_model, model_config
from mstan_plugin.structures.query import Query
from mstan_plugin.structures.sample import Sample

_TEXT = (
    "a the person man woman dog opens closes holds throws takes puts walks runs sits drinks reads door book cup "
    "towel ball table window phone on in with from then slowly small red old chair floor room bag shoes water"
)
WORDS = _TEXT.split()


def tokenizer() -> Any:
    from transformers import DistilBertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    return DistilBertTokenizer(vocab={word: index for index, word in enumerate(words)})


@dataclass(frozen=True)
class Setup:
    folder: Path
    device: str
    quick: bool
    amp: bool
    data: dict[str, str]  # real annotations and features for the commands, if given
    videos: list[Path] = field(default_factory=list)  # real footage for extraction, if given

    @property
    def vectors(self) -> str:
        path = self.folder / "words.txt"
        if not path.exists():
            numbers = np.random.default_rng(0).normal(size=(len(WORDS), 300)).round(4)
            path.write_text("".join(f"{w} {' '.join(map(str, row))}\n" for w, row in zip(WORDS, numbers, strict=True)))
        return str(path)

    @property
    def bert(self) -> str:
        """DistilBERT with random weights, so that nothing is downloaded."""
        from transformers import DistilBertConfig, DistilBertModel

        path = self.folder / "bert"
        if not path.exists():
            DistilBertModel(DistilBertConfig()).save_pretrained(path)
            tokenizer().save_pretrained(path)
        return str(path)

    def config(self, name: str, options: dict | None = None) -> Any:
        cfg = load_config(name, options)
        if cfg.model.text_backbone.type == "GloveLSTM":
            cfg.model.text_backbone.vectors = self.vectors
        else:
            cfg.model.text_backbone.name = self.bert
        return cfg

    def build(self, cfg: Any) -> Any:
        torch.manual_seed(0)
        return build_model(model_config(cfg)).to(self.device)

    def precision(self) -> torch.autocast:
        return torch.autocast(torch.device(self.device).type, torch.bfloat16, self.amp)


def processor(device: str) -> str:
    if device != "cpu":
        return torch.cuda.get_device_name(device)
    return torch.cpu.get_capabilities()["cpu_name"] if hasattr(torch.cpu, "get_capabilities") else platform.processor()


def made_up(
    videos: int, rows: int, width: int, queries: int, words: int = 7, seed: int = 0
) -> tuple[list, list[Sample]]:
    """Random features at a row a second, and random sentences with four phrases each."""
    rng, samples = random.Random(seed), []
    for video in range(videos):
        asked = []
        for query in range(queries):
            text, start = rng.choices(WORDS, k=words), rng.uniform(0, 0.7 * rows)
            phrases = tuple(" ".join(text[i * words // 4 : (i + 1) * words // 4]) for i in range(4))
            window = (start, start + rng.uniform(0.1, 0.3) * rows)
            asked.append(Query(f"v{video}-{query}", f"v{video}", " ".join(text), rows, (window,), phrases))
        samples.append(Sample(f"v{video}", rows, tuple(asked)))
    return list(np.random.default_rng(seed).random((videos, rows, width), np.float32)), samples


def seconds(work: Callable[[], Any], warm_up: int = 1, repeats: int = 3, enough: float = 10.0) -> float:
    """The median time of `work`. Repeats stop once they have taken `enough` seconds."""
    times: list[float] = []
    for run in range(warm_up + repeats):
        start = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        if run >= warm_up:
            times.append(time.perf_counter() - start)
        if sum(times) > enough:
            break
    return statistics.median(times)


def peak_gb(who: int = resource.RUSAGE_SELF) -> float:
    if torch.cuda.is_initialized():
        return torch.cuda.max_memory_allocated() / 1e9
    return resource.getrusage(who).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def _measured(function: Callable[..., dict], *args: Any) -> dict:
    torch.backends.cudnn.benchmark = True
    MMLogger.get_instance("benchmark", log_level="ERROR")  # it would print into the JSON
    result = function(*args)
    return {"gb": peak_gb(), **result}


def apart(function: Callable[..., dict], *args: Any) -> dict:
    """Run in a new process, so that the peak of memory is this function's alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_measured, function, *args).result()


def compared(work: str, baseline: dict, ours: dict) -> dict:
    return {
        "work": work,
        "baseline s": baseline["seconds"],
        "ours s": ours["seconds"],
        "ratio": baseline["seconds"] / ours["seconds"],
        "baseline GB": baseline["gb"],
        "ours GB": ours["gb"],
        "note": "; ".join(filter(None, [baseline.get("note"), ours.get("note")])),
    }
