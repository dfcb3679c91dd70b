"""The direct convolution, and the cost rule that chooses between it and the spectral one.

Costs are in the time of one floating-point operation of a large matrix product. The constants
were fitted on a CPU; `tools/benchmark.py --suite shapes` checks the choices they lead to.
"""

import functools
import itertools
import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .spectral import Axis, Pair

_WIDEST_FAST_KERNEL = 13  # past it, oneDNN's backward pass can drop to a reference loop
_LAUNCH = 1.3e8  # the spectral path's dozen extra calls
_IDLE_ROWS = 32  # reading a matrix takes as long as multiplying it by this many rows
_GPU_DIRECT = 0.25  # cuDNN runs on TF32 tensor cores; matrix products by default do not


class Job(NamedTuple):
    """The shape of one convolution."""

    batch: int
    channels: Pair  # in, out
    axes: tuple[Axis, Axis]


def direct_conv2d(x: Tensor, weight: Tensor, axes: tuple[Axis, Axis]) -> Tensor:
    """`F.conv2d` with the arguments and layout of `spectral_conv2d`."""
    rows, columns = axes
    k = rows.kernel
    bottom, right = (a.outputs + k - 1 - a.inputs - a.padding for a in axes)
    x = x.permute(0, 3, 1, 2)
    in_blocks = k > _WIDEST_FAST_KERNEL and x.is_cpu and torch.is_grad_enabled()
    if (bottom, right) == (rows.padding, columns.padding) and not in_blocks:
        return F.conv2d(x, weight, padding=(bottom, right)).permute(0, 2, 3, 1)
    x = F.pad(x, (columns.padding, max(0, right), rows.padding, max(0, bottom)))
    step = _WIDEST_FAST_KERNEL if in_blocks else k
    parts = (
        F.conv2d(
            x[:, :, i : min(i + step, k) + rows.outputs - 1, j : min(j + step, k) + columns.outputs - 1],
            weight[:, :, i : i + step, j : j + step],
        )
        for i, j in itertools.product(range(0, k, step), repeat=2)
    )
    return functools.reduce(torch.add, parts).permute(0, 2, 3, 1)


def _traffic(numbers: float) -> float:
    """The cost of writing and reading back an array, which is higher once it leaves the cache."""
    return numbers * (50 if numbers < 1 << 23 else 140)


def planes(size: Pair) -> int:
    """The real matrices in a spectrum."""
    return 3 * size[0] * size[1] // 2


def _transform_cost(size: Pair, rows: int, columns: int, count: int) -> float:
    operations = 2 * size[0] * rows * columns + 4 * planes(size) * columns
    return count * operations + _traffic(count * (size[0] * columns + planes(size) + rows * columns))


def making_cost(job: Job, size: Pair) -> float:
    """The cost of making the kernel's spectrum."""
    return _transform_cost(size, job.axes[0].kernel, job.axes[1].kernel, math.prod(job.channels))


@functools.lru_cache(maxsize=4096)
def using_cost(job: Job, size: Pair) -> float:
    """The cost of the spectral path once the kernel's spectrum is made."""
    (down, rows), (across, columns) = (axis.tiled(n) for axis, n in zip(job.axes, size, strict=True))
    tiles = job.batch * down * across
    return (
        _LAUNCH
        + 2 * planes(size) * math.prod(job.channels) * (tiles + min(_IDLE_ROWS, 16 + tiles))
        + _transform_cost(size, rows.inputs, columns.inputs, tiles * job.channels[0])
        + _transform_cost(size, rows.outputs, columns.outputs, tiles * job.channels[1])
    )


def _sizes(job: Job) -> list[Pair]:
    """The transform sizes worth trying: each axis whole, or in equal tiles of 8 to 64 outputs."""
    options = []
    for axis in job.axes:
        steps = {math.ceil(axis.outputs / math.ceil(axis.outputs / most)) for most in (8, 12, 16, 24, 32, 48, 64)}
        options.append({min(axis.whole, step + axis.kernel - 1) for step in steps})
    return sorted({(rows + rows % 2, columns) for rows, columns in itertools.product(*options)})


@functools.lru_cache(maxsize=4096)
def cheapest(job: Job, cpu: bool, allow_direct: bool) -> tuple[float, Pair | None]:
    """The cost and transform size of the best way without a stored spectrum; no size is direct."""
    cost, size = min((making_cost(job, size) + using_cost(job, size), size) for size in _sizes(job))
    weights = math.prod(job.channels) * job.axes[0].kernel * job.axes[1].kernel
    direct = 2 * job.batch * job.axes[0].outputs * job.axes[1].outputs * weights + 2 * _traffic(weights)
    direct *= 1 if cpu else _GPU_DIRECT
    return (direct, None) if allow_direct and direct <= cost else (cost, size)


@functools.lru_cache(maxsize=256)
def stored_size(channels: Pair, columns: Axis) -> Pair:
    """The size of a spectrum to keep: one for every length of video and every batch.

    It is the best size for one query on 64 rows, where reading the spectrum is most of the
    work and a small one wins. Large batches lose little by it.
    """
    job = Job(1, channels, (Axis(64, 64, columns.kernel, columns.kernel // 2), columns))
    return min(_sizes(job), key=lambda size: using_cost(job, size))
