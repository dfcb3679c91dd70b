import argparse
import importlib.util
from typing import Any

from ..errors import InputError
from .arguments import command, positive
from .models import add_model, model_of


def _announce(link: str) -> None:
    print(f"Open {link}\nPress Ctrl+C to stop.", flush=True)


def serve(args: argparse.Namespace) -> None:
    """Search videos from a web page, or over HTTP."""
    if not all(map(importlib.util.find_spec, ("fastapi", "uvicorn"))):
        raise InputError("The web page needs FastAPI and uvicorn. In the checkout, run: pip install '.[app]'")
    from ..app import server

    options = {name: getattr(args, name) for name in ("host", "port", "labels", "top", "min_score")}
    server.serve(args.folder, announce=_announce, **options, **model_of(args))


def add_commands(commands: Any) -> None:
    parser = command(commands, "serve", serve)
    parser.add_argument("folder", nargs="?", help="the videos to search (default: only those that are uploaded)")
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s, which only this machine can reach")
    parser.add_argument("--port", type=positive(int, 65535), default=7860, help="default: %(default)s")
    parser.add_argument(
        "--labels", default="mstan-labels", metavar="DIR", help="for the moments marked as right (default: %(default)s)"
    )
    parser.add_argument(
        "--top", type=positive(int, 1000), default=10, metavar="N", help="hits of each kind (default: 10)"
    )
    parser.add_argument(
        "--min-score", type=float, metavar="S", help="leave out moments that score less (default: as for locate)"
    )
    add_model(parser)
