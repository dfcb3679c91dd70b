"""The temporary folder of a running service, which only its user can read."""

import atexit
import contextlib
import shutil
import tempfile
from pathlib import Path

import filelock

_PREFIX = "mstan-serve-"


class Scratch:
    """It is locked while its process lives, so that a later service can tell what a killed one left."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        self._lock = filelock.FileLock(self.path / "lock", thread_local=False)
        self._lock.acquire()
        (self.path / "locked").touch()  # until now it could have passed for abandoned
        atexit.register(self.remove)  # a conversion that outlives the server can make it anew
        for other in self.path.parent.glob(f"{_PREFIX}*"):
            with contextlib.suppress(OSError):  # a lock that is held raises one too
                if other.lstat().st_uid == self.path.stat().st_uid and (other / "locked").exists():
                    with filelock.FileLock(other / "lock", timeout=0):
                        pass
                    shutil.rmtree(other)

    def remove(self) -> None:
        self._lock.release()
        shutil.rmtree(self.path, ignore_errors=True)
