"""Matmuls, by the fastest route that the machine has.

torch sends them to MKL, which uses only AVX2 on AMD's processors. oneDNN runs at full speed on any maker's, but
has no gradients. On a GPU they take TF32 tensor cores wherever cuDNN's convolutions would.
"""

import contextlib
import functools
import platform
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from .devices import autocast_dtype, is_real

_X86 = platform.machine().lower() in ("x86_64", "amd64")
_WORTH_ONEDNN = 1 << 24  # multiplications; it takes time to prepare for each new shape
_POINTWISE = [0, 0], [1, 1], [1, 1]  # the padding, stride and dilation of a 1x1 convolution
_ROWS = (1, 2, 4, 8, 12, 16, 24, 32, 48, 64, 96, 128)
_USUAL_ROWS, _USUAL_TOKENS = 32, 2048


def has_bf16() -> bool:
    """Whether this CPU has bf16 instructions. Without them bf16 is several times slower than fp32."""
    return _X86 and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def has_onednn(tensor: Tensor, dtype: torch.dtype) -> bool:
    """Whether oneDNN can multiply this tensor in that precision."""
    available = _X86 and torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    precise = dtype == torch.float32 or (dtype == torch.bfloat16 and has_bf16())
    return bool(available and precise and tensor.is_cpu and is_real(tensor) and not torch.is_grad_enabled())


@contextlib.contextmanager
def as_precise_as_convolutions(device: torch.device) -> Iterator[None]:
    """Within this, matmuls on a GPU use TF32 if `torch.backends.cudnn` does."""
    if device.type == "cpu":
        yield
        return
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    if hasattr(cudnn, "conv"):  # torch 2.9 renamed the switch
        name, wanted = "fp32_precision", cudnn.conv.fp32_precision
    else:
        name, wanted = "allow_tf32", cudnn.allow_tf32
    before = getattr(matmul, name)
    setattr(matmul, name, wanted)
    try:
        yield
    finally:
        setattr(matmul, name, before)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`."""
    large = x.numel() * len(weight) >= _WORTH_ONEDNN
    if large and x.dtype == weight.dtype and has_onednn(x, x.dtype) and not autocast_dtype(x.device):
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return F.linear(x, weight, bias)


class Linear(torch.nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


def use_fastest_linear(model: torch.nn.Module) -> None:
    """Route the linear layers of someone else's model through `linear`."""
    for module in model.modules():
        if type(module) is torch.nn.Linear:
            module.__class__ = Linear


class PackedLinear(torch.nn.Module):
    """A layer's weights in oneDNN's own order, for inference on a CPU.

    Args:
        gelu: Follow it by a GELU, in its tanh form.
    """

    def __init__(self, layer: torch.nn.Linear, gelu: bool = False) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _USUAL_TOKENS)
        self.bias = layer.bias
        self.then: tuple = ("gelu", [], "tanh") if gelu else ("none", [], "")

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x.to(self.packed.dtype), self.packed, self.bias, *self.then)


def _reordered(matrices: Tensor, rows: int) -> Tensor:
    planes, _, width = matrices.shape
    kernel, image = matrices.reshape(-1, width, 1, 1), [1, planes * width, rows, 1]
    return torch.ops.mkldnn._reorder_convolution_weight(kernel, *_POINTWISE, planes, image)


@functools.lru_cache(maxsize=1024)
def _order(shape: torch.Size, dtype: torch.dtype, rows: int, threads: int) -> bytes:
    """The order in which oneDNN wants such matrices, to multiply this many rows by them."""
    reordered = _reordered(torch.empty(shape, dtype=dtype), rows)
    return torch.ops.mkldnn._get_mkldnn_serialized_md(reordered).numpy().tobytes()


class PackedMatrices:
    """Matrices (planes, out, in) in oneDNN's own order, as the kernel of a grouped 1x1 convolution."""

    def __init__(self, matrices: Tensor) -> None:
        self.shape, self.dtype, self.nbytes = matrices.shape, matrices.dtype, matrices.nbytes
        self.kernel = _reordered(matrices, _USUAL_ROWS)

    def rows_at_once(self, wanted: int) -> int:
        """How many rows to give it, which can be a few more than are wanted, or far fewer.

        For some numbers oneDNN would silently reorder the matrices on every call, and be fifty times slower.
        """
        order = functools.partial(_order, self.shape, self.dtype, threads=torch.get_num_threads())
        choices = [rows for rows in _ROWS if wanted <= rows <= max(1.2 * wanted, _USUAL_ROWS)]
        choices += [rows for rows in reversed(_ROWS) if rows < wanted]
        return next(rows for rows in choices if order(rows) == order(_USUAL_ROWS))

    def __call__(self, x: Tensor) -> Tensor:
        """(rows, planes, in) to (rows, planes, out), each plane by its own matrix."""
        rows, planes, _ = x.shape
        image = x.view(1, rows, 1, -1).permute(0, 3, 1, 2)
        y = torch.ops.mkldnn._convolution_pointwise(image, self.kernel, None, *_POINTWISE, planes, "none", [], "")
        return y.permute(0, 2, 3, 1).view(rows, planes, -1)
