"""From queries to hits: what is seen, what is said, and what counts as found."""

import functools
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..errors import InputError, InputWarning
from ..extraction.text import TextEncoder
from ..models import Grounder
from ..models.calibration import EVEN_ODDS, PICTURES
from ..models.compound import Compound
from ..predictor import EncodedQueries, Predictor
from ..structures.data_sample import GroundingDataSample
from ..structures.maps import Texts, VideoScores
from ..structures.query import Query
from .hits import Hit, Hits, distinct
from .index.folder import FolderIndex, IndexedVideo, RowEmbedder
from .query import Picture, name_of, read_picture, row_of
from .shortlist import Search, first_copies, run_searches, sample_scenes, score, score_bounds

_CLOSEST = 3
_SLOW_SECONDS = 3600  # of video, for a model that the index cannot help


class Question(NamedTuple):
    """Encoded queries, with the model that answers them and what the index needs for it."""

    encoded: EncodedQueries
    model: Grounder
    embedder: RowEmbedder | None

    def _steps(self, query: int) -> Tensor:
        """The embeddings of what a query asks to see."""
        steps = self.encoded.rows_of(query)[: len(self.encoded.compounds[query].steps)]
        return self.model.embed_queries(self.encoded.texts[list(steps)]).detach().float().cpu()

    def bounds(self, query: int, videos: Sequence[IndexedVideo]) -> np.ndarray | None:
        """For each video, a score that none of a query's moments can pass."""
        if self.embedder is None:
            return None
        each_step = (score_bounds(self.embedder, step, videos) for step in self._steps(query))
        return np.min([np.ones(len(videos)), *each_step], 0)

    def thresholds(self, videos: Sequence[IndexedVideo]) -> list[float]:
        """For each query, the score from which a moment counts as found in these videos."""
        queries = range(len(self.encoded.queries))
        if not (self.embedder and self.model.tells_absence):
            return [0.0 for _ in queries]
        rows, scenes = sample_scenes(self.embedder, videos)
        lines = ([self.model.threshold(rows @ step, scenes) for step in self._steps(n).numpy()] for n in queries)
        return [max(own, default=EVEN_ODDS) for own in lines]  # nothing looks like an absence


class Retriever:
    """Any thread may use it. They take turns at the model."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.model = predictor, predictor.model
        self.embedder = RowEmbedder(self.model) if self.model.supports_index else None
        self._computing = threading.RLock()
        self.ask_sentences = functools.lru_cache(64)(self._ask_sentences)

    def _ask_sentences(self, sentences: tuple[str, ...], exclude: tuple[str, ...]) -> Question:
        with self._computing:
            return Question(self.predictor.encode_queries(sentences, 0, exclude), self.model, self.embedder)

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
        model.zero_shot.calibration = PICTURES
        return model, self.embedder if zero_shot and self.embedder else RowEmbedder(model)

    def ask_picture(self, picture: Picture) -> Question:
        pixels = read_picture(picture)
        with self._computing:
            model, embedder = self._for_pictures
            row = row_of(pixels, self.predictor.streams[0].extractor, self.predictor.device)
        texts = Texts(row, branches=model.zero_shot.encode_pictures(row))
        encoded = EncodedQueries([Query(0, "", name_of(picture))], [Compound(("",))], texts)
        return Question(encoded, model, embedder)

    def _score(self, question: Question, asked: dict[IndexedVideo, list[int]]) -> list[list[VideoScores]]:
        with self._computing, self.predictor.answering():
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
        encoded, model, embedder = question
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
        thresholds = zip(encoded.queries, question.thresholds(videos), strict=True)
        found = [Hits(query.text, threshold) for query, threshold in thresholds]
        for number, hits in enumerate(found):
            least = hits.threshold if min_score is None else min_score
            bounds = None if exhaustive else question.bounds(number, videos)
            searches[number] = Search(hits.query, top and top + 1, least, bounds)  # one more, to know if there are more
        scoring = functools.partial(self._score, question)
        run_searches(model, searches, videos, scoring)
        closest = {n: Search(each.name, _CLOSEST, 0.0, each.bounds) for n, each in searches.items() if not each.hits}
        run_searches(model, closest, videos, scoring)
        for number, hits in enumerate(found):
            hits += searches[number].hits[:top]
            hits.has_more = len(hits) < len(searches[number].hits)
            hits.closest = closest[number].hits if number in closest else []
        return found

    def scores(
        self, question: Question, video: IndexedVideo, top: int | None, min_score: float
    ) -> GroundingDataSample | None:
        """Of one whole video, unless it has just been dropped."""
        (scores,) = self._score(question, {video: [0]})
        return next(iter(question.model.decoder(scores, top, min_score)), None)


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
