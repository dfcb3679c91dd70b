"""The commands that need no model: eval and check."""

import argparse
import json
from typing import Any

from ..errors import InputError
from .arguments import add_durations, add_features, command, positive, print_table


def _print_report(report: dict, title: str) -> None:
    names = list(report["intervals"])
    columns = [report, *(report[key] for key in ("second", "difference") if key in report)]
    header = [f"{title} ({report['queries']:,} queries)", "score [95% interval]", "second file", "second - first"]
    cells = (
        [name, *("{:6.2f} [{:.2f}, {:.2f}]".format(column[name], *column["intervals"][name]) for column in columns)]
        for name in names
    )
    print()
    print_table(header[: 1 + len(columns)], cells)


def evaluate(args: argparse.Namespace) -> None:
    """Score any model's predictions, or compare two models'."""
    from ..datasets.annotations import read_annotations
    from ..evaluation.protocol import describe
    from ..evaluation.report import make_report

    annotations = read_annotations(args.annotations, args.durations, not args.no_clip)
    files = [args.predictions, *filter(None, [args.second])]
    report = make_report(annotations, files, args.ties, args.by)
    if args.json:
        print(json.dumps(report | {"ties": args.ties, "clip": not args.no_clip}))
        return
    print(annotations.summary())
    print(describe(args.ties, not args.no_clip))
    for file, part in zip(files, (report, report.get("second")), strict=False):
        if part and part["missing"]:
            print(f"{file}: no prediction for {part['missing']:,} queries, which count as misses.")
    _print_report(report, "all")
    for name, group in report.get("groups", {}).items():
        _print_report(group, name)


def check(args: argparse.Namespace) -> None:
    """Check annotations and features before a long run."""
    from ..datasets import checks
    from ..datasets.annotations import read_annotations
    from ..datasets.features import FeatureStore
    from ..evaluation.analysis import upper_bound

    if (args.scales or args.anchors) and not (args.scales and args.anchors and args.clip_seconds):
        raise InputError("The upper bound needs all of --scales, --anchors and --clip-seconds. Give the three.")
    annotations = read_annotations(args.annotations, args.durations)
    queries, lines = annotations.queries, [annotations.summary()]
    report: dict[str, Any] = {
        "queries": len(queries),
        "videos": len({query.vid for query in queries}),
        "clipped": annotations.clipped,
        "dropped": len(annotations.dropped),
    }
    problems: dict[str, dict[str, str]] = {}
    if args.features:
        store = FeatureStore(args.features, args.feature_pattern, args.feature_key)
        row_seconds = checks.row_seconds(store, queries, args.clip_seconds)
        problems = checks.find_problems(store, queries, args.width, row_seconds, values=True)
        report["features"] = {kind: list(videos) for kind, videos in problems.items()}
        lines += [f"{kind.replace('_', ' ')}: {text}" for kind, videos in problems.items() for text in videos.values()]
        faulty = len({vid for videos in problems.values() for vid in videos})
        lines.append(f"{args.features}: {report['videos'] - faulty:,} of {report['videos']:,} videos are in order")
    if args.scales:
        annotations.require_moments()
        report["upper_bound"] = upper_bound(queries, args.scales, args.anchors, args.clip_seconds, args.ties)
        lines.append("Upper bound: " + ", ".join(f"{v:.2f} at IoU {m}" for m, v in report["upper_bound"].items()))
    print(json.dumps(report) if args.json else "\n".join(lines))
    checks.raise_first(problems)


def _add_shared(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("annotations")
    parser.add_argument(
        "--ties", choices=["miss", "hit"], default="miss", help="what an IoU equal to the threshold is (default: miss)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_commands(commands: Any) -> None:
    parser = command(commands, "eval", evaluate)
    _add_shared(parser)
    parser.add_argument("predictions")
    parser.add_argument("second", nargs="?", help="another model's predictions, to compare with")
    add_durations(parser)
    parser.add_argument("--no-clip", action="store_true", help="leave annotated moments that go past their video's end")
    parser.add_argument(
        "--by", choices=["complexity", "length"], action="append", default=[], help="break the scores down"
    )

    parser = command(commands, "check", check)
    _add_shared(parser)
    add_features(parser)
    parser.add_argument("--width", type=positive(int), help="the features' width (default: what most videos have)")
    parser.add_argument(
        "--scales", type=positive(int, 24), metavar="K", help="with --anchors, give the best possible score"
    )
    parser.add_argument("--anchors", type=positive(int, 4096), metavar="A")
