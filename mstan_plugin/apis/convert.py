"""Converting the authors' released weights."""

import re

import torch
from mmengine.config import Config
from torch import Tensor

from .. import outputs
from ..compat import checkpoints
from ..datasets.wrappers import dataset_configs
from ..engine.checkpoint import ModelCheckpoint, build_model, model_config
from ..errors import InputError, some
from ..files import PathLike, check_output
from .configs import input_files

# The authors' names and ours, for MS-2D-TAN, 2D-TAN and TRM. The first that fits applies.
_RENAMES = [
    (r"(clip_module\.vis_conv|frame_layer\.vis_conv|featpool\.conv)\.", "backbone.linear."),
    (r"prop_module\.layers\.(\d+\.\d+)\.0\.", r"neck.layers.\1.conv."),
    (r"prop_module\.layers\.(\d+\.\d+)\.1\.", r"neck.layers.\1.norm."),
    (r"prop_(?:module|layer)\.layers\.(\d+\.\d+)\.", r"neck.layers.\1.conv."),
    (r"fusion_(module|layer)\.textual_encoder\.", "text_backbone.lstm."),
    (r"fusion_(module|layer)\.tex_linear\.", "head.fusion.texts."),
    (r"fusion_(module|layer)\.vis_conv\.", "head.fusion.cells."),
    (r"map_modules\.(\d+)\.blocks\.(\d+)\.[01]\.", r"head.contexts.\1.convs.\2."),  # the gate is the last channel
    (r"map_modules\.(\d+)\.convs\.", r"head.contexts.\1.convs."),
    (r"pred_modules\.(\d+)\.predictor\.", r"head.predictors.\1."),
    (r"(map_layer|proposal_conv)\.convs\.", "head.contexts.0.convs."),
    (r"pred_layer\.", "head.predictors.0."),
    (r"proposal_conv\.bn\.", "head.contexts.0.norms."),
    (r"proposal_conv\.conv1x1_iou\.", "head.match.cells."),
    (r"proposal_conv\.conv1x1_contrastive\.", "head.contrast.cells."),
    (r"text_encoder\.bert\.", "text_backbone.encoder."),
    (r"text_encoder\.layernorm\.", "text_backbone.norm."),
    (r"text_encoder\.fc_out1\.", "head.match.texts."),
    (r"text_encoder\.fc_out2\.", "head.contrast.texts."),
    (r"text_encoder\.patt\.feat2att\.", "head.phrase_branch.attention.0."),
    (r"text_encoder\.patt\.to_alpha\.", "head.phrase_branch.attention.2."),
]
_ENCODER = "text_backbone.encoder."


def convert_weights(theirs: dict[str, Tensor], ours: dict[str, Tensor], path: PathLike) -> dict[str, Tensor]:
    """The authors' tensors under our names and shapes. Each on both sides must be accounted for."""
    sources: dict[str, list[str]] = {}
    for key in sorted(theirs):
        bare = key.removeprefix("module.")
        if bare.endswith("embeddings.position_ids"):  # 0, 1, 2, ...: older transformers saved it
            continue
        name = next((re.sub(old, new, bare, count=1) for old, new in _RENAMES if re.match(old, bare)), None)
        if name is None or name not in ours:
            raise InputError(
                f"{path}: the tensor {key} has no place in this model. Use the config of its method and size."
            )
        sources.setdefault(name, []).append(key)
    converted = {}
    for name, keys in sources.items():
        parts, wanted = [theirs[key] for key in keys], ours[name]
        joinable = len(parts) > 1 and all(part.shape[1:] == parts[0].shape[1:] for part in parts)
        tensor = torch.cat(parts) if joinable else parts[0]
        if tensor.shape != wanted.shape + (1,) * (tensor.ndim - wanted.ndim):  # a 1x1 convolution is a linear layer
            raise InputError(
                f"{path}: the tensor {keys[0]} has shape {tuple(parts[0].shape)}, which does not fit {name} "
                f"{tuple(wanted.shape)}. Use the config of its method and size."
            )
        converted[name] = tensor.reshape(wanted.shape)
    # A file without any of the text encoder leaves it pretrained.
    optional = () if any(name.startswith(_ENCODER) for name in converted) else (_ENCODER,)
    if missing := [n for n in ours if n not in converted and not n.startswith(optional) and "num_batches" not in n]:
        raise InputError(f"{path}: holds nothing for {some(missing)}. Use the config of its method and size.")
    return ours | converted


def _their_tokenizer(cfg: Config, weights: dict) -> str:
    files = " ".join(str(dataset.get("ann_file")) for dataset in dataset_configs(cfg, "train", "test")).lower()
    if "charades" in files:
        return "spaces-no-stop"
    return "spaces" if any("fusion_layer." in key for key in weights) else "nltk"


def convert_checkpoint(cfg: Config, source: PathLike, out: PathLike, tokenizer: str | None = None) -> str:
    """Write a checkpoint of ours from the authors', and say what was done."""
    source = checkpoints.find(source)
    check_output(out, [source, *input_files(cfg)])
    theirs = checkpoints.load(source)
    if isinstance(theirs, dict):
        theirs = theirs.get("model", theirs.get("state_dict", theirs))
    if not isinstance(theirs, dict) or not all(isinstance(value, Tensor) for value in theirs.values()):
        raise InputError(f"{source}: not a state dict. Give the authors' released file.")
    config, note = model_config(cfg), ""
    text = config["text_backbone"]
    if text["type"] == "GloveLSTM":
        stated = None if text.get("tokenizer", "words") == "words" else text["tokenizer"]
        text["tokenizer"] = tokenizer or stated or _their_tokenizer(cfg, theirs)
        note = f" It splits words as they did ({text['tokenizer']})."
    elif text.get("frozen"):
        text["standalone"] = True  # their file may hold an encoder that they trained
    model = build_model(config)
    weights = convert_weights(theirs, model.state_dict(), source)
    with outputs.writing(out) as scratch:
        ModelCheckpoint.save(config, model, scratch, weights)
    return f"Converted all {len(theirs)} tensors to {out}.{note}"
