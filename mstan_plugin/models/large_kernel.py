"""A convolution layer that takes the cheaper of the direct and frequency-domain paths."""

import math
import os
import weakref
from pathlib import Path
from typing import NamedTuple

import psutil
import torch
from torch import Tensor, nn

from ..errors import InputError, suggest
from ..ops import conv
from ..ops.spectral import Axis, Pair, kernel_spectrum, spectral_conv2d

_METHODS = ("auto", "direct", "spectral")
_SAMPLED_WEIGHTS = 2048


class _Stored(NamedTuple):
    key: tuple
    sample: Tensor
    spectrum: Tensor


# Outside the layers, so that copying or saving a model never takes gigabytes of spectra along.
_stored: "weakref.WeakKeyDictionary[nn.Module, _Stored]" = weakref.WeakKeyDictionary()


def _has_room(size: int, device: torch.device) -> bool:
    """Whether spectra would stay within half of the memory that is free without them."""
    held = sum(entry.spectrum.nbytes for entry in _stored.values() if entry.spectrum.device == device)
    if device.type == "cuda":
        free = torch.cuda.mem_get_info(device)[0]
    else:
        free = psutil.virtual_memory().available
        for file in map(Path, ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")):
            if file.exists() and (limit := file.read_text().strip()).isdigit():  # a container's cap
                free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return held + size <= min((free + held) / 2, float(os.environ.get("MSTAN_SPECTRA_GB", "inf")) * 1e9)


class LargeKernelConv(nn.Conv2d):
    """`nn.Conv2d`'s weights, applied to maps with channels last.

    In inference the kernel's spectrum is kept, once it has paid for itself and if memory allows.

    Args:
        method: "auto" chooses by cost; "direct" and "spectral" force a path.
    """

    def __init__(self, in_channels: int, out_channels: int, kernel_size: int, method: str = "auto") -> None:
        if method not in _METHODS:
            raise InputError(f"config: no convolution method is called {method!r}. {suggest(method, _METHODS)}")
        super().__init__(in_channels, out_channels, kernel_size)
        self.weight.data = self.weight.data.contiguous(memory_format=torch.channels_last)
        self.method = method
        self._forgone = 0.0

    def train(self, mode: bool = True) -> "LargeKernelConv":
        if mode:
            _stored.pop(self, None)
        return super().train(mode)

    def forward(self, x: Tensor, padding: int = 0, rows: int | None = None) -> Tensor:
        """Convolve (batch, rows, columns, in) to (batch, rows, columns, out).

        Args:
            padding: The zeros on each side.
            rows: How many output rows to compute, if not as many as the padding gives. The
                input counts as zero past its end.
        """
        k = self.kernel_size[0]
        growth = 2 * padding - k + 1
        axes = (
            Axis(x.shape[1], rows or x.shape[1] + growth, k, padding),
            Axis(x.shape[2], x.shape[2] + growth, k, padding),
        )
        if torch.is_autocast_enabled(x.device.type):
            x = x.to(torch.get_autocast_dtype(x.device.type))
        size, spectrum = self._choose(conv.Job(len(x), (self.in_channels, self.out_channels), axes), x)
        if size is None:
            y = conv.direct_conv2d(x, self.weight, axes)
        else:
            y = spectral_conv2d(x, self.weight, axes, size, spectrum)
        assert self.bias is not None
        return y + self.bias.to(y.dtype)

    def _choose(self, job: conv.Job, x: Tensor) -> tuple[Pair | None, Tensor | None]:
        """The transform size, or none for the direct path, and the stored spectrum to use."""
        if self.method == "direct":
            return None, None
        cost, size = conv.cheapest(job, x.is_cpu, self.method == "auto")
        if self.training or torch.is_grad_enabled():
            return size, None
        stored_size = conv.stored_size(job.channels, job.axes[1])
        saving = cost - conv.using_cost(job, stored_size)
        if saving <= 0:
            return size, None
        # Fused optimisers and EMA change weights without a new `_version`, so look at some too.
        version = 0 if self.weight.is_inference() else self.weight._version
        key = (stored_size, x.dtype, x.device, self.weight.data_ptr(), version)
        flat = self.weight.permute(0, 2, 3, 1).flatten()
        sample = flat[:: len(flat) // _SAMPLED_WEIGHTS | 1]
        if self in _stored and not (_stored[self].key == key and torch.equal(_stored[self].sample, sample)):
            del _stored[self]
        if self not in _stored:
            # Storing costs about two makings. Waiting until as much is forgone spares one-off calls.
            self._forgone += saving
            need = conv.planes(stored_size) * math.prod(job.channels) * x.element_size()
            if self._forgone < 2 * conv.making_cost(job, stored_size) or not _has_room(need, x.device):
                return size, None
            self._forgone = 0.0
            _stored[self] = _Stored(key, sample.clone(), kernel_spectrum(self.weight, stored_size, x.dtype))
        return stored_size, _stored[self].spectrum
