"""The models against the baseline, on made-up inputs of the papers' sizes."""

import dataclasses
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from mmengine.optim import build_optim_wrapper

from mstan_plugin import GroundingInferencer
from mstan_plugin.compat.memory import keep_freed_memory
from mstan_plugin.engine.checkpoint import ModelCheckpoint, model_config
from mstan_plugin.models.spectra import Spectra

from .baseline import make_plain, plain_batch
from .common import Setup, apart, compared, made_up, seconds

DEFAULT, STAR, TRM = "ms2dtan_charades-sta_c3d", "ms2dtan-star_tacos_c3d", "trm_activitynet_c3d-pca"


class Case(NamedTuple):
    """A batch of `videos` with `rows` rows and `queries` each. A CPU's baseline takes `part` samples of it."""

    work: str
    config: str
    train: bool
    videos: int
    rows: int
    queries: int
    part: int
    words: int = 7
    options: dict | None = None


CASES = {
    "default": Case("MS-2D-TAN, 32 queries on 64 clips", DEFAULT, False, 1, 64, 32, 32),
    "one": Case("MS-2D-TAN, one query, warm", DEFAULT, False, 1, 64, 1, 1),
    "separate": Case("MS-2D-TAN, 32 queries on 32 videos", DEFAULT, False, 32, 64, 1, 8),
    "default-train": Case("MS-2D-TAN, training step of 32", DEFAULT, True, 32, 64, 1, 2),
    "star": Case("MS-2D-TAN*, 32 queries on 512 clips", STAR, False, 1, 512, 32, 4),
    "star-train": Case("MS-2D-TAN*, training step of 32", STAR, True, 32, 512, 1, 2),
    "trm": Case("TRM, 20 videos of 4 queries", TRM, False, 20, 256, 4, 3, 14),
    "trm-train": Case("TRM, training step of 20 videos", TRM, True, 20, 256, 4, 2, 14),
}
_QUICK = ("default", "one", "trm")


def _time_training(setup: Setup, cfg: Any, model: Any, batch: tuple, scale: float, warm_up: int) -> float:
    wrapper = build_optim_wrapper(model, cfg.optim_wrapper)

    def backward() -> None:
        wrapper.zero_grad()
        with setup.precision():
            loss = sum(model(*batch, mode="loss").values())
        wrapper.backward(loss)

    def step() -> None:
        backward()
        wrapper.step()

    if scale == 1:
        return seconds(step, warm_up)
    return scale * seconds(backward, warm_up) + seconds(wrapper.step)  # the update does not grow with the batch


def run_case(setup: Setup, case: Case, baseline: bool) -> dict:
    if not baseline:
        keep_freed_memory()  # as the mstan command does
    cfg = setup.config(case.config, case.options)
    model = setup.build(cfg).train(case.train)
    batch = made_up(case.videos, case.rows, cfg.data_preprocessor.width, case.queries, case.words)
    scale, notes, cpu = 1.0, [], setup.device == "cpu"
    if baseline:
        batch = plain_batch(make_plain(model), *batch)
        part = min(case.part, 4 if setup.quick else case.part)
        if cpu and part < len(batch[0]):
            scale, batch = len(batch[0]) / part, (batch[0][:part], batch[1][:part])
            notes.append(f"baseline timed on {part} and scaled")
        if cpu and case.train and cfg.model.head.context.kernel > 13:
            torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
            notes.append("with oneDNN off, whose backward pass is slower")
    slow = baseline and cpu and case.videos * case.queries > 1 and cfg.model.backbone.channels > 256
    if case.train:
        took = _time_training(setup, cfg, model, batch, scale, 0 if slow else 1)
        return {"seconds": took, "note": ", ".join(notes)}

    spectra = Spectra()

    @torch.no_grad()
    def infer() -> None:
        with setup.precision(), spectra.scope():
            model(*batch, mode="tensor" if baseline else "predict")

    if baseline:
        return {"seconds": scale * seconds(infer, 0 if slow else 1), "note": ", ".join(notes)}
    first = seconds(infer, 0, 1)  # it makes the spectra
    second = seconds(infer, 0, 1)
    return {"seconds": seconds(infer, 0, 5), "note": f"our first two calls {first:.3g} and {second:.3g} s"}


def save_untrained(setup: Setup, cfg: Any, name: str) -> str:
    model, path = setup.build(cfg), setup.folder / name
    ModelCheckpoint.save(model_config(cfg), model, path)
    return str(path)


def further_query(setup: Setup) -> dict:
    keep_freed_memory()
    cfg = setup.config(
        "mstrm-late_charades-sta_vgg", {"data_preprocessor.clip_seconds": 1.0, "data_preprocessor.clip_pool": 1}
    )
    inferencer = GroundingInferencer(weights=save_untrained(setup, cfg, "late.pth"), device=setup.device, amp=setup.amp)
    (rows,), (sample,) = made_up(1, 3600, 4096, 12)
    start = time.perf_counter()
    video, texts = inferencer.encode(rows), (query.text for query in sample.queries)
    note = f"encoding took {time.perf_counter() - start:.0f} s"
    return {"seconds": seconds(lambda: inferencer(video, next(texts)), 2, 10), "note": note}


def run(setup: Setup, only: list[str]) -> Iterator[dict]:
    for name in only or (_QUICK if setup.quick else [*CASES, "further"]):
        if name in CASES:
            yield compared(CASES[name].work, *(apart(run_case, setup, CASES[name], side) for side in (True, False)))
    if "further" in only or not (only or setup.quick):
        part = 360 if setup.device == "cpu" else 3600
        baseline = apart(
            run_case, dataclasses.replace(setup, quick=False), Case("", DEFAULT, False, 1, part, 1, 1), True
        )
        baseline |= {"seconds": baseline["seconds"] * 3600 / part, "note": f"baseline timed on {part} clips and scaled"}
        yield compared("Late MS-TRM, a further query on 1 hour", baseline, apart(further_query, setup))
