"""How features were made: enough to make them again, and to tell them from others."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from ..cache import key_of
from ..compat.hub import PINNED

HUB_TYPES = ("HuggingFace", "VGG16")  # the extractors whose `name` can be on the hub


@dataclasses.dataclass(frozen=True)
class Recipe:
    """An extractor and its settings. Features and checkpoints record it as a flat dict.

    Attributes:
        type: The extractor's registered name.
        name: A pretrained model, on the hub or in a folder.
        config, checkpoint, random_weights: An MMAction2 recogniser and its weights.
        seconds, frames: A row's length and its frames.
        layer: The layer whose output is taken.
        digest: A hash of weights that lie in local files. They are then known by it, wherever they move.
        options: The extractor's further arguments, such as the `revision` of a model on the hub.
    """

    type: str
    name: str | None = None
    config: str | None = None
    checkpoint: str | None = None
    random_weights: bool | None = None
    seconds: float | None = None
    frames: int | None = None
    layer: str | None = None
    digest: str | None = None
    options: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> "Recipe":
        if settings.get("type") in HUB_TYPES and settings.get("name") in PINNED and not settings.get("revision"):
            settings = {**settings, "revision": PINNED[settings["name"]]}
        names = {field.name for field in dataclasses.fields(cls)} - {"options"}
        known = {key: value for key, value in settings.items() if key in names and value is not False}
        if known.get("seconds"):
            known["seconds"] = float(settings["seconds"])
        options = tuple(sorted((key, value) for key, value in settings.items() if key not in names))
        return cls(**known, options=options)  # type: ignore[arg-type]

    def to_dict(self) -> dict[str, Any]:
        known = {key: value for key, value in vars(self).items() if key != "options" and value is not None}
        return known | dict(self.options)

    def __str__(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.to_dict().items())

    @property
    def revision(self) -> str | None:
        return dict(self.options).get("revision")

    @property
    def _name_suffices(self) -> bool:
        """A folder has no commit, and a preset's name stands for its own, as before commits were recorded."""
        return self.type in HUB_TYPES and self.revision == PINNED.get(self.name or "")

    @property
    def text_model(self) -> str | None:
        """The model that puts sentences in the space of these features, if there is one."""
        if self.type != "HuggingFace":
            return None
        return self.name if self._name_suffices or not self.revision else f"{self.name}@{self.revision}"

    @property
    def _weights(self) -> tuple:
        return self.name, self.config, self.checkpoint

    @property
    def files(self) -> list[str]:
        """The local files that it reads."""
        return [path for path in (self.config, self.checkpoint) if path]

    @property
    def key(self) -> str:
        """A name under which to keep its features."""
        options = tuple(option for option in self.options if not (self._name_suffices and option[0] == "revision"))
        return key_of(self.type, self.digest or self._weights, self.seconds, self.frames, self.layer, options)

    def matches(self, other: "Recipe") -> bool:
        """Whether both give the same features, as far as each says."""
        by_content = self.digest and other.digest
        same_weights = self.digest == other.digest if by_content else self._weights == other._weights
        ours, theirs = self.to_dict(), other.to_dict()
        settings = {"seconds", "frames", *dict(self.options)} & ours.keys() & theirs.keys()
        same_settings = all(ours[key] == theirs[key] for key in settings)
        return same_weights and same_settings and (self.type, self.layer) == (other.type, other.layer)
