"""The one place where extracted features are kept, for every command."""

import contextlib
import dataclasses
import functools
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
        return {
            info.source: file
            for file, info in infos
            if info and info.recipe.matches(self.recipe) and info.recipe.revision == self.recipe.revision
        }

    def file(self, fingerprint: str) -> Path:
        return self.folder / f"{fingerprint}.npz"

    def get(self, video: Path) -> Rows | None:
        """The features of a video file, if they have been made and are undamaged."""
        fingerprint, place = cache.fingerprint(video), f"The features of {video}"
        file = self.file(fingerprint)
        with contextlib.suppress(FeatureError):
            rows = open_features(file)
            if rows.info and rows.info.source == fingerprint and cache.is_intact(file):
                cache.mark_used(file)
                rows.place = place
                return rows
        other = self._elsewhere.get(fingerprint)
        if other and (info := recorded(other)) and info.source == fingerprint and cache.is_intact(other):
            info = dataclasses.replace(info, recipe=self.recipe, video=None)
            return self.put(Rows.of_array(place, open_features(other)[:], info))
        return None

    def put(self, rows: Rows) -> Rows:
        """Keep features. They come back as rows on disk, or as they are if the cache cannot take them."""
        assert rows.info
        file = self.file(rows.info.source)
        with cache.if_possible():
            save_features(file, rows[:], rows.info)
            kept = open_features(file)
            kept.place = rows.place
            return kept
        return rows
