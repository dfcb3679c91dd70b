"""The one place where extracted features are kept, for every command."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterable
from pathlib import Path

from .. import cache
from .recipe import Recipe
from .rows import FeatureError, Rows, open_features, recorded, save_features


class FeatureStore:
    """The features of one recipe, by the content of their video. They lie in the user's cache.

    Attributes:
        others: Feature files elsewhere, which serve as well if they are of this recipe.
    """

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.others: list[Path] = []
        self.folder = cache.root() / "features" / recipe.key

    @functools.cached_property
    def _elsewhere(self) -> dict[str, Path]:
        """The other files, by fingerprint. Those of 0.2.0 have none, and may have misread their video."""
        infos = ((file, recorded(file)) for file in self.others)
        return {info.source: file for file, info in infos if info and info.recipe.matches(self.recipe)}

    def get(self, video: Path) -> Rows | None:
        """The features of a video file, if they have been made."""
        fingerprint, place = cache.fingerprint(video), f"The features of {video}"
        file = self.folder / f"{fingerprint}.npz"
        with contextlib.suppress(FeatureError):
            rows = open_features(file)
            if rows.info and rows.info.source == fingerprint:
                cache.mark_used(file)
                rows.place = place
                return rows
        if (other := self._elsewhere.get(fingerprint)) and (info := recorded(other)) and info.source == fingerprint:
            info = dataclasses.replace(info, recipe=self.recipe, video=None)
            return self.put(Rows.of_array(place, open_features(other)[:], info))
        return None

    def mark_used(self, fingerprints: Iterable[str]) -> None:
        for fingerprint in fingerprints:
            cache.mark_used(self.folder / f"{fingerprint}.npz")

    def put(self, rows: Rows) -> Rows:
        """Keep features. They come back as rows on disk, or as they are if the cache cannot take them."""
        assert rows.info
        file = self.folder / f"{rows.info.source}.npz"
        with cache.if_possible():
            save_features(file, rows[:], rows.info)
            kept = open_features(file)
            kept.place = rows.place
            return kept
        return rows
