"""Telling a user which model answers."""

from pathlib import Path

from ..predictor import Predictor
from .schemas import Model


def describe(predictor: Predictor) -> Model:
    model = predictor.model
    name = Path(predictor.weights or model.data_preprocessor.recipe.name or model.data_preprocessor.recipe.type).name
    if not model.trust:
        good_at = "Finds things and scenes, as before any training. For fine actions, teach it with more labels."
    else:
        good_at = "Finds what its training labels describe, in footage like theirs."
    if not model.tells_absence:
        good_at += " It gives its best guess even if the thing is not there."
    name = "SigLIP 2" if name.startswith("siglip2-") else name
    return Model(name=name, good_at=good_at, tells_absence=model.tells_absence)
