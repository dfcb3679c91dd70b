"""The entry point, and the one place where errors become messages."""

import argparse
import os
import sys
from collections.abc import Sequence

from .. import __version__
from ..errors import InputError
from . import score, train, video


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="mstan", description="Find the moment of a video that a sentence describes.")
    parser.add_argument("--version", action="version", version=f"mstan {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in (video, train, score):
        module.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    try:
        return args.run(args) or 0
    except InputError as error:
        # A loader's worker wraps the message in its own traceback.
        message = str(error).rpartition("InputError: ")[2].strip()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        return 141
    except OSError as error:
        message = f"{error.filename}: {error.strerror}. Check the path, its permissions and the free space."
        message = message if error.filename else str(error)
    except ImportError as error:
        if "libGL" not in str(error) and "libgthread" not in str(error):
            raise
        message = f"OpenCV, which MMEngine imports, cannot load ({error}). Run: apt-get install libgl1 libglib2.0-0"
    except KeyboardInterrupt:
        return 130
    print(f"mstan: error: {message}", file=sys.stderr)
    return 1
