"""All that one running service holds, for its routes to share."""

import os
import re
from pathlib import Path
from typing import Annotated, Self

from fastapi import Depends, HTTPException, Request

from ..errors import InputError
from ..search.index.folder import LibraryVideo
from ..search.library import Library
from ..structures.query import Span
from ..video.decoding import Video
from .about import describe
from .indexer import Indexer
from .labels import LabelStore
from .pictures import Pictures
from .playback import Pieces
from .scratch import Scratch
from .uploads import Uploads


def printable(text: str) -> str:
    return text.encode(errors="replace").decode()  # a file's name need not be UTF-8


class Service:
    """Within `with`, it indexes in the background. Afterwards its uploads are gone.

    Args:
        top, min_score: For searches that give none.
    """

    def __init__(self, library: Library, labels: LabelStore, top: int = 10, min_score: float | None = None) -> None:
        self.library, self.labels, self.top, self.min_score = library, labels, top, min_score
        self.model, self.indexer = describe(library.predictor), Indexer(library, self._relink_labels)
        self._scratch = Scratch()
        self.scratch = self._scratch.path
        self.uploads = Uploads(self.scratch / "uploads", library)
        self.pictures, self.pieces = Pictures(self.scratch / "pictures"), Pieces(self.scratch / "pieces")

    def __enter__(self) -> Self:
        self.indexer.start()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.indexer.close()
        finally:
            self._scratch.remove()

    def _relink_labels(self) -> None:
        self.labels.relink([video for video in self.library.videos if not self.uploads.holds(video)])

    @property
    def videos(self) -> dict[str, LibraryVideo]:
        """By id, with the uploads first."""
        videos = self.library.videos
        served = (video for video in videos if not self.uploads.holds(video))
        return {video.id: video for video in (*self.uploads.current(videos), *served)}

    def video(self, video_id: str) -> LibraryVideo:
        """By its id alone, though the library would take a path too."""
        if video := self.videos.get(video_id):
            return video
        raise HTTPException(404, "There is no such video. It was removed, or it was an upload to an earlier run.")

    def picture(self, picture_id: str) -> Path:
        if path := self.pictures.paths.get(picture_id):
            return path
        raise HTTPException(404, "That picture is no longer here. Choose it again.")

    def duration(self, video: LibraryVideo) -> float:
        return video.duration or Video(video.path).measure()

    def window(self, video: LibraryVideo, start: float, end: float) -> Span:
        """A stretch of a video, cut off at its end."""
        duration = self.duration(video)
        if start >= min(end, duration):
            raise InputError(
                f"{video.name}: {start:g} to {end:g} s is no stretch of its {duration:g} s. Correct the times."
            )
        return start, min(end, duration)

    def plain(self, message: object, video: LibraryVideo | None = None) -> str:
        """A message with files' names in place of their paths, which would push the cause out of sight."""
        text = str(message)
        for each in [video] if video else self.videos.values():
            text = text.replace(str(each.path), each.name)
        slash = re.escape(os.sep)
        return printable(re.sub(rf"{re.escape(str(self.scratch))}{slash}\w+{slash}\.?\w+{slash}", "", text))


async def _service_of(request: Request) -> Service:
    return request.app.state.service


Serving = Annotated[Service, Depends(_service_of)]


def _video_of(video_id: str, service: Serving) -> LibraryVideo:
    return service.video(video_id)


NamedVideo = Annotated[LibraryVideo, Depends(_video_of)]
