"""Telling a user which model answers."""

from pathlib import Path

from ..apis.inferencer import GroundingInferencer
from ..models.zero_shot import ZeroShot
from ..search.index.scoring import Scorer
from .schemas import Model


def describe(inferencer: GroundingInferencer) -> Model:
    model = inferencer.model
    if isinstance(model, ZeroShot):
        recipe = model.data_preprocessor.recipe
        assert recipe
        name = Path(recipe.text_model or recipe.type).name
        return Model(
            name="SigLIP 2" if name.startswith("siglip2") else name,
            good_at="Finds things and scenes without training. For fine actions, teach it.",
            tells_absence=True,
        )
    tells_absence = Scorer(model).probe is not None
    good_at = "Finds what its training labels describe, in footage like theirs."
    if getattr(model, "zero_shot", None) and not model.trust:
        good_at = "Finds things and scenes. Its training has not beaten the untrained model yet, so teach it more."
    return Model(
        name=Path(inferencer.files[-1]).name,
        good_at=good_at if tells_absence else f"{good_at} It gives its best guess even if the thing is not there.",
        tells_absence=tells_absence,
    )
