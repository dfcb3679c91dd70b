"""Running the service on a port, until it is told to stop."""

import contextlib
import errno
import ipaddress
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlencode

import uvicorn

from ..errors import InputError, InputWarning
from ..files import PathLike
from ..search.library import Library
from .api import build_app
from .guard import user_token
from .labels import LabelStore
from .service import Service


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Hang up first, as a paused player holds its request open for ever. Work that has begun still finishes."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(f"Port {port} is in use. Choose another with `port`.") from None
        if error.errno == errno.EACCES:
            raise InputError(f"Port {port} is reserved. Choose one above 1023 with `port`.") from None
        raise InputError(f"{host}: not an address of this machine. Give `host` one, or 0.0.0.0 for all.") from None


def link_to(address: str, port: int, token: str) -> str:
    host = f"[{address}]" if ":" in address else address
    if ipaddress.ip_address(address).is_unspecified:
        host = socket.gethostname()
    return f"http://{host}:{port}/?{urlencode({'token': token})}"


@contextlib.contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Once it has stopped, uvicorn raises its signal again, which by default would skip all cleaning up."""
    with contextlib.ExitStack() as stack:

        def handle(number: int, handler: Callable[..., None]) -> None:
            stack.callback(signal.signal, number, signal.signal(number, handler))

        if threading.current_thread() is threading.main_thread():
            handle(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
            if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # not under nohup
                handle(signal.SIGHUP, lambda number, frame: signal.raise_signal(signal.SIGTERM))
        yield


def serve(
    folder: PathLike | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 7860,
    labels: PathLike = "mstan-labels",
    top: int = 10,
    min_score: float | None = None,
    announce: Callable[[str], None] = print,
    **library_options: Any,
) -> None:
    """Serve a folder's videos and uploads, until the process is interrupted.

    Args:
        labels: The folder for what users mark as right.
        announce: Is given the page's address, with its token.
        library_options: As for `Library`.
    """
    saved, token = LabelStore(labels), user_token()
    with listen(host, port) as listener:  # a port in use should not wait for a model to load
        library = Library(folder, update=False, **library_options)
        if folder is None:
            _ = library.predictor.source  # a model that cannot take uploads should say so now
        with warnings.catch_warnings(action="ignore", category=InputWarning):  # of words that the model lacks
            library.search("a person opens a door", videos=[])  # some parts load only with the first query
        address, port = listener.getsockname()[:2]
        with _unwinding_on_signals(), Service(library, saved, top, min_score) as service:
            config = uvicorn.Config(build_app(service, token), ws="none", lifespan="off", log_level="warning")
            announce(link_to(address, port, token))
            _Server(config).run([listener])
