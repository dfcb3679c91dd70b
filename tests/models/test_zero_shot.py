"""The untrained model on rows with known answers. A row's log-odds for "cat" are given directly."""

import numpy as np
import pytest
import torch

from mstan_plugin.models import Grounder
from mstan_plugin.models.calibration import GENERAL_TEXTS, NONSENSE_TEXTS, calibration_of, wordings
from mstan_plugin.structures.query import Query
from mstan_plugin.structures.sample import Sample

SIGLIP = "siglip2-base-patch16-224"
ABSENT, PRESENT = -4.0, 3.0
GENERAL, CAT, NONSENSE, *SCENES = torch.eye(40)
VECTORS = dict.fromkeys(GENERAL_TEXTS, GENERAL) | dict.fromkeys(NONSENSE_TEXTS, NONSENSE)
VECTORS |= dict.fromkeys(wordings("cat"), CAT)


def model_named(name=SIGLIP):
    def encode(texts, device=None):
        return torch.stack([VECTORS[text] for text in texts])

    encode.name, encode.has_images = name, True
    return Grounder.untrained(encode)


def threshold(model, scenes, *best):
    """Among scenes that are clearly something else, but for a few with these log-odds."""
    return model.threshold(np.r_[best, np.full(scenes - len(best), -9.0)], np.ones(scenes))


def rows_of(log_odds, looks=SCENES[0]):
    fit = calibration_of(SIGLIP, True)
    cosines = (torch.as_tensor(log_odds, dtype=torch.float32)[:, None] + fit.specific * 2**0.5) / fit.slope + fit.even
    return cosines * CAT + (1 - cosines**2).sqrt() * torch.nn.functional.normalize(looks, dim=-1)


def moments(log_odds, top=99, looks=SCENES[0]):
    sample = Sample("v", len(log_odds), (Query(0, "v", "cat"),))
    model = model_named()
    model.decoder.top = top
    return model.predict([rows_of(log_odds, looks)], [sample])[0].predictions[0]["pred_relevant_windows"]


def found(log_odds, **looks):
    """Under the default threshold, in time order."""
    return sorted(window for window in moments(log_odds, **looks) if window[2] >= threshold(model_named(), 1))


def curve(clips, *occurrences, noise=0.3, seed=0):
    log_odds = np.full(clips, ABSENT)
    for start, end, *level in occurrences:
        log_odds[start:end] = level or PRESENT
    return log_odds + np.random.default_rng(seed).normal(0, noise, clips)


@pytest.mark.parametrize(
    ("clips", "start", "end"),
    [(1, 0, 1), (30, 4, 9), (777, 0, 640), (5001, 4999, 5001), (40, 0, 40), (600, 300, 303), (3600, 1000, 1400)],
)
def test_an_occurrence_of_any_length_is_one_whole_hit(clips, start, end):
    score = 1 / (1 + np.exp(0.6 * max(0, 3 - (end - start)) - PRESENT))  # fewer than three clips count for less
    assert found(curve(clips, (start, end), noise=0)) == [[start, end, pytest.approx(score, 1e-4)]]
    assert [window[:2] for window in found(curve(clips, (start, end)))] == [[start, end]]


def test_an_absent_thing_is_not_found_but_has_a_closest():
    assert found(curve(300)) == [] and 0 < moments(curve(300))[0][2] < 0.05


def test_a_second_occurrence_is_found_and_scores_as_it_would_alone():
    strong, weak = (50, 60, 6.0), (200, 210, 1.0)
    both, (first,), (second,) = (found(curve(300, *own)) for own in ((strong, weak), (strong,), (weak,)))
    assert both == [first, second] and (first[:2], second[:2]) == ([50, 60], [200, 210])
    assert first[2] > 0.99 > 0.85 > second[2] > 0.7


@pytest.mark.parametrize("seed", range(12))
def test_every_occurrence_is_one_whole_hit(seed):
    """From 2 s to minutes, with gaps so short that the thing is there most of the time, or so long that it is rare."""
    rng, spans, end = np.random.default_rng(seed), [], 0
    for length in rng.permutation([2, 3, 5, 10, 20, 45, 90, 150]):
        start = end + rng.integers(2, 8 if seed % 2 else 400)
        spans.append([int(start), end := int(start + length)])
    log_odds = curve(end + 3, *((*span, rng.uniform(1, 6)) for span in spans), seed=seed)
    assert [window[:2] for window in found(log_odds)] == spans


@pytest.mark.parametrize("level", [0.2, 1.5, 5])
def test_what_is_there_throughout_is_one_hit(level):
    assert [window[:2] for window in found(curve(25, (0, 25, level)))] == [[0, 25]]


def test_one_dark_frame_parts_no_occurrence():
    assert [window[:2] for window in found(curve(100, (20, 40), (41, 70)))] == [[20, 70]]


def in_a_reel(log_odds, shake):
    """The spans that are found in one shot, which lies among others that are far less like the query."""
    others = torch.stack(SCENES[1:9]).repeat_interleave(12, 0)
    moves = torch.stack(SCENES[9:]).repeat(2, 1)[: len(log_odds)]
    looks = torch.cat([others[:48], SCENES[0] + shake * moves, others[48:]])
    return [[start - 48, end - 48] for start, end, _ in found(np.r_[[-9] * 48, log_odds, [-9] * 48], looks=looks)]


def test_a_scene_goes_on_through_its_weaker_frames():
    assert in_a_reel([4] * 6 + [-4] * 4 + [3] * 3 + [-4] * 3, shake=0.4) == [[0, 16]]


def test_a_fixed_cameras_empty_picture_parts_occurrences_among_other_footage():
    assert in_a_reel(([-2.5] * 5 + [1.5] * 3) * 3 + [-2.5] * 3, shake=0) == [[5, 8], [13, 16], [21, 24]]


def test_a_still_scene_that_shows_it_throughout_is_not_parted_at_its_best_frames():
    assert in_a_reel([5] * 5 + [8] * 3 + [5] * 5 + [8] * 3 + [5] * 3, shake=0) == [[0, 19]]


def test_a_slight_rise_between_two_occurrences_is_none():
    log_odds = [0.7] * 6 + [7.6, 1.0, 2.1, 1.1, 1.0, 7.2, 7.9, 7.1] + [0.7] * 6
    assert [window[:2] for window in found(log_odds)] == [[6, 7], [11, 14]]


def test_the_first_moments_do_not_depend_on_how_many_are_asked_for():
    log_odds = np.random.default_rng(0).normal(0, 1.5, 400).cumsum() / 4
    everything = moments(log_odds)
    assert all(moments(log_odds, top) == everything[:top] for top in (1, 2, 7))
    assert everything == sorted(everything, key=lambda window: -window[2])
    assert (np.diff(np.array(sorted(everything))[:, :2].ravel()) >= 0).all()


def test_no_position_is_favoured():
    log_odds = curve(640, (20, 30, -2.5))
    first, *moved = (moments(np.roll(log_odds, shift), 1)[0] for shift in (0, 320, 592))
    assert moved == [pytest.approx([first[0] + shift, first[1] + shift, first[2]], abs=1e-3) for shift in (320, 592)]


def test_only_a_measured_encoder_tells_absence_and_more_scenes_need_more():
    known = model_named(f"/models/{SIGLIP}")
    assert 0.3 < threshold(known, 1) < 0.5 < threshold(known, 100) < threshold(known, 1000) < 0.99
    unknown = model_named("someone/else")
    assert unknown.supports_index and not unknown.tells_absence and threshold(unknown, 1000) == 0


def test_the_threshold_falls_for_what_many_scenes_show():
    model, faint = model_named(), 1 / (1 + np.exp(-0.5))
    rare = threshold(model, 400)
    assert threshold(model, 400, 0.5) == threshold(model, 400, 0.5, 0.5, 0.5) == rare > faint
    assert threshold(model, 400, *[0.5] * 60) < 0.5
    assert threshold(model, 40_000, *[0.5] * 6000) == threshold(model, 400, *[0.5] * 60)
    assert threshold(model, 400, 8, *[0.5] * 60) == rare  # beside a far better scene, those are look-alikes
    assert model.threshold(np.empty(0), np.empty(0)) == threshold(model, 1)


def test_at_one_similarity_a_general_query_scores_most_and_nonsense_least(monkeypatch):
    texts = {"there is something": CAT + 2 * GENERAL, "it is detailed": CAT + GENERAL, "qwe rty uio": CAT + NONSENSE}
    for text, vector in texts.items():
        monkeypatch.setitem(VECTORS, text, vector)
    model = model_named()
    general, specific, nonsense = model.embed_queries(model.encode_texts([Query(0, "", t) for t in texts]))[:, -1]
    assert general > specific > nonsense + 10


def test_an_article_makes_no_difference_to_the_name_of_a_thing():
    assert wordings("a car") == wordings("the car") == wordings("car") == ["car", "the car", "a car"]
    assert wordings("an old owl")[2] == "an old owl"
    assert [len(wordings(text)) for text in ("a man opens the door", "汽车")] == [1, 1]
