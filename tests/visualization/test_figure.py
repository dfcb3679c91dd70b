"""What a plot shows: whole maps, and letters that are never boxes."""

import numpy as np
import pytest
import torch
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

from mstan_plugin.errors import InputWarning
from mstan_plugin.models.zero_shot import candidates
from mstan_plugin.structures.maps import VideoScores
from mstan_plugin.structures.query import Query
from mstan_plugin.structures.sample import Sample
from mstan_plugin.visualization import figure

pytestmark = pytest.mark.filterwarnings("error:Glyph")  # how Matplotlib says that it drew a box


def draw(clips, text="a man"):
    spans, maps = candidates(clips)
    sample = Sample("v", clips, (Query("q", "v", text, clips, ()),), clips=clips, clip_seconds=1.0)
    scored = VideoScores(sample, spans, maps, -torch.rand(1, len(spans)))
    return figure.draw(scored, 0, {"query": text, "pred_relevant_windows": [[0, 1, 0.5]]}), maps


@pytest.mark.parametrize("clips", [1, 17, 128, 139])
def test_each_map_has_a_cell_for_each_moment_and_no_gaps(clips):
    drawn, maps = draw(clips)
    grids = [image.get_array() for axes in drawn.axes for image in axes.images]
    assert [grid.count() for grid in grids] == maps.bincount().tolist()
    assert all(grid.count() >= grid.size / 2 for grid in grids)


@pytest.fixture
def installed(monkeypatch):
    """Matplotlib's fonts, of which none has Chinese at first."""
    manager = font_manager.fontManager
    monkeypatch.setattr(manager, "ttflist", [font for font in manager.ttflist if font.name.startswith("DejaVu")])
    return manager


def write_font(path, letter):
    """A font whose one letter is a black square."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for corner in ((0, 800), (800, 800), (800, 0)):
        pen.lineTo(corner)
    pen.closePath()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder([".notdef", "square"])
    builder.setupCharacterMap({ord(letter): "square"})
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "square": pen.glyph()})
    builder.setupHorizontalMetrics({".notdef": (1000, 0), "square": (1000, 0)})
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "WenQuanYi Zen Hei", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


def test_chinese_is_drawn_with_a_font_that_has_it(installed, tmp_path):
    installed.addfont(write_font(tmp_path / "squares.ttf", "窗"))
    drawn, _ = draw(8, "窗" * 200)
    assert drawn.get_suptitle().startswith("窗" * 50) and len(drawn.get_suptitle()) < 70
    assert np.mean(figure.to_image(drawn)[:25] < 50) > 0.2


def test_without_such_a_font_it_is_left_to_the_terminal(installed):
    with pytest.warns(InputWarning, match="打开 the 窗"):
        drawn, _ = draw(8, "打开 the 窗")
    assert drawn.get_suptitle() == "[...] the [...]" and figure.to_image(drawn).ndim == 3
