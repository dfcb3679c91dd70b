"""The extractors of single frames and of Hugging Face, and the presets of all."""

import os
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file
from torch import Tensor, nn

from ..compat.hub import from_pretrained, hub_file
from ..errors import InputError, suggest
from ..registry import EXTRACTORS
from .base import Extractor
from .recognizer import Recognizer  # noqa: F401  (registers it)

PRESETS: dict[str, dict] = {
    "siglip2": {"type": "HuggingFace", "name": "google/siglip2-base-patch16-224"},
    "xclip": {"type": "HuggingFace", "name": "microsoft/xclip-base-patch32"},
    "clip": {"type": "HuggingFace", "name": "openai/clip-vit-base-patch32"},
    "vgg16": {"type": "VGG16"},
    "c3d": {
        "type": "Recognizer",
        "config": "mmaction::recognition/c3d/c3d_sports1m-pretrained_8xb30-16x1x1-45e_ucf101-rgb.py",
        "seconds": 1.0,
        "frames": 16,
        "layer": "backbone.fc6",
    },
    "i3d": {
        "type": "Recognizer",
        "config": "mmaction::recognition/i3d/i3d_imagenet-pretrained-r50_8xb8-32x2x1-100e_kinetics400-rgb.py",
        "seconds": 0.64,
        "frames": 16,
    },
    "slowfast": {
        "type": "Recognizer",
        "config": "mmaction::recognition/slowfast/slowfast_r50_8xb8-4x16x1-256e_kinetics400-rgb.py",
        "seconds": 2.0,
        "frames": 32,
    },
    "mmaction": {"type": "Recognizer"},
    "pixels": {"type": "Pixels"},
}


def recipe_of(name: str) -> dict:
    """The config of a preset, a registered extractor, or a Hugging Face model's name or folder."""
    if name.lower() in PRESETS:
        return dict(PRESETS[name.lower()])
    if name in EXTRACTORS.module_dict:
        return {"type": name}
    if "/" in name or os.path.isdir(name):
        return {"type": "HuggingFace", "name": os.path.abspath(name) if os.path.isdir(name) else name}
    raise InputError(f"No extractor is called {name!r}. {suggest(name, PRESETS)}")


def build_extractor(recipe: dict, device: str) -> Extractor:
    # A recipe can come from a checkpoint, and MMEngine would import and call any other name.
    if recipe.get("type") not in EXTRACTORS.module_dict or "_scope_" in recipe:
        raise InputError(f"The extractor {recipe.get('type')!r} is not registered. Import the module that defines it.")
    extractor = EXTRACTORS.build({key: value for key, value in recipe.items() if value is not None})
    extractor.eval()  # never chained: MMAction2's ResNet3d returns None
    return extractor.to(device)


@EXTRACTORS.register_module()
class Pixels(Extractor):
    """Thumbnails of colour and of motion. It has no weights, and suits only the synthetic set."""

    rows_at_once = 256

    def __init__(self, seconds: float = 1.0) -> None:
        super().__init__(seconds, frames=4)
        self.recipe = {"type": "Pixels", "seconds": seconds}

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
    """

    def __init__(self, name: str = "timm/vgg16.tv_in1k", seconds: float = 1 / 6) -> None:
        super().__init__(seconds, frames=1)
        self.recipe = {"type": "VGG16", "name": name, "seconds": seconds}
        weights = load_file(hub_file(name, "model.safetensors"))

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

    def preprocess(self, images: list[np.ndarray]) -> Tensor:
        square = ImageOps.fit(Image.fromarray(images[0]), (256, 256), Image.Resampling.BILINEAR)
        return torch.from_numpy(np.array(ImageOps.crop(square, 16)))

    def forward(self, batch: Tensor) -> Tensor:
        x = self.features(((batch - self.mean) / self.std).permute(0, 3, 1, 2)).flatten(1)
        layer: Any
        for layer in self.fc:  # as linear layers, which are faster than convolutions of one position
            x = nn.functional.linear(x, layer.weight.flatten(1), layer.bias).relu()
        return x


@EXTRACTORS.register_module()
class HuggingFace(Extractor):
    """An image-text model (SigLIP, CLIP) on one frame a row, or a video-text one (X-CLIP) on several.

    Args:
        name: A model on the hub, or a folder.
    """

    def __init__(self, name: str, seconds: float = 1.0) -> None:
        from transformers import AutoModel, AutoProcessor

        model = from_pretrained(AutoModel, name, dtype=torch.float32)
        self.is_video = hasattr(model, "get_video_features")
        if not hasattr(model, "get_text_features") or not (self.is_video or hasattr(model, "get_image_features")):
            raise InputError(f"{name}: not an image-text or video-text model. Try siglip2, xclip or clip.")
        super().__init__(seconds, model.config.vision_config.num_frames if self.is_video else 1)
        self.recipe = {"type": "HuggingFace", "name": name, "seconds": seconds}
        self.model, self.processor = model, from_pretrained(AutoProcessor, name)
        self.rows_at_once = 2 if self.is_video else 8

    def preprocess(self, images: list[np.ndarray]) -> Tensor:
        pictures = [Image.fromarray(image) for image in images]
        # The processor's own scaling is slow, so `forward` does it for a whole batch.
        inputs = self.processor.image_processor(pictures, do_rescale=False, do_normalize=False, return_tensors="pt")
        return inputs["pixel_values"][0]

    def forward(self, batch: Tensor) -> Tensor:
        steps = self.processor.image_processor
        batch = batch.float() * (steps.rescale_factor if steps.do_rescale else 1)
        if steps.do_normalize:
            mean, std = (batch.new_tensor(values).view(-1, 1, 1) for values in (steps.image_mean, steps.image_std))
            batch.sub_(mean).div_(std)
        encode = self.model.get_video_features if self.is_video else self.model.get_image_features
        return encode(pixel_values=batch).pooler_output

    def embed_texts(self, texts: list[str]) -> Tensor:
        """(len(texts), width), in the space of the rows."""
        length = self.model.config.text_config.max_position_embeddings
        # SigLIP was trained on lower-case text padded to its full length, and needs both. CLIP never sees its padding.
        tokens = self.processor.tokenizer(
            [text.lower() for text in texts],
            padding="longest" if self.model.config.model_type in ("clip", "xclip") else "max_length",
            truncation=True,
            max_length=length,
            return_tensors="pt",
        )
        return self.model.get_text_features(input_ids=tokens["input_ids"].to(self.model.device)).pooler_output
