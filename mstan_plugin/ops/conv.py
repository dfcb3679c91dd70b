"""The direct convolution, and the cost rule that chooses between it and the spectral one.

Costs are in the time of one floating-point operation of a large matmul. The constants
for a CPU were fitted on one, and those for a GPU are reckoned from an H100's data sheet.
`tools/benchmark.py --suite shapes` checks the choices that they lead to.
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
_CACHED_NUMBERS = 1 << 23


class Costs(NamedTuple):
    """What things cost on a kind of device.

    Attributes:
        launch: The spectral path's dozen extra calls.
        idle_rows: Reading a matrix takes as long as multiplying it by this many rows.
        cached, uncached: Writing a number and reading it back, in a small array and in a large one.
    """

    launch: float
    idle_rows: int
    cached: float
    uncached: float

    def traffic(self, numbers: float) -> float:
        return numbers * (self.cached if numbers < _CACHED_NUMBERS else self.uncached)


_CPU = Costs(1.3e8, 32, 50, 140)
_GPU = Costs(3e10, 200, 400, 800)  # 300 TFLOP/s in TF32, 3 TB/s, and 8 microseconds a call


class ConvShape(NamedTuple):
    batch: int
    channels: Pair  # in, out
    axes: tuple[Axis, Axis]
    on_cpu: bool = True

    @property
    def costs(self) -> Costs:
        return _CPU if self.on_cpu else _GPU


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


def planes(size: Pair) -> int:
    """The real matrices in a spectrum."""
    return 3 * size[0] * size[1] // 2


def _transform_cost(shape: ConvShape, size: Pair, rows: int, columns: int, count: int) -> float:
    operations = 2 * size[0] * rows * columns + 4 * planes(size) * columns
    return count * operations + shape.costs.traffic(count * (size[0] * columns + planes(size) + rows * columns))


def spectrum_cost(shape: ConvShape, size: Pair) -> float:
    return _transform_cost(shape, size, shape.axes[0].kernel, shape.axes[1].kernel, math.prod(shape.channels))


@functools.lru_cache(maxsize=4096)
def spectral_conv_cost(shape: ConvShape, size: Pair) -> float:
    """The cost of the spectral path once the kernel's spectrum is made."""
    (down, rows), (across, columns) = (axis.tiled(n) for axis, n in zip(shape.axes, size, strict=True))
    tiles, idle = shape.batch * down * across, shape.costs.idle_rows
    return (
        shape.costs.launch
        + 2 * planes(size) * math.prod(shape.channels) * (tiles + min(idle, idle // 2 + tiles))
        + _transform_cost(shape, size, rows.inputs, columns.inputs, tiles * shape.channels[0])
        + _transform_cost(shape, size, rows.outputs, columns.outputs, tiles * shape.channels[1])
    )


def _sizes(shape: ConvShape) -> list[Pair]:
    """The transform sizes worth trying: each axis whole, or in equal tiles of 8 to 64 outputs."""
    options = []
    for axis in shape.axes:
        steps = {math.ceil(axis.outputs / math.ceil(axis.outputs / most)) for most in (8, 12, 16, 24, 32, 48, 64)}
        options.append({min(axis.whole, step + axis.kernel - 1) for step in steps})
    return sorted({(rows + rows % 2, columns) for rows, columns in itertools.product(*options)})


@functools.lru_cache(maxsize=4096)
def cheapest(shape: ConvShape, allow_direct: bool) -> tuple[float, Pair | None]:
    """The cost and transform size of the best way without a stored spectrum; no size is direct."""
    cost, size = min((spectrum_cost(shape, size) + spectral_conv_cost(shape, size), size) for size in _sizes(shape))
    weights = math.prod(shape.channels) * shape.axes[0].kernel * shape.axes[1].kernel
    direct = 2 * shape.batch * shape.axes[0].outputs * shape.axes[1].outputs * weights + 2 * shape.costs.traffic(
        weights
    )
    return (direct, None) if allow_direct and direct <= cost else (cost, size)


@functools.lru_cache(maxsize=256)
def stored_size(usual: ConvShape) -> Pair:
    """The size of a spectrum to keep: one for every length of video and every batch.

    It is the best size for two queries on a usual map. One query, for which reading the spectrum is most of the
    work, would like it smaller, and a large batch larger, but neither loses much.
    """
    shape = usual._replace(batch=2)
    return min(_sizes(shape), key=lambda size: spectral_conv_cost(shape, size))
