"""2-D convolution in the frequency domain, as real matmuls.

Rows go to half a complex spectrum and columns to a whole one. Each frequency is held as three
real planes, so that a complex product costs three real ones. Nothing here is complex or an FFT,
so it runs in bf16 too. Large maps are cut into overlap-save tiles.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .devices import is_real, send, without_autocast
from .matmul import as_precise_as_convolutions

Pair = tuple[int, int]

# How much of a spectrum exists at once: what stays in a CPU's cache, what fills a GPU.
_CHUNK_BYTES = {"cpu": 8 << 20}
_GPU_CHUNK_BYTES = 512 << 20
_LARGE_BYTES = 32 << 20  # below it, the C library reuses freed memory
_GPU_ALIGNMENT = 8  # tensor cores take rows of whole 16-byte words


class Axis(NamedTuple):
    """One axis of a convolution: its lengths in and out, and the zeros before the input."""

    inputs: int
    outputs: int
    kernel: int
    padding: int

    @property
    def whole(self) -> int:
        """The shortest transform that holds the axis without wrapping around."""
        return max(self.inputs + self.padding, self.outputs + self.kernel - 1 - self.padding)

    def tiled(self, size: int) -> tuple[int, "Axis"]:
        """The number of tiles that transforms of `size` need, and the axis of one tile."""
        if size >= self.whole:
            return 1, self
        step = size - self.kernel + 1
        return math.ceil(self.outputs / step), Axis(size, step, self.kernel, 0)


class Basis(NamedTuple):
    rows: Tensor  # (row frequencies * 2, rows)
    columns: Tensor  # (3 * column frequencies, 2 * columns)


def _basis(size: Pair, rows: Tensor, columns: Tensor, planes: list[list[float]]) -> Basis:
    """The transform of the given positions; `planes` mixes each real and imaginary part."""
    # Half-integer frequencies pair up exactly: none is its own conjugate, so none is wasted.
    theta = torch.outer(torch.arange(size[0] // 2).double() + 0.5, rows) * (2 * math.pi / size[0])
    phi = torch.outer(torch.arange(size[1]).double(), columns) * (2 * math.pi / size[1])
    parts = torch.stack([torch.cat([phi.cos(), -phi.sin()], 1), torch.cat([phi.sin(), phi.cos()], 1)])
    mixed = torch.tensordot(torch.tensor(planes, dtype=torch.float64), parts, 1)
    return Basis(torch.stack([theta.cos(), theta.sin()], 1).flatten(0, 1), mixed.flatten(0, 1))


def _bases(size: Pair, axes: tuple[Axis, Axis], dtype: torch.dtype, device: torch.device) -> list[Basis]:
    """The transforms of the input and the kernel, and the transpose of the output's inverse."""
    factors: list[list[float]] = [[1, 0], [0, 1], [1, 1]]
    scale = 2 / math.prod(size)
    product = [[scale, scale], [-scale, scale], [0, -scale]]
    inputs = [-(torch.arange(a.inputs).double() + a.padding) for a in axes]
    taps = [torch.arange(a.kernel).double() for a in axes]
    outputs = [torch.arange(a.outputs).double() for a in axes]
    bases = [_basis(size, r, c, p) for (r, c), p in [(inputs, factors), (taps, factors), (outputs, product)]]
    return [Basis(*(send(matrix, device, dtype) for matrix in basis)) for basis in bases]


_cached_bases = functools.lru_cache(maxsize=512)(torch.inference_mode(False)(_bases))


def bases_for(like: Tensor, size: Pair, axes: tuple[Axis, Axis], dtype: torch.dtype | None = None) -> list[Basis]:
    return (_cached_bases if is_real(like) else _bases)(size, axes, dtype or like.dtype, like.device)


def empty(like: Tensor, *shape: int) -> Tensor:
    """`like.new_empty`, but NumPy allocates what is large: it asks for huge pages, which fault far less."""
    size = math.prod(shape) * like.element_size()
    if not (like.is_cpu and is_real(like)) or size < _LARGE_BYTES:
        return like.new_empty(shape)
    raw = np.empty(size + 64, np.uint8)
    return torch.from_numpy(raw[-raw.ctypes.data % 64 :][:size]).view(like.dtype).view(shape)


def _mm(a: Tensor, b: Tensor) -> Tensor:
    return torch.mm(a, b, out=empty(a, len(a), b.shape[1]))


def _contiguous(t: Tensor, dtype: torch.dtype) -> Tensor:
    return t if t.is_contiguous() and t.dtype == dtype else empty(t.new_empty(0, dtype=dtype), *t.shape).copy_(t)


def _planes(t: Tensor, basis: Basis, step: int) -> Iterator[Tensor]:
    """Yield the spectrum of `t` (rows, columns, m, n), `step` row frequencies at a time.

    The chunks, each (planes, m, n), share one buffer.
    """
    half = _mm(basis.rows, _contiguous(t, basis.rows.dtype).flatten(1)).view(len(basis.rows) // 2, 2 * t.shape[1], -1)
    buffer = empty(half, min(step, len(half)), len(basis.columns), half.shape[2])
    for chunk in half.split(step):
        out = torch.bmm(basis.columns.expand(len(chunk), -1, -1), chunk, out=buffer[: len(chunk)])
        yield out.view(-1, *t.shape[2:])


class _Inverse:
    """The transpose of `_planes`, applied to products of spectra as their chunks arrive."""

    def __init__(self, basis: Basis, step: int, m: int, n: int) -> None:
        self.basis, self.shape = basis, (m, n)
        self.half = empty(basis.rows, len(basis.rows) // 2, basis.columns.shape[1], m * n)
        self.chunks = iter(self.half.split(step))
        self.buffer = empty(basis.rows, min(step, len(self.half)) * len(basis.columns), m, n)

    def add(self, left: Tensor, right: Tensor) -> None:
        out = next(self.chunks)
        product = torch.bmm(left, right, out=self.buffer[: len(left)])
        columns = self.basis.columns.T.expand(len(out), -1, -1)
        torch.bmm(columns, product.view(len(out), -1, out.shape[2]), out=out)

    def result(self) -> Tensor:
        rows = self.basis.rows.T
        return _mm(rows, self.half.view(rows.shape[1], -1)).view(len(rows), -1, *self.shape)


def _step(x: Tensor, weight: Tensor, basis: Basis) -> int:
    """How many row frequencies to take at once."""
    each = len(basis.columns) * max(x.shape[2], len(weight)) * x.shape[3] * x.element_size()
    return max(1, _CHUNK_BYTES.get(x.device.type, _GPU_CHUNK_BYTES) // each)


def _taps(weight: Tensor) -> Tensor:
    return weight.permute(2, 3, 0, 1)


class _Convolve(torch.autograd.Function):
    """Convolve x (rows, columns, batch, channels); the backward pass remakes the spectra."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bases: list[Basis], spectrum: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.bases = of_input, of_kernel, of_output = bases
        step = _step(x, weight, of_input)
        if spectrum is None:
            kernels = _planes(_taps(weight), of_kernel, step)
        else:
            kernels = iter(spectrum.split(step * len(of_kernel.columns)))
        y = _Inverse(of_output, step, x.shape[2], len(weight) if spectrum is None else spectrum.shape[1])
        for inputs, kernel in zip(_planes(x, of_input, step), kernels, strict=True):
            y.add(inputs, kernel.mT)
        return y.result()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        x, weight = ctx.saved_tensors
        of_input, of_kernel, of_output = ctx.bases
        step = _step(x, weight, of_input)
        grad_x = _Inverse(of_input, step, *x.shape[2:])
        grad_weight = _Inverse(of_kernel, step, *weight.shape[:2])
        with without_autocast(x.device), as_precise_as_convolutions(x.device):
            for outputs, inputs, kernel in zip(
                _planes(grad, of_output, step),
                _planes(x, of_input, step),
                _planes(_taps(weight), of_kernel, step),
                strict=True,
            ):
                grad_x.add(outputs, kernel)
                grad_weight.add(outputs.mT, inputs)
            return grad_x.result(), grad_weight.result().permute(2, 3, 0, 1), None, None


def _aligned(weight: Tensor) -> Tensor:
    """With output channels of zeros up to a width that suits the device."""
    missing = 0 if weight.is_cpu else -len(weight) % _GPU_ALIGNMENT
    return F.pad(weight, (0, 0, 0, 0, 0, 0, 0, missing)) if missing else weight


def kernel_planes(weight: Tensor, size: Pair, dtype: torch.dtype, step: int) -> Iterator[Tensor]:
    """The spectrum (planes, out, in) of `weight` (out, in, k, k), `step` row frequencies at a time."""
    rows, columns = (Axis(1, 1, k, 0) for k in weight.shape[2:])
    return _planes(_taps(_aligned(weight.detach())), bases_for(weight, size, (rows, columns), dtype)[1], step)


def kernel_spectrum(weight: Tensor, size: Pair, dtype: torch.dtype) -> Tensor:
    """All of that spectrum, for `spectral_conv2d`."""
    return next(kernel_planes(weight, size, dtype, size[0]))


def cut(x: Tensor, axes: tuple[Axis, Axis], size: Pair) -> tuple[Tensor, tuple[Axis, Axis], Pair]:
    """Cut (rows, columns, batch, channels) into the tiles that transforms of `size` take.

    Returns:
        The tiles, as a larger batch. The axes of one. How many there are down and across.
    """
    (down, rows), (across, columns) = (axis.tiled(n) for axis, n in zip(axes, size, strict=True))
    if (rows, columns) != axes:
        top, left = axes[0].padding - rows.padding, axes[1].padding - columns.padding
        bottom = (down - 1) * rows.outputs + rows.inputs - top - axes[0].inputs
        right = (across - 1) * columns.outputs + columns.inputs - left - axes[1].inputs
        x = _Tiles.apply(F.pad(x, (0, 0, 0, 0, left, right, top, bottom)), rows, columns)
    return x, (rows, columns), (down, across)


def join(tiles: Tensor, axes: tuple[Axis, Axis], grid: Pair) -> Tensor:
    """The convolved tiles of `cut`, side by side again."""
    y = tiles.unflatten(2, (*grid, -1)).permute(2, 0, 3, 1, 4, 5).flatten(2, 3).flatten(0, 1)
    return y[: axes[0].outputs, : axes[1].outputs]


def spectral_conv2d(
    x: Tensor, weight: Tensor, axes: tuple[Axis, Axis], size: Pair, spectrum: Tensor | None = None
) -> Tensor:
    """Cross-correlate as `F.conv2d` does, with channels last and no bias.

    Args:
        x: (batch, rows, columns, in). Its dtype is the precision of the work.
        weight: (out, in, k, k).
        axes: The rows and the columns.
        size: The transform's rows, an even number, and columns. An axis that does not fit is
            tiled, which takes a size of k or more.
        spectrum: `kernel_spectrum(weight, size, x.dtype)`, if it is at hand.

    Returns:
        (batch, output rows, output columns, out).
    """
    tiles, tile, grid = cut(x.permute(1, 2, 0, 3), axes, size)
    with without_autocast(x.device), as_precise_as_convolutions(x.device):
        aligned = _aligned(weight) if spectrum is None else weight
        y = _Convolve.apply(tiles, aligned, bases_for(x, size, tile), spectrum)
    return join(y, axes, grid)[..., : len(weight)].permute(2, 0, 1, 3)


class _Tiles(torch.autograd.Function):
    """Overlapping tiles, moved into the batch. `unfold`'s own backward pass is far slower."""

    @staticmethod
    def _view(x: Tensor, rows: Axis, columns: Axis) -> Tensor:
        tiles = x.unfold(0, rows.inputs, rows.outputs).unfold(1, columns.inputs, columns.outputs)
        return tiles.permute(4, 5, 0, 1, 2, 3)  # rows, columns, down, across, batch, channels

    @staticmethod
    def forward(ctx: Any, x: Tensor, rows: Axis, columns: Axis) -> Tensor:
        ctx.shape, ctx.axes = x.shape, (rows, columns)
        return _contiguous(_Tiles._view(x, rows, columns), x.dtype).flatten(2, 4)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        total = grad.new_zeros(ctx.shape)
        tiles = _Tiles._view(total, *ctx.axes)
        grad = grad.view(tiles.shape)
        # Blocks one step wide do not overlap from tile to tile, so each is one addition.
        rows, columns = ([slice(i, i + a.outputs) for i in range(0, a.inputs, a.outputs)] for a in ctx.axes)
        for r in rows:
            for c in columns:
                tiles[r, c].add_(grad[r, c])
        return total, None, None
