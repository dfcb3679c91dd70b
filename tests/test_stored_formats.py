"""Files that a release wrote must open in every later one. Add to tests/data/stored; never remake it."""

from pathlib import Path

import numpy as np
import pytest
from helpers import read_jsonl

from mstan_plugin import GroundingInferencer, InputError
from mstan_plugin.compat import checkpoints
from mstan_plugin.config import load_config

STORED = Path(__file__).parent / "data" / "stored"
CHECKPOINTS = sorted(STORED.glob("*/*.pth"))


@pytest.mark.parametrize("checkpoint", CHECKPOINTS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_checkpoint_gives_its_predictions_on_released_features(checkpoint):
    (expected,) = read_jsonl(checkpoint.with_suffix(".jsonl"))
    inferencer = GroundingInferencer(weights=checkpoint, device="cpu")
    (found,) = inferencer(checkpoint.with_name("video.npz"), expected["query"], top=3)["predictions"]
    windows, expected_windows = (np.array(line["pred_relevant_windows"]) for line in (found, expected))
    if not inferencer.model.supports_index:
        np.testing.assert_allclose(windows, expected_windows, rtol=1e-3)
        return
    # Each moment now has a score of its own, and the later ones are further occurrences. The ranking is the same.
    assert windows[0, :2].tolist() == expected_windows[0, :2].tolist()
    inferencer.model.decoder.separate = False
    (found,) = inferencer(checkpoint.with_name("video.npz"), expected["query"], top=3)["predictions"]
    windows = np.array(found["pred_relevant_windows"])
    np.testing.assert_allclose(*(each / [1, 1, each[0, 2]] for each in (windows, expected_windows)), rtol=1e-3)


DEMO_TEXT = {"_delete_": True, "type": "GloveLSTM", "layers": 1}


@pytest.mark.parametrize(
    ("folder", "options"),
    [("format1", {}), ("format2", {"model.text_backbone": DEMO_TEXT, "model.similarity.channels": 4})],
)
def test_a_released_checkpoint_opens_with_the_shipped_config_that_it_came_from(folder, options):
    checkpoint = STORED / folder / "mstrm.pth"
    cfg = load_config("mstrm-small_custom", {"model.backbone.channels": 6, "model.head.joint_channels": 6} | options)
    with_config, alone = (
        GroundingInferencer(model, checkpoint)(checkpoint.with_name("video.npz"), "the red square")
        for model in (cfg, None)
    )
    assert with_config == alone


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"format": 4}, "written by a newer mstan, in format 4"),
        ({"format": 3}, "damaged"),
        ({"format": 2, "model": None}, "damaged"),
        ({"format": "3"}, "damaged"),
        (None, "damaged"),
    ],
)
def test_a_newer_checkpoint_is_told_from_a_damaged_one(record, message):
    checkpoints.save({"mstan": record}, "a.pth")
    with pytest.raises(InputError, match=message):
        GroundingInferencer(weights="a.pth")
