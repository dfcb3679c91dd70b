"""Reading any model's predictions, and matching them to their queries."""

from ..datasets.annotations import Annotations
from ..datasets.records import fields, identifier, parse_json, spans
from ..errors import InputError
from ..files import PathLike, read_text
from .protocol import TOP, Windows


def read_predictions(path: PathLike, annotations: Annotations) -> list[Windows | None]:
    """The predicted windows of each annotated query, or None where the file has no line for it."""
    values = parse_json(read_text(path), path)
    if len(values) == 1 and isinstance(values[0][1], dict) and isinstance(values[0][1].get("results"), dict):
        try:  # the ActivityNet challenge's shape
            values = [
                (f"{path}, query {qid}", {"qid": qid, "pred_relevant_windows": [m["timestamp"] for m in moments]})
                for qid, moments in values[0][1]["results"].items()
            ]
        except (KeyError, TypeError):
            raise InputError(f"{path}: each of 'results' must be a list of objects with a 'timestamp'.") from None
    found: dict[str, Windows | None] = dict.fromkeys([str(q.qid) for q in annotations.queries] + annotations.dropped)
    for place, value in values:
        record = fields(value, place, "qid", "pred_relevant_windows")
        qid = identifier(record["qid"], place)
        if qid not in found:
            raise InputError(f"{place}: {annotations.path} has no query {qid!r}. Use the annotations it was made for.")
        if found[qid] is not None:
            raise InputError(f"{place}: a second prediction for query {qid!r}. Keep one.")
        windows = list(spans(record["pred_relevant_windows"], place, (2, 3)))
        for window in windows:
            if window[0] > window[1]:
                raise InputError(f"{place}: the window {list(window[:2])} ends before it starts. Write [start, end].")
        found[qid] = windows[:TOP]
    if not values:
        raise InputError(f"{path}: holds no predictions. Write them with `mstan test --out`.")
    return [found[str(query.qid)] for query in annotations.queries]
