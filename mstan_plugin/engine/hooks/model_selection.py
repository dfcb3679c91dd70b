"""Choosing between the trained and the untrained model, so that labels never hurt."""

from collections.abc import Sequence

import numpy as np
from mmengine.dist import broadcast_object_list
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...evaluation import analysis, protocol
from ...registry import HOOKS
from ...structures.query import Query
from ..cross_validation import cross_validate
from ..runner_state import loop_queries, set_trust, unwrapped_model
from .progress import MAIN_SCORES

_TRUSTS = (0.0, 0.25, 0.5, 1.0)
_MAX_TO_CROSS_VALIDATE = 1000  # training queries; past them it takes long, and training has always paid
Comparison = dict[str, dict[str, float]]


def _main_scores(scores: dict[str, float]) -> dict[str, float]:
    return {name: scores[name] for name in MAIN_SCORES}


def _fixed_guess(train: Sequence[Query], val: Sequence[Query]) -> Comparison:
    guess = analysis.best_fixed_window(train)
    scores = protocol.per_query([query.windows for query in val], [[guess]] * len(val))
    return {"Always {:g} to {:g} s".format(*guess): _main_scores(protocol.summarise(scores))}


def choose_trust(ious: dict[float, np.ndarray]) -> float:
    """The best trust, of those that beat none by more than a standard error."""
    gains = {trust: values - ious[0.0] for trust, values in ious.items()}
    clear = [trust for trust, gain in gains.items() if gain.mean() > gain.std() / len(gain) ** 0.5]
    return max(clear, key=lambda trust: gains[trust].mean(), default=0.0)


def _validate_untrained(runner: Runner) -> Comparison:
    """As epoch 0, which the checkpoint hook saves as the best so far."""
    set_trust(runner, 0.0)
    metrics = runner.val_loop.run()
    set_trust(runner, 1.0)
    return {"No training": _main_scores(metrics)} if "mIoU" in metrics else {}


def _cross_validate_trust(runner: Runner) -> Comparison:
    shared = [cross_validate(runner, _TRUSTS)]
    broadcast_object_list(shared)  # each process's weight average has buffers of its own, and the first is saved
    (scores,) = shared
    trust = choose_trust({trust: each["mIoU"] for trust, each in scores.items()})
    set_trust(runner, trust)
    runner.logger.info(f"Cross-validation on {len(scores[trust]['mIoU'])} queries trusts training by {trust:g}")
    rows = {"Trained (cross-validated)": scores[trust], "No training": scores[0.0]}
    return {name: _main_scores(protocol.summarise(each)) for name, each in rows.items()}


@HOOKS.register_module()
class ChoosingHook(Hook):
    """Lets the untrained model compete for the best checkpoint, and compares the result with it and a fixed guess.

    Args:
        enough: Fewer validation queries than this choose nothing. The last epoch is then the best, and
            cross-validation chooses how far to trust it.
    """

    priority = "ABOVE_NORMAL"  # folds copy the model before other hooks freeze or reweight it for the first epoch

    def __init__(self, enough: int = 100) -> None:
        self.enough, self._training = enough, False

    def before_train_epoch(self, runner: Runner) -> None:
        if runner.iter == 0 and runner.val_loop:
            runner.message_hub.update_info("comparison", self._compare(runner))
        self._training = True

    def _compare(self, runner: Runner) -> Comparison:
        train = [query for query in loop_queries(runner.train_loop) if query.windows]
        val = [query for query in loop_queries(runner.val_loop) if query.windows]
        if not (train and val):
            return {}
        few = len(val) < self.enough and len(train) <= _MAX_TO_CROSS_VALIDATE
        runner.message_hub.update_info("last_is_best", few)
        if not unwrapped_model(runner).zero_shot:
            return _fixed_guess(train, val)
        if not few:
            return _validate_untrained(runner) | _fixed_guess(train, val)
        if len({query.vid for query in train + val}) < 2:
            set_trust(runner, 0.0)  # nothing could show that one video's labels help on another
            return _fixed_guess(train, val)
        return _cross_validate_trust(runner) | _fixed_guess(train, train + val)

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        hub = runner.message_hub
        rows = hub.get_info("comparison") if self._training else None
        if rows and metrics and "mIoU" in metrics and "Trained (cross-validated)" not in rows:
            others = {name: row for name, row in rows.items() if name != "Trained"}
            if hub.get_info("last_is_best") or metrics["mIoU"] > rows.get("Trained", {"mIoU": -1})["mIoU"]:
                hub.update_info("comparison", {"Trained": _main_scores(metrics)} | others)

    def after_train(self, runner: Runner) -> None:
        self._training = False
        for name, row in runner.message_hub.get_info("comparison", {}).items():
            runner.logger.info(f"{name}: " + ", ".join(f"{key} {value:.1f}" for key, value in row.items()))
