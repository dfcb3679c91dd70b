"""Make the table of answers without training in docs/results.md. It prints a row as each is done."""

import argparse
import csv
import dataclasses
import itertools
import json
import random
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from holdout import people, write

import mstan_plugin
from mstan_plugin import Hit, Library
from mstan_plugin.datasets.annotations import read_annotations
from mstan_plugin.evaluation import protocol
from mstan_plugin.extraction.presets import choose_recipe
from mstan_plugin.extraction.text import TextEncoder
from mstan_plugin.features.rows import open_features, save_features
from mstan_plugin.features.sets import open_feature_set
from mstan_plugin.search.hits import Hits
from mstan_plugin.structures.query import Query, tidied

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
THINGS = json.loads(Path(__file__).with_name("things.json").read_text())
CLIPS_TO_CHOOSE_ON, CLIPS_IN_A_REEL = 400, 100
BASELINES = {"8 s around the best row": 8.0, "the best row": 0.0}
WORDS = {"strong": 2, "good": 1, "possible": 0, "closest": -np.inf}  # log-odds above the threshold, as on the page
CARS = ("a car", "the car", "car", "cars", "a vehicle")


def show(name: str, **scores: float) -> None:
    print(f"{name}:", ", ".join(f"{key} {value:.1f}" for key, value in scores.items()), flush=True)


def percent(truths: Iterable[object]) -> float:
    return 100 * float(np.mean([bool(each) for each in truths]))


def best_row(rows: np.ndarray, query: np.ndarray) -> tuple[float, int]:
    cosines = rows @ query / np.linalg.norm(rows, axis=1)
    return cosines.max(), int(cosines.argmax())


def around(row: int, row_seconds: float, seconds: float, duration: float) -> list[float]:
    middle, half = (row + 0.5) * row_seconds, max(seconds, row_seconds) / 2
    return [max(0.0, middle - half), min(middle + half, duration)]


def where(name: str, queries: list[Query], features: Path, row_seconds: float, text_model: str, work: Path) -> None:
    """Each query in its own video, through `mstan test`."""
    names = ("R1@0.5", "R1@0.7", "mIoU", "mAP")
    given = {"features": features, "clip_seconds": row_seconds, "text_model": text_model, "work_dir": work}
    for label, separate in (("mstan", True), ("mstan, separate=False", False)):
        options = {"log_level": "ERROR", "test_evaluator.ties": "hit", "model.decoder.separate": separate}
        labels = write(work / "labels.jsonl", queries)
        scores = mstan_plugin.test("mstrm-small_custom", None, labels, cfg_options=options, **given)  # type: ignore[arg-type]
        show(f"{name}, {label}", **{key: scores[key] for key in names if key in scores})
    rows, encoder = open_feature_set(features), TextEncoder(str(choose_recipe(text_model).text_model))
    vectors = encoder([tidied(query.text) for query in queries]).numpy()
    best = [best_row(rows[query.vid][:], vector)[1] for query, vector in zip(queries, vectors, strict=True)]
    for label, seconds in BASELINES.items():
        found = [[around(row, row_seconds, seconds, q.duration or 0)] for q, row in zip(queries, best, strict=True)]
        scores = protocol.summarise(protocol.per_query([query.windows for query in queries], found, "hit"))
        show(f"{name}, {label}", **{key: scores[key] for key in names if key in scores})


def caption_features(captions: Path, vids: Iterable[str], out: Path) -> Path:
    """A row for each caption, which covers 2 s."""
    out.mkdir(parents=True, exist_ok=True)
    encoder = TextEncoder(MINILM)
    for vid in (vid for vid in vids if not (out / f"{vid}.npy").exists()):
        texts = [json.loads(line)["description"] for line in (captions / f"{vid}.jsonl").read_text().splitlines()]
        np.save(out / f"{vid}.npy", F.normalize(encoder(texts), dim=1).numpy())
    return out


@dataclasses.dataclass
class Clip:
    """An MSR-VTT clip, and its place in a reel."""

    file: Path
    caption: str
    reel: str = ""
    start: float = 0.0
    end: float = 0.0

    def iou(self, reel: str, start: float, end: float) -> float:
        shared = min(end, self.end) - max(start, self.start)
        return max(shared, 0) / (max(end, self.end) - min(start, self.start)) if reel == self.reel else 0.0

    def holds(self, hit: Hit) -> bool:
        return hit.path.stem == self.reel and self.start <= (hit.start + hit.end) / 2 < self.end


def join(clips: Sequence[Clip], folder: Path) -> None:
    """The clips' rows end to end, as reels."""
    for first in range(0, len(clips), CLIPS_IN_A_REEL):
        parts, name = [], f"reel{first}"
        for clip in clips[first : first + CLIPS_IN_A_REEL]:
            parts.append(open_features(clip.file))
            clip.reel, clip.end = name, sum(map(len, parts))
            clip.start = clip.end - len(parts[-1])
        assert parts[0].info
        info = dataclasses.replace(parts[0].info, duration=clip.end, video=None)
        save_features(folder / f"{name}.npz", np.concatenate([rows[:] for rows in parts]), info)


def reel_baselines(clips: Sequence[Clip], folder: Path, encoder: TextEncoder) -> None:
    reels = {file.stem: open_features(file)[:] for file in folder.iterdir()}
    vectors = encoder([tidied(clip.caption) for clip in clips]).numpy()
    best = [max((*best_row(rows, vector), name) for name, rows in reels.items()) for vector in vectors]
    for label, seconds in BASELINES.items():
        ious = (
            clip.iou(name, *around(row, 1, seconds, len(reels[name])))
            for clip, (_, row, name) in zip(clips, best, strict=True)
        )
        show(f"Reels, {label}", first=percent(iou >= 0.7 for iou in ious))


def whether(library: Library, clips: Sequence[Clip], split: str) -> None:
    captions = [clip.caption for clip in clips]
    nouns = [noun for noun in THINGS["nouns"].split() if re.search(rf"\b{noun}s?\b", " ".join(captions))]
    absent, found = THINGS["absent"][split].split(", "), library.search_many(captions, None)
    own = (any(hit.path.stem == clip.file.stem for hit in hits) for clip, hits in zip(clips, found, strict=True))
    show(
        f"Found among {len(clips)} clips, of {len(absent)} absent things", found=percent(library.search_many(absent, 1))
    )
    show(f"Of {len(captions)} captions", found=percent(found), **{"in their own clip": percent(own)})
    show(f"Of {len(nouns)} nouns", found=percent(library.search_many(nouns, 1)))
    common = THINGS["common"].split(", ")
    show(f"Of {len(common)} common things", found=percent(library.search_many(common, 1)))
    words(library, clips, absent)


def words(library: Library, clips: Sequence[Clip], absent: Sequence[str]) -> None:
    """How often a first hit is right, by what the page calls it."""

    def word(hits: Hits) -> str:
        margin = float(torch.tensor([hits.threshold, hits[0].score]).logit().diff())
        return next(name for name, least in WORDS.items() if margin >= least)

    firsts = list(zip(clips, library.search_many([clip.caption for clip in clips], 1, 0), strict=True))
    wrong = [word(hits) for hits in library.search_many(absent, 1, 0)]
    for name in WORDS:
        own = [hits[0].path.stem == clip.file.stem for clip, hits in firsts if word(hits) == name]
        show(f"{name}, {len(own)} captions", own_clip=percent(own), absent=percent(each == name for each in wrong))


def compounds(reels: Library, neighbours: Sequence[tuple[Clip, Clip]]) -> None:
    """Of neighbouring clips that are each their caption's first hit."""

    def firsts(form: str, top: int | None = 1) -> Iterator[tuple[Clip, Clip, list[Hit]]]:
        found = reels.search_many([form.format(a=a.caption, b=b.caption) for a, b in neighbours], top)
        return ((a, b, hits) for (a, b), hits in zip(neighbours, found, strict=True))

    def spans_both(a: Clip, b: Clip, hits: list[Hit]) -> bool:
        return any(hit.path.stem == a.reel and hit.start < a.end < hit.end and hit.end <= b.end + 1 for hit in hits)

    show(
        f"Of {len(neighbours)} pairs, the first hit spans both",
        **{"A then B": percent(itertools.starmap(spans_both, firsts("{a} and then {b}")))},
        **{"B then A": percent(itertools.starmap(spans_both, firsts("{b} and then {a}")))},
    )
    show(
        "A hit lies in A's clip",
        **{"A but not B": percent(any(map(a.holds, hits)) for a, _, hits in firsts("{a} but not {b}", None))},
        **{"no A": percent(any(map(a.holds, hits)) for a, _, hits in firsts("no {a}", None))},
    )


def msrvtt(table: Path, videos: Path, split: str, work: Path) -> None:
    with table.open() as file:
        captions = sorted((row["video_id"], row["sentence"]) for row in csv.DictReader(file))
    captions = captions[:CLIPS_TO_CHOOSE_ON] if split == "choose" else captions[CLIPS_TO_CHOOSE_ON:]
    mstan_plugin.extract([videos / f"{vid}.mp4" for vid, _ in captions], "siglip2", work / "clips")
    clips = [Clip(work / "clips" / f"{vid}.npz", caption) for vid, caption in captions]
    random.Random(0).shuffle(clips)
    join(clips, work / "reels")
    separate, reels, texts = Library(work / "clips"), Library(work / "reels"), [clip.caption for clip in clips]
    apart, joined = (zip(clips, each.search_many(texts, 1, 0), strict=True) for each in (separate, reels))
    show("Separate clips", first=percent(hits and hits[0].path.stem == clip.file.stem for clip, hits in apart))
    answers = list(joined)
    show(
        "Reels, mstan",
        first=percent(
            hits and clip.iou(hits[0].path.stem, hits[0].start, hits[0].end) >= 0.7 for clip, hits in answers
        ),
    )
    reel_baselines(clips, work / "reels", reels.predictor.model.zero_shot.text_encoder)
    whether(separate, clips, split)
    right = [bool(hits) and clip.holds(hits[0]) and hits[0].score >= hits.threshold for clip, hits in answers]
    pairs = zip(itertools.pairwise(clips), itertools.pairwise(right), strict=True)
    compounds(reels, [(a, b) for (a, b), both in pairs if all(both) and a.reel == b.reel])


def cars(video: Path) -> None:
    for hits in Library(video).search_many(CARS, None):
        print(f"{hits.query}:", ", ".join(f"{hit.start:g}-{hit.end:g} s ({hit.score:.2f})" for hit in sorted(hits)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--charades", nargs=2, type=Path, metavar=("ANNOTATIONS", "FEATURES"), help="charades_sta_test.txt; CLIP's rows"
    )
    add("--clip-model", default="clip", help="the text model of those rows (default: %(default)s)")
    add("--qvhighlights", nargs=2, type=Path, metavar=("ANNOTATIONS", "CAPTIONS"), help="a split; its captions' folder")
    add("--msrvtt", nargs=2, type=Path, metavar=("TABLE", "VIDEOS"), help="MSRVTT_JSFUSION_test.csv; its clips")
    add("--cars", type=Path, metavar="VIDEO", help="car-detection.mp4, in which cars pass at 4-8, 15-19 and 25-28 s")
    add("--split", choices=("choose", "report"), default="report", help="of Charades, MSR-VTT and the absent things")
    add("--work-dir", type=Path, default=Path("work_dirs/untrained"))
    args = parser.parse_args()
    work = args.work_dir / args.split
    if args.charades:
        queries = read_annotations(args.charades[0]).queries
        splits = people(queries)
        parts = {"all": queries, "other people": splits["val"] + splits["test"]}
        for name, own in ({"training people": splits["train"]} if args.split == "choose" else parts).items():
            where(f"Charades-STA, {name}", own, args.charades[1], 1, args.clip_model, work)
    if args.qvhighlights:
        queries = read_annotations(args.qvhighlights[0]).queries
        features = caption_features(args.qvhighlights[1], {query.vid for query in queries}, work / "captions")
        where("QVHighlights", queries, features, 2, MINILM, work)
    if args.msrvtt:
        msrvtt(*args.msrvtt, args.split, work)  # type: ignore[call-arg]
    if args.cars:
        cars(args.cars)


if __name__ == "__main__":
    main()
