"""Time and memory against a video's length: the paper's Figure 4, and videos of hours."""

from collections.abc import Iterator
from pathlib import Path

import torch
from matplotlib.figure import Figure

from mstan_plugin import GroundingInferencer
from mstan_plugin.compat.memory import keep_freed_memory

from .common import Setup, apart, made_up, peak_gb, seconds
from .models import save_untrained

_LAYOUTS = ("dense single-scale", "sparse single-scale", "sparse multi-scale")


def _one_map(setup: Setup, layout: str, clips: int) -> dict:
    """One query, on maps that all reach moments of the whole video."""
    neck: dict = {"scales": 1, "anchors": clips} if layout == _LAYOUTS[0] else {"scales": (clips // 8).bit_length()}
    neck |= {"type": "SingleScaleNeck", "columns": "duration"} if layout == _LAYOUTS[1] else {}
    options = {"model.time_axis.clips": clips, "data_preprocessor.width": 512, "model.neck": neck}
    model = setup.build(setup.config("ms2dtan-small_custom", options)).eval()
    batch, before = made_up(1, clips, 512, 1), peak_gb()
    with torch.no_grad(), setup.precision():
        return {"seconds": seconds(lambda: model(*batch, mode="predict"), 3, 5, 3), "gb": peak_gb() - before}


def run_maps(setup: Setup, only: list[str]) -> Iterator[dict]:
    for layout in _LAYOUTS:
        for clips in (32, 64, 128, 256, 512):
            result = apart(_one_map, setup, layout, clips)
            yield {"work": layout, "clips": clips, "ms": 1000 * result["seconds"], "MB": 1000 * result["gb"]}


def draw_maps(rows: list[dict], path: Path) -> None:
    figure = Figure((9, 3.4), layout="constrained")
    for axes, key, label in zip(
        figure.subplots(1, 2), ("ms", "MB"), ("time (ms)", "memory beyond the model (MB)"), strict=True
    ):
        for layout in _LAYOUTS:
            axes.loglog(
                *zip(*((r["clips"], r[key]) for r in rows if r["work"] == layout), strict=True), "o-", label=layout
            )
        ticks = sorted({row["clips"] for row in rows})
        axes.set(xlabel="N (clips)", ylabel=label, xticks=ticks, xticklabels=ticks)
        axes.set_xticks([], minor=True)
    axes.legend()
    figure.savefig(path, dpi=90)


def _one_video(setup: Setup, checkpoint: str, minutes: int) -> dict:
    keep_freed_memory()  # as the mstan command does
    inferencer = GroundingInferencer(weights=checkpoint, device=setup.device, amp=setup.amp)
    (rows,), _ = made_up(1, 60 * minutes, 512, 1)
    inferencer(rows[:64], "warm up")
    before = peak_gb()
    return {"seconds": seconds(lambda: inferencer(rows, "a person opens the door"), 1, 3), "gb": peak_gb() - before}


def _small(setup: Setup) -> dict:
    cfg = setup.config("ms2dtan-small_custom", {"data_preprocessor.width": 512, "data_preprocessor.clip_seconds": 1.0})
    return {"path": save_untrained(setup, cfg, "small.pth")}


def run_long(setup: Setup, only: list[str]) -> Iterator[dict]:
    checkpoint = apart(_small, setup)["path"]
    for minutes in (18, 180, 720):
        result = apart(_one_video, setup, checkpoint, minutes)
        yield {
            "work": f"Small MS-2D-TAN, one query on {minutes} minutes",
            "s": result["seconds"],
            "features MB": minutes * 60 * 512 * 4 / 1e6,
            "further MB": 1000 * result["gb"],
        }
