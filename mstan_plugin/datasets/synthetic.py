"""A synthetic set: coloured shapes that act, with true spans for sentences and phrases."""

import itertools
import math
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from ..files import PathLike
from ..video.writer import write_video
from .readers.records import write_lines

COLOURS = {"red": (235, 70, 60), "green": (70, 200, 90), "blue": (70, 110, 245), "yellow": (240, 215, 60)}
SHAPES = ("square", "circle", "triangle")
ACTIONS = ("jumps", "grows", "shakes", "blinks")
WORDS = ("the", "then", *COLOURS, *SHAPES, *ACTIONS)
FPS, SIZE = 4, 96


class Event(NamedTuple):
    start: float
    end: float
    colour: str
    shape: str
    action: str

    @property
    def phrases(self) -> tuple[str, str]:
        return f"the {self.colour} {self.shape}", self.action


def make_events(rng: random.Random, seconds: float, longest: float) -> list[Event]:
    """One shape at a time, each for an action or two. A small cast makes near misses common."""
    cast = rng.sample(list(itertools.product(COLOURS, SHAPES)), 3 if seconds < 100 else 8)
    events: list[Event] = []
    while (start := events[-1].end if events else 0.0) < seconds:
        stays = events and rng.random() < 0.35
        actor = events[-1][2:4] if stays else rng.choice(cast)
        action = rng.choice([a for a in ACTIONS if not events or (*actor, a) != events[-1][2:]])
        length = round(FPS * math.exp(rng.uniform(math.log(2.5), math.log(longest)))) / FPS
        events.append(Event(start, start + length, actor[0], actor[1], action))
    return events


def render(events: list[Event], rng: random.Random) -> Iterator[np.ndarray]:
    background = tuple(rng.randrange(10, 40) for _ in range(3))
    for event in events:
        centre = [SIZE / 2 + rng.uniform(-4, 4) for _ in range(2)]
        for frame in range(round((event.end - event.start) * FPS)):
            phase = frame % FPS / FPS
            swing = math.sin(2 * math.pi * phase)
            x = centre[0] + 20 * swing * (event.action == "shakes")
            y = centre[1] - 24 * math.sin(math.pi * phase) * (event.action == "jumps")
            r = 18 * (0.7 + 1.6 * phase if event.action == "grows" else 1)
            image = Image.new("RGB", (SIZE, SIZE), background)
            pen, colour = ImageDraw.Draw(image), COLOURS[event.colour]
            if event.action == "blinks" and frame % 2:
                pass
            elif event.shape == "triangle":
                pen.polygon([(x, y - r), (x + r, y + r), (x - r, y + r)], colour)
            else:
                (pen.rectangle if event.shape == "square" else pen.ellipse)((x - r, y - r, x + r, y + r), colour)
            yield np.asarray(image)


def _phrase_windows(events: list[Event], phrase: str) -> list[list[float]]:
    runs = (list(run) for shown, run in itertools.groupby(events, lambda e: phrase in e.phrases) if shown)
    return [[run[0].start, run[-1].end] for run in runs]


def annotate(vid: str, events: list[Event], rng: random.Random, most: int) -> list[dict]:
    """Sentences of one event or two in a row, each of which happens only once in the video."""
    sentences: dict[str, list[list[Event]]] = {}
    for part in [events[i : i + n] for n in (1, 2) for i in range(len(events) - n + 1)]:
        sentences.setdefault(", then ".join(" ".join(event.phrases) for event in part), []).append(part)
    once = [(text, parts[0]) for text, parts in sentences.items() if len(parts) == 1]
    records = []
    for index, (text, part) in enumerate(rng.sample(once, min(most, len(once)))):
        phrases = list(dict.fromkeys(phrase for event in part for phrase in event.phrases))
        records.append({
            "qid": f"{vid}-{index}", "vid": vid, "query": text, "duration": events[-1].end,
            "relevant_windows": [[part[0].start, part[-1].end]],
            "phrases": phrases, "phrase_windows": [_phrase_windows(events, phrase) for phrase in phrases],
        })  # fmt: skip
    return records


def make_dataset(root: PathLike, videos: int = 200, seconds: float = 24, longest: float = 6) -> None:
    """Write `videos/`, `words.txt` with random word vectors, and the annotations.

    These are `train`, `val` and `test.jsonl`, and the test videos' phrases as queries of their
    own in `verbs.jsonl` and `nouns.jsonl`. Validation and test have a quarter as many videos each.

    Args:
        seconds: The least length of a video.
        longest: The most seconds that an action lasts.
    """
    root, rng = Path(root), random.Random(0)
    for split, count in {"train": videos, "val": math.ceil(videos / 4), "test": math.ceil(videos / 4)}.items():
        records = []
        for vid in (f"{split}{i:04d}" for i in range(count)):
            events = make_events(rng, seconds, longest)
            write_video(root / "videos" / f"{vid}.mp4", render(events, rng), FPS)
            records += annotate(vid, events, rng, most=max(5, len(events) // 2))
        write_lines(root / f"{split}.jsonl", records)
    phrases = {
        (r["vid"], phrase): {"vid": r["vid"], "query": phrase, "duration": r["duration"], "relevant_windows": windows}
        for r in records
        for phrase, windows in zip(r["phrases"], r["phrase_windows"], strict=True)
    }
    for name, verb in (("verbs", True), ("nouns", False)):
        write_lines(root / f"{name}.jsonl", (r for r in phrases.values() if (r["query"] in ACTIONS) == verb))
    lines = (" ".join([word, *(f"{rng.gauss(0, 1):.4f}" for _ in range(32))]) + "\n" for word in WORDS)
    (root / "words.txt").write_text("".join(lines))
