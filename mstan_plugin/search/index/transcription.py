"""Subtitles from a video's sound, by Whisper. They are kept in the cache, by the video's content."""

import functools
import json
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ... import cache
from ...compat.hub import from_pretrained
from ...errors import InputError, InputWarning
from ...files import replacing
from ...video.sound import mono
from ...video.subtitles import Cue
from .database import Footage

DEFAULT = "openai/whisper-base"
_RATE, _WINDOW = 16_000, 30  # what Whisper hears at once, in samples a second and seconds
_SILENCE = 1e-3  # Whisper makes up words for it


class Transcript(NamedTuple):
    model: str
    cues: list[Cue]


def transcript_file(fingerprint: str) -> Path:
    return cache.root() / "transcripts" / fingerprint


def stored_transcript(fingerprint: str) -> Transcript | None:
    file = transcript_file(fingerprint)
    try:
        model, cues, *check = json.loads(file.read_text())
        if check in ([], [cache.checksum(model, cues).hex()]):  # up to 0.4.0 there was none
            cache.mark_used(file)
            return Transcript(model, [Cue(*cue) for cue in cues])
    except OSError:
        return None
    except (ValueError, TypeError):
        pass
    warnings.warn(f"{file}: a video's transcript is damaged. `transcribe` makes it again.", InputWarning, stacklevel=1)
    return None


class Transcriber:
    """Writes down what videos say.

    Args:
        name: A Whisper model on the hub, or a folder. It is loaded only when it has to be.
    """

    def __init__(self, name: str, device: str) -> None:
        self.name, self.device = name, device
        self._model: Any = None
        self._done: set[str] = set()  # fingerprints, as the cache may not keep their transcripts

    def has_done(self, footage: Footage) -> bool:
        """Whether a video's transcript is known to be by this model."""
        stored = stored_transcript(footage.fingerprint)
        return stored.model == self.name if stored else footage.fingerprint in self._done

    def load(self) -> None:
        from transformers import AutoConfig, GenerationConfig, WhisperForConditionalGeneration, WhisperProcessor

        if self._model is None:
            if from_pretrained(AutoConfig, self.name).model_type != "whisper":
                raise InputError(f"{self.name}: not a Whisper model. Try {DEFAULT}.")
            from_pretrained(GenerationConfig, self.name)  # a download cut short can lack it, and the model would load
            self._processor = from_pretrained(WhisperProcessor, self.name)
            model = from_pretrained(WhisperForConditionalGeneration, self.name, dtype=torch.float32)
            self._model = model.to(self.device).eval()

    @torch.no_grad()
    def _hear(self, samples: np.ndarray) -> list[Cue]:
        """The cues of up to one window of sound."""
        from transformers.utils import logging

        inputs = self._processor(samples, sampling_rate=_RATE, return_tensors="pt", return_attention_mask=True)
        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()
        try:
            heard = self._model.generate(**inputs.to(self.device), return_timestamps=True, return_segments=True)
        finally:
            logging.set_verbosity(verbosity)
        decode = functools.partial(self._processor.decode, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        segments = heard["segments"][0]
        return [Cue(float(each["start"]), float(each["end"]), decode(each["tokens"]).strip()) for each in segments]

    def _cues(self, path: Path, duration: float, watch: Callable[[float], None]) -> Iterator[Cue]:
        start = 0.0
        while start < duration:
            watch(start)
            end = min(start + _WINDOW, duration)
            samples = mono(path, start, end, _RATE)
            cues = self._hear(samples) if samples.size and np.abs(samples).max() > _SILENCE else []
            # The window's end may cut a word in two, so its last cue is heard again with what follows.
            if end < duration and cues and _WINDOW / 3 < cues[-1].start < _WINDOW:
                end = start + cues.pop().start
            for cue in cues:
                if cue.text and start + cue.start < min(start + cue.end, end):
                    yield Cue(round(start + cue.start, 3), round(min(start + cue.end, end), 3), cue.text)
            start = end

    def __call__(self, path: Path, footage: Footage, watch: Callable[[float], None]) -> list[Cue]:
        """A video's cues. `watch` is told the seconds that are done."""
        if (stored := stored_transcript(footage.fingerprint)) and stored.model == self.name:
            return stored.cues
        self.load()
        cues = list(self._cues(path, footage.duration, watch))
        if cache.fingerprint(path) != footage.fingerprint:
            raise InputError(f"{path}: changed while it was read. Try again once it is whole.")
        self._done.add(footage.fingerprint)
        if not cache.is_temporary(path):
            with cache.if_possible(), replacing(transcript_file(footage.fingerprint)) as scratch:
                fields = self.name, list(map(list, cues))
                scratch.write_text(json.dumps([*fields, cache.checksum(*fields).hex()]))
        return cues
