"""Files that a release wrote must open in every later one. Add to tests/data/stored; never remake it."""

from pathlib import Path

import numpy as np
import pytest
from helpers import read_jsonl

from mstan_plugin import GroundingInferencer
from mstan_plugin.config import load_config

CHECKPOINTS = sorted((Path(__file__).parent / "data" / "stored").glob("*/*.pth"))


@pytest.mark.parametrize("checkpoint", CHECKPOINTS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_checkpoint_gives_its_predictions_on_released_features(checkpoint):
    (expected,) = read_jsonl(checkpoint.with_suffix(".jsonl"))
    inferencer = GroundingInferencer(weights=checkpoint, device="cpu")
    (found,) = inferencer(checkpoint.with_name("video.npz"), expected["query"], top=3)["predictions"]
    np.testing.assert_allclose(found["pred_relevant_windows"], expected["pred_relevant_windows"], rtol=1e-3)


def test_a_released_checkpoint_opens_with_the_shipped_config_that_it_came_from():
    checkpoint = CHECKPOINTS[0].with_name("mstrm.pth")
    cfg = load_config("mstrm-small_custom", {"model.backbone.channels": 6, "model.head.joint_channels": 6})
    with_config, alone = (
        GroundingInferencer(model, checkpoint)(checkpoint.with_name("video.npz"), "the red square")
        for model in (cfg, None)
    )
    assert with_config == alone
