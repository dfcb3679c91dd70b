"""Any MMAction2 recogniser as an extractor."""

import hashlib
import importlib.util
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.registry import MODELS, DefaultScope
from torch import Tensor

from ..compat import checkpoints
from ..compat.mmaction import import_models
from ..errors import InputError, some
from ..registry import EXTRACTORS
from .base import Extractor

SHIPPED_PREFIX = "mmaction::"
_SOURCE_FPS = 30  # what a config's `frame_interval` counts in


def _config_file(config: str) -> Path:
    if not config.startswith(SHIPPED_PREFIX):
        return Path(config)
    spec = importlib.util.find_spec("mmaction")
    assert spec and spec.origin
    shipped = Path(spec.origin).parent / ".mim" / "configs"
    path = Path(os.path.normpath(shipped / config.removeprefix(SHIPPED_PREFIX)))
    if not path.is_relative_to(shipped):
        raise InputError(f"{config}: leads out of MMAction2's configs. Give the file's own path.")
    return path


def _without_downloads(config: Any) -> None:
    if isinstance(config, dict):
        config.update({key: None for key in ("pretrained", "init_cfg") if key in config})
        for value in config.values():
            _without_downloads(value)


@EXTRACTORS.register_module()
class Recognizer(Extractor):
    """A recogniser's features, after its config's own test-time steps, averaged over space, time and crops.

    Args:
        config: A file, or `mmaction::` and the path of one of MMAction2's own.
        checkpoint: Its weights.
        seconds, frames: A row's length and frames. By default they are the config's clip at 30 fps,
            or 8 frames in 2 seconds for a 2-D model.
        layer: Take this layer's output, after a ReLU, in place of the backbone's.
        random_weights: Do without a checkpoint, for tests and timing.
        digest: What the weights and steps must hash to. Recorded features know them by it.
    """

    rows_at_once = 2

    def __init__(
        self,
        config: str | None = None,
        checkpoint: str | None = None,
        seconds: float | None = None,
        frames: int | None = None,
        layer: str | None = None,
        random_weights: bool = False,
        digest: str | None = None,
    ) -> None:
        if not config or not (checkpoint or random_weights):
            missing = "weights with --extractor-checkpoint" if config else "config with --extractor-config"
            raise InputError(f"An MMAction2 extractor has no defaults to download. Give its {missing}.")
        import_models()
        try:
            cfg = Config.fromfile(_config_file(config))
            steps = cfg.test_dataloader.dataset.pipeline
            decode = next(i for i, step in enumerate(steps) if step["type"].endswith("Decode"))
            sampling = next(step for step in steps if "clip_len" in step)
        except (OSError, SyntaxError, AttributeError, StopIteration) as error:
            raise InputError(f"{config}: not a recogniser's config with a test pipeline ({error}). Check it.") from None
        self.is_3d = sampling["clip_len"] > 1
        frames = frames or (sampling["clip_len"] if self.is_3d else 8)
        seconds = seconds or (frames * sampling.get("frame_interval", 1) / _SOURCE_FPS if self.is_3d else 2.0)
        super().__init__(seconds, frames)
        _without_downloads(cfg.model)
        with DefaultScope.overwrite_default_scope("mmaction"), torch.random.fork_rng([]):
            torch.manual_seed(0)
            self.pipeline = Compose([step for step in steps[decode + 1 :] if step["type"] != "PackActionInputs"])
            self.model = MODELS.build(cfg.model)
        if checkpoint:
            self._load(checkpoint)
        self.layer = layer
        if layer and layer not in dict(self.model.named_modules()):
            raise InputError(f"{config}: the model has no layer {layer!r}. Name one such as 'backbone.fc6'.")
        found = hashlib.sha256(repr((steps[decode + 1 :], cfg.model.get("data_preprocessor"))).encode())
        for tensor in self.model.backbone.state_dict().values():
            found.update(tensor.contiguous().numpy())
        if digest and digest != found.hexdigest()[:16]:
            raise InputError(f"{checkpoint}: not the weights and config that made the training features. Give those.")
        self.recipe = {
            "type": "Recognizer",
            "config": config if config.startswith(SHIPPED_PREFIX) else os.path.abspath(config),
            "checkpoint": checkpoint and os.path.abspath(checkpoint),
            "seconds": seconds,
            "frames": frames,
            "layer": layer,
            "random_weights": not checkpoint,
            "digest": found.hexdigest()[:16],
        }

    def _load(self, checkpoint: str) -> None:
        saved = checkpoints.load(checkpoint)
        saved = {key.removeprefix("module."): value for key, value in saved.get("state_dict", saved).items()}
        needed = {
            key: value for key, value in self.model.state_dict().items()
            if key.startswith("backbone.") and not key.endswith("num_batches_tracked")
        }  # fmt: skip
        found = {key: saved.get(key, saved.get(key.removeprefix("backbone."))) for key in needed}  # or a bare backbone
        if lacking := [key for key, value in found.items() if value is None or value.shape != needed[key].shape]:
            raise InputError(f"{checkpoint}: has no weights that fit {some(lacking)}. Give this config's checkpoint.")
        self.model.load_state_dict(found, strict=False)

    def preprocess(self, images: list[np.ndarray]) -> Tensor:
        clip_len, num_clips = (len(images), 1) if self.is_3d else (1, len(images))
        shape = images[0].shape[:2]
        results = {"imgs": images, "img_shape": shape, "original_shape": shape, "modality": "RGB"}
        return torch.from_numpy(self.pipeline(results | {"clip_len": clip_len, "num_clips": num_clips})["imgs"])

    def forward(self, batch: Tensor) -> Tensor:
        views = self.model.data_preprocessor({"inputs": list(batch), "data_samples": None}, False)["inputs"].flatten(
            0, 1
        )
        taken: list[Tensor] = []
        layer = self.model.get_submodule(self.layer or "backbone")
        with layer.register_forward_hook(lambda module, inputs, out: taken.append(out.relu() if self.layer else out)):
            self.model.backbone(views)
        pathways = taken[0] if isinstance(taken[0], tuple | list) else [taken[0]]
        means = [x.reshape(len(batch), -1, x.shape[1], x[0, 0].numel()).float().mean((1, 3)) for x in pathways]
        return torch.cat(means, 1)
