# SPDX-License-Identifier: GPL-3.0-or-later
"""The window of `qt_sink`."""

import collections
import html
import time
from typing import Any, Callable, Optional

import numpy as np
from PyQt5 import QtCore, QtWidgets  # before pyqtgraph, which takes the binding that is loaded
import pyqtgraph as pg

from ..logs.log import Estimate
from .axes import decibels, used_bins

_BLUE, _ORANGE, _INK = "#08519c", "#e6550d", "#222222"
_RANGE_DB = 40
_DELAY_BINS = 200
_MOST_REDRAWS = 1000  # that the history holds


def _rounded_out(values: np.ndarray, step: float) -> tuple[float, float]:
    """A range for an axis that does not tremble with each frame."""
    return step * np.floor(values.min() / step - 0.2), step * np.ceil(values.max() / step + 0.2)


class ChannelView(QtWidgets.QWidget):
    """Polls `take` for estimates on a timer, in the GUI's thread."""

    def __init__(
        self,
        take: Callable[[], list[Estimate]],
        fmt: Any,
        history: float,
        update_time: float,
        name: str,
    ) -> None:
        if QtWidgets.QApplication.instance() is None:
            raise RuntimeError("qt_sink needs a QApplication: set Generate Options to QT GUI")
        super().__init__()
        self._take, self._history, self._update_time = take, history, update_time
        self._title = f"<b>{html.escape(name)}</b> &nbsp; " if name else ""
        self._used = np.empty(0, bool) if fmt is None else used_bins(fmt)
        self._past: collections.deque[tuple[float, Estimate]] = collections.deque(
            maxlen=_MOST_REDRAWS
        )
        self._lay_out()
        self._timer = QtCore.QTimer(self)
        self._timer.timeout.connect(self.refresh)
        self._timer.start(round(1000 * update_time))

    def _lay_out(self) -> None:
        self.caption = QtWidgets.QLabel(self._title + "Waiting for frames")
        self.caption.setTextFormat(QtCore.Qt.TextFormat.RichText)
        self.caption.setSizePolicy(QtWidgets.QSizePolicy.Ignored, QtWidgets.QSizePolicy.Fixed)
        canvas = pg.GraphicsLayoutWidget()
        canvas.setBackground("w")
        canvas.setMinimumSize(720, 540)
        policy = self.sizePolicy()
        policy.setVerticalStretch(1)  # spare room goes to the plots, not to sliders beside them
        self.setSizePolicy(policy)
        column = QtWidgets.QVBoxLayout(self)
        column.addWidget(self.caption)
        column.addWidget(canvas)

        def add_plot(title: str, row: int, column: int, rows: int = 1) -> Any:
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

        self._paths = add_plot("Paths", 0, 0)
        self._spectrum = add_plot("Frequency response", 0, 1)
        self._waterfall = add_plot(f"Paths over time (top {_RANGE_DB} dB)", 1, 0, rows=2)
        self._offsets = add_plot("Carrier offset", 1, 1)
        self._snrs = add_plot("SNR", 2, 1)
        for row, stretch in enumerate((5, 3, 3)):
            canvas.ci.layout.setRowStretchFactor(row, stretch)
        for plot in (self._paths, self._spectrum, self._offsets, self._snrs):
            plot.showGrid(True, True, 0.15)
        self._paths.setLabel("left", "gain (dB)")
        self._spectrum.setLabel("left", "gain (dB)")
        self._snrs.setLabel("left", "SNR (dB)")
        self._snrs.setLabel("bottom", "time (s)")
        self._waterfall.setLabel("left", "time (s)")
        self._waterfall.setYRange(-self._history, 0, padding=0)
        for plot in (self._offsets, self._snrs):
            plot.setXRange(-self._history, 0, padding=0.01)

        def dots(plot: Any, colour: str, size: int) -> Any:
            item = pg.ScatterPlotItem(pen=None, brush=colour, size=size)
            plot.addItem(item)
            return item

        self.stems = self._paths.plot(pen=pg.mkPen(_BLUE, width=2), connect="pairs")
        self.heads = dots(self._paths, _BLUE, 8)
        self.response = self._spectrum.plot(pen=pg.mkPen(_BLUE), antialias=True)
        self.offset_dots = dots(self._offsets, _ORANGE, 4)
        self.snr_dots = dots(self._snrs, _BLUE, 4)
        self.image = pg.ImageItem(axisOrder="row-major")
        self.image.setLookupTable(pg.colormap.get("viridis").getLookupTable())
        self._waterfall.addItem(self.image)

    def showEvent(self, event: Any) -> None:
        if not event.spontaneous():
            QtCore.QTimer.singleShot(0, self._widen_window)  # once all has been laid out

    def _widen_window(self) -> None:
        """A window from Companion opens small, with scroll bars, whatever it holds."""
        window = self.window()
        areas: list[Any] = window.findChildren(QtWidgets.QScrollArea)
        for area in areas:
            if area.isAncestorOf(self):
                lack = area.widget().minimumSizeHint() - area.maximumViewportSize()
                wanted = (window.size() + lack).boundedTo(window.screen().availableSize())
                window.resize(window.size().expandedTo(wanted))

    def refresh(self) -> None:
        """Draws the latest valid estimate. With none, the picture stays as it is."""
        estimates = [each for each in self._take() if "valid" in each and "delays" in each]
        valid = [each for each in estimates if each["valid"]]
        if not valid:
            if estimates:
                status = html.escape(str(estimates[-1]["status"]))
                self.caption.setText(f"{self._title}The last frame was not valid: {status}")
            return
        latest, now = valid[-1], time.monotonic()
        response = latest.pop("response")
        self._past.append((now, latest))
        while self._past[0][0] < now - self._history:
            self._past.popleft()
        samp_rate = latest.get("samp_rate")
        spacing = samp_rate / len(response) if samp_rate else None
        self._write_caption(latest, spacing)
        self._draw_response(response, spacing)
        self._draw_paths(latest, now, samp_rate)
        self._draw_trends(now, spacing)

    def _write_caption(self, estimate: Estimate, spacing: Optional[float]) -> None:
        cfo = estimate["cfo"]
        parts = [
            f"paths: {len(estimate['delays'])}",
            f"SNR: {estimate['snr_db']:.1f} dB",
            f"offset: {pg.siFormat(cfo * spacing, 4, 'Hz') if spacing else f'{cfo:.4f} carriers'}",
            f"clock: {estimate['sfo_ppm']:+.1f} ppm",
        ]
        if "sender" in estimate:
            parts.append(f"from: {html.escape(str(estimate['sender']))}")
        self.caption.setText(self._title + " &nbsp;&nbsp; ".join(parts))

    def _draw_response(self, response: np.ndarray, spacing: Optional[float]) -> None:
        used = self._used if len(response) == len(self._used) else np.ones(len(response), bool)
        frequencies = (np.arange(len(response)) - len(response) // 2) * (spacing or 1)
        levels = decibels(response[used])
        self.response.setData(frequencies[used], levels)
        low, high = _rounded_out(levels, 5)
        _set_y_range(self._spectrum, max(low, high - 2 * _RANGE_DB), high)
        _label(self._spectrum, "bottom", "frequency", "Hz" if spacing else None, "carriers")

    def _draw_paths(self, latest: Estimate, now: float, samp_rate: Optional[float]) -> None:
        delays = np.concatenate([each["delays"] for _, each in self._past])
        levels = decibels(np.concatenate([each["gains"] for _, each in self._past]))
        ages = np.repeat(
            [now - at for at, _ in self._past], [len(e["delays"]) for _, e in self._past]
        )
        if not len(delays):
            return
        (floor, top), scale = _rounded_out(levels, 5), 1 / (samp_rate or 1)
        floor = min(floor, top - _RANGE_DB)
        first, last = _rounded_out(delays, 2.0 ** np.ceil(np.log2(max(np.ptp(delays) / 8, 2))))

        x, y = latest["delays"] * scale, decibels(latest["gains"])
        feet = np.full_like(y, floor)
        self.stems.setData(np.repeat(x, 2), np.column_stack([feet, y]).ravel())
        self.heads.setData(x, y)
        self._paths.setYRange(floor, top, padding=0)

        n_rows = int(np.clip(self._history / self._update_time / 2, 1, 200))
        rows = np.minimum(ages / self._history * n_rows, n_rows - 1).astype(int)
        columns = ((delays - first) / (last - first) * _DELAY_BINS).astype(int)
        image = np.full((n_rows, _DELAY_BINS), top - _RANGE_DB)
        for beside in (-1, 0, 1):
            place = n_rows - 1 - rows, np.clip(columns + beside, 0, _DELAY_BINS - 1)
            np.maximum.at(image, place, levels - 6 * abs(beside))
        self.image.setImage(image, levels=(top - _RANGE_DB, top))
        self.image.setRect(first * scale, -self._history, (last - first) * scale, self._history)
        for plot in (self._paths, self._waterfall):
            plot.setXRange(first * scale, last * scale, padding=0)
            _label(plot, "bottom", "delay", "s" if samp_rate else None, "samples")

    def _draw_trends(self, now: float, spacing: Optional[float]) -> None:
        times, offsets, snrs = np.array(
            [(at - now, each["cfo"], each["snr_db"]) for at, each in self._past]
        ).T
        self.offset_dots.setData(times, offsets * (spacing or 1))
        self.snr_dots.setData(times, snrs)
        _set_y_range(self._offsets, *np.multiply(_rounded_out(offsets, 0.005), spacing or 1))
        _set_y_range(self._snrs, *_rounded_out(snrs, 5))
        _label(self._offsets, "left", "offset", "Hz" if spacing else None, "carriers")


def _set_y_range(plot: Any, low: float, high: float) -> None:
    """Left to itself, pyqtgraph often labels a single tick of a short axis."""
    widest = (high - low) / 2
    decade = 10 ** np.floor(np.log10(widest))
    spacing = max(step for step in (decade / 2, decade, 2 * decade, 5 * decade) if step <= widest)
    plot.getAxis("left").setTickSpacing(levels=[(spacing, 0)])
    plot.setYRange(low, high, padding=0.15)


def _label(plot: Any, side: str, name: str, si_unit: Optional[str], other_unit: str) -> None:
    """pyqtgraph puts a prefix before an SI unit, and scales the ticks to suit."""
    axis, text = plot.getAxis(side), name if si_unit else f"{name} ({other_unit})"
    if axis.labelText != text:
        axis.autoSIPrefixScale = 1.0
        axis.setLabel(text, si_unit or "")
        axis.enableAutoSIPrefix(bool(si_unit))
