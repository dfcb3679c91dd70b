"""Arguments and output that several commands share."""

import argparse
import dataclasses
import functools
import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..apis.data import Data


def command(commands: Any, name: str, run: Callable[[argparse.Namespace], int | None]) -> argparse.ArgumentParser:
    """Add a command, described by its function's docstring."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser


def with_flags(message: object, args: argparse.Namespace) -> str:
    """A message, with the options that it names as this command's flags."""

    def as_flag(name: re.Match) -> str:
        return "--" + name[1].replace("_", "-").replace("exclude", "not") if name[1] in args else name[0]

    return re.sub(r"`([a-z_]+)`", as_flag, str(message))


def report(level: str, message: object, args: argparse.Namespace) -> None:
    print(f"mstan: {level}: {with_flags(message, args)}", file=sys.stderr)


def positive(kind: type, most: float = math.inf) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        value = kind(text)
        if not (0 < value <= most and math.isfinite(value)):
            limit = f" and at most {most}" if math.isfinite(most) else ""
            raise argparse.ArgumentTypeError(f"{text} is not above 0{limit}")
        return value

    parse.__name__ = kind.__name__
    return parse


class _ExtractorKey(argparse.Action):
    """Sets a key of the last `--extractor`, or of the first if none has come. A further one starts a stream."""

    def __call__(self, parser: Any, args: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        streams = [dict(keys) for keys in args.extractors]
        if self.const == "type" and "type" in streams[-1]:
            streams.append({})
        streams[-1][self.const] = True if self.nargs == 0 else value
        args.extractors = streams


def add_extractor(parser: argparse.ArgumentParser, default: str | None) -> None:
    """Add the flags that `extractor_of` reads. Without a default, `--extractor` is required."""
    names = "siglip2, xclip, clip, vgg16, c3d, i3d, slowfast, mmaction, pixels, or a Hugging Face name or folder"
    if default:
        names += f" (default: {default}); repeat it for a model of several streams, each followed by its own flags"
    parser.set_defaults(extractors=[{}])
    add = functools.partial(parser.add_argument_group("extraction").add_argument, action=_ExtractorKey)
    add("--extractor", const="type", metavar="NAME", required=not default, help=names)
    add("--extractor-config", const="config", metavar="FILE", help="an MMAction2 recogniser's config")
    add("--extractor-checkpoint", const="checkpoint", metavar="FILE", help="its weights")
    add("--extractor-layer", const="layer", metavar="NAME", help="its layer to take (default: the backbone's output)")
    add("--random-weights", const="random_weights", nargs=0, help="run a recogniser without weights, for a trial")
    add(
        "--row-seconds",
        const="seconds",
        type=positive(float),
        metavar="S",
        help="seconds a feature row (default: the extractor's)",
    )


def extractor_of(args: argparse.Namespace) -> Any:
    """The keys of a recipe, or a list of them for several streams."""
    streams = [{key: value for key, value in keys.items() if value} for keys in args.extractors]
    return streams if len(streams) > 1 else streams[0]


def add_data(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `data_of` reads."""
    group = parser.add_argument_group("videos or features")
    group.add_argument("--videos", metavar="DIR", help="a folder with the videos that the annotations name")
    add_for_stream = functools.partial(group.add_argument, action="append")
    add_for_stream(
        "--features",
        metavar="PATH",
        help="an HDF5 file, or a folder of .npy, .npz or .pt files; repeat it for several streams",
    )
    add_for_stream("--feature-pattern", metavar="NAME", help="a video's file or entry, such as '{vid}_rgb.npy'")
    add_for_stream("--feature-key", metavar="KEY", help="the array to read, where a file holds several")
    group.add_argument(
        "--clip-seconds",
        type=positive(float),
        metavar="S",
        help="a clip's length: one row, unless features record their rate",
    )
    group.add_argument(
        "--rows-span-video",
        action="store_true",
        help="in place of --clip-seconds: rows cover each video evenly, as when all videos have the same number",
    )
    group.add_argument(
        "--durations", metavar="TABLE", help="the columns id and length, for annotations without durations"
    )
    group.add_argument(
        "--label-fps", type=positive(float), metavar="N", help="the frameRate of a Label Studio project's Video tag"
    )
    group.add_argument("--encoding", metavar="NAME", help="of labels that are not Unicode, such as cp1252")


def data_of(args: argparse.Namespace) -> dict[str, Any]:
    """The fields of `Data`."""
    names = [field.name for field in dataclasses.fields(Data) if field.name != "extractor"]
    return {name: getattr(args, name) for name in names} | {
        "extractor": extractor_of(args) if "extractor" in args else None
    }


def counts_line(name: str, counts: Mapping[str, Any]) -> str:
    clipped, dropped = counts["clipped"], counts["dropped"]
    line = f"{name}: {clipped:,} queries clipped to their video, {dropped:,} dropped as empty or reversed"
    return f"{line}, {counts['left_out']:,} left out (mstan check says why)" if "left_out" in counts else line


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print text as it is: nothing in it is read as markup, and no column is cut to fit."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False, width=400).print(table)
