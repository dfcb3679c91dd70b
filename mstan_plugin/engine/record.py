"""What a checkpoint records, so that it alone is enough for inference."""

import copy
import math
from collections.abc import Iterator, Mapping
from typing import Any

from mmengine.config import Config, ConfigDict
from torch import nn

from ..datasets.checks import describe, same_recipe
from ..errors import InputError, some
from ..files import PathLike
from ..registry import MODELS, PHRASE_EXTRACTORS

KEY = "mstan"
FORMAT = 1
# Keys that change the scores, but neither the names nor the shapes of the weights.
_UNSEEN_IN_WEIGHTS = (
    "time_axis", "text_backbone.tokenizer", "neck.type", "neck.columns", "head.context.type", "similarity.text_model",
)  # fmt: skip


def model_config(cfg: Config) -> dict:
    """A config's model, with its features, as plain data."""
    if "model" not in cfg:
        raise InputError(f"{cfg.filename}: names no model. Start from a shipped config.")
    return ConfigDict({"data_preprocessor": cfg.get("data_preprocessor"), **cfg.model}).to_dict()


def make(config: dict, model: nn.Module) -> dict:
    """The record to store under `KEY`."""
    export = getattr(model.text_backbone, "export", None)
    return {"format": FORMAT, "model": config, "assets": export() if export else None}


def read(checkpoint: Any, path: PathLike) -> dict:
    if not isinstance(checkpoint, dict) or KEY not in checkpoint or "state_dict" not in checkpoint:
        raise InputError(f"{path}: not an mstan checkpoint. For the papers' released weights, run `mstan convert`.")
    if checkpoint[KEY]["format"] > FORMAT:
        raise InputError(f"{path}: written by a newer mstan. Upgrade mstan.")
    return checkpoint[KEY]


def _items(config: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(config, Mapping | list | tuple):
        yield prefix, config
        return
    for key, value in config.items() if isinstance(config, Mapping) else enumerate(config):
        yield from _items(value, f"{prefix}.{key}".lstrip("."))


def stored_config(record: dict, path: PathLike) -> dict:
    """The record's model. MMEngine would import and call any `type`, so only ours may be named."""
    for registry in (MODELS, PHRASE_EXTRACTORS):
        registry.import_from_location()
    for key, value in _items(
        {**record["model"], "data_preprocessor": {**record["model"]["data_preprocessor"], "extractor": None}}
    ):
        name = key.rpartition(".")[2]
        if name == "_scope_" or (
            name == "type" and value not in {**MODELS.module_dict, **PHRASE_EXTRACTORS.module_dict}
        ):
            raise InputError(f"{path}: its model uses {value!r}, which is not registered. Give its config as well.")
    return copy.deepcopy(record["model"])


def build(config: dict, record: dict | None) -> Any:
    """Build a model, on a checkpoint's own word vectors or tokenizer where there is one."""
    config = copy.deepcopy(config)
    text = config.get("text_backbone", {})
    if record and record["assets"] and text.get("type") == record["model"]["text_backbone"]["type"]:
        config["text_backbone"] = {**text, "assets": record["assets"]}
    return MODELS.build(dict(config), default_args={"type": "Grounder"})


def verify(config: dict, model: nn.Module, checkpoint: dict, path: PathLike, inference: bool = True) -> None:
    """Refuse a checkpoint that is not this model's. MMEngine would only warn, and go on at random."""
    stored = read(checkpoint, path)["model"]
    theirs, ours = stored["data_preprocessor"], config["data_preprocessor"]
    problems = []
    if theirs["width"] != ours["width"]:
        problems.append(f"its features are {theirs['width']} wide, these are {ours['width']}")
    if inference:  # fine-tuning may change what the weights do not fix
        seconds = theirs.get("clip_seconds"), ours.get("clip_seconds")
        if all(seconds) and not math.isclose(*seconds, rel_tol=0.005):
            problems.append(f"its clips last {seconds[0]:g} s, these {seconds[1]:g} s")
        if not same_recipe(theirs.get("extractor"), ours.get("extractor")):
            problems.append(
                f"its features are from {describe(theirs['extractor'])}, these from {describe(ours['extractor'])}"
            )
        was, now = dict(_items(stored)), dict(_items(config))
        problems += [
            f"model.{key} is {was.get(key)!r} there and {now.get(key)!r} here"
            for key in sorted(was.keys() | now.keys())
            if key.startswith(_UNSEEN_IN_WEIGHTS) and was.get(key) != now.get(key)
        ]
    saved, wanted = ({k: tuple(v.shape) for k, v in d.items()} for d in (checkpoint["state_dict"], model.state_dict()))
    problems += [
        f"{key} is {saved.get(key, 'absent')} there and {wanted.get(key, 'absent')} here"
        for key in {**wanted, **saved}
        if saved.get(key) != wanted.get(key)
    ]
    if problems:
        raise InputError(
            f"{path}: made for another config: {some(problems, 2)}. Use the config and features it was trained with."
        )
