import argparse
import json
from typing import Any

from .arguments import command, positive, print_table


def show(args: argparse.Namespace) -> None:
    """Show the size of the cache of features, or prune it."""
    from rich.filesize import decimal

    from .. import cache

    pruning = args.prune is not None or args.max_gb is not None
    deleted = cache.prune(args.prune, args.max_gb) if pruning else []
    held = {kind: {"files": 0, "bytes": 0} for kind in cache.KINDS}
    for entry in cache.entries():
        held[entry.kind]["files"] += 1
        held[entry.kind]["bytes"] += entry.size
    if args.json:
        print(json.dumps({"path": str(cache.root()), **held, "deleted": len(deleted)}))
        return
    if pruning:
        print(f"Deleted {len(deleted):,} files, {decimal(sum(entry.size for entry in deleted))}.")
    print(f"{cache.root()}: {decimal(sum(own['bytes'] for own in held.values()))}\n")
    rows = ([cache.KINDS[kind], f"{own['files']:,}", decimal(own["bytes"])] for kind, own in held.items())
    print_table(["holds", "files", "size"], rows)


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
