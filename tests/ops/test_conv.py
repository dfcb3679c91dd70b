import random

import pytest
import torch
import torch.nn.functional as F

from mstan_plugin.models.large_kernel import LargeKernelConv
from mstan_plugin.models.spectra import Spectra
from mstan_plugin.ops import conv, spectral
from mstan_plugin.ops.matmul import has_onednn
from mstan_plugin.ops.packed import PackedSpectrum, packed_conv2d
from mstan_plugin.ops.spectral import Axis, kernel_spectrum, spectral_conv2d


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("as_if_large", [False, True])
def test_both_paths_agree_with_conv2d_and_so_do_their_gradients(seed, as_if_large, monkeypatch):
    if as_if_large:  # the paper-size model's way: NumPy's buffers, and spectra in several chunks
        monkeypatch.setattr(spectral, "_LARGE_BYTES", 0)
        monkeypatch.setitem(spectral._CHUNK_BYTES, "cpu", 10_000)
    rng = random.Random(seed)
    k = rng.choice([1, 3, 5, 9, 17])
    axes = tuple(Axis(rng.randint(1, 30), rng.randint(1, 30), k, rng.randint(0, k + 3)) for _ in range(2))
    size = [rng.choice([axis.whole, axis.whole + 3, k + rng.randint(0, 9)]) for axis in axes]
    size = (size[0] + size[0] % 2, size[1])
    x = torch.randn(rng.randint(1, 3), axes[0].inputs, axes[1].inputs, 3, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(4, 3, k, k, dtype=torch.float64, requires_grad=True)
    padded = F.pad(x.permute(0, 3, 1, 2), (axes[1].padding, 50, axes[0].padding, 50))
    expected = F.conv2d(padded, weight)[:, :, : axes[0].outputs, : axes[1].outputs].permute(0, 2, 3, 1)
    grad = torch.randn_like(expected)
    gradients = torch.autograd.grad(expected, (x, weight), grad)
    stored = kernel_spectrum(weight, size, x.dtype)
    for y in (
        conv.direct_conv2d(x, weight, axes),
        spectral_conv2d(x, weight, axes, size),
        spectral_conv2d(x, weight, axes, size, stored),
    ):
        torch.testing.assert_close(y, expected)
        torch.testing.assert_close(torch.autograd.grad(y, (x, weight), grad), gradients)


def test_the_rule_takes_spectra_for_large_kernels_only():
    def size(channels, k):
        return conv.cheapest(
            conv.ConvShape(32, (channels, channels), (Axis(64, 64, k, k // 2), Axis(16, 16, k, k // 2))), True
        )[1]

    assert size(512, 17) and size(128, 9)
    assert size(16, 3) is None and size(512, 1) is None


def warmed():
    layer, x = LargeKernelConv(24, 24, 9, "spectral").eval(), torch.randn(1, 16, 8, 24)
    spectra = Spectra()
    with torch.no_grad(), spectra.scope():
        layer(x, 4)
    return layer, x, spectra


def fused_adam(layer):
    layer.weight.grad = torch.randn_like(layer.weight)
    torch.optim.Adam([layer.weight], 0.1, fused=True).step()


def one_weight(layer):
    layer.weight[3, 5, 4, 4] += 1


CHANGES = {
    "fused Adam": fused_adam,
    "EMA's swap": lambda layer: layer.weight.data.copy_(torch.randn_like(layer.weight) / 40),
    "loading": lambda layer: layer.load_state_dict(LargeKernelConv(24, 24, 9).state_dict()),
    "one weight": one_weight,
    "one weight, unseen by autograd": lambda layer: layer.weight.data[3, 5, 4, 4].add_(1),
    "through NumPy": lambda layer: layer.weight.detach().numpy().fill(0.01),
    "another tensor": lambda layer: setattr(layer.weight, "data", layer.weight.data.flip(0)),
    "another view": lambda layer: setattr(layer.weight, "data", layer.weight.data.transpose(2, 3)),
}


@pytest.mark.parametrize("change", CHANGES)
@torch.no_grad()
def test_a_stored_spectrum_is_never_stale(change):
    layer, x, spectra = warmed()
    assert layer in spectra.kept
    CHANGES[change](layer)
    expected = F.conv2d(x.permute(0, 3, 1, 2), layer.weight, layer.bias, padding=4).permute(0, 2, 3, 1)
    with spectra.scope():
        torch.testing.assert_close(layer(x, 4), expected, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_a_spectrum_is_made_once_and_only_within_its_budget(monkeypatch):
    layer, x, spectra = warmed()
    first = spectra.kept[layer]
    with spectra.scope():
        layer(x, 4)
    assert spectra.kept[layer] is first
    monkeypatch.setenv("MSTAN_SPECTRA_GB", "0")
    assert not warmed()[2].kept


def test_fused_adam_updates_channels_last_weights_as_plain_adam_does():
    layers = [LargeKernelConv(4, 5, 5, "spectral") for _ in range(2)]
    layers[1].load_state_dict(layers[0].state_dict())
    x = torch.randn(2, 9, 8, 4)
    for layer, fused in zip(layers, (True, False), strict=True):
        layer(x, 2).square().sum().backward()
        torch.optim.Adam(layer.parameters(), 0.1, fused=fused).step()
    torch.testing.assert_close(layers[0].weight, layers[1].weight)


@pytest.mark.parametrize("seed", range(25))
@torch.no_grad()
def test_packed_spectra_agree_with_conv2d(seed):
    rng = random.Random(seed)
    k = rng.choice([1, 3, 9])
    axes = tuple(Axis(rng.randint(1, 40), rng.randint(1, 40), k, rng.randint(0, k + 3)) for _ in range(2))
    size = [rng.choice([axis.whole, k + rng.randint(1, 9)]) for axis in axes]
    x, weight = torch.randn(rng.randint(1, 9), axes[0].inputs, axes[1].inputs, 3), torch.randn(5, 3, k, k)
    x[:, rng.randint(0, 40) :] = 0  # whole tiles of zeros are skipped
    if not has_onednn(x, x.dtype):
        pytest.skip("needs oneDNN")
    spectrum = PackedSpectrum(weight, (size[0] + size[0] % 2, size[1]), x.dtype)
    expected = conv.direct_conv2d(x.double(), weight.double(), axes).float()
    torch.testing.assert_close(packed_conv2d(x, axes, spectrum), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("stored", [False, True])
def test_a_gpus_wider_spectra_change_nothing(stored, monkeypatch):
    monkeypatch.setattr(spectral, "_aligned", lambda weight: F.pad(weight, (0, 0, 0, 0, 0, 0, 0, 3)))
    x, weight, axes = torch.randn(2, 9, 8, 4), torch.randn(5, 4, 3, 3), (Axis(9, 9, 3, 1), Axis(8, 8, 3, 1))
    found = spectral_conv2d(x, weight, axes, (6, 9), kernel_spectrum(weight, (6, 9), x.dtype) if stored else None)
    torch.testing.assert_close(found, conv.direct_conv2d(x, weight, axes), atol=1e-4, rtol=0)
