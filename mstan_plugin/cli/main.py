"""The entry point, and the one place where errors become messages."""

import argparse
import errno
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from .. import __version__
from ..compat.memory import keep_freed_memory
from ..errors import InputError, InputWarning
from . import cache, evaluation, serve, train, video
from .arguments import report


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="mstan", description="Find the moment of a video that a sentence describes.")
    parser.add_argument("--version", action="version", version=f"mstan {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in (video, serve, train, evaluation, cache):
        module.add_commands(commands)
    return parser


def _run(args: argparse.Namespace) -> int:
    """Run a command, with our warnings as plain lines, each shown once."""
    show_other, shown = warnings.showwarning, set()

    def show(message: Any, category: type[Warning], *details: Any, **named: Any) -> None:
        if not issubclass(category, InputWarning):
            show_other(message, category, *details, **named)
        elif str(message) not in shown:
            shown.add(str(message))
            report("warning", message, args)

    with warnings.catch_warnings():
        warnings.simplefilter("always", InputWarning)
        warnings.showwarning = show
        status = args.run(args) or 0
    sys.stdout.flush()
    return status


def _discard_output() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    try:
        return _run(args)
    except InputError as error:
        message = str(error)
    except BrokenPipeError:
        _discard_output()
        return 141
    except OSError as error:
        message = str(error)
        if error.filename:
            message = f"{error.filename}: {error.strerror}. Check the path, its permissions and the free space."
        elif error.errno == errno.ENOSPC:  # every file that we write names itself
            _discard_output()
            message = f"The standard output cannot be written ({error.strerror}). Check the free space."
    except MemoryError:
        message = "Out of memory. Split the input, or use a machine with more."
    except ImportError as error:
        if error.name != "cv2":
            raise
        message = f"OpenCV, which MMEngine imports, cannot load ({error}). Run: apt-get install libgl1 libglib2.0-0"
    except KeyboardInterrupt:
        return 130
    report("error", message, args)
    return 1


def program(argv: Sequence[str] | None = None) -> int:
    """`main`, in a process of its own. Settings that hold for a whole process are made here and nowhere else."""
    argv = sys.argv[1:] if argv is None else argv
    gc.set_threshold(200_000)  # searching torch's modules for garbage would take a third of a short run
    warnings.filterwarnings("ignore", "pkg_resources is deprecated")  # MMEngine imports it for `package::` bases
    if not (argv and argv[0] == "serve"):  # a server would hold its peak for days
        keep_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="replace")  # subtitles can hold letters that the terminal's encoding lacks
    status = main(argv)
    gc.freeze()  # or Python would search them again as it exits
    return status
