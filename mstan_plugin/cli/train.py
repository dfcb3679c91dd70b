"""The commands that take a config: train, test, convert and demo."""

import argparse
import os
from typing import Any

from ..errors import InputError
from .arguments import add_data, add_extractor, command, counts_line, data_of, positive, print_table

_COUNTS = ("dropped", "clipped", "left_out")


def _cfg_options(args: argparse.Namespace) -> dict[str, Any] | None:
    from mmengine.config import DictAction

    for option in args.cfg_options:
        if "=" not in option:
            raise InputError(f"--cfg-options: {option!r} has no '='. Write KEY=VALUE, with no spaces.")
    parsed = argparse.Namespace(options=None)
    try:
        DictAction([], "options")(argparse.ArgumentParser(), parsed, args.cfg_options)
    except AssertionError as error:
        raise InputError(f"--cfg-options: {error}. Correct the value.") from None
    return parsed.options


def _run_options(args: argparse.Namespace) -> dict[str, Any]:
    os.environ.setdefault("LOCAL_RANK", str(args.local_rank))
    options = {name: getattr(args, name) for name in ("work_dir", "amp", "launcher", "text_model")}
    return options | {"cfg_options": _cfg_options(args)} | data_of(args)


def train(args: argparse.Namespace) -> None:
    """Train a model."""
    from mmengine.dist import is_main_process

    from ..apis import runs

    checkpoint = runs.train(
        args.config, args.train_ann, args.val_ann, resume=args.resume, seed=args.seed, **_run_options(args)
    )
    if is_main_process():
        print(f"The model is in {checkpoint}")


def test(args: argparse.Namespace) -> None:
    """Score a checkpoint on a test set, and save its predictions."""
    from mmengine.dist import is_main_process

    from ..apis import runs

    metrics = runs.test(
        args.config, args.checkpoint, args.ann, out=args.out, show_dir=args.show_dir, **_run_options(args)
    )
    if not (metrics and is_main_process()):
        return
    scores: dict[str, dict[str, float]] = {}
    counts: dict[str, dict[str, float]] = {}
    for key, value in metrics.items():
        split, _, name = key.rpartition("/")
        (counts if name in _COUNTS else scores).setdefault(split or "test", {})[name] = value
    for split, own in counts.items():
        print(counts_line(split, own))
    print_scores("split", scores)


def print_scores(title: str, rows: dict[str, dict[str, float]]) -> None:
    names = list(dict.fromkeys(name for scores in rows.values() for name in scores))
    cells = ([label, *(f"{scores[n]:.2f}" if n in scores else "" for n in names)] for label, scores in rows.items())
    print_table([title, *names], cells)


def convert(args: argparse.Namespace) -> None:
    """Convert the authors' released MS-2D-TAN, 2D-TAN or TRM weights."""
    from ..apis.convert import convert_checkpoint
    from ..config import load_config

    print(convert_checkpoint(load_config(args.config, _cfg_options(args)), args.checkpoint, args.out, args.tokenizer))


def demo(args: argparse.Namespace) -> None:
    """Make synthetic videos, train on them and find a moment. Nothing is downloaded."""
    from ..apis.demo import run_demo

    result = run_demo(args.work_dir, args.videos, args.epochs)
    print()
    print_scores("On the test videos", result.scores)
    print(f"\n{result.example}")


def _add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a config file, or the name of a shipped one")
    parser.add_argument(
        "--cfg-options", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="override keys of the config"
    )


def _add_run(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    add_extractor(parser, "the checkpoint's, or siglip2")
    parser.add_argument(
        "--text-model",
        metavar="NAME",
        help="the image-text model that made features which do not record it, such as clip",
    )
    parser.add_argument("--work-dir", metavar="DIR", help="where logs and checkpoints go (default: work_dirs/CONFIG)")
    parser.add_argument("--amp", action="store_true", help="compute in bf16")
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    parser.add_argument("--local-rank", "--local_rank", type=int, default=0, help=argparse.SUPPRESS)


def add_commands(commands: Any) -> None:
    parser = command(commands, "train", train)
    _add_config(parser)
    parser.add_argument("--train-ann", metavar="FILE", action="append", help="training annotations; may be repeated")
    parser.add_argument(
        "--val-ann", metavar="FILE", help="validation annotations (default: a tenth of --train-ann's videos)"
    )
    parser.add_argument(
        "--resume", nargs="?", const=True, metavar="CHECKPOINT", help="go on from the last checkpoint, or this one"
    )
    parser.add_argument("--seed", type=int, help="the random seed (default: the config's, 0)")
    _add_run(parser)

    parser = command(commands, "test", test)
    _add_config(parser)
    # With nargs="?", argparse would not find a checkpoint that comes after a flag.
    checkpoint = parser.add_argument("checkpoint", metavar="[checkpoint]", help="without one, the untrained model")
    checkpoint.required = False
    parser.add_argument("--ann", nargs="+", metavar="FILE", help="test annotations; several are scored apart")
    parser.add_argument("--out", metavar="FILE", help="write the predictions here, as JSON Lines")
    parser.add_argument("--show-dir", metavar="DIR", help="draw the ten worst and the ten best queries here")
    _add_run(parser)

    parser = command(commands, "convert", convert)
    _add_config(parser)
    parser.add_argument("checkpoint", help="the authors' file")
    parser.add_argument("out", help="the checkpoint to write")
    parser.add_argument("--tokenizer", help="how they split words (default: as they did for the config's dataset)")

    parser = command(commands, "demo", demo)
    parser.add_argument("--work-dir", default="work_dirs/demo", metavar="DIR", help="default: %(default)s")
    parser.add_argument("--videos", type=positive(int), default=200, help="training videos (default: %(default)s)")
    parser.add_argument("--epochs", type=positive(int), default=8, help="default: %(default)s")
