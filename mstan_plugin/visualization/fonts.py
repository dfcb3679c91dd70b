"""Users' text in a plot: in fonts that have its letters, and never as boxes."""

import itertools
import warnings
from typing import Any

from matplotlib import font_manager, get_cachedir, rcParams
from rich.cells import cell_len, set_cell_size

from ..errors import InputWarning

_LEFT_OUT = "[...]"
# Of Linux, macOS and Windows. Matplotlib takes each letter from the first family that has it.
_FALLBACKS = (
    "Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Zen Hei", "Droid Sans Fallback", "Noto Sans Devanagari",
    "Noto Sans Thai", "Arial Unicode MS", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI",
    "Leelawadee UI",
)  # fmt: skip


def drawable_text(text: str, width: int) -> tuple[str, dict[str, Any]]:
    """A line that can be drawn, and the options to draw it with. A warning gives a text that no font has.

    Args:
        width: The most letters to keep. A Chinese one counts as two.
    """
    line = text = " ".join(text.split())
    if cell_len(line) > width:
        line = set_cell_size(line, width - len(_LEFT_OUT)) + _LEFT_OUT
    installed = font_manager.get_font_names()  # Matplotlib logs each family that it lacks
    families = [*rcParams["font.family"], *(family for family in _FALLBACKS if family in installed)]
    files = [font_manager.findfont(font_manager.FontProperties(family=[family])) for family in families]
    fonts = [font_manager.get_font(file) for file in files]
    if missing := {letter for letter in line if not any(font.get_char_index(ord(letter)) for font in fonts)}:
        runs = itertools.groupby(line, missing.__contains__)
        line = "".join(_LEFT_OUT if is_missing else "".join(run) for is_missing, run in runs)
        warnings.warn(
            f'The plot shows "{text}" as "{line}", since its fonts lack some letters. Install Noto Sans CJK, or name '
            f"a font as font.family in matplotlibrc. After installing one, delete fontlist-*.json in {get_cachedir()}.",
            InputWarning,
            stacklevel=1,
        )
    return line, {"fontfamily": families, "parse_math": False}
