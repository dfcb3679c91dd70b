"""Keeping kernels' spectra from one call to the next, within a scope that inference and validation enter."""

import contextlib
import os
import weakref
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import torch
from torch import Tensor, nn

from ..compat import edits, memory
from ..ops import conv
from ..ops.devices import without_autocast
from ..ops.matmul import has_onednn
from ..ops.packed import PackedSpectrum
from ..ops.spectral import Pair, kernel_spectrum

Spectrum = Tensor | PackedSpectrum
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def _free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    free = psutil.virtual_memory().available
    for file in map(Path, _CONTAINER_LIMITS):
        if file.exists() and (limit := file.read_text().strip()).isdigit():
            free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return free


class _Cached(NamedTuple):
    weight: Tensor  # a view of what it was made from
    size: Pair
    spectrum: Spectrum

    def serves(self, weight: Tensor, size: Pair, dtype: torch.dtype) -> bool:
        unchanged = self.weight.is_set_to(weight) and edits.is_unedited(weight)
        return unchanged and (self.size, self.spectrum.dtype) == (size, dtype)


def _release(kept: dict) -> None:
    kept.clear()
    memory.trim_heap()  # or the next spectra would not count this memory as free


class Spectra:
    """The spectra of a model's large kernels. They live as long as this does, and serve only within `scope`."""

    def __init__(self) -> None:
        self.kept: dict[nn.Module, _Cached] = {}
        weakref.finalize(self, _release, self.kept).atexit = False

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        token = active.set(self)
        try:
            yield
        finally:
            active.reset(token)

    def _has_room(self, size: int, device: torch.device) -> bool:
        """Whether spectra would stay within half of the memory that is free without them."""
        held = sum(kept.spectrum.nbytes for kept in self.kept.values())
        cap = float(os.environ.get("MSTAN_SPECTRA_GB", "inf")) * 1e9
        return held + size <= min((_free_bytes(device) + held) / 2, cap)

    def get(self, layer: nn.Conv2d, size: Pair, dtype: torch.dtype) -> Spectrum | None:
        """The spectrum of a layer's weight as it is now, or None if there is no room to keep it."""
        weight = layer.weight.detach()
        if layer in self.kept and not self.kept[layer].serves(weight, size, dtype):
            del self.kept[layer]
        if layer not in self.kept:
            needed = conv.planes(size) * layer.in_channels * layer.out_channels * dtype.itemsize
            if not self._has_room(needed, weight.device):
                return None
            make: Callable[..., Spectrum] = kernel_spectrum
            if has_onednn(weight, dtype):
                make = PackedSpectrum
                np.empty(2 * needed, np.uint8)  # NumPy asks for huge pages, and a heap that is kept hands them to torch
            with without_autocast(weight.device):
                self.kept[layer] = _Cached(weight, size, make(weight, size, dtype))
            edits.watch(weight)
        return self.kept[layer].spectrum


active: ContextVar[Spectra | None] = ContextVar("spectra", default=None)
