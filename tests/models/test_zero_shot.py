import pytest
import torch
from helpers import video

from mstan_plugin.features.rows import Rows
from mstan_plugin.models import Grounder
from mstan_plugin.models.zero_shot import FOUND
from mstan_plugin.ops.moments import iou
from mstan_plugin.structures.sample import Sample

AXES = {"cat": 1, "dog": 2, "absent": 3}


@pytest.mark.parametrize(
    ("clips", "start", "end"), [(1, 0, 1), (30, 4, 9), (777, 0, 640), (5001, 4999, 5001), (40, 0, 40)]
)
def test_it_finds_a_stretch_of_any_length_and_scores_what_is_absent_low(clips, start, end):
    model = Grounder.untrained(lambda texts, device=None: torch.eye(4)[[AXES.get(text, 0) for text in texts]])
    rows = torch.tensor([0.1, 0.0, 0.2, 0.0]).repeat(clips, 1)
    rows[start:end] = torch.tensor([0.1, 0.2, 0.0, 0.0])
    queries = video(1, "cat", "absent")[1].queries
    encoded = model.encode([Rows.of_array("v", rows.numpy())], [Sample("v", clips)])
    (scores,) = model.ask(encoded, queries, model.encode_texts(queries), [range(2)])
    found, absent = model.decoder([scores])[0].predictions
    chance = torch.tensor(42 * (0.1**0.5 - 0.077)).sigmoid()  # the cosine of (1, 2) and (-1, 1)
    assert found["pred_relevant_windows"][0] == [start, end, pytest.approx(chance.item(), abs=2e-6)]
    assert absent["pred_relevant_windows"][0][2] < 0.01


def found_in(rows, top=1):
    model = Grounder.untrained(lambda texts, device=None: torch.eye(4)[[AXES.get(text, 0) for text in texts]])
    queries = video(1, "cat")[1].queries
    encoded = model.encode([Rows.of_array("v", rows.numpy())], [Sample("v", len(rows))])
    (result,) = model.decoder(model.ask(encoded, queries, model.encode_texts(queries), [range(1)]), top)
    return result.predictions[0]["pred_relevant_windows"]


def noisy(clips, *cats):
    """Cosines with "cat" of 0.08, and more where there is one, give or take 0.01."""
    rows = torch.zeros(clips, 4)
    rows[:, 1], rows[:, 2] = 0.08 + 0.01 * torch.randn(clips), 1
    for start, end, gain in cats:
        rows[start:end, 1] += gain
    return rows


@pytest.mark.parametrize(("clips", "start", "end"), [(75, 8, 68), (600, 271, 331), (600, 300, 303), (3600, 1000, 1400)])
def test_the_prior_on_length_gives_way_to_strong_evidence(clips, start, end):
    ((first, last, score),) = found_in(noisy(clips, (start, end, 0.06)))
    assert iou(torch.tensor([first, last]), torch.tensor([start, end])) > 0.85 and score > FOUND


def test_no_position_is_favoured():
    rows = noisy(640, (20, 30, 0.025))
    first, *moved = (found_in(rows.roll(shift, 0))[0] for shift in (0, 320, 592))
    assert moved == [pytest.approx([first[0] + shift, first[1] + shift, first[2]], abs=1e-3) for shift in (320, 592)]


def test_a_second_occurrence_is_found_beside_a_stronger_first():
    first, second, third = found_in(noisy(300, (50, 60, 0.1), (200, 210, 0.08)), 3)
    assert (first[:2], second[:2]) == ([50, 60], [200, 210]) and second[2] > 0.2 > third[2]
