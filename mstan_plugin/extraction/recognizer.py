"""Any MMAction2 recogniser as an extractor."""

import contextlib
import hashlib
import importlib.util
import logging
import os
from collections.abc import Iterator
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
from ..config import nested_values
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


def _lacking(config: str, error: Exception) -> InputError:
    reason = str(error.args[0]).split(". ")[0]
    return InputError(f"{config}: needs what is not installed ({reason}). Install it, or choose another recogniser.")


def _read_config(config: str) -> tuple[Config, dict, list[dict]]:
    """A recogniser's config, its test step that picks frames, and those that follow decoding."""
    try:
        cfg = Config.fromfile(_config_file(config))
        steps = cfg.test_dataloader.dataset.pipeline
        decode = next(i for i, step in enumerate(steps) if step["type"].endswith("Decode"))
        sampling = next(step for step in steps if "clip_len" in step)
        for part in nested_values(cfg.model):
            if isinstance(part, dict):  # so that nothing is downloaded
                part.update({key: None for key in ("pretrained", "init_cfg") if key in part})
    except (OSError, SyntaxError, AttributeError, StopIteration) as error:
        raise InputError(f"{config}: not a recogniser's config with a test pipeline ({error}). Check it.") from None
    return cfg, sampling, steps[decode + 1 :]


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Some backbones log how they initialise each weight."""
    before = logging.root.manager.disable
    logging.disable(logging.INFO)
    try:
        yield
    finally:
        logging.disable(before)


def _feature_maps(output: Any) -> list[Tensor]:
    """A layer's outputs, one for each pathway or stage. MViT pairs each with its class token, which is left out."""
    outputs = output if isinstance(output, tuple | list) else [output]
    return [each[0] if isinstance(each, tuple | list) else each for each in outputs]


@EXTRACTORS.register_module()
class Recognizer(Extractor):
    """A recogniser's features, after its config's own test-time steps, averaged over space, time and crops.

    Args:
        config: A file, or `mmaction::` and the path of one of MMAction2's own.
        checkpoint: Its weights.
        seconds, frames: A row's length and frames. By default they are the config's clip at 30 fps,
            or for a 2-D model its segments in 2 seconds, and 8 if it has no fixed number.
        layer: Take this layer's output, after a ReLU, in place of the backbone's.
        random_weights: Do without a checkpoint, for tests and timing.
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
    ) -> None:
        if not config or not (checkpoint or random_weights):
            missing = "weights with `extractor_checkpoint`" if config else "config with `extractor_config`"
            raise InputError(f"An MMAction2 extractor has no defaults to download. Give its {missing}.")
        import_models()
        cfg, sampling, steps = _read_config(config)
        with DefaultScope.overwrite_default_scope("mmaction"), _quiet():
            torch.manual_seed(0)
            try:
                pipeline = Compose([step for step in steps if step["type"] != "PackActionInputs"])
                model = MODELS.build(cfg.model)
            except (ImportError, KeyError) as error:
                raise _lacking(config, error) from None
        is_3d = sampling["clip_len"] > 1
        segments = getattr(model.backbone, "num_segments", None)  # it mixes this many frames of a batch
        if is_3d:
            frames = frames or sampling["clip_len"]
            seconds = seconds or frames * sampling.get("frame_interval", 1) / _SOURCE_FPS
        elif segments and frames and frames != segments:
            raise InputError(f"{config}: takes {segments} frames at a time, not {frames}. Extract with that many.")
        super().__init__(seconds or 2.0, frames or segments or 8)
        self.config, self.pipeline, self.model, self.is_3d, self.layer = config, pipeline, model, is_3d, layer
        if layer and layer not in dict(model.named_modules()):
            raise InputError(f"{config}: the model has no layer {layer!r}. Name one such as 'backbone.fc6'.")
        if checkpoint:
            self._load(checkpoint)
        digest = hashlib.sha256(repr((steps, cfg.model.get("data_preprocessor"))).encode())
        for tensor in model.backbone.state_dict().values():
            digest.update(tensor.contiguous().numpy())
        self.digest = digest.hexdigest()[:16]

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

    def _backbone(self, views: Tensor) -> Any:
        if getattr(self.model, "backbone_from", "mmaction2") == "mmaction2":
            return self.model.backbone(views.flatten(0, 1))
        return self.model.extract_feat(views, stage="backbone")[0]  # it knows how to call timm's and torchvision's

    def _maps(self, views: Tensor) -> list[Tensor]:
        if not self.layer:
            return _feature_maps(self._backbone(views))
        outputs = []
        with self.model.get_submodule(self.layer).register_forward_hook(lambda _, __, output: outputs.append(output)):
            self._backbone(views)
        if not outputs:
            raise InputError(f"{self.config}: the backbone does not run {self.layer!r}. Name one of its layers.")
        return [x.relu() for x in _feature_maps(outputs[0])]

    def forward(self, batch: Tensor) -> Tensor:
        # Calling the preprocessor itself would move the batch to the device that it was built on.
        views, _ = self.model.data_preprocessor.preprocess(list(batch), None)
        try:
            maps = self._maps(views)
        except ImportError as error:  # TIN asks for mmcv's compiled operators only now
            raise _lacking(self.config, error) from None
        # Each map is (rows * views, channels, ...).
        means = [x.reshape(len(batch), -1, x.shape[1], x[0, 0].numel()).float().mean((1, 3)) for x in maps]
        return torch.cat(means, 1)
