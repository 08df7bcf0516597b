# SPDX-License-Identifier: GPL-3.0-or-later
"""The plots of the Qt window, on pyqtgraph."""

from typing import Any, Optional

import numpy as np
import pyqtgraph as pg

from .paths import RANGE_DB, PathCloud

_INK = "#222222"
_DELAY_BINS = 200
_MAP_ROWS = 101  # odd, so that zero is the middle of one
_FADED_DB = 15  # how much dimmer the oldest paths of a map are


def add_plot(canvas: Any, title: str, row: int, column: int, rows: int = 1) -> Any:
    plot = canvas.addPlot(row=row, col=column, rowspan=rows)
    plot.setTitle(title, color=_INK, size="10pt")
    plot.setMouseEnabled(False, False)
    plot.setMenuEnabled(False)
    plot.hideButtons()
    for side in ("left", "bottom"):
        plot.getAxis(side).setPen(_INK)
        plot.getAxis(side).setTextPen(_INK)
    plot.getAxis("left").setWidth(64)
    return plot


def add_dots(plot: Any, colour: str, size: int) -> Any:
    item = pg.ScatterPlotItem(pen=None, brush=colour, size=size)
    plot.addItem(item)
    return item


class PathImage:
    """Paths by their delay and by one other thing, with their level as colour."""

    def __init__(self, plot: Any) -> None:
        self.plot, self.image = plot, pg.ImageItem(axisOrder="row-major")
        self.image.setLookupTable(pg.colormap.get("viridis").getLookupTable())
        plot.addItem(self.image)

    def draw(
        self,
        cloud: PathCloud,
        lags: tuple[float, float],
        samp_rate: Optional[float],
        heights: np.ndarray,
        span: tuple[float, float],
        n_rows: int = _MAP_ROWS,
        fading: Optional[np.ndarray] = None,
    ) -> None:
        """With `fading`, each path's age from 0 to 1, paths are spots; without, they join up."""
        known = ~np.isnan(heights)
        rows = ((heights[known] - span[0]) / np.ptp(span) * n_rows).astype(int)
        columns = np.rint((cloud.lags[known] - lags[0]) / np.ptp(lags) * _DELAY_BINS).astype(int)
        levels = (cloud.levels if fading is None else cloud.levels - _FADED_DB * fading)[known]
        floor = rounded_out(cloud.levels, 5)[1] - RANGE_DB
        image = np.full((n_rows, _DELAY_BINS), floor)
        for above in (0,) if fading is None else (-1, 0, 1):
            for beside in (-1, 0, 1) if fading is None else (-2, -1, 0, 1, 2):
                place = (
                    np.clip(rows + above, 0, n_rows - 1),
                    np.clip(columns + beside, 0, _DELAY_BINS - 1),
                )
                np.maximum.at(image, place, levels - 3 * (abs(beside) + abs(above)))
        first, last = np.divide(lags, samp_rate or 1)
        self.image.setImage(image, levels=(floor, floor + RANGE_DB))
        width = last - first
        self.image.setRect(first - width / _DELAY_BINS / 2, span[0], width, np.ptp(span))
        set_x_range(self.plot, first, last)
        self.plot.setYRange(*span, padding=0)
        label(self.plot, "bottom", "from the first path", "s" if samp_rate else None, "samples")


def rounded_out(values: np.ndarray, step: float) -> tuple[float, float]:
    """A range for an axis that does not tremble with each frame."""
    low, high = float(values.min()), float(values.max())  # pyqtgraph's limits overflow a float32
    return step * np.floor(low / step - 0.2), step * np.ceil(high / step + 0.2)


def _space_ticks(axis: Any, widest: float) -> None:
    """Left to itself, pyqtgraph labels a single tick of a short axis, or more than fit."""
    decade = 10 ** np.floor(np.log10(widest))
    spacing = max(step for step in (decade / 2, decade, 2 * decade, 5 * decade) if step <= widest)
    axis.setTickSpacing(levels=[(spacing, 0)])


def set_x_range(plot: Any, low: float, high: float) -> None:
    _space_ticks(plot.getAxis("bottom"), (high - low) / 3)
    plot.setXRange(low, high, padding=0)


def set_y_range(plot: Any, low: float, high: float) -> None:
    _space_ticks(plot.getAxis("left"), (high - low) / 2)
    plot.setYRange(low, high, padding=0.15)


def label(plot: Any, side: str, name: str, si_unit: Optional[str], other_unit: str) -> None:
    """pyqtgraph puts a prefix before an SI unit, and scales the ticks to suit."""
    axis, text = plot.getAxis(side), name if si_unit else f"{name} ({other_unit})"
    if axis.labelText != text:
        axis.autoSIPrefixScale = 1.0
        axis.setLabel(text, si_unit or "")
        axis.enableAutoSIPrefix(bool(si_unit))
