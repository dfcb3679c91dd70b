"""Make the Charades hold-out's table in docs/results.md. It prints a row as each is done."""

import argparse
import dataclasses
import json
import random
from pathlib import Path
from typing import Any, NamedTuple

import mstan_plugin
from mstan_plugin.datasets.annotations import read_annotations
from mstan_plugin.datasets.readers.records import write_lines
from mstan_plugin.structures.query import Query

SMALL = "mstrm-small_custom"


class Row(NamedTuple):
    config: str
    has_text_model: bool = False
    labels: int | None = None  # all, if None


ROWS = {
    **{str(count): Row(SMALL, True, count) for count in (0, 30, 100, 300, 1000)},
    "all": Row(SMALL, True),
    "no-text-model": Row(SMALL),
    "blind": Row("mstrm-small-blind_custom"),
    "trm": Row("trm-small_custom"),
    "ms2dtan": Row("ms2dtan-small_custom"),
}


def write(path: Path, queries: list[Query]) -> Path:
    lines = (dataclasses.asdict(query) | {"query": query.text, "relevant_windows": query.windows} for query in queries)
    write_lines(
        path, ({key: line[key] for key in ("qid", "vid", "query", "duration", "relevant_windows")} for line in lines)
    )
    return path


def people(queries: list[Query]) -> dict[str, list[Query]]:
    """The training, validation and test queries, which are of different filmed people."""
    ids = json.loads(Path(__file__).with_name("charades_holdout.json").read_text())
    splits = {name: set(text.split()) for name, text in ids.items()}
    return {name: [query for query in queries if query.vid in vids] for name, vids in splits.items()}


def some_videos(queries: list[Query], count: int, seed: int) -> list[Query]:
    """So many labels, of whole videos, as a user would make them."""
    vids = sorted({query.vid for query in queries})
    order = {vid: place for place, vid in enumerate(random.Random(seed).sample(vids, len(vids)))}
    return sorted(queries, key=lambda query: order[query.vid])[:count]


def score(
    row: Row, splits: dict[str, list[Query]], work: Path, seed: int, features: str, clip: str
) -> dict[str, float]:
    given: dict[str, Any] = {"features": features, "clip_seconds": 1, "work_dir": work}
    given["text_model"] = clip if row.has_text_model else None
    given["cfg_options"] = {"log_level": "ERROR"}
    checkpoint = None
    if row.labels is None:
        train, val = (write(work / f"{name}.jsonl", splits[name]) for name in ("train", "val"))
        checkpoint = mstan_plugin.train(row.config, train, val, seed=seed, **given)
    elif row.labels:
        labels = write(work / "labels.jsonl", some_videos(splits["train"], row.labels, seed))
        checkpoint = mstan_plugin.train(row.config, labels, seed=seed, **given)
    test = write(work / "test.jsonl", splits["test"])
    return mstan_plugin.test(row.config, checkpoint, test, out=work / "predictions.jsonl", **given)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", help="charades_sta_test.txt, with Charades_v1_test.csv beside it")
    parser.add_argument("features", help="the folder of CLIP features")
    parser.add_argument("--clip-model", default="clip", help="their text model (default: %(default)s)")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/holdout"))
    args = parser.parse_args()

    splits = people(read_annotations(args.annotations).queries)
    for seed in args.seeds:
        for name in args.rows:
            scores = score(ROWS[name], splits, args.work_dir / f"{name}-{seed}", seed, args.features, args.clip_model)
            print(
                f"{name}, seed {seed}:",
                " / ".join(f"{scores[key]:.1f}" for key in ("R1@0.5", "R1@0.7", "mIoU")),
                flush=True,
            )


if __name__ == "__main__":
    main()
