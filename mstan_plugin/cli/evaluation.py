"""The commands that need no model: eval and check."""

import argparse
import json
from collections.abc import Iterator, Mapping
from typing import Any

from ..config import is_config
from ..errors import InputError, some
from .arguments import add_data, add_extractor, command, counts_line, data_of, positive, print_table, with_flags

_SHOWN = 3


def _cell(scores: dict, name: str) -> str:
    spread = f" ± {scores['spread'][name]:.2f}" if "spread" in scores else ""
    return "{:6.2f}{} [{:.2f}, {:.2f}]".format(scores[name], spread, *scores["intervals"][name])


def _print_report(report: dict, title: str) -> None:
    """A column for each model and each difference. Models go by their numbers, since paths can be long."""
    columns = {f"model {number}": scores for number, scores in enumerate(report["models"].values(), 1)}
    if len(columns) == 1:
        columns = {"score [95% interval]": report}
    columns |= {f"{number} less 1": scores for number, scores in enumerate(report["differences"].values(), 2)}
    cells = ([name, *(_cell(scores, name) for scores in columns.values())] for name in report["intervals"])
    print()
    print_table([f"{title} ({report['queries']:,} queries)", *columns], cells)


def evaluate(args: argparse.Namespace) -> None:
    """Score any model's predictions, or compare models."""
    from ..apis import evaluation
    from ..evaluation.protocol import describe

    options = {name: getattr(args, name) for name in ("ties", "by", "per_query", "report", "scales", "anchors")}
    options |= data_of(args)
    report = evaluation.evaluate(args.annotations, *args.predictions, clip=not args.no_clip, **options)
    if args.json:
        print(json.dumps(report))
        return
    print(counts_line(args.annotations, report))
    print(describe(args.ties, not args.no_clip))
    if report["corpus"]:
        print("These predictions are from a search over many videos, so a moment counts only in the right one.")
    for number, (name, model) in enumerate(report["models"].items(), 1):
        if model["seeds"] > 1:
            print(f"Model {number} is {name}: the mean of {model['seeds']} seeds ± their standard deviation.")
        elif report["differences"]:
            print(f"Model {number} is {name}.")
        if model["missing"]:
            print(f"{name}: no prediction for {model['missing']:,} queries, which count as misses.")
    _print_report(report, "all")
    for name, group in report.get("groups", {}).items():
        _print_report(group, name)


def _problem_lines(problems: Mapping[str, Any]) -> Iterator[str]:
    """The first few problems of each kind, and a count of the rest."""
    for kind in dict.fromkeys(error.kind for error in problems.values()):
        name, errors = kind.replace("_", " "), [error for error in problems.values() if error.kind == kind]
        yield from (f"{name}: {error}" for error in errors[:_SHOWN])
        if len(errors) > _SHOWN:
            yield f"{name}: and {len(errors) - _SHOWN:,} more, {len(errors):,} in all. `json` names them."


def _check_lines(result: Any, source: str, args: argparse.Namespace) -> Iterator[str]:
    yield result.annotations.summary()
    if result.problems is not None:
        yield from (with_flags(line, args) for line in _problem_lines(result.problems))
        vids = {query.vid for query in result.annotations.queries} | result.problems.keys()
        yield f"{source}: {len(vids - result.problems.keys()):,} of {len(vids):,} videos are in order"
    if result.upper_bound:
        yield "Upper bound: " + ", ".join(f"{v:.2f} at IoU {m}" for m, v in result.upper_bound.items())


def _check_config(args: argparse.Namespace) -> None:
    from ..apis.readiness import check_config
    from ..features.checks import raise_first

    if args.width or args.scales or args.anchors:
        raise InputError(f"{args.annotations}: `width`, `scales` and `anchors` go with annotations. Leave them out.")
    result = check_config(args.annotations, **data_of(args))
    lines = [f"{path}: is missing. {advice}" for path, advice in result.missing.items()]
    lines += [
        f"{path}: comes by itself, from {name} on the Hugging Face hub" for path, name in result.downloads.items()
    ]
    lines += [line for each in result.checks for line in _check_lines(each, each.annotations.path, args)]
    print(json.dumps(result.to_dict()) if args.json else "\n".join(lines))
    if result.missing:
        raise InputError(f"{args.annotations}: lacks {some(list(result.missing))}. Get them, and check again.")
    for each in result.checks:
        raise_first(each.problems or {})


def check(args: argparse.Namespace) -> None:
    """Check annotations with their videos or features, or all of a config's files, before a long run."""
    from ..apis import data_check
    from ..features.checks import raise_first

    if is_config(args.annotations):
        _check_config(args)
        return
    options = {"width": args.width, "scales": args.scales, "anchors": args.anchors, "ties": args.ties}
    result = data_check.check(args.annotations, **options, **data_of(args))
    lines = _check_lines(result, ", ".join(args.features or [args.videos or ""]), args)
    print(json.dumps(result.to_dict()) if args.json else "\n".join(lines))
    raise_first(result.problems or {})


def _add_shared(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ties", choices=["miss", "hit"], default="miss", help="what an IoU equal to the threshold is (default: miss)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--scales", type=positive(int, 24), metavar="K", help="with --anchors, the candidates of the upper bound"
    )
    parser.add_argument("--anchors", type=positive(int, 4096), metavar="A")
    add_data(parser)


def add_commands(commands: Any) -> None:
    parser = command(commands, "eval", evaluate)
    parser.add_argument("annotations")
    parser.add_argument(
        "predictions", nargs="+", help="for each model, a file, or a folder or quoted pattern with a file for each seed"
    )
    _add_shared(parser)
    parser.add_argument("--no-clip", action="store_true", help="leave annotated moments that go past their video's end")
    parser.add_argument(
        "--by", choices=["complexity", "length", "position"], action="append", default=[], help="break the scores down"
    )
    parser.add_argument("--per-query", metavar="FILE", help="write a CSV with each query's moments and IoU")
    parser.add_argument("--report", metavar="FILE", help="write an HTML page with curves and the worst queries")

    parser = command(commands, "check", check)
    parser.add_argument("annotations", help="a file of labels, or a config")
    _add_shared(parser)
    add_extractor(parser, "none; the videos are only opened")
    parser.add_argument("--width", type=positive(int), help="the features' width (default: what most videos have)")
