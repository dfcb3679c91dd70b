"""Hugging Face's image-text and video-text models as extractors."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from ..compat.hub import from_pretrained
from ..errors import InputError
from ..ops.matmul import Linear, PackedLinear, has_bf16, has_onednn, use_fastest_linear
from ..registry import EXTRACTORS
from .base import WORTH_TUNING, Extractor


def load_tower(name: str, kept: str, revision: str | None = None) -> Any:
    """A model with only its "vision" or "text" half. The other has no layers, and its weights stay on disk."""
    from transformers import AutoConfig, AutoModel

    config, dropped = from_pretrained(AutoConfig, name, revision), "text" if kept == "vision" else "vision"
    if hasattr(getattr(config, f"{dropped}_config", None), "num_hidden_layers"):
        getattr(config, f"{dropped}_config").num_hidden_layers = 0
    model = from_pretrained(AutoModel, name, revision, config=config, dtype=torch.float32)
    sees = hasattr(model, "get_image_features") or hasattr(model, "get_video_features")
    if not (sees and hasattr(model, "get_text_features")):
        raise InputError(f"{name}: not an image-text or video-text model. Try siglip2, xclip or clip.")
    if hasattr(model, f"{dropped}_model"):
        setattr(model, f"{dropped}_model", None)
    use_fastest_linear(model)
    return model.eval()  # not frozen: torch would then copy a weight of SigLIP's head for every patch


def vectors_of(output: Any, name: str) -> Tensor:
    vectors = output if isinstance(output, Tensor) else output.pooler_output
    if vectors is None or vectors.ndim != 2:
        raise InputError(f"{name}: gives no single vector for a picture or a text. Try siglip2, xclip or clip.")
    return vectors


def _pack(layer: nn.Module, dtype: torch.dtype, tanh_gelu: bool) -> None:
    """Pack the linear layers of a transformer block for oneDNN, which can do its GELU in passing."""
    module: Any
    for module in list(layer.modules()):
        if tanh_gelu and hasattr(module, "fc1") and hasattr(module, "activation_fn"):
            module.fc1, module.activation_fn = PackedLinear(module.fc1.to(dtype), gelu=True), nn.Identity()
        for name, child in list(module.named_children()):
            if isinstance(child, Linear):
                setattr(module, name, PackedLinear(child.to(dtype)))


@EXTRACTORS.register_module()
class HuggingFace(Extractor):
    """An image-text model (SigLIP, CLIP) on one frame a row, or a video-text one (X-CLIP) on several.

    Args:
        name: A model on the hub, or a folder.
        revision: Its commit on the hub.
    """

    def __init__(self, name: str, seconds: float = 1.0, revision: str | None = None) -> None:
        from transformers import AutoProcessor

        model = load_tower(name, "vision", revision)
        self.is_video = hasattr(model, "get_video_features")
        super().__init__(seconds, model.config.vision_config.num_frames if self.is_video else 1)
        self.name, self.model = name, model
        self.processor = from_pretrained(AutoProcessor, name, revision).image_processor
        self.rows_at_once = 2 if self.is_video else 8

    @torch.no_grad()
    def tune_for_cpu(self, bf16: bool) -> None:
        if self.model.num_parameters() < WORTH_TUNING:
            return
        # Only the matmuls take bf16. Summing the layers in it too would leave a few frames at a cosine below 0.99.
        dtype = torch.bfloat16 if bf16 and has_bf16() else torch.float32
        layers = getattr(getattr(self.model.vision_model, "encoder", None), "layers", [])
        if has_onednn(next(self.parameters()), dtype):
            for layer in layers:
                _pack(layer, dtype, getattr(self.model.config.vision_config, "hidden_act", None) == "gelu_pytorch_tanh")

    def preprocess(self, images: list[np.ndarray]) -> dict[str, Tensor]:
        inputs = self.processor([Image.fromarray(image) for image in images], return_tensors="pt")
        return {key: values[0] for key, values in inputs.items()}

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        encode = self.model.get_video_features if self.is_video else self.model.get_image_features
        return vectors_of(encode(**batch), self.name)
