"""A run as its terminal shows it: one bar, and a short row for each epoch. The full lines are in the log file."""

import logging
import math
import time
from collections.abc import Iterable, Mapping
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import EpochBasedTrainLoop, Runner
from rich.progress import Progress

from ... import progress
from ...registry import HOOKS
from .. import run_summary

MAIN_SCORES = ("R1@0.5", "R1@0.7", "mIoU")
_MAX_SCORES = 6


def quiet_console(logger: logging.Logger) -> None:
    """Let only warnings through to the terminal, unless the log level asks for debugging."""
    for handler in logger.handlers:
        if not isinstance(handler, logging.FileHandler) and handler.level == logging.INFO:
            handler.setLevel(logging.WARNING)


def _score_cells(metrics: Mapping[str, Any]) -> dict[str, str]:
    numbers = {name: value for name, value in metrics.items() if isinstance(value, int | float)}
    usual = [name for name in numbers if name.endswith(MAIN_SCORES) and "phrase/" not in name]
    return {name: f"{numbers[name]:.2f}" for name in (usual or list(numbers))[:_MAX_SCORES]}


def _aligned(cells: Iterable[str], columns: Iterable[str]) -> str:
    return "  ".join(cell.rjust(max(6, len(column))) for cell, column in zip(cells, columns, strict=True))


@HOOKS.register_module()
class ProgressHook(Hook):
    """Shows a run's course. Our Runner adds it as `default_hooks.progress`, which None takes away.

    Args:
        brief: Leave out what comes before and after the rows of training.
    """

    priority = "LOWEST"  # by then the checkpoint hook has chosen the best

    def __init__(self, brief: bool = False) -> None:
        self.brief, self._visible, self._training = brief, False, False
        self._bar: Progress | None = None
        self._columns: list[str] = []
        self._losses: list[float] = []
        self._last_row, self._best, self._start_time = -1, None, 0.0

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = None

    def _advance(self, description: str, done: int, total: int) -> None:
        # The bar starts with the first step, since what comes before has bars of its own.
        if self._bar is None:
            self._bar = progress.bars(self._visible)
            self._bar.speed_estimate_period = math.inf  # so that the estimate holds the validations too
            self._bar.add_task(description, total=total, completed=done)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=description, completed=done)

    def _print(self, *lines: str) -> None:
        if not (self._visible and lines):
            return
        if self._bar:
            self._bar.stop()
        print(*lines, sep="\n", flush=True)
        if self._bar:
            self._bar.start()

    def _print_detail(self, *lines: str) -> None:
        if not self.brief:
            self._print(*lines)

    def _introduce(self, runner: Runner, loops: dict[str, Any]) -> None:
        lines = [*run_summary.dataset_sizes(loops), run_summary.model_line(runner)]
        for line in lines:
            runner.logger.info(line)
        self._print_detail(*run_summary.annotation_notes(loops), *lines, f"The full log is {runner.logger.log_file}")

    def before_run(self, runner: Runner) -> None:
        quiet_console(runner.logger)
        self._visible = runner.rank == 0 and any(handler.level <= logging.INFO for handler in runner.logger.handlers)

    def before_train(self, runner: Runner) -> None:
        self._introduce(runner, {"Training": runner.train_loop, "Validation": runner.val_loop})
        self._training, self._start_time, self._best = True, time.monotonic(), runner.message_hub.get_info("best_ckpt")
        if runner.iter:
            self._print_detail(f"Resumed after epoch {runner.epoch}, step {runner.iter:,}")

    def on_note(self, runner: Runner, note: str) -> None:
        self._print(note)

    def before_train_epoch(self, runner: Runner) -> None:
        self._row_without_validation(runner)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        by_epoch = isinstance(runner.train_loop, EpochBasedTrainLoop)
        label = f"epoch {runner.epoch + 1} of {runner.max_epochs}" if by_epoch else "training"
        self._advance(label, runner.iter, runner.max_iters)

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self._losses.append(float(outputs["loss"].detach()))

    def before_val_epoch(self, runner: Runner) -> None:
        if self._bar:
            self._advance("validating", runner.iter, runner.max_iters)

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        if self._training and runner.iter != self._last_row:
            self._row(runner, _score_cells(metrics or {}))

    def _row_without_validation(self, runner: Runner) -> None:
        if self._losses:
            self._row(runner, dict.fromkeys(self._columns[2:-1], ""))

    def _row(self, runner: Runner, scores: dict[str, str]) -> None:
        by_epoch, best = isinstance(runner.train_loop, EpochBasedTrainLoop), runner.message_hub.get_info("best_ckpt")
        minutes, seconds = divmod(round(time.monotonic() - self._start_time), 60)
        cells = {"epoch": str(runner.epoch)} if by_epoch else {"step": str(runner.iter)}
        cells["loss"] = f"{sum(self._losses) / len(self._losses):#.4g}" if self._losses else ""
        cells |= scores | {"time": f"{minutes}:{seconds:02d}"}
        header = [] if list(cells) == self._columns else [_aligned(cells, cells)]
        self._print(*header, _aligned(cells.values(), cells) + ("" if best == self._best else "  best"))
        self._columns, self._losses, self._last_row, self._best = list(cells), [], runner.iter, best

    def after_train(self, runner: Runner) -> None:
        self.close()
        self._row_without_validation(runner)
        self._training = False
        if rows := runner.message_hub.get_info("comparison"):
            names = list(dict.fromkeys(name for scores in rows.values() for name in scores))
            width = max(map(len, rows))
            self._print_detail("", f"{'':{width}}  {_aligned(names, names)}")
            for label, scores in rows.items():
                cells = (f"{scores[name]:.2f}" if name in scores else "" for name in names)
                self._print_detail(f"{label:{width}}  {_aligned(cells, names)}")

    def before_test(self, runner: Runner) -> None:
        self._introduce(runner, {"Test": runner.test_loop})

    def before_test_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        self._advance("testing", batch_idx, len(runner.test_dataloader))

    def after_test(self, runner: Runner) -> None:
        self.close()
        parts = *runner.test_evaluator.metrics, *runner.hooks
        self._print(*(note for part in parts for note in getattr(part, "notes", ())))
