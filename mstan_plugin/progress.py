"""How far work on videos has come, and showing that. Bars show only in a terminal, and vanish when they are done."""

import contextlib
import datetime
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import rich.progress
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, ProgressColumn, TextColumn, TimeRemainingColumn

_LOG_SECONDS = 10


class Progress(NamedTuple):
    """The state of an extraction, or of a library's update.

    Attributes:
        stage: "reading" files, "extracting" their features, or "transcribing" them.
        path: The file at hand.
        done, total: The files that are finished, and all that need work.
        fraction: Of this stage, from 0 to 1.
        seconds_left: Of this stage, once that can be told.
    """

    stage: str
    path: Path
    done: int
    total: int
    fraction: float
    seconds_left: float | None

    def __str__(self) -> str:
        line = f"{self.stage} {self.path.name}: {self.fraction:.0%}, {self.done:,} of {self.total:,} videos done"
        if self.seconds_left is None:
            return line
        return f"{line}, about {datetime.timedelta(seconds=round(self.seconds_left))} left"


OnProgress = Callable[[Progress], None]  # it may raise, to stop the work


class Estimate:
    """The time left, from the pace since the first step. What came before that is loading."""

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None

    def __call__(self, fraction: float) -> float | None:
        self._first = began, at = self._first or (time.monotonic(), fraction)
        spent = time.monotonic() - began
        return spent * (1 - fraction) / (fraction - at) if fraction > at and spent > 1 else None


def bars(show: bool = True, *columns: ProgressColumn) -> rich.progress.Progress:
    label, console = TextColumn("{task.description}", markup=False), Console(stderr=True)
    columns = (*columns, label) if columns else (label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    hidden = not (show and console.is_terminal)
    return rich.progress.Progress(*columns, console=console, transient=True, disable=hidden, redirect_stdout=False)


@contextlib.contextmanager
def progress_display(show: bool = True) -> Iterator[OnProgress]:
    """Shows progress on standard error: as a bar in a terminal, and else as a line now and then."""
    logged = time.monotonic()

    def update(progress: Progress) -> None:
        nonlocal logged
        bar.update(task, description=str(progress), completed=progress.fraction, visible=True)
        if show and bar.disable and time.monotonic() - logged >= _LOG_SECONDS:
            logged = time.monotonic()
            print(f"mstan: {progress}", file=sys.stderr, flush=True)

    with bars(show, BarColumn(20)) as bar:
        task = bar.add_task("", total=1, visible=False)
        yield update
