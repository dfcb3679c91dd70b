"""Two plain extractors: thumbnails for the synthetic set, and the papers' VGG."""

from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file
from torch import Tensor, nn

from ..compat.hub import hub_file
from ..registry import EXTRACTORS
from .base import WORTH_TUNING, Extractor


@EXTRACTORS.register_module()
class Pixels(Extractor):
    """Thumbnails of colour and of motion. It has no weights, and suits only the synthetic set."""

    rows_at_once = 256

    def __init__(self, seconds: float = 1.0) -> None:
        super().__init__(seconds, frames=4)

    def preprocess(self, images: list[np.ndarray]) -> Tensor:
        small = (Image.fromarray(image).resize((12, 12), Image.Resampling.BOX) for image in images)
        return torch.from_numpy(np.stack([np.asarray(image) for image in small]))

    def forward(self, batch: Tensor) -> Tensor:
        batch = batch / 255
        return torch.cat([batch.mean(1), batch.diff(dim=1).abs().mean(1).amax(-1, keepdim=True)], -1).flatten(1)


@EXTRACTORS.register_module()
class VGG16(Extractor):
    """fc7 after its ReLU, of the central 224 pixels at a height or width of 256.

    Args:
        name: A Hugging Face model or a folder, with timm's `model.safetensors`.
        revision: Its commit on the hub.
    """

    def __init__(self, name: str = "timm/vgg16.tv_in1k", seconds: float = 1 / 6, revision: str | None = None) -> None:
        super().__init__(seconds, frames=1)
        weights = load_file(hub_file(name, "model.safetensors", revision))

        def conv(key: str, padding: int) -> list[nn.Module]:
            out_channels, in_channels, kernel, _ = weights[f"{key}.weight"].shape
            layer = nn.Conv2d(in_channels, out_channels, kernel, padding=padding, device="meta")
            layer.load_state_dict({part: weights[f"{key}.{part}"] for part in ("weight", "bias")}, assign=True)
            return [layer, nn.ReLU(inplace=True)]

        self.features = nn.Sequential()
        for depth in (2, 2, 3, 3, 3):
            for _ in range(depth):
                self.features.extend(conv(f"features.{len(self.features)}", 1))
            self.features.append(nn.MaxPool2d(2))
        self.fc = nn.ModuleList(conv(f"pre_logits.fc{i}", 0)[0] for i in (1, 2))
        self.mean = nn.Buffer(255 * torch.tensor([0.485, 0.456, 0.406]))
        self.std = nn.Buffer(255 * torch.tensor([0.229, 0.224, 0.225]))

    def tune_for_cpu(self, bf16: bool) -> None:
        if bf16 and sum(weight.numel() for weight in self.parameters()) > WORTH_TUNING:
            self.features.bfloat16()
            self.fc.bfloat16()

    def preprocess(self, images: list[np.ndarray]) -> Tensor:
        square = ImageOps.fit(Image.fromarray(images[0]), (256, 256), Image.Resampling.BILINEAR)
        return torch.from_numpy(np.array(ImageOps.crop(square, 16)))

    def forward(self, batch: Tensor) -> Tensor:
        x = ((batch - self.mean) / self.std).to(next(self.parameters()).dtype)
        x = self.features(x.permute(0, 3, 1, 2)).flatten(1)
        layer: Any
        for layer in self.fc:  # as linear layers, which are faster than convolutions of one position
            x = nn.functional.linear(x, layer.weight.flatten(1), layer.bias).relu()
        return x
