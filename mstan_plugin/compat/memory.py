"""glibc's allocator takes every block above 32 MB fresh from the system, whose page faults cost as much as the work."""

import ctypes
import platform

_LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # from malloc.h


def keep_freed_memory() -> None:
    """Keep all that is freed for the next large tensor.

    This holds for the whole process and cannot be undone, so only a program's entry point may call it.
    """
    if _LIBC:
        _LIBC.mallopt(_M_TRIM_THRESHOLD, -1)
        _LIBC.mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # what it would have grown to, had nothing been set
        _LIBC.mallopt(_M_MMAP_MAX, 0)


def trim_heap() -> None:
    """Return what is free now to the system. This changes no setting."""
    if _LIBC:
        _LIBC.malloc_trim(0)
