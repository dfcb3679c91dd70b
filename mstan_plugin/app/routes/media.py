"""Looking at videos, and taking moments away."""

import io
import uuid
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import FileResponse, Response
from PIL import Image
from starlette.background import BackgroundTask

from ...search.export.formats import as_bytes
from ...search.hits import Hit
from ...video.decoding import thumbnails
from ...video.discovery import clip_name
from ...video.writer import cut
from .. import playback, schemas
from ..service import NamedVideo, Serving, printable

router = APIRouter(tags=["media"])
Time = Annotated[schemas.Seconds, Query(le=1e7)]
_THUMBNAIL_HEIGHT = 240


@router.get("/videos/{video_id}/thumbnail", response_class=Response)
def thumbnail(video: NamedVideo, time: Time = 0) -> Response:
    """The frame on screen at a time, as a JPEG."""
    (image,), jpeg = thumbnails(video.path, [time], _THUMBNAIL_HEIGHT), io.BytesIO()
    Image.fromarray(image).save(jpeg, "JPEG", quality=85)
    return Response(jpeg.getvalue(), media_type="image/jpeg", headers={"Cache-Control": "private, max-age=60"})


@router.get("/videos/{video_id}/playback")
def how_to_play(video: NamedVideo, service: Serving) -> schemas.Playback:
    duration = service.duration(video)
    return schemas.Playback(
        duration=duration,
        is_direct=playback.media_type(video.path) is not None,
        pieces=playback.count_pieces(duration),
        piece_seconds=playback.PIECE_SECONDS,
    )


@router.get("/videos/{video_id}/file", response_class=FileResponse)
def file(video: NamedVideo) -> FileResponse:
    """The video as it is. It takes range requests."""
    return FileResponse(video.path, media_type=playback.media_type(video.path) or "application/octet-stream")


@router.get("/videos/{video_id}/pieces/{index}", response_class=FileResponse)
def piece(video: NamedVideo, index: int, service: Serving) -> FileResponse:
    """One piece, counted from 0, as an mp4 that browsers play. It takes range requests."""
    duration = service.duration(video)
    if not 0 <= index < playback.count_pieces(duration):
        raise HTTPException(404, f"The video has no piece {index}.")
    return FileResponse(service.pieces.get(video.path, duration, index), media_type="video/mp4")


@router.get("/videos/{video_id}/clip", response_class=FileResponse)
def clip(
    video: NamedVideo, start: Time, end: Time, service: Serving, rank: Annotated[int, Query(ge=1)] = 1
) -> FileResponse:
    """A moment as an mp4, with its sound. `rank` goes into its name."""
    start, end = service.window(video, start, end)
    path = service.scratch / f"{uuid.uuid4().hex}.mp4"
    cut(video.path, start, end, path)
    name = printable(clip_name(1, rank, video.path, start, end))
    return FileResponse(path, filename=name, background=BackgroundTask(path.unlink))


@router.post("/exports", response_class=Response)
def export(request: schemas.Export, service: Serving) -> Response:
    """Moments as a table, subtitles or an editor's timeline."""
    hits, videos, name = [], service.videos, f"moments.{request.format}"
    for hit in request.hits:
        video = videos.get(hit.video) or service.video(hit.video)
        window = service.window(video, hit.start, hit.end)
        hits.append(Hit(video.path, *window, hit.score, hit.kind, printable(hit.text), printable(request.query)))
    # An upload's path means nothing to its sender.
    names = {video.path: video.name for video in videos.values() if service.uploads.holds(video)}
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(as_bytes(hits, name, names), media_type="application/octet-stream", headers=headers)
