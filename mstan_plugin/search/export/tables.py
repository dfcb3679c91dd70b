"""Hits as tables, subtitles and prediction lines."""

import csv
import io
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...structures.query import Prediction
from ...video.fingerprints import Fingerprint
from ...video.formats import is_video
from ..hits import Hit, Hits, ranked
from ..index.folder import LibraryVideo

COLUMNS = ("query", "rank", "path", "start", "end", "score", "kind")
_FORMULA = ("=", "+", "-", "@", "\t", "\r")

Names = Mapping[Path, str]  # to write in place of some videos' paths


def _records(hits: Sequence[Hit], names: Names) -> list[dict[str, Any]]:
    """A video's rows have its fingerprint too, so that as labels they stay with its footage."""
    paths = {hit.path for hit in hits}
    extra = {path: {"fingerprint": str(Fingerprint.of(Path(path)))} for path in paths if is_video(Path(path))}
    records = []
    for rank, hit in ranked(hits):
        values = hit.query, rank, names.get(hit.path, str(hit.path)), hit.start, hit.end, hit.score, hit.kind
        records.append(dict(zip(COLUMNS, values, strict=True)) | extra.get(hit.path, {}))
    return records


def as_csv(hits: Sequence[Hit], names: Names) -> str:
    text, records = io.StringIO(), _records(hits, names)
    writer = csv.DictWriter(text, list(max(records, key=len, default=COLUMNS)))
    writer.writeheader()
    for record in records:
        record["path"] = os.fsencode(record["path"]).decode(errors="replace")  # or the table would not be UTF-8
        # A spreadsheet would run these as formulas.
        for column, guard in (("query", "'"), ("path", "./")):
            if record[column].startswith(_FORMULA):
                record[column] = guard + record[column]
        writer.writerow(record)
    return "\ufeff" + text.getvalue()  # without the mark, Excel takes UTF-8 for a Windows code page


def as_jsonl(hits: Sequence[Hit], names: Names) -> str:
    return "".join(json.dumps(record) + "\n" for record in _records(hits, names))


def as_srt(hits: Sequence[Hit], names: Names) -> str:
    import pysubs2

    subtitles, several = pysubs2.SSAFile(), len({hit.path for hit in hits}) > 1
    for hit in sorted(hits, key=lambda hit: (hit.path, hit.start)):
        lines = [hit.text or hit.query, *([names.get(hit.path, str(hit.path))] if several else [])]
        # Each stays one line, and a slash keeps `C:\new` from being read as a line break.
        text = "\n".join(" ".join(line.replace("\\", "/").split()) for line in lines)
        subtitles.append(pysubs2.SSAEvent(round(hit.start * 1000), round(hit.end * 1000), text))
    return subtitles.to_string("srt", keep_ssa_tags=True)


def _vids(videos: Sequence[LibraryVideo]) -> dict[Path, str]:
    """Each file's path from the folder, without its ending unless another differs only by that."""
    stems = {video.path: video.name.removesuffix(video.path.suffix) for video in videos}
    return stems if len(set(stems.values())) == len(videos) else {video.path: video.name for video in videos}


def prediction_lines(hits: Hits, qid: str, videos: Sequence[LibraryVideo]) -> list[Prediction]:
    """A line for each video with a hit. If there is none, one empty line."""
    by_video: dict[Path, list[Hit]] = {} if hits else {(hits.weak or videos[0]).path: []}
    for hit in hits:
        by_video.setdefault(hit.path, []).append(hit)
    vids, lines = _vids(videos), []
    for path, own in by_video.items():
        line: Prediction = {"qid": qid, "vid": vids[path], "query": hits.query}
        line["pred_relevant_windows"] = [[hit.start, hit.end, hit.score] for hit in own]
        if phrases := next((hit.phrases for hit in own if hit.phrases), None):
            line["phrases"] = list(phrases)
        if said := [[hit.start, hit.end, hit.text] for hit in own if hit.kind == "said"]:
            line["said"] = said
        lines.append(line)
    return lines
