"""Keeping a library up to date in the background."""

import logging
import threading
import warnings
from collections.abc import Callable

from ..errors import InputError, InputWarning
from ..progress import Progress
from ..search.library import Library

_JOIN_TIMEOUT_SECONDS = 10  # for an update to stop, which it cannot while a model downloads


class Indexer:
    """Runs a library's updates on a thread, one after another.

    Args:
        on_update: Is called after each.

    Attributes:
        progress: Of the update that is running, once it has taken a step.
        error: What ended the last update early. A broken video does not.
    """

    def __init__(self, library: Library, on_update: Callable[[], None]) -> None:
        self._library, self._on_update = library, on_update
        self._lock, self._cancel = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None
        self._is_wanted = False
        self.is_running = False
        self.progress: Progress | None = None
        self.error: str | None = None

    def start(self) -> None:
        """Update now, or after the update that is running."""
        with self._lock:
            self._is_wanted = True
            if not self.is_running:
                self.is_running = True
                self._thread = threading.Thread(target=self._run, name="indexer", daemon=True)
                self._thread.start()

    def stop(self) -> None:
        """The videos that are finished stay."""
        with self._lock:
            self._is_wanted = False
            self._cancel.set()

    def close(self) -> None:
        self.stop()
        if self._thread:
            self._thread.join(_JOIN_TIMEOUT_SECONDS)

    def _take_request(self) -> bool:
        with self._lock:
            self.is_running, self._is_wanted, self.progress = self._is_wanted, False, None
            self._cancel.clear()
            return self.is_running

    def _note(self, progress: Progress) -> None:
        self.progress = progress

    def _run(self) -> None:
        while self._take_request():
            self.error = None
            try:
                errors = self._library.update(self._note, self._cancel).errors
                self._on_update()
            except InputError as error:
                self.error, errors = str(error), [error]
            except Exception as error:  # or the page would wait for ever
                logging.getLogger(__name__).exception("Indexing failed.")
                self.error, errors = f"Indexing failed ({type(error).__name__}). The server's output has more.", []
            for each in errors:
                warnings.warn(str(each), InputWarning, stacklevel=1)
