"""The automatic choice of convolution against the direct one, on random shapes."""

import copy
import random
from collections.abc import Iterator

import torch

from mstan_plugin.models.large_kernel import LargeKernelConv
from mstan_plugin.ops import conv
from mstan_plugin.ops.spectral import Axis

from .common import Setup, seconds


def _time(setup: Setup, method: str, train: bool, shape: tuple[int, ...], kernel: int) -> float:
    layer = LargeKernelConv(shape[3], shape[3] + 1, kernel, method).to(setup.device).train(train)
    x = torch.randn(shape, device=setup.device, requires_grad=train)

    def work() -> None:
        with torch.set_grad_enabled(train), setup.precision():
            y = layer(x, kernel // 2)
        if train:
            y.backward(y.detach())

    return seconds(work, 3, 200, 0.3)


def run_precision(setup: Setup, only: list[str]) -> Iterator[dict]:
    """How far each path is from fp64. On a GPU both use TF32."""
    layer = LargeKernelConv(128, 129, 17).to(setup.device).requires_grad_(False)
    x = torch.randn(2, 64, 16, 128, device=setup.device)
    exact = copy.deepcopy(layer).double()(x.double(), 8)
    for method in ("direct", "spectral"):
        layer.method = method
        with setup.precision():
            error = (layer(x, 8) - exact).norm() / exact.norm()
        yield {"work": f"{method} 17x17 convolution", "relative error": float(error)}


def run(setup: Setup, only: list[str]) -> Iterator[dict]:
    rng, done = random.Random(2), 0
    while done < (20 if setup.quick else 80):
        kernel, channels, train = rng.choice([5, 7, 9, 11, 13]), rng.choice([32, 64, 128, 256]), rng.random() < 0.5
        shape = (
            rng.choice([1, 1, 2, 3, 8, 17, 32, 128]),
            rng.choice([5, 13, 31, 47, 75, 203]),
            rng.choice([4, 8, 16]),
            channels,
        )
        if setup.device == "cpu" and 2 * torch.Size(shape).numel() * channels * kernel**2 * (1 + 2 * train) > 1e11:
            continue  # too slow to time directly, and far from where the choice is close
        done += 1
        rows, columns = (Axis(n, n, kernel, kernel // 2) for n in shape[1:3])
        job = conv.ConvShape(shape[0], (channels, channels + 1), (rows, columns))
        direct, auto = (_time(setup, method, train, shape, kernel) for method in ("direct", "auto"))
        yield {
            "work": "{} batch {}, {}x{}, H={}, k={}".format("train" if train else "infer", *shape, kernel),
            "first choice": "spectral"
            if conv.cheapest(job._replace(on_cpu=setup.device == "cpu"), True)[1]
            else "direct",
            "direct ms": 1000 * direct,
            "auto ms": 1000 * auto,
            "ratio": direct / auto,
        }
