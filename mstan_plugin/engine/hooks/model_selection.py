"""Making sure that labels never hurt, and saying what they gave."""

import copy
import random
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmengine.dataset import pseudo_collate
from mmengine.hooks import Hook
from mmengine.optim import build_optim_wrapper
from mmengine.runner import Runner

from ... import progress
from ...evaluation import analysis, protocol
from ...registry import HOOKS
from ...structures.query import Query
from ..runner_state import loop_datasets, set_trust, unwrapped_model

_SHOWN = ("R1@0.5", "R1@0.7", "mIoU")
_TRUSTS = (0.0, 0.25, 0.5, 1.0)
_FOLDS = 4
_MOST_TO_CROSS_VALIDATE = 1000  # training queries; past them it takes long, and training has always paid
PerQuery = dict[str, np.ndarray]


def _shown(scores: dict[str, float]) -> dict[str, float]:
    return {name: scores[name] for name in _SHOWN}


def _fixed_guess(labels: Sequence[Query], asked: Sequence[Query]) -> dict[str, dict[str, float]]:
    guess = analysis.best_fixed_window(labels)
    scores = protocol.per_query([query.windows for query in asked], [[guess]] * len(asked))
    return {"Always {:g} to {:g} s".format(*guess): _shown(protocol.summarise(scores))}


def _trained_on(items: list[dict], runner: Runner) -> Any:
    """A copy of the model as it stands, after the run's epochs on these items."""
    original, size = unwrapped_model(runner), runner.cfg.train_dataloader.batch_size
    frozen = {id(weight): weight for weight in original.parameters() if not weight.requires_grad}
    model = copy.deepcopy(original, frozen).train()
    wrapper, order = build_optim_wrapper(model, runner.cfg.optim_wrapper), random.Random(runner.seed)
    for _ in range(runner.max_epochs):
        shuffled = order.sample(items, len(items))
        for first in range(0, len(items), size):
            model.train_step(pseudo_collate(shuffled[first : first + size]), wrapper)
    return model.eval()


def cross_validate(items: list[dict], runner: Runner) -> tuple[list[Query], dict[float, PerQuery]]:
    """The queries, and for each trust their scores by a model that has not seen their video."""
    vids = list(dict.fromkeys(item["data_samples"].vid for item in items))
    folds = {vid: place * _FOLDS // len(vids) for place, vid in enumerate(vids)}  # neighbours are often alike
    queries: list[Query] = []
    found: dict[float, list] = {trust: [] for trust in _TRUSTS}
    with progress.bars(runner.rank == 0) as bars:
        for fold in bars.track(sorted(set(folds.values())), description="cross-validation"):
            model = _trained_on([item for item in items if folds[item["data_samples"].vid] != fold], runner)
            held_out = [item for item in items if folds[item["data_samples"].vid] == fold]
            queries += [query for item in held_out for query in item["data_samples"].queries]
            for trust, windows in found.items():
                model.trust.fill_(trust)
                with torch.no_grad():
                    results = [result for item in held_out for result in model.val_step(pseudo_collate([item]))]
                windows += [line["pred_relevant_windows"] for result in results for line in result.predictions]
    truths = [query.windows for query in queries]
    return queries, {trust: protocol.per_query(truths, windows) for trust, windows in found.items()}


def choose_trust(ious: dict[float, np.ndarray]) -> float:
    """The best trust, of those that beat none by more than a standard error."""
    gains = {trust: values - ious[0.0] for trust, values in ious.items()}
    clear = [trust for trust, gain in gains.items() if gain.mean() > gain.std() / len(gain) ** 0.5]
    return max(clear, key=lambda trust: gains[trust].mean(), default=0.0)


@HOOKS.register_module()
class ChoosingHook(Hook):
    """Lets the untrained model compete for the best checkpoint, and compares the result with it and a fixed guess.

    Args:
        enough: Fewer validation queries than this choose nothing. The last epoch is then the best, and
            cross-validation chooses how far to trust it.
    """

    priority = "LOW"

    def __init__(self, enough: int = 100) -> None:
        self.enough, self._training = enough, False

    def before_train_epoch(self, runner: Runner) -> None:
        if runner.iter == 0 and runner.val_loop:
            runner.message_hub.update_info("comparison", self._compare(runner))
        self._training = True

    def _compare(self, runner: Runner) -> dict[str, dict[str, float]]:
        model, (train, val) = unwrapped_model(runner), map(loop_datasets, (runner.train_loop, runner.val_loop))
        labels, asked = ([query for each in part for query in each.queries if query.windows] for part in (train, val))
        if not (labels and asked):
            return {}
        few = len(asked) < self.enough and len(labels) <= _MOST_TO_CROSS_VALIDATE
        runner.message_hub.update_info("last_is_best", few)
        if not model.zero_shot:
            return _fixed_guess(labels, asked)
        if not few:
            set_trust(runner, 0.0)
            untrained = runner.val_loop.run()
            set_trust(runner, 1.0)
            return ({"No training": _shown(untrained)} if "mIoU" in untrained else {}) | _fixed_guess(labels, asked)
        items = [dataset[index] for dataset in train + val for index in range(len(dataset))]
        if len({item["data_samples"].vid for item in items}) < 2:
            set_trust(runner, 0.0)  # nothing could show that one video's labels help on another
            return _fixed_guess(labels, asked)
        asked, scores = cross_validate(items, runner)
        set_trust(runner, choose_trust({trust: each["mIoU"] for trust, each in scores.items()}))
        runner.logger.info(f"Cross-validation on {len(asked)} queries trusts training by {model.trust:g}")
        rows = {"Trained (cross-validated)": scores[float(model.trust)], "No training": scores[0.0]}
        return {name: _shown(protocol.summarise(each)) for name, each in rows.items()} | _fixed_guess(labels, asked)

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        hub = runner.message_hub
        rows = hub.get_info("comparison") if self._training else None
        if rows and metrics and "mIoU" in metrics and "Trained (cross-validated)" not in rows:
            others = {name: row for name, row in rows.items() if name != "Trained"}
            if hub.get_info("last_is_best") or metrics["mIoU"] > rows.get("Trained", {"mIoU": -1})["mIoU"]:
                hub.update_info("comparison", {"Trained": _shown(metrics)} | others)

    def after_train(self, runner: Runner) -> None:
        self._training = False
        for name, row in runner.message_hub.get_info("comparison", {}).items():
            runner.logger.info(f"{name}: " + ", ".join(f"{key} {value:.1f}" for key, value in row.items()))
