"""Arguments and output that several commands share."""

import argparse
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def command(commands: Any, name: str, run: Callable[[argparse.Namespace], int | None]) -> argparse.ArgumentParser:
    """Add a command, described by its function's docstring."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser


def positive(kind: type, most: float = math.inf) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        if not 0 < (value := kind(text)) <= most or math.isinf(value):
            raise argparse.ArgumentTypeError(f"{text} is not above 0" + f" and at most {most}" * (most < math.inf))
        return value

    parse.__name__ = kind.__name__
    return parse


def add_features(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--features", metavar="PATH", help="an HDF5 file, or a folder of .npy, .npz or .pt files")
    parser.add_argument("--feature-pattern", metavar="NAME", help="a video's file or entry, such as '{vid}_rgb.npy'")
    parser.add_argument("--feature-key", metavar="KEY", help="the array to read, where a file holds several")
    parser.add_argument(
        "--clip-seconds",
        type=positive(float),
        metavar="S",
        help="a clip's length: one row, unless features record their rate",
    )
    add_durations(parser)


def add_durations(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--durations", metavar="CSV", help="the columns id and length, for annotations without durations"
    )


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print text as it is: nothing in it is read as markup, and no column is cut to fit."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False, width=400).print(table)
