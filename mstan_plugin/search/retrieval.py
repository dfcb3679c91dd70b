"""The two stages of a search: a shortlist of stretches from the index, and then their moments from the model."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..structures.maps import VideoScores
from ..structures.query import Prediction
from .hits import Hit, best_distinct
from .index.database import Content
from .index.folder import Item, Shelf
from .index.scoring import Asked, Scorer, Stretch

_ROWS_AT_ONCE = 2048
# Stretches to shortlist for each hit, by their best few rows and by their best one. The untrained score weighs a
# moment's best rows most, and a learnt one weighs all alike.
_FOR_UNTRAINED, _FOR_LEARNT = (2, 4), (6, 1)
_LEAST_TOP, _USUAL_HOURS = 10, 100
_SPARE_MOMENTS, _SPARE_STRETCHES = 2, 3  # for each hit that is wanted, since near-copies go
_NOISE = 0.005  # a score that reads as 0.00

Running = Callable[[bool], contextlib.AbstractContextManager]  # the model's scope, given whether more calls will come
_Plan = dict[tuple[Shelf, Stretch], list[int]]  # the queries to ask of each stretch


class _Offer(NamedTuple):
    """A stretch's scores for one query. No moment of it scores above `peak`."""

    peak: float
    item: Item
    stretch: Stretch
    scores: VideoScores


def _shortlist(scorer: Scorer, asked: Asked, contents: dict[Shelf, list[Content]], top: int) -> _Plan:
    # The more there is to search, the more stretches come close to the best.
    hours = sum(content.duration for own in contents.values() for content in own) / 3600
    hits = round(max(top, _LEAST_TOP) * max(1, math.sqrt(hours / _USUAL_HOURS)))
    lasting, brief = (hits * each for each in (_FOR_UNTRAINED if scorer.is_pretrained else _FOR_LEARNT))
    keys = scorer.model.query_keys(asked.texts).detach()
    lists = {shelf: shelf.shortlists(scorer, keys, own, max(lasting, brief)) for shelf, own in contents.items()}
    plan: _Plan = {}
    for query in range(len(keys)):
        chosen: dict[tuple[Shelf, Stretch], float] = {}
        for kind, count in enumerate((lasting, brief)):
            merged = [(peak, (shelf, stretch)) for shelf, own in lists.items() for peak, stretch in own[query][kind]]
            chosen |= {place: peak for peak, place in sorted(merged, key=lambda each: -each[0])[:count]}
        for place in chosen:
            plan.setdefault(place, []).append(query)
    return plan


def _plan(scorer: Scorer, asked: Asked, items: Sequence[Item], top: int, exhaustive: bool) -> _Plan:
    everything = list(range(len(asked.queries)))
    contents: dict[Shelf, list[Content]] = {}
    for _, content, shelf in items:
        assert content
        contents.setdefault(shelf, []).append(content)
    pairs = ((shelf, content) for shelf, own in contents.items() for content in own)
    if len(items) == 1 or scorer.probe is None:
        return {(shelf, Stretch.whole(content)): everything for shelf, content in pairs}
    if exhaustive:
        return {(shelf, stretch): everything for shelf, content in pairs for stretch in scorer.stretches(content)}
    return _shortlist(scorer, asked, contents, top)


def _batches(plan: _Plan) -> list[list[tuple[Shelf, Stretch]]]:
    batches: list[list[tuple[Shelf, Stretch]]] = []
    rows = _ROWS_AT_ONCE
    for shelf, stretch in plan:
        if rows >= _ROWS_AT_ONCE:
            batches.append([])
            rows = 0
        batches[-1].append((shelf, stretch))
        rows += stretch.stop - stretch.first
    return batches


def _hits(item: Item, stretch: Stretch, line: Prediction, query: str) -> Iterator[Hit]:
    def placed(window: list[float]) -> list:
        start, end, score = window
        return [round(stretch.start + start, 9), round(stretch.start + end, 9), score]

    phrases = tuple(
        phrase | {"pred_relevant_windows": list(map(placed, phrase["pred_relevant_windows"]))}
        for phrase in line.get("phrases", ())
    )
    for rank, window in enumerate(line["pred_relevant_windows"]):
        if (rank == 0 or window[2] >= _NOISE) and not stretch.cuts_off(*window[:2]):
            start, end, score = placed(window)
            yield Hit(item.video.path, start, end, score, query=query, phrases=phrases)


def _best_hits(scorer: Scorer, offers: list[_Offer], query: str, top: int) -> list[Hit]:
    """Decoding costs more than scoring, so it stops at the first stretch whose peak is below the hits so far."""
    hits: list[Hit] = []
    best: list[Hit] = []
    for peak, item, stretch, scores in offers:
        if len(best) == top and peak < best[-1].score:
            break
        (sample,) = scorer.model.decoder([scores], max(10, _SPARE_MOMENTS * top if len(offers) < top else top))
        hits += _hits(item, stretch, sample.predictions[0], query)
        best = best_distinct(hits, top)
    return best


def seen(
    scorer: Scorer, asked: Asked, items: Sequence[Item], top: int, exhaustive: bool, running: Running
) -> list[list[Hit]]:
    """Each query's best moments in indexed videos. Of several copies of a video, the first answers."""
    items = list({item.content.fingerprint: item for item in reversed(items) if item.content}.values())[::-1]
    by_content = {(item.shelf, item.content): item for item in items}
    plan = _plan(scorer, asked, items, top, exhaustive)
    offers: list[list[_Offer]] = [[] for _ in asked.names]
    batches = _batches(plan)
    for keys in batches:
        tables = ((shelf, each, shelf.index.rows(each.content, each.first, each.stop)) for shelf, each in keys)
        present = [(shelf, stretch, table) for shelf, stretch, table in tables if table is not None]
        if not present:
            continue
        with running(len(batches) > 1):
            found = scorer.score([(stretch, table, plan[shelf, stretch]) for shelf, stretch, table in present], asked)
        for (shelf, stretch, _), own in zip(present, found, strict=True):
            for query, scores in zip(plan[shelf, stretch], own, strict=True):
                peak = math.exp(scores.log_scores.max())
                offers[query].append(_Offer(peak, by_content[shelf, stretch.content], stretch, scores))
        for kept in offers:
            kept.sort(key=lambda offer: (-offer.peak, offer.item.video.name))
            del kept[_SPARE_STRETCHES * top :]
    return [_best_hits(scorer, own, name, top) for own, name in zip(offers, asked.names, strict=True)]


def said(query: str, items: Sequence[Item], top: int) -> list[Hit]:
    """Where a phrase is spoken. It is or it is not, so each hit scores 1."""
    names: dict[Shelf, dict[str, Item]] = {}
    for item in items:
        if item.video.speech in ("subtitles", "transcript"):
            names.setdefault(item.shelf, {})[item.video.name] = item

    def hits() -> Iterator[Hit]:
        first_copies: dict[str, Item] = {}
        for shelf, own in names.items():
            for name, (start, end, text) in shelf.index.said(query, own):
                video, content, _ = item = own[name]
                assert content
                if start < content.duration and first_copies.setdefault(content.fingerprint, item) is item:
                    yield Hit(video.path, start, min(end, content.duration), 1.0, "said", text, query)

    return best_distinct(itertools.islice(hits(), 10 * top), top)
