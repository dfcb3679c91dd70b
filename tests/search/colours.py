"""Libraries with known answers: a colour's name finds the frames of that colour."""

import numpy as np
import torch
from helpers import write_video
from torch import nn

from mstan_plugin import Library, predictor
from mstan_plugin.extraction.base import Extractor
from mstan_plugin.extraction.presets import choose_recipe
from mstan_plugin.features.rows import FeatureInfo, save_features
from mstan_plugin.models import Grounder
from mstan_plugin.models.calibration import GENERAL_TEXTS
from mstan_plugin.registry import EXTRACTORS

COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255), "grey": (128, 128, 128)}
WIDTH = 7


def vector(name):
    """A colour has a column of its own. Any other text is like every frame, and like none in particular."""
    return np.eye(WIDTH, dtype=np.float32)[list(COLOURS).index(name) if name in COLOURS else WIDTH - 1]


def frame(name):
    return 0.25 * vector(name) + 0.1 * vector("") + np.eye(WIDTH, dtype=np.float32)[WIDTH - 2]


@EXTRACTORS.register_module(force=True)
class Colours(Extractor):
    rows_at_once = 1
    rows_made = 0

    def __init__(self, seconds: float = 1.0):
        super().__init__(seconds, 1)
        self.unused = nn.Identity()

    def preprocess(self, images):
        mean = images[0].mean((0, 1))
        return torch.from_numpy(frame(min(COLOURS, key=lambda name: np.abs(mean - COLOURS[name]).sum())))

    def forward(self, batch):
        Colours.rows_made += len(batch)
        return batch


def embed(texts, device=None):
    embed.texts += texts
    names = [text if text in GENERAL_TEXTS else text.split()[-1] for text in texts]
    unknown = np.eye(WIDTH, dtype=np.float32)[WIDTH - 3]
    return torch.from_numpy(np.stack([vector(t) if t in (*COLOURS, *GENERAL_TEXTS) else unknown for t in names]))


embed.name, embed.has_images, embed.can_read = "siglip2-base-patch16-224", True, lambda text: len(text.split()) <= 64


def use_colours(monkeypatch):
    """Have the colours stand in for SigLIP 2."""
    embed.texts, Colours.rows_made = [], 0
    monkeypatch.setattr(predictor, "untrained_model", lambda recipe: Grounder.untrained(embed, recipe))


def library(folder=None, **options):
    return Library(folder, extractor="Colours", device="cpu", **options)


def film(path, sound=False, **seconds):
    """A video of these colours in turn, each for its seconds. A number after a colour lets it come again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    colours = [COLOURS[name.rstrip("0123456789")] for name, count in seconds.items() for _ in range(2 * count)]
    return write_video(path, [np.full((16, 16, 3), colour, np.uint8) for colour in colours], rate=2, sound=sound)


def features(path, rows):
    save_features(path, np.asarray(rows, np.float32), FeatureInfo(choose_recipe("Colours"), 1.0, float(len(rows))))


def spans(hits):
    return [(hit.path.name, hit.start, hit.end) for hit in hits]
