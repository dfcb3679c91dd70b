"""The commands that take video files: locate, index and extract."""

import argparse
import json
import math
import os
import sys
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..structures.query import checked_queries
from .arguments import add_extractor, command, extractor_of, positive, report
from .hits import clock, print_hits
from .models import add_device, add_model, model_of

_PICTURES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif", ".heic")


def _report_failures(errors: list[InputError], total: int, args: argparse.Namespace, things: str = "videos") -> int:
    for error in errors:
        report("error", error, args)
    if errors and total > 1:
        print(f"mstan: {len(errors)} of {total} {things} failed.", file=sys.stderr)
    return 1 if errors else 0


def _check_exists(path: str) -> None:
    if not Path(path).exists():  # before the imports, which take seconds
        raise InputError(f"{path}: no such file or folder. Check the path.")


def _library_options(args: argparse.Namespace) -> dict[str, Any]:
    return {"transcribe": args.whisper or args.transcribe, "duration": args.duration, **model_of(args)}


def _mention_sound(videos: list) -> None:
    if count := sum(video.speech == "unheard" for video in videos):
        have = "1 video has" if count == 1 else f"{count:,} videos have"
        print(f"mstan: {have} sound and no subtitles. To search what is said, add --transcribe.", file=sys.stderr)


def locate(args: argparse.Namespace) -> int:
    """Find the moments that sentences describe or that say them, in a video or a folder of them."""
    queries = checked_queries(args.queries or [])
    for query in queries:
        if query.lower().endswith(_PICTURES) and (os.path.isfile(query) or " " not in query):
            raise InputError(f"{query}: a picture's name is no sentence. To search by the picture, put `image` first.")
    _check_exists(args.video)
    from ..apis.locate import locate

    options = {name: getattr(args, name) for name in ("exclude", "min_score", "only", "pad", "out", "plot", "clips")}
    options |= {"top": None if args.all else args.top, "images": args.image, **_library_options(args)}
    result = locate(args.video, queries, **options)
    for line in result.predictions if args.json else ():
        print(json.dumps(line))
    for hits in () if args.json else result.hits:
        print_hits(hits, args.min_score, counted=args.all)
    if queries and args.only != "seen":
        _mention_sound(result.library.videos)
    status = _report_failures(result.clip_errors, sum(map(len, result.hits)), args, "clips")
    return _report_failures(result.changes.errors, len(result.library.videos), args) or status


def index(args: argparse.Namespace) -> int:
    """Get a folder of videos ready for quick searches."""
    _check_exists(args.video)
    from ..apis.locate import index

    if not (result := index(args.video, **_library_options(args))):
        return 0  # the first process reports for all
    videos, changes = result[0].videos, result[1]
    ready = [video for video in videos if video.indexed]
    with_words = sum(video.speech in ("subtitles", "transcript") for video in ready)
    print(
        f"{args.video}: {len(ready):,} indexed, {clock(sum(video.duration or 0 for video in ready))} in all, "
        f"{with_words:,} with speech. This time: {changes.indexed:,} new or changed, {changes.extracted:,} extracted, "
        f"{changes.transcribed:,} transcribed, {changes.removed:,} gone."
    )
    _mention_sound(videos)
    return _report_failures(changes.errors, len(videos), args)


def extract(args: argparse.Namespace) -> int:
    """Turn videos into feature files."""
    from ..apis import extraction

    result = extraction.extract(args.videos, extractor_of(args), args.out, args.device)
    line = (
        f"{args.out}: {result.extracted} extracted, {result.already_there} already there, {len(result.errors)} failed"
    )
    print(f"{line}, {result.copied} copied from earlier work" if result.copied else line)
    return _report_failures(result.errors, len(result.files) + len(result.errors), args)


def _at_least_zero(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not 0 or more")
    return float(text)


_at_least_zero.__name__ = "number"  # as argparse calls it in a message


def _add_library(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--transcribe", action="store_true", help="have Whisper write down the speech of videos without subtitles")
    add("--whisper", metavar="NAME", help="do so with this model or folder (default: openai/whisper-base)")
    add("--duration", type=positive(float), metavar="S", help="the video's seconds, if features do not record it")
    add_model(parser)


def add_commands(commands: Any) -> None:
    parser = command(commands, "locate", locate)
    add = parser.add_argument
    add("video", help="a video, a feature file, or a folder of either")
    # With nargs="*", a sentence could not come after a flag.
    add(
        "queries", nargs="+", metavar="query", help="a sentence, in quotes; --image can take its place"
    ).required = False
    add("--image", action="append", default=[], metavar="FILE", help="search for what looks like this picture")
    add("--not", dest="exclude", action="append", default=[], metavar="TEXT", help="leave out what shows this")
    add("--only", choices=("seen", "said"), help="one kind of hit (default: both)")
    add_limit = parser.add_mutually_exclusive_group().add_argument
    add_limit("--top", type=positive(int, 1000), default=10, metavar="N", help="hits of each kind (default: 10)")
    add_limit("--all", action="store_true", help="every hit that is found, in time order, with a count")
    add(
        "--min-score",
        type=_at_least_zero,
        metavar="S",
        help="leave out moments that score less; 0 lists everything (default: so that an absent thing is not found)",
    )
    add("--json", action="store_true", help="print prediction lines")
    add("--out", metavar="FILE", help="save the moments: .csv, .jsonl, .srt, or a timeline as .otio, .edl or .xml")
    add("--plot", metavar="FILE", help="draw frames, timeline, maps and phrases")
    add("--clips", metavar="DIR", help="save each moment as a video")
    add("--pad", type=_at_least_zero, default=0.0, metavar="SECONDS", help="widen each moment on both sides")
    _add_library(parser)

    parser = command(commands, "index", index)
    parser.add_argument("video", metavar="folder", help="of videos or feature files")
    _add_library(parser)

    parser = command(commands, "extract", extract)
    parser.add_argument("videos", nargs="+", help="video files, or folders of them")
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder for the features")
    add_device(parser)
    add_extractor(parser, None)
