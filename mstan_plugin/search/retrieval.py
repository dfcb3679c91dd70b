"""From queries to hits: what is seen, what is said, and what counts as found."""

import functools
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..errors import InputError, InputWarning
from ..extraction.text import TextEncoder
from ..models import Grounder
from ..models.zero_shot import FOUND
from ..predictor import EncodedQueries, Predictor
from ..structures.data_sample import GroundingDataSample
from ..structures.maps import VideoScores
from ..structures.query import Query
from .hits import Hit, Hits, distinct
from .index.folder import FolderIndex, IndexedVideo, RowEmbedder
from .query import Picture, name_of, read_picture, row_of
from .shortlist import Search, first_copies, run_searches, scan, score

_CLOSEST = 3
_SLOW_SECONDS = 3600  # of video, for a model that the index cannot help


class Question(NamedTuple):
    """Encoded queries, with the model that answers them and what the index needs for it."""

    encoded: EncodedQueries
    model: Grounder
    embedder: RowEmbedder | None


class Retriever:
    """Any thread may use it. They take turns at the model."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.model = predictor, predictor.model
        self.embedder = RowEmbedder(self.model) if self.model.supports_index else None
        self._computing, self._has_answered = threading.RLock(), False
        self.ask_sentences = functools.lru_cache(64)(self._ask_sentences)

    def _ask_sentences(self, sentences: tuple[str, ...]) -> Question:
        with self._computing:
            return Question(self.predictor.encode_queries(sentences), self.model, self.embedder)

    @functools.cached_property
    def _for_pictures(self) -> tuple[Grounder, RowEmbedder]:
        """The untrained model, as a trained one knows only sentences."""
        streams, zero_shot = self.predictor.streams, self.model.zero_shot
        if len(streams) != 1 or not (zero_shot or streams[0].recipe.text_model):
            raise InputError(
                "A search by `image` needs features from one image-text model, and this checkpoint's are not. "
                "Leave out the checkpoint."
            )
        encoder = zero_shot.text_encoder if zero_shot else TextEncoder(str(streams[0].recipe.text_model))
        model = Grounder.untrained(encoder, streams[0].recipe).to(self.predictor.device)
        return model, self.embedder if zero_shot and self.embedder else RowEmbedder(model)

    def ask_picture(self, picture: Picture) -> Question:
        pixels = read_picture(picture)
        with self._computing:
            model, embedder = self._for_pictures
            row = row_of(pixels, self.predictor.streams[0].extractor, self.predictor.device)
        encoded = EncodedQueries([Query(0, "", name_of(picture))], model.zero_shot.encode_pictures(row))
        return Question(encoded, model, embedder)

    def _score(self, question: Question, asked: dict[IndexedVideo, list[int]]) -> list[list[VideoScores]]:
        with self._computing:
            if self._has_answered:
                self.predictor.expect_more()
            self._has_answered = True
            with self.predictor.running():
                return score(question.model, question.encoded, asked)

    def search_visual(
        self,
        question: Question,
        videos: Sequence[IndexedVideo],
        top: int | None,
        min_score: float | None,
        exhaustive: bool,
    ) -> list[Hits]:
        """For each query, the moments that show it. See `Library.search`."""
        (queries, texts), model, embedder = question
        if top is None and not (model.tells_absence or min_score):
            raise InputError("This model's scores cannot tell what is found. Give a `min_score` above 0, or a `top`.")
        if not embedder and len(videos) > 1 and sum(each.footage.duration for each in videos) > _SLOW_SECONDS:
            warnings.warn(
                "This model has no similarity branch, so the index cannot shortlist for it, and every video is "
                "scored for every query. For quick searches, train mstrm-small_custom.",
                InputWarning,
                stacklevel=1,
            )
        videos, searches = first_copies(videos), {}
        for number, query in enumerate(queries):
            threshold = (FOUND if model.tells_absence else 0.0) if min_score is None else min_score
            searches[number] = Search(query.text, top and top + 1, threshold)  # one more, to know if there are more
            if embedder and not exhaustive:
                searches[number].bounds, _ = scan(embedder, model.embed_queries(texts)[number].detach(), videos)
        scoring = functools.partial(self._score, question)
        run_searches(model, searches, videos, scoring)
        closest = {n: Search(each.name, _CLOSEST, 0.0, each.bounds) for n, each in searches.items() if not each.hits}
        run_searches(model, closest, videos, scoring)
        found = [Hits(s.name, s.hits[:top], s.threshold, len(s.hits) == s.top) for s in searches.values()]
        for number, search in closest.items():
            found[number].closest = search.hits
        return found

    def scores(self, question: Question, video: IndexedVideo, top: int | None) -> GroundingDataSample | None:
        """Of one whole video, unless it has just been dropped."""
        vid = video.video.path.stem
        named = question.encoded._replace(queries=[Query(f"{vid}-0", vid, question.encoded.queries[0].text)])
        (scores,) = self._score(question._replace(encoded=named), {video: [0]})
        return next(iter(question.model.decoder(scores, top)), None)


def search_speech(query: str, videos: Sequence[IndexedVideo]) -> Iterator[Hit]:
    """Where a phrase is spoken. It is or it is not, so each hit scores 1."""
    by_name: dict[FolderIndex, dict[str, IndexedVideo]] = {}
    for each in first_copies([each for each in videos if each.video.speech in ("subtitles", "transcript")]):
        by_name.setdefault(each.folder, {})[each.video.name] = each
    for index, own in by_name.items():
        for name, cues in index.database.said(query, own):
            video, duration = own[name].video, own[name].footage.duration
            inside = (cue for cue in cues if cue.start < duration)
            yield from distinct(
                Hit(video.path, start, min(end, duration), 1.0, "said", text, query) for start, end, text in inside
            )
