"""Checkpoints that survive a kill at any moment."""

import os
import re
from pathlib import Path

from mmengine.hooks import Hook
from mmengine.runner import Runner

from ..errors import InputError, suggest
from ..files import replacing
from ..registry import HOOKS

_OURS = re.compile(r"(best_.+_)?epoch_\d+\.pth")


@HOOKS.register_module()
class SafeCheckpointHook(Hook):
    """Keep the last checkpoints and the best on validation.

    MMEngine's own hook deletes a checkpoint before it writes the next, and saves before it
    validates, so a kill can lose the best model or an epoch's validation. This one does neither.

    Args:
        interval: Save every this many epochs, and at the end.
        max_keep_ckpts: How many to keep besides the best; -1 keeps all.
        save_best: The validation score to maximise, if any.
    """

    priority = "VERY_LOW"

    def __init__(self, interval: int = 1, max_keep_ckpts: int = 1, save_best: str | None = "mIoU") -> None:
        self.interval, self.max_keep_ckpts, self.save_best = interval, max_keep_ckpts, save_best
        self._training = False

    def before_train(self, runner: Runner) -> None:
        self._training = True
        folder = Path(runner.work_dir)
        if runner.rank:
            return
        for scratch in folder.glob(".partial-*"):
            scratch.unlink()
        # `best_*.pth` must name this run's best alone, and an earlier run must not be overwritten.
        best = runner.message_hub.get_info("best_ckpt")
        for path in sorted(folder.iterdir()):
            match = _OURS.fullmatch(path.name)
            if match and (runner.epoch == 0 or (match[1] and path.name != best and (folder / str(best)).exists())):
                aside = folder / f"before_{runner.timestamp}" / path.name
                aside.parent.mkdir(exist_ok=True)
                runner.logger.info(f"Moving an earlier run's {path.name} to {aside.parent}")
                path.rename(aside)
        if runner.epoch == 0:
            (folder / "last_checkpoint").unlink(missing_ok=True)

    def after_train(self, runner: Runner) -> None:
        self._training = False

    def after_train_epoch(self, runner: Runner) -> None:
        loop, epoch = runner.train_loop, runner.epoch + 1
        due = epoch >= loop.val_begin and (epoch % loop.val_interval == 0 or epoch == loop.max_epochs)
        if runner.val_loop is None or not due:
            self._save(runner, epoch, best=False)

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        if not self._training:
            return
        best, metrics = False, metrics or {}
        if self.save_best:
            if not metrics:
                raise InputError("The validation set has no annotated moments. Give --val-ann a file that has them.")
            if self.save_best not in metrics:
                raise InputError(f"config: save_best is {self.save_best!r}. {suggest(self.save_best, metrics)}")
            if best := metrics[self.save_best] > runner.message_hub.get_info("best_score", -float("inf")):
                runner.message_hub.update_info("best_score", metrics[self.save_best])
        self._save(runner, runner.epoch, best)

    def _save(self, runner: Runner, epoch: int, best: bool) -> None:
        if runner.rank or not (best or epoch % self.interval == 0 or epoch == runner.max_epochs):
            return
        folder, hub, name = Path(runner.work_dir), runner.message_hub, f"epoch_{epoch}.pth"
        kept = [*hub.get_info("kept_ckpts", []), name]
        stale = kept[: -self.max_keep_ckpts] if self.max_keep_ckpts > 0 else []
        hub.update_info("kept_ckpts", kept[len(stale) :])
        meta = {"epoch": epoch, "iter": runner.iter}
        if best:
            stale += filter(None, [hub.get_info("best_ckpt")])
            best_name = f"best_{self.save_best}_{name}".replace("/", "_")
            hub.update_info("best_ckpt", best_name)
            runner.save_checkpoint(
                str(folder), best_name, save_optimizer=False, save_param_scheduler=False, meta=dict(meta)
            )
            runner.logger.info(f"The best checkpoint so far is {folder / best_name}")
        runner.save_checkpoint(str(folder), name, save_param_scheduler=runner.param_schedulers is not None, meta=meta)
        with replacing(folder / "last_checkpoint") as scratch:
            scratch.write_text(os.path.abspath(folder / name))
        for old in stale:
            (folder / os.path.basename(old)).unlink(missing_ok=True)
