"""Searching by a sentence or a picture."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from fastapi import APIRouter, Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from ...errors import InputError
from ...search.hits import Hit
from ...structures.query import checked_text
from .. import curves, schemas
from ..service import NamedVideo, Serving, printable
from .library import RAW_BODY

router = APIRouter(tags=["search"])
_VISIBLE = 0.01  # the least score that shows on a timeline


class Question(NamedTuple):
    sentence: str | None
    picture: Path | None


def _question(
    service: Serving,
    q: Annotated[str | None, Query(description="A sentence.")] = None,
    picture: Annotated[str | None, Query(description="In place of `q`: an id from /api/pictures.")] = None,
) -> Question:
    if picture is None:
        return Question(checked_text(q, "q"), None)
    if q is not None:
        raise InputError("A search takes `q` or `picture`. Give one of the two.")
    return Question(None, service.picture(picture))


GivenQuestion = Annotated[Question, Depends(_question)]


@router.get("/search")
def search(
    service: Serving,
    question: GivenQuestion,
    top: Annotated[int | None, Query(ge=1, le=schemas.MOST_HITS)] = None,
    min_score: Annotated[float | None, Query(allow_inf_nan=False, description="0 lists everything.")] = None,
    only: Literal["seen", "said"] | None = None,
    video: Annotated[str | None, Query(description="The id of the one video to search.")] = None,
) -> schemas.Answer:
    """The best moments in the videos that are indexed so far."""
    chosen = [service.video(video)] if video else list(service.videos.values())
    if video and chosen[0].error:
        raise InputError(chosen[0].error)
    ready = {each.path: each for each in chosen if each.indexed}
    found = service.library.search(
        question.sentence,
        top or service.top,
        service.min_score if min_score is None else min_score,
        only,
        image=question.picture,
        videos=ready.values(),
    )

    def described(hit: Hit) -> schemas.Hit:
        return schemas.Hit(video=ready[hit.path].id, name=printable(ready[hit.path].name), **hit._asdict())

    return schemas.Answer(
        query=found.query,
        hits=list(map(described, found)),
        weak=described(found.weak) if found.weak else None,
        closest=list(map(described, found.closest)),
        threshold=found.threshold,
        has_more=found.has_more,
        searched=len(ready),
        waiting=sum(not each.indexed and not each.error for each in chosen),
    )


@router.get("/videos/{video_id}/scores")
def scores(video: NamedVideo, service: Serving, question: GivenQuestion, maps: bool = False) -> schemas.Scores:
    """One video's scores over time, each phrase's span in its best moment, and if asked its 2-D maps."""
    if not video.indexed:
        raise InputError(video.error or f"{video.name}: not indexed yet. Wait for it.")
    result = service.library.scores(video, question.sentence, schemas.MOST_HITS, _VISIBLE, image=question.picture)
    scored, moments = result.all_scores.trimmed(), result.predictions[0]["pred_relevant_windows"]
    phrases = [
        schemas.Phrase(text=phrase["phrase"], weight=phrase["weight"], start=start, end=end)
        for phrase in (scored.phrases_within(*moments[0][:2]) if moments else ())
        for start, end, _ in phrase["pred_relevant_windows"]
    ]
    step, curve = curves.curve(scored.sample, moments)
    return schemas.Scores(step=step, curve=curve, phrases=phrases, maps=curves.maps(scored) if maps else [])


@router.post("/pictures", status_code=201, openapi_extra=RAW_BODY)
async def add_picture(request: Request, service: Serving) -> schemas.Picture:
    """Keep the picture that is the request's body, to search by."""
    return schemas.Picture(id=await run_in_threadpool(service.pictures.add, await request.body()))


@router.get("/pictures/{picture_id}", response_class=FileResponse)
def picture(picture_id: str, service: Serving) -> FileResponse:
    return FileResponse(service.picture(picture_id))
