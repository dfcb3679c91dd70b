"""The commands that take a config: train, test, convert and demo."""

import argparse
import os
from typing import Any

from ..errors import InputError
from .arguments import add_features, command, positive, print_table


def _load(args: argparse.Namespace) -> Any:
    from mmengine.config import DictAction

    from ..apis.configs import load_config

    for option in args.cfg_options:
        if "=" not in option:
            raise InputError(f"--cfg-options: {option!r} has no '='. Write KEY=VALUE, with no spaces.")
    parsed = argparse.Namespace(options=None)
    try:
        DictAction([], "options")(argparse.ArgumentParser(), parsed, args.cfg_options)
    except AssertionError as error:
        raise InputError(f"--cfg-options: {error}. Correct the value.") from None
    return load_config(args.config, parsed.options)


def _apply_flags(cfg: Any, args: argparse.Namespace) -> None:
    from ..apis.configs import datasets_of

    cfg.launcher = args.launcher
    os.environ.setdefault("LOCAL_RANK", str(args.local_rank))
    if args.work_dir:
        cfg.work_dir = args.work_dir
    given = {key: getattr(args, key) for key in ("feature_pattern", "feature_key")}
    given |= {key: os.path.abspath(path) for key in ("features", "durations") if (path := getattr(args, key))}
    for dataset in datasets_of(cfg, "train", "val", "test"):
        dataset.update({key: value for key, value in given.items() if value})


def train(args: argparse.Namespace) -> None:
    """Train a model."""
    from ..apis import configs, runs

    runs.flush_subnormals()
    cfg = _load(args)
    if args.train_ann:
        configs.set_annotations(cfg, "train", args.train_ann)
    if args.val_ann:
        configs.set_annotations(cfg, "val", [args.val_ann])
    elif args.train_ann:
        configs.hold_out_validation(cfg)
    _apply_flags(cfg, args)
    if args.resume:
        cfg.resume, cfg.load_from = True, None if args.resume == "auto" else args.resume
    if args.seed is not None:
        if not 0 <= args.seed < 1 << 32:
            raise InputError(f"--seed is {args.seed}. Give a number from 0 to 4294967295.")
        cfg.merge_from_dict({"randomness.seed": args.seed})
    if args.features or args.clip_seconds or cfg.get("data_preprocessor", {}).get("width") is None:
        configs.fit_features(cfg, "train", args.clip_seconds)
    configs.fit_text_model(cfg, args.text_model)
    configs.fit_scales(cfg)
    checkpoint = runs.train(cfg, args.amp)
    if runs.is_main_process():
        print(f"The model is in {checkpoint}")


def test(args: argparse.Namespace) -> None:
    """Score a checkpoint on a test set, and save its predictions."""
    from ..apis import configs, runs
    from ..compat import checkpoints
    from ..engine import record

    cfg = _load(args)
    configs.adopt(cfg, record.read(checkpoints.load(args.checkpoint), args.checkpoint)["model"])
    if args.ann:
        configs.set_annotations(cfg, "test", args.ann)
    _apply_flags(cfg, args)
    if args.features or args.clip_seconds:
        configs.fit_features(cfg, "test", args.clip_seconds)
    if args.out:
        inputs = [*(args.ann or []), args.checkpoint, args.config, args.features or "", args.durations or ""]
        if os.path.isdir(args.out) or os.path.realpath(args.out) in map(os.path.realpath, inputs):
            raise InputError(f"{args.out}: is a folder or one of the inputs. Give --out a new file.")
        cfg.test_evaluator.out = args.out
    metrics = runs.test(cfg, args.checkpoint, args.amp)
    if metrics and runs.is_main_process():
        splits: dict[str, dict[str, float]] = {}
        for key, value in metrics.items():
            split, _, name = key.rpartition("/")
            splits.setdefault(split or "test", {})[name] = value
        print_scores("split", splits)


def print_scores(title: str, rows: dict[str, dict[str, float]]) -> None:
    names = list(dict.fromkeys(name for scores in rows.values() for name in scores))
    cells = ([label, *(f"{scores[n]:.2f}" if n in scores else "" for n in names)] for label, scores in rows.items())
    print_table([title, *names], cells)


def convert(args: argparse.Namespace) -> None:
    """Convert the authors' released MS-2D-TAN, 2D-TAN or TRM weights."""
    from ..apis.convert import convert_checkpoint

    print(convert_checkpoint(_load(args), args.checkpoint, args.out, args.tokenizer))


def demo(args: argparse.Namespace) -> None:
    """Make synthetic videos, train on them and find a moment. Nothing is downloaded."""
    from ..apis import runs
    from ..apis.demo import run_demo

    runs.flush_subnormals()
    result = run_demo(args.work_dir, args.videos, args.epochs)
    print("\nScores on the synthetic test videos:")
    print_scores("", result.scores)
    print(f"\n{result.example}")


def _add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a config file, or the name of a shipped one")
    parser.add_argument(
        "--cfg-options", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="override keys of the config"
    )


def _add_run(parser: argparse.ArgumentParser) -> None:
    add_features(parser)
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
        "--resume", nargs="?", const="auto", metavar="CHECKPOINT", help="go on from the last checkpoint, or this one"
    )
    parser.add_argument(
        "--text-model",
        metavar="NAME",
        help="the image-text model that made features which do not record it, such as clip",
    )
    parser.add_argument("--seed", type=int, help="the random seed (default: the config's, 0)")
    _add_run(parser)

    parser = command(commands, "test", test)
    _add_config(parser)
    parser.add_argument("checkpoint")
    parser.add_argument("--ann", nargs="+", metavar="FILE", help="test annotations; several are scored apart")
    parser.add_argument("--out", metavar="FILE", help="write the predictions here, as JSON Lines")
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
