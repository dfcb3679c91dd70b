"""Printing hits for a person."""

from ..search.hits import Hit, Hits
from .arguments import print_table


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02d}:{tenths / 10:04.1f}" if hours else f"{minutes}:{tenths / 10:04.1f}"


def _score(score: float) -> str:
    return f"{score:.3f}" if score >= 0.005 else f"{score:.0e}"


def _printable(text: object) -> str:
    """Names and subtitles come from elsewhere, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() or letter in "\u200c\u200d" else " " for letter in str(text))


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def _phrases(hit: Hit) -> str:
    spans = ((each["phrase"], *each["pred_relevant_windows"][0][:2]) for each in hit.phrases)
    return "; ".join(f"{_printable(phrase)} {clock(start)}-{clock(end)}" for phrase, start, end in spans)


def _print_rows(hits: list[Hit]) -> None:
    columns = {
        "start": [clock(hit.start) for hit in hits],
        "end": [clock(hit.end) for hit in hits],
        "score": [_score(hit.score) for hit in hits],
        "video": [_printable(hit.path) for hit in hits],
    }
    if any(hit.kind == "said" for hit in hits):
        columns["kind"] = [f'said: "{_printable(hit.text)}"' if hit.kind == "said" else hit.kind for hit in hits]
    if any(hit.phrases for hit in hits):
        columns["phrases"] = list(map(_phrases, hits))
    print_table(list(columns), zip(*columns.values(), strict=True))


def print_hits(hits: Hits, min_score: float | None, counted: bool) -> None:
    print(f"\n{hits.query}")
    if hits:
        _print_rows(hits)
    elif hits.closest:
        least = hits.threshold if min_score is None else min_score
        print(f"  Not found. These are only the closest, and score less than {least:.3g}:")
        _print_rows(hits.closest)
    else:
        print("  Not found.")
    if hits.has_more:
        print("  There are more. --all lists them.")
    if hits and counted:
        print(f"  {_count(len(hits), 'hit')} in {_count(len({hit.path for hit in hits}), 'video')}.")
