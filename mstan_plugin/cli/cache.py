"""The command that shows and prunes the cache."""

import argparse
import json
from typing import Any

from .arguments import command, positive, print_table

_KINDS = {
    "features": "videos' features",
    "indexes": "libraries' indexes",
    "transcripts": "Whisper's transcripts",
    "words": "parsed word vectors",
    "texts": "embeddings of labels' sentences",
    "fingerprints": "files' fingerprints",
}


def _size(entries: list) -> str:
    from rich.filesize import decimal

    return decimal(sum(entry.size for entry in entries))


def show(args: argparse.Namespace) -> None:
    """Show the size of the cache of features, or prune it."""
    from .. import cache

    pruning = args.prune is not None or args.max_gb is not None
    deleted = cache.prune(args.prune, args.max_gb) if pruning else []
    entries = cache.entries()
    kinds = {kind: [entry for entry in entries if entry.kind == kind] for kind in _KINDS}
    if args.json:
        sizes = {kind: {"files": len(own), "bytes": sum(entry.size for entry in own)} for kind, own in kinds.items()}
        print(json.dumps({"path": str(cache.root()), **sizes, "deleted": len(deleted)}))
        return
    if pruning:
        print(f"Deleted {len(deleted):,} files, {_size(deleted)}.")
    print(f"{cache.root()}: {_size(entries)}\n")
    print_table(
        ["holds", "files", "size"], ([_KINDS[kind], f"{len(own):,}", _size(own)] for kind, own in kinds.items())
    )


def add_commands(commands: Any) -> None:
    parser = command(commands, "cache", show)
    parser.add_argument(
        "--prune",
        nargs="?",
        const=30.0,
        type=positive(float),
        metavar="DAYS",
        help="delete what has not been used for this long (default: 30 days)",
    )
    parser.add_argument(
        "--max-gb", type=positive(float), metavar="GB", help="delete the longest unused until this much is left"
    )
    parser.add_argument("--clear", dest="max_gb", action="store_const", const=0, help="delete everything")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
