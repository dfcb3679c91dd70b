"""Teaching the model."""

from fastapi import APIRouter

from ...structures.query import checked_text
from .. import schemas
from ..service import Serving, printable

router = APIRouter(tags=["labels"])


@router.get("/labels")
def list_labels(service: Serving, q: str | None = None) -> schemas.Taught:
    """How many moments are saved, how to train on them, and those of the sentence `q`."""
    count, videos = service.labels.count()
    found = service.labels.find(q, list(service.videos.values())) if q else []
    moments = [
        schemas.Moment(video=video.id, start=start, end=end) for video, (start, end) in found if 0 <= start < end
    ]
    return schemas.Taught(count=count, videos=videos, command=printable(service.labels.command), moments=moments)


@router.post("/labels")
def save_label(label: schemas.Label, service: Serving) -> schemas.Taught:
    """Save a moment as right. It is on the disk when this answers."""
    video, query = service.video(label.video), printable(checked_text(label.query, "query"))
    window = service.window(video, label.start, label.end)
    service.labels.keep_video(video, service.uploads.holds(video))
    service.labels.change(video, query, label.replaces, window, list(service.videos.values()))
    return list_labels(service, query)


@router.delete("/labels")
def remove_label(video: str, q: str, start: float, end: float, service: Serving) -> schemas.Taught:
    """Take back the one moment that has exactly these times."""
    service.labels.change(service.video(video), q, (start, end), None, list(service.videos.values()))
    return list_labels(service, q)
