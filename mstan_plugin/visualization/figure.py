"""One query's picture: frames, timeline, 2-D maps and phrases."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ..ops.clips import ceil_div
from ..structures.maps import VideoScores
from ..structures.query import Prediction
from .fonts import drawable_text
from .grids import grid_of

FRAMES = 8
_FOUND, _TRUE, _CURVE = "#e4572e", "#2a9d5c", "#3d5a99"
_MAPS_IN_A_ROW = 5
_MOST_COLUMNS = 800  # of the maps in one row: fewer than their pixels, so that no peak falls between two


def _curve(spans: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each clip, the best score of a moment that holds it."""
    curve = np.zeros(spans.max())
    lengths = spans[:, 1] - spans[:, 0]
    for length in np.unique(lengths):
        best = np.zeros(len(curve))
        np.maximum.at(best, spans[lengths == length, 0], scores[lengths == length])
        covered = 1
        while covered < length:  # spread each start over its moment, doubling as it goes
            shift = min(covered, length - covered)
            best[shift:], covered = np.maximum(best[shift:], best[:-shift]), covered + shift
        curve = np.maximum(curve, best)
    return curve


def _timeline(axes: Axes, scored: VideoScores, scores: np.ndarray, windows: list) -> None:
    curve, sample = _curve(scored.spans.cpu().numpy(), scores), scored.sample
    edges = np.minimum(np.arange(len(curve) + 1) * sample.clip_seconds, sample.duration)
    axes.fill_between(edges, np.append(curve, curve[-1]), step="post", color=_CURVE, alpha=0.35, linewidth=0)
    for rank, (start, end, score) in enumerate(windows):
        axes.hlines(score, start, end, _FOUND, linewidth=4, alpha=0.4 if rank else 1, label="" if rank else "found")
    axes.set(xlim=(0, sample.duration), ylim=(0, 1.15 * max(curve.max(), *(w[2] for w in windows), 1e-6)))


def _map(axes: Axes, scored: VideoScores, scores: np.ndarray, index: int, columns: int) -> None:
    kept = (scored.maps == index).cpu().numpy()
    starts, ends = scored.spans.cpu().numpy()[kept].T
    grid, start_step, length_step, shortest = grid_of(starts, ends, scores[kept], scored.sample.clip_seconds, columns)
    bottom = shortest - length_step / 2
    extent = (0, grid.shape[1] * start_step, bottom, bottom + len(grid) * length_step)
    axes.imshow(
        grid, "magma", origin="lower", aspect="auto", extent=extent, vmin=0, vmax=scores.max(), interpolation="nearest"
    )
    axes.set(xlabel="start (s)", title=f"map {index + 1}")
    axes.title.set_fontsize(9)


def frame_times(scored: VideoScores, prediction: Prediction) -> list[float]:
    """Times spread over the best moment, or over the video if nothing was found."""
    start, end, *_ = next(iter(prediction["pred_relevant_windows"]), (0, scored.sample.duration))
    return [start + (end - start) * (i + 0.5) / FRAMES for i in range(FRAMES)]


def draw(scored: VideoScores, index: int, prediction: Prediction, frames: Sequence[np.ndarray] = ()) -> Figure:
    """Draw query `index` of a video. `frames` are pictures at `frame_times`."""
    scores, phrases = scored.log_scores[index].exp().cpu().numpy(), prediction.get("phrases", [])
    maps = scored.maps.unique().tolist()
    map_rows = ceil_div(len(maps), _MAPS_IN_A_ROW)
    strip_heights = [1.2] if len(frames) else []
    heights = [*strip_heights, 1.7, 2.1 * map_rows, *(0.95 for _ in phrases)]
    figure = Figure((11, sum(heights) + 0.4), layout="constrained")
    title, style = drawable_text(prediction["query"], 120)
    figure.suptitle(title, **style)
    rows = iter(figure.add_gridspec(len(heights), 1, height_ratios=heights))  # type: ignore[call-overload]
    if len(frames):
        strip = next(rows).subgridspec(1, FRAMES).subplots(squeeze=False)[0]
        for axes, frame, time in zip(strip, frames, frame_times(scored, prediction), strict=True):
            axes.imshow(frame)
            axes.set_title(f"{time:.1f} s", fontsize=8)
            axes.axis("off")
    axes = figure.add_subplot(next(rows))
    _timeline(axes, scored, scores, prediction["pred_relevant_windows"])
    axes.set_title("score by time (s)", loc="left", fontsize=9)
    for rank, (start, end) in enumerate(scored.sample.queries[index].windows):
        axes.axvspan(start, end, 0, 0.06, color=_TRUE, label=None if rank else "annotated")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper right", fontsize=8)
    grid = next(rows).subgridspec(map_rows, min(_MAPS_IN_A_ROW, len(maps)))
    for place, map_index in enumerate(maps):
        axes = figure.add_subplot(grid[place])
        _map(axes, scored, scores, map_index, _MOST_COLUMNS // grid.ncols)
        axes.set_ylabel("" if place % _MAPS_IN_A_ROW else "length (s)")
    for row, phrase in enumerate(phrases, sum(len(earlier) for earlier in scored.phrases[:index])):
        assert scored.phrase_log_scores is not None
        phrase_scores = scored.phrase_log_scores[row].exp().cpu().numpy()
        axes = figure.add_subplot(next(rows))
        _timeline(axes, scored, phrase_scores, phrase["pred_relevant_windows"][:1])
        title, style = drawable_text(phrase["phrase"], 100)
        axes.set_title(f"{title} (weight {phrase['weight']:.2f})", loc="left", fontsize=9, **style)
    return figure


def to_image(figure: Figure) -> np.ndarray:
    """The figure as RGB (height, width, 3)."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()
