"""A checkpoint as it is stored: MMEngine's, with a record that makes it alone enough for inference.

A checkpoint is data from someone else, so nothing in it may choose code to run. MMEngine imports and calls
any `type` that it is given. Hence a stored model is built only if all its types are registered, and a config
takes from a checkpoint single values by name, never whole parts.
"""

import copy
import inspect
import math
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from mmengine.config import Config, ConfigDict
from torch import Tensor, nn

from ..compat import checkpoints
from ..config import nested_values
from ..errors import InputError, some
from ..extraction.presets import Choices, choose_recipe, for_each_stream, is_named
from ..features.checks import check_streams
from ..features.recipe import Recipe
from ..files import PathLike
from ..models import FeatureSpec
from ..registry import MODELS, PHRASE_EXTRACTORS
from .fitting import fit_to_checkpoint

KEY = "mstan"
FORMAT = 3
_ENCODER = "text_backbone.encoder."


def model_config(cfg: Config) -> dict:
    """A config's model, with its features, as plain data."""
    if "model" not in cfg:
        raise InputError(f"{cfg.filename}: names no model. Start from a shipped config.")
    return ConfigDict({"type": "Grounder", "data_preprocessor": cfg.get("data_preprocessor"), **cfg.model}).to_dict()


def build_model(config: dict) -> Any:
    return MODELS.build(copy.deepcopy(config), default_args={"type": "Grounder"})


def _settings(part: Mapping, place: str) -> Iterator[tuple[str, Any]]:
    """The settings that a part's scores depend on, defaults included.

    That is every argument of it and of its own parts, but for those that its class lists as `adjustable`.
    """
    name = part.get("type")
    kind = MODELS.module_dict.get(name) if isinstance(name, str) else None
    parameters = inspect.signature(kind).parameters.values() if kind else []
    defaults = {
        parameter.name: parameter.default for parameter in parameters if parameter.default is not parameter.empty
    }
    for key, value in {**defaults, **part}.items():
        if key == "_scope_" or key in getattr(kind, "adjustable", ()):
            continue
        if isinstance(value, Mapping):
            yield from _settings(value, f"{place}.{key}")
        elif value is not None and value is not False:  # both switch a thing off
            yield f"{place}.{key}", list(value) if isinstance(value, tuple) else value


def _differences(theirs: Mapping, ours: Mapping) -> list[str]:
    return [
        f"{key} is {theirs.get(key, 'absent')} there and {ours.get(key, 'absent')} here"
        for key in {**ours, **theirs}
        if theirs.get(key) != ours.get(key)
    ]


def _migrate(contents: dict) -> None:
    """Bring a checkpoint of format 1 or 2 up to this one, in place.

    Format 2 kept `trust` in its record, and format 1 had none. It is now a buffer of the models that have a text model.
    """
    record = contents[KEY]
    trust, model = float(record.pop("trust", 1)), record["model"]
    if model.get("untrained_weight") is not None and (model.get("similarity") or {}).get("text_model"):
        contents["state_dict"]["trust"] = torch.tensor(trust)
        if "ema_state_dict" in contents:
            contents["ema_state_dict"]["module.trust"] = torch.tensor(trust)
    record["format"] = FORMAT


class ModelCheckpoint:
    """The `contents` of a file. An older format is migrated in place, so that a Runner loads the new one."""

    def __init__(self, contents: Any, path: PathLike) -> None:
        if not isinstance(contents, dict) or KEY not in contents:
            raise InputError(f"{path}: not an mstan checkpoint. For the papers' released weights, run mstan convert.")
        self.path = path
        stored_format = contents[KEY].get("format") if isinstance(contents[KEY], dict) else None
        if isinstance(stored_format, int) and stored_format > FORMAT:
            raise InputError(
                f"{path}: written by a newer mstan, in format {stored_format}; this one reads up to {FORMAT}. "
                "Upgrade mstan."
            )
        try:
            if contents[KEY]["format"] < FORMAT:
                _migrate(contents)
            self.weights: dict[str, Tensor] = contents["state_dict"]
            self.assets: dict | None = contents[KEY]["assets"]
            model = contents[KEY]["model"]
            keys = inspect.signature(FeatureSpec).parameters  # and so no `type`
            features = {key: model["data_preprocessor"][key] for key in keys if key in model["data_preprocessor"]}
            self.config: dict = {"type": "Grounder", **model, "data_preprocessor": features}
            self.spec = FeatureSpec(**features)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(f"{path}: its record of the model is damaged. Copy or download it again.") from None

    @classmethod
    def load(cls, path: PathLike) -> "ModelCheckpoint":
        path = checkpoints.find(path)
        return cls(checkpoints.load(path), path)

    @staticmethod
    def record(config: dict, model: nn.Module) -> dict:
        """What to add to MMEngine's checkpoint of a model."""
        export = getattr(model.text_backbone, "export", None)
        assets = export() if export else None
        return {KEY: {"format": FORMAT, "model": config, "assets": assets}}

    @classmethod
    def save(cls, config: dict, model: nn.Module, path: PathLike, weights: dict[str, Tensor] | None = None) -> None:
        """Write a model that no Runner trained, with its own weights or with these."""
        checkpoints.save({"meta": {}, "state_dict": weights or model.state_dict(), **cls.record(config, model)}, path)

    def recipes_for(self, choices: Choices) -> list[Recipe]:
        """What to extract each stream with: the recorded recipe, amended or replaced by a user's choice."""
        streams, chosen = self.spec.streams, for_each_stream(choices, self.spec.recipes)
        if len(chosen) != len(streams):
            raise InputError(
                f"{self.path}: takes the feature streams [{', '.join(map(str, streams))}]. "
                "Give `extractor` once for each, in that order, or leave it out."
            )
        recipes: list[Recipe] = []
        for choice, recorded in zip(chosen, self.spec.recipes, strict=True):
            if recorded is None and not is_named(choice):
                raise InputError(
                    f"{self.path}: does not record what made its features. "
                    "Give features in place of videos, or name the `extractor`."
                )
            unrecorded_rate = None if recipes else self.spec.row_seconds
            recipes.append(choose_recipe(choice, recorded, recorded.seconds if recorded else unrecorded_rate))
        return recipes

    def _registered_config(self) -> dict:
        PHRASE_EXTRACTORS.import_from_location()
        registered = [*MODELS.module_dict, *PHRASE_EXTRACTORS.module_dict]
        values = nested_values({**self.config, "data_preprocessor": None})
        for part in (value for value in values if isinstance(value, Mapping)):
            if part.get("type", "Grounder") not in registered or part.get("_scope_", "mstan_plugin") != "mstan_plugin":
                raise InputError(
                    f"{self.path}: its model uses {part.get('type')!r}, which is not registered. Give its config too."
                )
        return self.config

    def build(self, config: dict) -> Any:
        """A config's model without the weights, but on this checkpoint's word vectors or tokenizer."""
        text = config.get("text_backbone", {})
        if not self.assets or text.get("type") != self.config["text_backbone"]["type"]:
            return build_model(config)
        # Not through `build_model`, whose copy would read the word vectors from disk.
        return MODELS.build(copy.deepcopy(config) | {"text_backbone": {**text, "assets": self.assets}})

    def _feature_differences(self, ours: FeatureSpec) -> list[str]:
        theirs, problems = self.spec, []
        was, now = theirs.clip_seconds, ours.clip_seconds
        if was and now and not math.isclose(was, now, rel_tol=0.005):
            problems.append(f"its clips last {was:g} s, these {now:g} s")
        if was and ours.rows_span_video:
            problems.append(f"its clips last {was:g} s, these span their video")
        for old, new in zip(theirs.recipes, ours.recipes, strict=True):
            if old and new and not old.matches(new):
                problems.append(f"its features are from {old}, these from {new}")
        return problems

    def _weight_differences(self, model: Any) -> list[str]:
        source, text = (self.assets or {}).get("source"), model.text_backbone
        if source and source != getattr(text, "source", None):
            return [f"its text encoder is {source['name']}"]
        named = source or getattr(text, "is_on_hub", False)
        theirs, ours = (
            {key: tuple(value.shape) for key, value in weights.items() if not (named and key.startswith(_ENCODER))}
            for weights in (self.weights, model.state_dict())
        )
        return _differences(theirs, ours)

    def verify(self, config: dict, model: Any, fine_tuning: bool = False) -> None:
        """Refuse a model that is not this checkpoint's. MMEngine would only warn, and go on at random.

        Args:
            fine_tuning: Allow whatever the weights do not fix.
        """
        spec, problems = model.data_preprocessor, []
        check_streams(self.path, spec.streams, self.spec.streams)
        if self.spec.width != spec.width:
            problems.append(f"its features are {self.spec.width} wide, these are {spec.width}")
        if not fine_tuning:
            problems += self._feature_differences(spec)
            theirs, ours = dict(_settings(self.config, "model")), dict(_settings(config, "model"))
            if str(ours.get(key := "model.similarity.text_model")).startswith(f"{theirs.get(key)}@"):
                ours[key] = theirs[key]  # it does not record the commit
            problems += _differences(theirs, ours)
        problems += self._weight_differences(model)
        if problems:
            raise InputError(
                f"{self.path}: made for another config: {some(problems, 2)}. "
                "Use the config and features it was trained with."
            )

    def restore(self, cfg: Config | None = None) -> Any:
        """The trained model, in evaluation mode. A config is needed only for parts that are not registered."""
        if cfg:
            cfg = copy.deepcopy(cfg)
            fit_to_checkpoint(cfg, self.config)
        config = model_config(cfg) if cfg else self._registered_config()
        model = self.build(config)
        self.verify(config, model)
        model.load_state_dict(self.weights)
        return model.eval()
