"""The commands that take video files: locate, extract and serve."""

import argparse
import importlib.util
import json
import sys
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..structures.query import checked_queries
from .arguments import command, positive, print_table


def _recipe(args: argparse.Namespace) -> dict:
    from ..extraction.extractors import recipe_of

    given = {
        "config": args.extractor_config,
        "checkpoint": args.extractor_checkpoint,
        "layer": args.extractor_layer,
        "seconds": args.row_seconds,
        "random_weights": args.random_weights,
    }
    return (recipe_of(args.extractor) if args.extractor else {}) | {key: value for key, value in given.items() if value}


def _inferencer(args: argparse.Namespace) -> Any:
    from ..apis.inferencer import GroundingInferencer

    return GroundingInferencer(args.config, args.checkpoint, args.device, _recipe(args), args.amp)


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return (f"{minutes // 60}:{minutes % 60:02d}" if minutes >= 60 else str(minutes)) + f":{tenths / 10:04.1f}"


def _print_hits(query: str, hits: list, min_score: float) -> None:
    print(f"\n{query}")
    if not hits:
        print(f"  Not found: no moment scores {min_score:g} or more.")
        return
    print_table(
        ["start", "end", "score", "video"],
        ([_clock(hit.start), _clock(hit.end), f"{hit.score:.3f}", str(hit.path)] for hit in hits),
    )
    for phrase in hits[0].prediction.get("phrases", []):
        start, end, _ = phrase["pred_relevant_windows"][0]
        print(f"  {phrase['phrase']}: {_clock(start)} to {_clock(end)}, weight {phrase['weight']:.2f}")


def _report_failures(errors: list[InputError], total: int) -> int:
    for error in errors:
        print(f"mstan: error: {error}", file=sys.stderr)
    if errors and total > 1:
        print(f"mstan: {len(errors)} of {total} videos failed.", file=sys.stderr)
    return int(bool(errors))


def locate(args: argparse.Namespace) -> int:
    """Find the moments that sentences describe, in a video or a folder of them."""
    queries = checked_queries(args.queries)
    root = Path(args.video)
    if not root.exists():
        raise InputError(f"{root}: no such file or folder. Check the path.")
    from ..apis import extract, search
    from ..datasets.features import SUFFIXES

    paths = extract.find_videos([root], or_features=True)
    if args.plot:
        search.check_plot(args.plot, len(queries))
    if args.clips and paths[0].suffix.lower() in SUFFIXES:
        raise InputError(f"{root}: clips are cut from videos, not from features. Give the video, or drop --clips.")
    found, errors = search.Search(_inferencer(args), queries, args.top, args.min_score), []
    if paths[0].suffix.lower() not in SUFFIXES:
        found.inferencer.recipe()  # if there is no extractor, say so once and not for every video
    names = [path.relative_to(root) if root.is_dir() else Path(path.name) for path in paths]
    stems_differ = len({name.with_suffix("") for name in names}) == len(names)
    for path, name in zip(paths, names, strict=True):
        try:
            found.add(path, (name.with_suffix("") if stems_differ else name).as_posix(), args.duration)
        except InputError as error:
            errors.append(error)
    if len(errors) < len(paths):
        if args.json:
            print(*map(json.dumps, found.predictions()), sep="\n")
        else:
            for query, hits in zip(queries, found.hits, strict=True):
                _print_hits(query, hits, args.min_score)
        if args.plot:
            found.save_plot(args.plot)
        if args.clips:
            found.save_clips(args.clips)
    return _report_failures(errors, len(paths))


def extract(args: argparse.Namespace) -> int:
    """Turn videos into feature files."""
    from ..apis import extract as api
    from ..extraction.extractors import build_extractor
    from ..extraction.pipeline import Failed

    paths, device = api.find_videos(args.videos), api.choose_device(args.device)
    extractor = build_extractor(_recipe(args), device)
    targets, skipped = api.plan(paths, extractor, args.out)
    errors = [result.error for result in api.extract_to(extractor, targets, device) if isinstance(result, Failed)]
    print(f"{args.out}: {len(targets) - len(errors)} extracted, {skipped} already there, {len(errors)} failed")
    return _report_failures(errors, len(targets) + skipped)


def serve(args: argparse.Namespace) -> None:
    """Search videos from a web page."""
    if importlib.util.find_spec("gradio") is None:
        raise InputError("The web page needs Gradio. In the checkout, run: pip install '.[app]'")
    from ..apis import app

    inferencer = _inferencer(args)
    inferencer.recipe()
    app.serve(inferencer, args.host, args.port, args.top, args.min_score)


def _add_extractor(parser: argparse.ArgumentParser, default: str | None) -> None:
    names = "siglip2, xclip, clip, vgg16, c3d, i3d, slowfast, mmaction, pixels, or a Hugging Face name or folder"
    parser.add_argument(
        "--extractor",
        metavar="NAME",
        required=default is None,
        help=names + (f" (default: {default})" if default else ""),
    )
    parser.add_argument("--extractor-config", metavar="FILE", help="an MMAction2 recogniser's config")
    parser.add_argument("--extractor-checkpoint", metavar="FILE", help="its weights")
    parser.add_argument("--extractor-layer", metavar="NAME", help="its layer to take (default: the backbone's output)")
    parser.add_argument("--random-weights", action="store_true", help="run a recogniser without weights, for a trial")
    parser.add_argument(
        "--row-seconds", type=positive(float), metavar="S", help="seconds a feature row (default: the extractor's)"
    )
    parser.add_argument("--device", help="such as cpu or cuda:0 (default: the GPU, if there is one)")


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--checkpoint", metavar="FILE", help="a trained model (default: none; SigLIP 2 finds things and scenes)"
    )
    parser.add_argument("--config", metavar="FILE", help="its config, if it has parts of your own")
    parser.add_argument(
        "--top", type=positive(int, 1000), default=5, metavar="N", help="moments for each query (default: 5)"
    )
    parser.add_argument("--min-score", type=float, default=0.0, metavar="S", help="leave out moments that score less")
    parser.add_argument("--amp", action="store_true", help="compute in bf16")
    _add_extractor(parser, "the checkpoint's, or siglip2")


def add_commands(commands: Any) -> None:
    parser = command(commands, "locate", locate)
    parser.add_argument("video", help="a video, a feature file, or a folder of either")
    parser.add_argument("queries", nargs="+", metavar="query", help="a sentence, in quotes")
    parser.add_argument("--json", action="store_true", help="print prediction lines")
    parser.add_argument("--plot", metavar="FILE", help="draw frames, timeline, maps and phrases")
    parser.add_argument("--clips", metavar="DIR", help="save each moment as a video")
    parser.add_argument(
        "--duration", type=positive(float), metavar="S", help="the video's seconds, if features do not record it"
    )
    _add_model(parser)

    parser = command(commands, "extract", extract)
    parser.add_argument("videos", nargs="+", help="video files, or folders of them")
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder for the features")
    _add_extractor(parser, None)

    parser = command(commands, "serve", serve)
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s, which only this machine can reach")
    parser.add_argument("--port", type=positive(int, 65535), default=7860, help="default: %(default)s")
    _add_model(parser)
