"""From what a user asks for to a recipe, and from a recipe to its extractor."""

import dataclasses
import inspect
import os
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ..cache import folder_fingerprint
from ..compat.hub import hub_commit, known_commit, split_revision
from ..errors import InputError, suggest
from ..features.recipe import HUB_TYPES, Recipe
from ..features.streams import listed
from ..ops.matmul import has_bf16
from ..registry import EXTRACTORS
from . import huggingface, images, recognizer  # noqa: F401  (registers them)
from .base import Extractor, allows_half_precision

Choice = str | Mapping[str, Any] | None  # an extractor's name, or keys of a recipe with a name as their "type"
Choices = Choice | Sequence[Choice]  # one for each stream

DEFAULT = "siglip2"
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


def _keys_of(name: str) -> dict:
    if name in EXTRACTORS.module_dict:
        return {"type": name}
    if name.lower() in PRESETS:
        return dict(PRESETS[name.lower()])
    if "/" in name or os.path.isdir(name):
        return {"type": "HuggingFace", "name": name}
    raise InputError(f"No extractor is called {name!r}. {suggest(name, [*PRESETS, *EXTRACTORS.module_dict])}")


def _parameters(kind: str) -> Mapping[str, inspect.Parameter]:
    if kind not in EXTRACTORS.module_dict:
        raise InputError(f"The extractor {kind!r} is not registered. Import the module that defines it.")
    return inspect.signature(EXTRACTORS.module_dict[kind]).parameters


def _completed(keys: dict[str, Any]) -> Recipe:
    """A recipe with the extractor's defaults, and with paths that hold from any folder."""
    parameters = _parameters(keys["type"])
    plain = str | int | float
    defaults = {name: p.default for name, p in parameters.items() if isinstance(p.default, plain)}
    keys = defaults | keys
    for key in ("name", "config", "checkpoint"):
        if keys.get(key) and os.path.exists(keys[key]):
            keys[key] = os.path.abspath(keys[key])
    if keys.get("name") and os.path.isdir(keys["name"]):
        keys["digest"] = folder_fingerprint(keys["name"])
    elif keys.get("name") and keys["type"] in HUB_TYPES:
        name, revision = split_revision(keys["name"])
        commit = hub_commit(name, keys.pop("revision", revision) or known_commit(name))
        keys |= {"name": name, "revision": commit} if commit else {}
    return Recipe.from_dict(keys)


def is_named(choice: Choice) -> bool:
    return isinstance(choice, str) or "type" in (choice or {})


def choose_recipe(choice: Choices, recorded: Recipe | None = None, row_seconds: float | None = None) -> Recipe:
    """The recipe that a user's choice means.

    Args:
        recorded: The recipe that a checkpoint or a feature file names. A choice without a name only amends it.
        row_seconds: The rate to take, where neither the choice nor a record gives one.
    """
    one, *others = listed(choice or None)
    if others:
        raise InputError("Several extractors serve only to train a model and to run it. Give one `extractor` here.")
    chosen = {"type": one} if isinstance(one, str) else {k: v for k, v in (one or {}).items() if v is not None}
    if recorded and "type" not in chosen:
        keys = {key: value for key, value in recorded.to_dict().items() if key != "revision"}
        # A config is a program, so a file that came from someone else may not choose one to run.
        if recorded.config and "config" not in chosen and not recorded.config.startswith(recognizer.SHIPPED_PREFIX):
            raise InputError(f"The model's features came from {recorded.config}. Name it with `extractor_config`.")
    else:
        keys = _keys_of(chosen.pop("type", DEFAULT))
        if row_seconds and "seconds" in _parameters(keys["type"]):
            keys["seconds"] = row_seconds
    keys |= chosen
    if recorded and recorded.revision and (keys["type"], keys.get("name")) == (recorded.type, recorded.name):
        keys.setdefault("revision", recorded.revision)  # though the hub has moved on
    return _completed(keys)


def for_each_stream(choices: Choices, recorded: Sequence[Recipe | None]) -> list[Choice]:
    """A choice for each stream. One without a name keeps the recorded streams, and amends their recogniser."""
    first, *others = listed(choices or None)
    if others or is_named(first) or not recorded:
        return [first, *others]
    amended = next((index for index, recipe in enumerate(recorded) if recipe and recipe.config), 0)
    return [first if index == amended else None for index in range(len(recorded))]


def choose_recipes(choices: Choices, recorded: Sequence[Recipe | None] = ()) -> list[Recipe]:
    """The recipe of each stream. See `choose_recipe`."""
    recipes = [
        choose_recipe(choice, recorded[index] if index < len(recorded) else None)
        for index, choice in enumerate(for_each_stream(choices, recorded))
    ]
    if len({recipe.key for recipe in recipes}) < len(recipes):
        raise InputError("The same `extractor` is given twice. Give each once.")
    return recipes


def build_extractor(recipe: Recipe, device: str) -> tuple[Extractor, Recipe]:
    """The extractor, and its recipe with what only building it can tell."""
    parameters = _parameters(recipe.type)
    arguments = recipe.to_dict()
    for key in ("digest", "seconds"):  # it may have found these for itself
        if key not in parameters:
            arguments.pop(key, None)
    with torch.random.fork_rng([]):  # a run must not depend on whether its features had to be made
        extractor = EXTRACTORS.build(arguments)
    extractor.eval()  # never chained: MMAction2's ResNet3d returns None
    built = dataclasses.replace(
        recipe,
        seconds=float(extractor.seconds),
        frames=extractor.frames if "frames" in parameters else None,
        digest=extractor.digest or recipe.digest,
    )
    if not built.matches(recipe):
        raise InputError(f"This extractor is {built}, not {recipe}. Give the weights and settings of that one.")
    if torch.device(device).type == "cpu":
        extractor.tune_for_cpu(bf16=has_bf16() and allows_half_precision())
    return extractor.to(device), built
