"""An evaluation as one page, which needs no other file and runs no script."""

import base64
import io
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from .. import outputs
from ..files import PathLike

THRESHOLDS = np.linspace(0.02, 0.98, 49)
_COLOURS = ("#0072b2", "#d55e00", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a")
_REFERENCE_STYLES = ("dashed", "dotted")  # which Matplotlib and CSS spell alike

Curves = Mapping[str, Sequence[float]]


def _chart(curves: Curves, reference_curves: Curves) -> str:
    """As an SVG in base 64. Its legend is in the page, where a name can have any letter."""
    figure = Figure((6.4, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel="IoU threshold", ylabel="R1 (%)", xlim=(0, 1), ylim=(0, 102))
    for curve, colour in zip(curves.values(), itertools.cycle(_COLOURS)):
        axes.plot(THRESHOLDS, curve, color=colour, linewidth=2)
    for curve, style in zip(reference_curves.values(), _REFERENCE_STYLES, strict=False):
        axes.plot(THRESHOLDS, curve, color="#555", linestyle=style)
    axes.grid(color="#eee")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return base64.b64encode(svg.getvalue()).decode()


def write(path: PathLike, curves: Curves, reference_curves: Curves, **values: Any) -> None:
    """Write the page.

    Args:
        curves, reference_curves: R1 at each of the `THRESHOLDS`, of each model and of what it is read against.
        values: The rest of what report.html shows.
    """
    loader = jinja2.PackageLoader(__package__, ".")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    page = pages.get_template("report.html").render(
        chart=_chart(curves, reference_curves),
        colours=dict(zip(curves, itertools.cycle(_COLOURS))),
        styles=dict(zip(reference_curves, _REFERENCE_STYLES, strict=False)),
        **values,
    )
    with outputs.writing(path) as scratch:
        scratch.write_text(page, "utf-8", "replace")
