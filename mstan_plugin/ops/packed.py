"""The spectral convolution for inference on a CPU, with the kernel's spectrum packed for oneDNN.

oneDNN wants each tile's planes together, where `spectral` holds each plane's tiles together. Tiles are
gathered by the numbers of their cells, a few dozen at a time, so that no map is ever padded or copied whole.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from . import spectral
from .matmul import PackedMatrices
from .spectral import Axis, Basis, Pair


class PackedSpectrum:
    """The spectrum of `weight` (out, in, k, k), a row frequency at a time."""

    def __init__(self, weight: Tensor, size: Pair, dtype: torch.dtype) -> None:
        self.size, self.dtype, self.out_channels = size, dtype, len(weight)
        self.parts = [PackedMatrices(planes) for planes in spectral.kernel_planes(weight, size, dtype, step=1)]
        self.nbytes = sum(part.nbytes for part in self.parts)


def _each(matrix: Tensor, x: Tensor) -> Tensor:
    return matrix.contiguous().expand(len(x), -1, -1)


def _convolve(tiles: Tensor, bases: list[Basis], spectrum: PackedSpectrum, out: Tensor) -> None:
    """From `tiles` (count, rows, columns, in) to `out` (count, rows, columns, out)."""
    of_input, _, of_output = bases
    count, _, columns, channels = tiles.shape
    frequencies = len(spectrum.parts)
    half = torch.bmm(_each(of_input.rows, tiles), tiles.flatten(2)).view(count, frequencies, 2 * columns, channels)
    half_out = tiles.new_empty(frequencies, count, 2 * out.shape[2], out.shape[3])
    forward, inverse = _each(of_input.columns, tiles), _each(of_output.columns.T, tiles)
    for frequency, multiply in enumerate(spectrum.parts):
        torch.bmm(inverse, multiply(torch.bmm(forward, half[:, frequency])), out=half_out[frequency])
    real, imaginary = half_out.view(frequencies, count, 2, -1).permute(2, 1, 0, 3)
    torch.bmm(_each(of_output.rows[0::2].T, tiles), real, out=out.flatten(2))
    out.flatten(2).baddbmm_(_each(of_output.rows[1::2].T, tiles), imaginary)


def _numbered(*shape: int) -> Tensor:
    return torch.arange(torch.Size(shape).numel()).view(*shape, 1)


def _gather(cells: Tensor, numbers: Tensor) -> Tensor:
    """The `cells` (N, channels) with these numbers, and zeros for -1."""
    flat = numbers.flatten()
    taken = cells.index_select(0, flat.clamp(min=0)).index_fill_(0, (flat < 0).nonzero()[:, 0], 0)
    return taken.view(*numbers.shape, -1)


def packed_conv2d(x: Tensor, axes: tuple[Axis, Axis], spectrum: PackedSpectrum) -> Tensor:
    """`spectral_conv2d`, without gradients."""
    x = x.permute(1, 2, 0, 3)
    cells = x.reshape(-1, x.shape[3])
    numbers, tile, grid = spectral.cut(_numbered(*x.shape[:3]) + 1, axes, spectrum.size)
    numbers = numbers[..., 0].permute(2, 0, 1) - 1  # the padding's zeros become -1
    occupied = torch.linalg.vector_norm(cells, dim=1) != 0
    busy = (occupied[numbers] & (numbers >= 0)).flatten(1).any(1)  # padding, and half of a triangular map, is not
    total, counts = int(busy.sum()), list[int]()
    while not counts or sum(counts) < total:
        counts.append(spectrum.parts[0].rows_at_once(total - sum(counts)))
    groups = F.pad(numbers[busy], (0, 0, 0, 0, 0, sum(counts) - total), value=-1).split(counts)

    y = x.new_empty(sum(counts), tile[0].outputs, tile[1].outputs, spectrum.out_channels)
    for group, out in zip(groups, y.split(counts), strict=True):
        _convolve(_gather(cells, group), spectral.bases_for(x, spectrum.size, tile), spectrum, out)
    made = torch.full((len(busy), *y.shape[1:3], 1), -1)
    made[busy] = _numbered(total, *y.shape[1:3])
    joined = spectral.join(made.permute(1, 2, 0, 3), axes, grid)
    return _gather(y.flatten(0, 2), joined[..., 0]).permute(2, 0, 1, 3)
