"""From a pretrained model's cosines to the chance that a clip shows a query. docs/results.md has the fits."""

import math
import re
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

EVEN_ODDS = 0.5
# What any frame could be. Some frames are like every text, so a share of their mean is taken from a query.
_GENERAL = (
    "a photo, a video frame, a scene, an object, a place, something is happening, a man is talking, a woman is "
    "talking, a group of people, a child is playing, a person is walking, a person is sitting, a close-up of a face, "
    "hands holding something, a crowd, someone is working, a room in a house, a kitchen, an office, a shop, a "
    "corridor, a street in a city, a road with traffic, a vehicle, a building, a landscape, water, the sky, trees and "
    "plants, an animal, food, a machine, people are playing a sport, a performance on a stage, a news programme, a "
    "scene from a film, a cartoon, a video game, a computer screen, text on a slide, a logo, a dark picture, an empty "
    "room, footage from a security camera, a table with things on it, an interview, someone is showing how to do "
    "something, the ground seen from above"
)
GENERAL_TEXTS = _GENERAL.split(", ")
GENERAL_SHARE = 0.6
_NONSENSE = (
    "sdkfj, qzx wvk, lkjlkj, hgfhgf ytr, blargle, zorp meep, oiuoiu, xxxxxx, dfgh 4rty, mlem fnord, grbl, wqe asd zxc"
)
NONSENSE_TEXTS = _NONSENSE.split(", ")
REFERENCE_TEXTS = GENERAL_TEXTS + NONSENSE_TEXTS  # asked for together, as the cache keeps no small batch
SAME_SHOT = 0.78  # the cosine of two rows
_LEAST_LOG_ODDS = -0.5  # to count as found, however little is searched
_WEAKER_THAN_THE_BEST = 2.5  # log-odds, past which a scene is no further case of a common thing
_NAME_OF_A_THING = re.compile(r"(?:an? |the )?([a-z'-]+(?: [a-z'-]+)?)")


class Calibration(NamedTuple):
    """The log-odds are `slope` times by how much a similarity passes `even`, less what the query's wording costs.

    Attributes:
        look_alike: The log-odds that an absent thing seldom passes anywhere in one scene, and by how much that grows
            with the logarithm of the number of scenes. None if they have not been measured.
        noise: How far its log-odds must rise or fall for that to be clear, where SigLIP 2's for a text is 1.
        certain: Clips whose log-odds stay above this, with no clear rise or fall, are one occurrence.
        specific: The cost of a query's distance from the general texts. "A person" is never as like a frame as a
            caption can be, right or wrong.
        nonsense: The cost of being more like nonsense than like those. Nonsense is a little like every frame.
    """

    slope: float
    even: float
    look_alike: tuple[float, float] | None = None
    noise: float = 1.0
    certain: float = math.inf
    specific: float = 0.0
    nonsense: float = 0.0

    def threshold(self, log_odds: np.ndarray, scenes: np.ndarray) -> float:
        """The score from which a moment counts as found.

        The more scenes are searched, the better the best look-alike. But where many pass, few of them can be
        look-alikes, so the threshold falls again, as in Benjamini and Hochberg's procedure.

        Args:
            log_odds: (N,), a query's for a sample of the rows that are searched.
            scenes: (N,), how many different scenes each of those stands for.
        """
        if self.look_alike is None:
            return 0.0
        base, growth = self.look_alike
        order = np.argsort(-log_odds)
        passing = np.append(1, scenes[order].cumsum().clip(min=1))
        lines = (base + growth * np.log(passing[-1] / passing)).clip(min=_LEAST_LOG_ODDS)
        common = lines[1:].clip(min=log_odds.max(initial=-np.inf) - _WEAKER_THAN_THE_BEST)
        return 1 / (1 + math.exp(-common[log_odds[order] >= common].min(initial=lines[0])))


PICTURES = Calibration(25.0, 0.8, (0.0, 0.0), noise=0.4, certain=0.0)
_MEASURED = {
    "siglip2-base-patch16-224": Calibration(88.0, 0.043, (-2.4, 0.72), certain=-0.5, specific=3.0, nonsense=200.0),
    "clip-vit-base-patch32": Calibration(96.0, 0.095, (-2.9, 0.96), 4.0, 6.0, specific=6.0, nonsense=70.0),
    "xclip-base-patch32": Calibration(73.0, 0.055, (-2.0, 0.71), 4.0, 6.0, specific=6.0, nonsense=70.0),
}
# These only spread scores between 0 and 1.
_IMAGE_TEXT, _SENTENCES = Calibration(40.0, 0.1), Calibration(8.0, 0.3, noise=3.0)


def calibration_of(name: str, has_images: bool) -> Calibration:
    """That of a model on the hub, or in a folder of the same name."""
    return _MEASURED.get(PurePath(name).name, _IMAGE_TEXT if has_images else _SENTENCES)


def wordings(text: str) -> list[str]:
    """Those to average. An article moves the similarity of a word or two more than their meaning does."""
    if not (thing := _NAME_OF_A_THING.fullmatch(text)):
        return [text]
    return [thing[1], f"the {thing[1]}", f"{'an' if thing[1][0] in 'aeiou' else 'a'} {thing[1]}"]
