"""A model that is ready to answer: on its device, and with the source of its features."""

import contextlib
import functools
import itertools
import math
import os
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from mmengine.config import Config

from .config import load_config
from .engine.checkpoint import ModelCheckpoint
from .engine.work_folder import config_files
from .errors import InputError, InputWarning, some
from .extraction.presets import Choices, choose_recipe, choose_recipes
from .extraction.source import FeatureSource, JoinedSource, Source, choose_device
from .extraction.text import TextEncoder
from .features import checks
from .features.recipe import Recipe
from .features.rows import Rows
from .files import PathLike
from .models import Grounder
from .models.compound import Compound, combined, parse
from .models.encoded import EncodedVideos
from .models.spectra import Spectra
from .structures.maps import Texts, VideoScores
from .structures.query import Query

QUERIES_AT_ONCE = 64


class EncodedQueries(NamedTuple):
    """Queries, encoded once for all videos.

    Attributes:
        compounds: How each is read.
        texts: Of all their parts, end to end.
    """

    queries: list[Query]
    compounds: list[Compound]
    texts: Texts

    def rows_of(self, query: int) -> range:
        """Its parts' places among the texts."""
        first = sum(len(each.parts) for each in self.compounds[:query])
        return range(first, first + len(self.compounds[query].parts))

    def ask(self, model: Grounder, videos: EncodedVideos, asked: Sequence[Sequence[int]]) -> list[VideoScores]:
        """For each video, the scores of the queries to ask of it."""
        parts = [Query(0, "", part) for each in self.compounds for part in each.parts]
        rows = [[row for query in own for row in self.rows_of(query)] for own in asked]
        chosen, edges = list(itertools.chain(*rows)), itertools.pairwise([0, *itertools.accumulate(map(len, rows))])
        found = model.ask(videos, [parts[row] for row in chosen], self.texts[chosen], [range(*each) for each in edges])
        return [self._joined(scores, own) for scores, own in zip(found, asked, strict=True)]

    def _joined(self, scores: VideoScores, asked: Sequence[int]) -> VideoScores:
        """From the scores of parts to those of queries. A query's maps and phrases are its first part's."""
        compounds, vid = [self.compounds[query] for query in asked], scores.sample.vid
        edges = [0, *itertools.accumulate(len(each.parts) for each in compounds)]
        joined = scores.of_queries(edges[:-1])
        own = (self.queries[query] for query in asked)
        joined.sample = scores.sample.asked(Query(f"{vid}-{each.qid}", vid, each.text) for each in own)
        if scores.evidence:
            runs = zip(compounds, itertools.pairwise(edges), strict=True)
            joined.evidence = [combined(compound, scores.evidence[first:stop]) for compound, (first, stop) in runs]
        return joined


def untrained_model(recipe: Recipe) -> Grounder:
    if recipe.text_model is None:
        raise InputError("Without a checkpoint, the `extractor` must read text too. Use siglip2, xclip or clip.")
    return Grounder.untrained(TextEncoder(recipe.text_model), recipe)


class Predictor:
    """What an inferencer and a library share. See `GroundingInferencer` for the arguments.

    Attributes:
        files: Those that it was loaded from, which no output may replace.
    """

    def __init__(
        self,
        model: PathLike | Config | None = None,
        weights: PathLike | None = None,
        device: str | None = None,
        extractor: Choices = None,
        amp: bool = False,
    ) -> None:
        self.device, self.amp, self.weights = choose_device(device), amp, weights
        self.cfg = load_config(model) if isinstance(model, str | os.PathLike) else model
        self.files = list[PathLike](config_files(self.cfg) if self.cfg else [])
        self.model: Grounder
        if weights is not None:
            self.files.append(weights)
            checkpoint = ModelCheckpoint.load(weights)
            self.model = checkpoint.restore(self.cfg).to(self.device)
            self._recipes = functools.partial(checkpoint.recipes_for, extractor)
        elif model is None:
            self.model = untrained_model(choose_recipe(extractor)).to(self.device)
            self._recipes = functools.partial(choose_recipes, extractor)
        else:
            raise InputError("A config without weights would answer at random. Give its checkpoint too.")
        self._spectra: Spectra | None = None
        self._has_answered = False

    @functools.cached_property
    def source(self) -> Source:
        """What gives video files their features. It is made only when one comes."""
        streams = [FeatureSource(recipe, self.device) for recipe in self._recipes()]
        for stream, trained_on in zip(streams, self.model.data_preprocessor.recipes, strict=True):
            if trained_on and not stream.recipe.matches(trained_on):
                raise InputError(
                    f"The model was trained on features from {trained_on}, not {stream.recipe}. Extract with that one."
                )
        return JoinedSource(streams) if len(streams) > 1 else streams[0]

    @functools.cached_property
    def streams(self) -> Sequence[FeatureSource]:
        """The source's, or none for a model that takes only feature files."""
        try:
            return self.source.streams
        except InputError:
            return []

    def expect_more(self) -> None:
        """Keep kernels' spectra from now on. They take seconds to make, and pay only over many passes."""
        self._spectra = self._spectra or Spectra()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """The scope in which the model runs."""
        precision = torch.autocast(torch.device(self.device).type, torch.bfloat16, self.amp)
        with torch.no_grad(), precision, self._spectra.scope() if self._spectra else contextlib.nullcontext():
            yield

    @contextlib.contextmanager
    def answering(self) -> Iterator[None]:
        """As `running`, for a pass that scores queries. A second one is a sign of more."""
        if self._has_answered:
            self.expect_more()
        self._has_answered = True
        with self.running():
            yield

    def checked_duration(self, rows: Rows, given: float | None) -> float:
        """The seconds of a video whose rows suit the model: as given, as recorded, or else from the model's rate."""
        spec, duration = self.model.data_preprocessor, given
        if given is not None and not 0 < given < math.inf:
            raise InputError(f"{rows.place}: the `duration` is {given}. Give the video's seconds.")
        if duration is None and rows.info:
            duration = rows.info.duration
        if duration is None:
            row_seconds = spec.row_seconds or (spec.recipe.seconds if spec.recipe else None)
            if row_seconds is None:
                raise InputError(f"{rows.place}: the video's length is unknown. Give its seconds as `duration`.")
            warnings.warn(
                f"These features record no rate, so they are taken to have the model's: a row every {row_seconds:g} s. "
                "Give the video's `duration` to have that checked.",
                InputWarning,
                stacklevel=1,
            )
            duration = len(rows) * row_seconds
        checks.check_rows(rows, spec.expected, duration)
        return duration

    def _read(self, sentence: str, exclude: Sequence[str]) -> Compound:
        """A model without a text model has only its labels' language, so it gets every sentence whole."""
        zero_shot = self.model.zero_shot
        steps, excluded = parse(sentence) if zero_shot else Compound((sentence,))
        compound = Compound(steps, (*excluded, *exclude))
        if compound.excluded and not self.model.tells_absence:
            raise InputError(
                f"This model's scores cannot tell where {compound.excluded[0]!r} is absent. Leave that out, "
                "or put the whole query in double quotes."
            )
        for part in compound.parts:
            if zero_shot and not zero_shot.text_encoder.can_read(part):
                raise InputError(f"{part[:40]!r}...: too long for the text model to read. Say only what is seen.")
        return compound

    def encode_queries(self, sentences: Sequence[str], first: int = 0, exclude: Sequence[str] = ()) -> EncodedQueries:
        """Their ids count from `first`."""
        compounds = [self._read(sentence, exclude) for sentence in sentences]
        parts = [part for each in compounds for part in each.parts]
        if words := list(dict.fromkeys(word for part in parts for word in self.model.unknown_words(part))):
            message = f"The model does not know {some([repr(word) for word in words], 10)}. Try other words."
            warnings.warn(message, InputWarning, stacklevel=1)
        with self.running():
            texts = self.model.encode_texts([Query(0, "", part) for part in parts])
        return EncodedQueries(
            [Query(number, "", text) for number, text in enumerate(sentences, first)], compounds, texts
        )
