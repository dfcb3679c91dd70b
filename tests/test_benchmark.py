from pathlib import Path

import pytest
from benchmarks import models
from benchmarks.common import Setup, compared


@pytest.mark.parametrize("name", ["default", "star-train"])
def test_a_case_is_timed_on_both_sides(name):
    options = {"model.backbone.channels": 4, "data_preprocessor.width": 4}
    case = models.CASES[name]._replace(rows=40, options=options)
    sides = (models.run_case(Setup(Path(), "cpu", True, False, {}), case, side) | {"gb": 1} for side in (True, False))
    row = compared(case.work, *sides)
    assert row["ours s"] > 0 and row["baseline s"] > 0 and "scaled" in row["note"]
