"""What the library holds, and adding to it."""

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from ...cache import key_of
from ...files import writing_in
from ...search.index.folder import LibraryVideo
from ...video.formats import SUFFIXES
from .. import guard, schemas
from ..service import NamedVideo, Service, Serving, printable

router = APIRouter(tags=["library"])
RAW_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}


def _described(service: Service, video: LibraryVideo) -> schemas.Video:
    return schemas.Video(
        id=video.id,
        name=printable(video.name),
        duration=video.duration,
        error=video.error and service.plain(video.error, video),
        is_upload=service.uploads.holds(video),
    )


@router.get("/status")
def status(service: Serving) -> schemas.Status:
    """The model, the limits, and how far indexing has come."""
    # In this order, the videos are final if indexing is over.
    is_indexing, now, error = service.indexer.is_running, service.indexer.progress, service.indexer.error
    videos = list(service.videos.values())
    return schemas.Status(
        model=service.model,
        videos=len(videos),
        indexed=sum(video.indexed for video in videos),
        version=key_of([(video.id, video.duration, video.error, video.speech) for video in videos]),
        is_indexing=is_indexing,
        progress=schemas.Progress(name=printable(now.path.name), **now._asdict()) if now else None,
        error=error and service.plain(error),
        top=service.top,
        upload_bytes=guard.UPLOAD_BYTES,
        upload_endings=list(SUFFIXES),
    )


@router.get("/videos")
def list_videos(service: Serving) -> list[schemas.Video]:
    """Those that are indexed, wait for it, or are broken."""
    return [_described(service, video) for video in service.videos.values()]


@router.post("/indexing", status_code=204)
def start_indexing(service: Serving) -> None:
    """Look through the folder again, and index what is new or was left."""
    service.indexer.start()


@router.delete("/indexing", status_code=204)
def stop_indexing(service: Serving) -> None:
    """Stop, and keep the videos that are finished."""
    service.indexer.stop()


@router.post("/uploads", status_code=201, openapi_extra=RAW_BODY)
async def upload(name: str, request: Request, service: Serving) -> schemas.Video:
    """Add the video that is the request's body, until the service stops."""
    with service.uploads.receiving(name) as path:
        with writing_in(path), path.open("wb") as file:
            async for chunk in request.stream():
                await run_in_threadpool(file.write, chunk)
        video_id = await run_in_threadpool(service.uploads.add, path)
    video = await run_in_threadpool(service.video, video_id)
    if not video.indexed:
        service.indexer.start()
    return _described(service, video)


@router.delete("/uploads/{video_id}", status_code=204)
def remove_upload(video: NamedVideo, service: Serving) -> None:
    """Delete it, and all that was made of it. Its labels stay, with their own copy of it."""
    service.uploads.remove(video)
    service.pieces.remove(video.path)
    # An update drops its rows from the index in memory, but would also resume one that the user has cancelled.
    if service.indexer.is_running or all(each.indexed or each.error for each in service.videos.values()):
        service.indexer.start()
