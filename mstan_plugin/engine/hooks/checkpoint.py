"""Checkpoints that survive a kill at any moment."""

import math
import os
import re
import shutil
from pathlib import Path

from mmengine.dist import barrier
from mmengine.hooks import Hook
from mmengine.runner import EpochBasedTrainLoop, Runner

from ...compat import checkpoints
from ...errors import InputError, suggest
from ...files import is_one_of, remove_abandoned, replacing
from ...registry import HOOKS
from ..work_folder import WorkFolder

_CHECKPOINT_NAME = re.compile(r"(best_.+_)?(epoch|iter)_\d+\.pth")
_SIGNS = {"greater": 1, "less": -1}


@HOOKS.register_module()
class SafeCheckpointHook(Hook):
    """Keep the last checkpoints and the best on validation.

    MMEngine's own hook deletes a checkpoint before it writes the next, and saves before it
    validates, so a kill can lose the best model or an epoch's validation. This one does neither.

    Args:
        interval: Save every this many epochs, and at the end.
        by_epoch: If false, `interval` counts steps.
        max_keep_ckpts: How many to keep besides the best; -1 keeps all.
        save_best: The validation score to choose the best by, if any. "auto" is mIoU.
        rule: Whether a "greater" score is better, or one that is "less".
        save_optimizer: If false, checkpoints are smaller and cannot be resumed.
    """

    priority = "VERY_LOW"

    def __init__(
        self,
        interval: int = 1,
        by_epoch: bool = True,
        max_keep_ckpts: int = 1,
        save_best: str | None = "mIoU",
        rule: str = "greater",
        save_optimizer: bool = True,
    ) -> None:
        if rule not in _SIGNS:
            raise InputError(f"config: the checkpoint hook has no rule {rule!r}. {suggest(rule, _SIGNS)}")
        self.interval, self.by_epoch, self.max_keep_ckpts = interval, by_epoch, max_keep_ckpts
        self.save_best = "mIoU" if save_best == "auto" else save_best
        self.sign, self.save_optimizer = _SIGNS[rule], save_optimizer
        self._training = False

    def before_train(self, runner: Runner) -> None:
        self._training = True
        barrier()  # every process must have loaded its checkpoint before any moves
        if runner.rank == 0:
            self._back_up_others(runner, WorkFolder(runner.work_dir))

    def _back_up_others(self, runner: Runner, folder: WorkFolder) -> None:
        """Leave only this run's checkpoints in the folder, so that `best_*.pth` names one file."""
        hub = runner.message_hub
        resumed = Path(runner._load_from or folder.last_checkpoint or "") if runner.iter else None
        kept = [os.path.basename(name) for name in hub.get_info("kept_ckpts", [])]
        best = os.path.basename(hub.get_info("best_ckpt", ""))
        in_place = resumed is not None and is_one_of(resumed, [folder.path / name for name in kept])
        own = [*kept, best] if in_place else []
        remove_abandoned(folder.path)
        for path in sorted(folder.path.iterdir()):
            in_use = path.name in own or is_one_of(path, filter(None, [resumed]))
            if _CHECKPOINT_NAME.fullmatch(path.name) and not in_use:
                runner.logger.info(f"An earlier run's {path.name} is now {folder.back_up(path, runner.timestamp)}")
        folder.last_checkpoint = resumed
        hub.update_info("kept_ckpts", kept if in_place else [])
        if resumed and best and not (folder.path / best).exists():
            if _CHECKPOINT_NAME.fullmatch(best) and resumed.with_name(best).is_file():
                with replacing(folder.path / best) as scratch:
                    shutil.copyfile(resumed.with_name(best), scratch)
            else:
                runner.logger.info(f"{best} is gone, so the best is chosen among the epochs to come")
                hub.pop_info("best_ckpt")
                hub.pop_info("best_score")

    def after_train(self, runner: Runner) -> None:
        self._training = False

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: object = None, outputs: object = None
    ) -> None:
        steps = runner.iter + 1
        if not isinstance(runner.train_loop, EpochBasedTrainLoop):
            if not self._will_validate(runner, steps, runner.max_iters):
                self._save(runner, runner.epoch, steps)
        elif not self.by_epoch and not self.end_of_epoch(runner.train_dataloader, batch_idx):
            self._save(runner, runner.epoch, steps)

    def after_train_epoch(self, runner: Runner) -> None:
        epochs, by_epochs = runner.epoch + 1, isinstance(runner.train_loop, EpochBasedTrainLoop)
        if by_epochs and not self._will_validate(runner, epochs, runner.max_epochs):
            self._save(runner, epochs, runner.iter)

    @staticmethod
    def _will_validate(runner: Runner, done: int, most: int) -> bool:
        loop = runner.train_loop
        return (
            runner.val_loop is not None and done >= loop.val_begin and (done % loop.val_interval == 0 or done == most)
        )

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        if self._training:
            self._save(runner, runner.epoch, runner.iter, self._is_best(runner, metrics or {}))

    def _is_best(self, runner: Runner, metrics: dict[str, float]) -> bool:
        if not self.save_best:
            return False
        if not metrics:
            raise InputError("The validation set has no annotated moments. Give as `val_ann` a file that has them.")
        if self.save_best not in metrics:
            raise InputError(f"config: save_best is {self.save_best!r}. {suggest(self.save_best, metrics)}")
        score, hub = metrics[self.save_best], runner.message_hub
        better = self.sign * score > self.sign * hub.get_info("best_score", -self.sign * math.inf)
        if not (better or hub.get_info("last_is_best")):
            return False
        hub.update_info("best_score", score)
        return True

    def _save(self, runner: Runner, epochs: int, steps: int, best: bool = False) -> None:
        """Save if it is time to, after so many epochs and steps."""
        in_epochs = self.by_epoch and isinstance(runner.train_loop, EpochBasedTrainLoop)
        name = f"epoch_{epochs}.pth" if in_epochs else f"iter_{steps}.pth"
        count = epochs if self.by_epoch else steps
        on_interval = self.interval > 0 and count > 0 and count % self.interval == 0
        at_end = epochs == runner.max_epochs if in_epochs else steps == runner.max_iters
        if runner.rank or not (best or on_interval or at_end):
            return
        folder, hub = WorkFolder(runner.work_dir), runner.message_hub
        kept = [*(old for old in hub.get_info("kept_ckpts", []) if old != name), name]
        stale = kept[: -self.max_keep_ckpts] if self.max_keep_ckpts > 0 else []
        hub.update_info("kept_ckpts", kept[len(stale) :])

        def write(name: str, resumable: bool) -> None:
            with checkpoints.safe_runner_io():
                runner.save_checkpoint(
                    str(folder.path),
                    name,
                    save_optimizer=resumable,
                    save_param_scheduler=resumable and runner.param_schedulers is not None,
                    meta={"epoch": epochs, "iter": steps},
                )

        if best:
            best_name = f"best_{self.save_best}_{name}".replace("/", "_")
            stale += [old for old in [hub.get_info("best_ckpt")] if old not in (None, best_name)]
            hub.update_info("best_ckpt", best_name)
            write(best_name, resumable=False)
            runner.logger.info(f"The best checkpoint so far is {folder.path / best_name}")
        write(name, resumable=self.save_optimizer)
        folder.last_checkpoint = folder.path / name
        for old in map(os.path.basename, stale):
            if _CHECKPOINT_NAME.fullmatch(old):
                (folder.path / old).unlink(missing_ok=True)
