"""Extraction with a random SigLIP: against the model alone on a CPU, and decoding alone on a GPU."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
import torch

from mstan_plugin.compat.memory import keep_freed_memory
from mstan_plugin.extraction import pipeline
from mstan_plugin.extraction.presets import build_extractor, choose_recipe
from mstan_plugin.video.writer import write_video

from .common import Setup, apart, compared, seconds, tokenizer


def _model(setup: Setup) -> dict:
    import transformers as hf

    folder = setup.folder / "siglip"
    hf.SiglipModel(hf.SiglipConfig(text_config={"num_hidden_layers": 1, "vocab_size": 50_000})).save_pretrained(folder)
    hf.SiglipProcessor(hf.SiglipImageProcessorPil(), tokenizer()).save_pretrained(folder)
    return {"path": str(folder)}


def _busy_video(setup: Setup) -> Path:
    """Ten seconds of 1080p, in which every pixel moves."""
    pattern = np.random.default_rng(0).integers(255, size=(68, 120, 3), dtype=np.uint8).repeat(16, 0).repeat(16, 1)
    write_video(setup.folder / "busy.mp4", (np.roll(pattern[:1080], 3 * i, 1) for i in range(300)), 30)
    return setup.folder / "busy.mp4"


def _extracting(setup: Setup, model: str, paths: list[Path]) -> dict:
    keep_freed_memory()  # as the mstan command does
    extractor, _ = build_extractor(choose_recipe(model), setup.device)
    batch = torch.zeros(extractor.rows_at_once, 3, 224, 224)
    pipeline.run(extractor, {"pixel_values": batch}, torch.device(setup.device))
    start = time.perf_counter()
    results = [result for _, result in pipeline.extract(extractor, paths, setup.device, lambda *_: None)]
    rows = sum(len(result.rows) for result in results if isinstance(result, pipeline.Extracted))
    return {"seconds": time.perf_counter() - start, "rows": rows}


@torch.no_grad()
def _model_alone(model: str, rows: int) -> dict:
    from transformers import AutoModel

    encode, frames = AutoModel.from_pretrained(model).get_image_features, torch.randn(8, 3, 224, 224)
    took = seconds(lambda: encode(pixel_values=frames), 1, 5) * rows / len(frames)
    return {"seconds": took, "note": "baseline is transformers in fp32 on ready frames, timed on 8 and scaled"}


def _decoding_alone(paths: list[Path]) -> dict:
    def decode(path: Path) -> None:
        with av.open(str(path)) as container:
            for _ in container.decode(video=0):
                pass

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return {"seconds": seconds(lambda: list(pool.map(decode, paths)), 0, 1), "note": "baseline only decodes"}


def run(setup: Setup, only: list[str]) -> Iterator[dict]:
    model, on_cpu = apart(_model, setup)["path"], setup.device == "cpu"
    paths = setup.videos or [_busy_video(setup)] * (6 if on_cpu else 8 * (os.cpu_count() or 1))
    ours = apart(_extracting, setup, model, paths)
    baseline = apart(_model_alone, model, ours["rows"]) if on_cpu else apart(_decoding_alone, paths)
    yield compared(f"Extraction of {ours['rows']} frames" + ("" if setup.videos else " of 1080p"), baseline, ours)
