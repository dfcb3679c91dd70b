"""A convolution layer that takes the cheaper of the direct and frequency-domain paths."""

import torch
from torch import Tensor, nn

from ..errors import InputError, suggest
from ..ops import conv
from ..ops.devices import autocast_dtype, is_real, without_autocast
from ..ops.packed import PackedSpectrum, packed_conv2d
from ..ops.spectral import Axis, Pair, spectral_conv2d
from . import spectra

_METHODS = ("auto", "direct", "spectral")


class LargeKernelConv(nn.Conv2d):
    """`nn.Conv2d`'s weights, applied to maps with channels last.

    Within the scope of a `Spectra` and without gradients, the kernel's spectrum is kept if memory allows.

    Args:
        method: "auto" chooses by cost; "direct" and "spectral" force a path.

    Attributes:
        usual_rows: The rows of most of its inputs, to which a kept spectrum is suited.
    """

    usual_rows = 64

    def __init__(self, in_channels: int, out_channels: int, kernel_size: int, method: str = "auto") -> None:
        if method not in _METHODS:
            raise InputError(f"config: no convolution method is called {method!r}. {suggest(method, _METHODS)}")
        super().__init__(in_channels, out_channels, kernel_size)
        self.weight.data = self.weight.data.contiguous(memory_format=torch.channels_last)
        self.method = method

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
        x = x.to(autocast_dtype(x.device) or x.dtype)
        shape = conv.ConvShape(len(x), (self.in_channels, self.out_channels), axes, x.is_cpu)
        size, spectrum = self._choose(shape, x)
        if size is None:
            y = conv.direct_conv2d(x, self.weight, axes)
        elif isinstance(spectrum, PackedSpectrum):
            with without_autocast(x.device):
                y = packed_conv2d(x, axes, spectrum)
        else:
            y = spectral_conv2d(x, self.weight, axes, size, spectrum)
        assert self.bias is not None
        bias = self.bias.to(y.dtype)
        return y + bias if torch.is_grad_enabled() else y.add_(bias)

    def _choose(self, shape: conv.ConvShape, x: Tensor) -> tuple[Pair | None, spectra.Spectrum | None]:
        """The transform size, or none for the direct path, and the stored spectrum to use."""
        if self.method == "direct":
            return None, None
        cost, size = conv.cheapest(shape, self.method == "auto")
        kept = spectra.active.get()
        if kept is not None and is_real(x) and not torch.is_grad_enabled():
            columns = shape.axes[1]
            rows = columns._replace(inputs=self.usual_rows, outputs=self.usual_rows + columns.outputs - columns.inputs)
            stored_size = conv.stored_size(shape._replace(batch=1, axes=(rows, columns)))
            if conv.spectral_conv_cost(shape, stored_size) < cost:
                spectrum = kept.get(self, stored_size, x.dtype)
                if spectrum is not None:
                    return stored_size, spectrum
        return size, None
