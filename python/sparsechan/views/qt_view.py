# SPDX-License-Identifier: GPL-3.0-or-later
"""The window of `qt_sink`."""

import collections
import html
import time
from typing import Any, Callable, Optional

import numpy as np
from PyQt5 import QtCore, QtWidgets  # before pyqtgraph, which takes the binding that is loaded
import pyqtgraph as pg

from ..logs.log import Estimate, is_from, sender_of
from ..notation import printable
from .axes import BLUE, GREY, ORANGE, colour_of, decibels, link_names, used_bins
from .paths import (
    RANGE_DB,
    FrameDigest,
    PathCloud,
    TrackCounter,
    delay_profile,
    name_of,
    profile_lags,
)
from .qt_plots import PathImage, add_dots, add_plot, label, rounded_out, set_x_range, set_y_range

_MOST_REDRAWS = 1000  # that the history holds
_MOST_SENDERS = 64
_LONGEST_SILENCE_S = 2
_PROFILE_REDRAWS = 16  # over which the delay profile is a mean


class _Sender:
    """One frame from each redraw in which it was heard."""

    def __init__(self) -> None:
        self.past: collections.deque[FrameDigest] = collections.deque(maxlen=_MOST_REDRAWS)
        self.latest: Estimate = {}
        self._count_track = TrackCounter()

    def add(self, estimate: Estimate, now: float, history: float) -> None:
        self.latest = estimate
        self.past.append(FrameDigest.of(estimate, now, self._count_track(estimate)))
        while self.past[0].time < now - history:
            self.past.popleft()


class ChannelView(QtWidgets.QWidget):
    """Polls `take` for estimates on a timer, in the GUI's thread."""

    def __init__(
        self,
        take: Callable[[], list[Estimate]],
        fmt: Any,
        history: float,
        update_time: float,
        name: str,
        sender: Optional[str],
    ) -> None:
        if QtWidgets.QApplication.instance() is None:
            raise RuntimeError("qt_sink needs a QApplication: set Generate Options to QT GUI")
        super().__init__()
        self._take, self._history, self._update_time = take, history, update_time
        self._title = f"<b>{html.escape(name)}</b> &nbsp; " if name else ""
        self._fmt, self._wanted = fmt, sender
        self._senders: dict[str, _Sender] = {}
        self._shown: Optional[str] = None
        self._is_chosen = False  # by the user
        self._profiles: collections.deque[np.ndarray] = collections.deque(maxlen=_PROFILE_REDRAWS)
        self._used = np.empty(0, bool)
        self._lay_out()
        self._timer = QtCore.QTimer(self)
        self._timer.timeout.connect(self.refresh)
        self._timer.start(round(1000 * update_time))

    def _lay_out(self) -> None:
        awaited = f" from {html.escape(self._wanted)}" if self._wanted else ""
        self.caption = QtWidgets.QLabel(f"{self._title}Waiting for frames{awaited}")
        self.caption.setTextFormat(QtCore.Qt.TextFormat.RichText)
        self.caption.setSizePolicy(QtWidgets.QSizePolicy.Ignored, QtWidgets.QSizePolicy.Fixed)
        self.chooser = QtWidgets.QComboBox()
        self.chooser.setSizeAdjustPolicy(QtWidgets.QComboBox.AdjustToContents)
        self.chooser.setPlaceholderText("sender")
        self.chooser.activated.connect(lambda at: self.choose(self.chooser.itemData(at)))
        canvas = self._canvas = pg.GraphicsLayoutWidget()
        canvas.setBackground("w")
        canvas.setMinimumSize(720, 540)
        policy = self.sizePolicy()
        policy.setVerticalStretch(1)  # spare room goes to the plots, not to sliders beside them
        self.setSizePolicy(policy)
        heading, column = QtWidgets.QHBoxLayout(), QtWidgets.QVBoxLayout(self)
        heading.addWidget(self.caption, 1)
        heading.addWidget(self.chooser)
        # Room for the list is kept, or a second sender would push the plots out of the window.
        self.caption.setMinimumHeight(self.chooser.sizeHint().height())
        self.chooser.hide()
        column.addLayout(heading)
        column.addWidget(canvas)

        self._paths = add_plot(canvas, "Paths, and the mean profile", 0, 0)
        self._spectrum = add_plot(canvas, "Frequency response", 0, 1)
        self.waterfall = PathImage(add_plot(canvas, "Paths over time", 1, 0, 2))
        self._offsets = add_plot(canvas, "Carrier offset", 1, 1)
        self._snrs = add_plot(canvas, "SNR", 2, 1)
        self.maps: dict[str, PathImage] = {}
        for row, stretch in enumerate((5, 3, 3)):
            canvas.ci.layout.setRowStretchFactor(row, stretch)
        for plot in (self._paths, self._spectrum, self._offsets, self._snrs):
            plot.showGrid(True, True, 0.15)
        self._paths.setLabel("left", "gain (dB)")
        self._spectrum.setLabel("left", "gain (dB)")
        self._snrs.setLabel("left", "SNR (dB)")
        self._snrs.setLabel("bottom", "time (s)")
        self.waterfall.plot.setLabel("left", "time (s)")
        for plot in (self._offsets, self._snrs):
            plot.setXRange(-self._history, 0, padding=0.01)

        self.profile = self._paths.plot(pen=None, brush=GREY)
        self.stems = self._paths.plot(pen=pg.mkPen(BLUE, width=2), connect="pairs")
        self.heads = add_dots(self._paths, BLUE, 8)
        self.offset_dots = add_dots(self._offsets, ORANGE, 4)
        self.responses: list[Any] = []  # one for each antenna and port
        self.snr_dots: list[Any] = []  # one for each antenna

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

    def choose(self, name: str) -> None:
        """Shows a sender that has been heard, from now on."""
        self._is_chosen = True
        self._show(name)
        self._draw(time.monotonic())

    def _show(self, name: str) -> None:
        self._shown = name
        self._profiles.clear()
        self.chooser.setCurrentIndex(self.chooser.findData(name))

    def refresh(self) -> None:
        """Draws the sender's latest valid estimate. With none, the picture stays as it is."""
        estimates = [each for each in self._take() if "valid" in each and "delays" in each]
        latest, now = {name_of(each): each for each in estimates if each["valid"]}, time.monotonic()
        if estimates and not latest:
            status = html.escape(str(estimates[-1]["status"]))
            self.caption.setText(f"{self._title}The last frame was not valid: {status}")
        for name, estimate in latest.items():
            self._sender(name).add(estimate, now, self._history)
        if not self._is_chosen:
            self._pick(latest, now)
        self.chooser.setVisible(len(self._senders) > (self._shown is not None))
        if self._shown in latest:
            self._draw(now)

    def _pick(self, latest: dict[str, Estimate], now: float) -> None:
        """The clearest sender, until it falls silent. One with a name goes before any without."""
        names = (n for n, each in latest.items() if not self._wanted or is_from(each, self._wanted))
        ranks = {name: (bool(sender_of(latest[name])), latest[name]["snr_db"]) for name in names}
        if not ranks:
            return
        best, shown = max(ranks, key=ranks.__getitem__), self._senders.get(str(self._shown))
        if (
            not shown
            or shown.past[-1].time < now - _LONGEST_SILENCE_S
            or ranks[best][0] > bool(sender_of(shown.latest))
        ):
            self._show(best)

    def _sender(self, name: str) -> _Sender:
        if name not in self._senders:
            if len(self._senders) == _MOST_SENDERS:
                others = (each for each in self._senders if each != self._shown)
                silent = min(others, key=lambda each: self._senders[each].past[-1].time)
                del self._senders[silent]
                self.chooser.removeItem(self.chooser.findData(silent))
            self._senders[name] = _Sender()
            self.chooser.addItem(printable(name)[:40], name)
        return self._senders[name]

    def _draw(self, now: float) -> None:
        sender = self._senders[str(self._shown)]
        latest, cloud = sender.latest, PathCloud(sender.past)
        fft_len = latest["response"].shape[-1]
        if len(self._used) != fft_len:
            self._profiles.clear()
        self._used = used_bins(self._fmt, latest)  # one Wi-Fi sender has frames of several bands
        samp_rate = latest.get("samp_rate")
        spacing = samp_rate / fft_len if samp_rate else None
        self._write_caption(latest, cloud.delay_spread, spacing)
        self._draw_response(latest, spacing)
        self._draw_trends(sender, now, spacing)
        if len(cloud.lags):
            step = 2.0 ** np.ceil(np.log2(max(np.ptp(cloud.lags) / 8, 2)))
            lags = rounded_out(cloud.lags, step)
            self._draw_paths(sender, cloud, lags, samp_rate)
            self._draw_maps(latest, cloud, lags, now)

    def _write_caption(self, estimate: Estimate, spread: float, spacing: Optional[float]) -> None:
        cfo, rate = estimate["cfo"], estimate.get("samp_rate")
        parts = [
            f"paths: {len(estimate['delays'])}",
            f"spread: {pg.siFormat(spread / rate, 3, 's') if rate else f'{spread:.2f} samples'}",
            f"SNR: {estimate['snr_db']:.1f} dB",
            f"offset: {pg.siFormat(cfo * spacing, 4, 'Hz') if spacing else f'{cfo:.4f} carriers'}",
            f"clock: {estimate['sfo_ppm']:+.1f} ppm",
        ]
        if len(used := estimate.get("antenna_used", ())) > 1:
            parts.append(f"antennas: {sum(used)} of {len(used)}")
        if estimate.get("n_ports", 1) > 1:
            parts.append(f"ports: {estimate['n_ports']}")
        if (sender := sender_of(estimate)) and self.chooser.isHidden():
            parts.append(f"from: {html.escape(sender)}")
        self.caption.setText(self._title + " &nbsp; ".join(parts))

    def _draw_response(self, estimate: Estimate, spacing: Optional[float]) -> None:
        used, response = self._used, estimate["response"]
        carriers, scale = np.flatnonzero(used) - len(used) // 2, spacing or 1
        levels = decibels(np.array([response[link][used] for link in link_names(estimate)]))

        def add_curve(colour: str) -> Any:
            return self._spectrum.plot(pen=pg.mkPen(colour), antialias=True)

        for curve, own in zip(_some(self.responses, len(levels), add_curve), levels):
            curve.setData(carriers * scale, own)
        low, high = rounded_out(levels, 5)
        set_x_range(self._spectrum, (carriers[0] - 1) * scale, (carriers[-1] + 1) * scale)
        set_y_range(self._spectrum, max(low, high - 2 * RANGE_DB), high)
        label(self._spectrum, "bottom", "frequency", "Hz" if spacing else None, "carriers")

    def _draw_paths(
        self, sender: _Sender, cloud: PathCloud, lags: tuple[float, float], rate: Optional[float]
    ) -> None:
        (floor, top), scale = rounded_out(cloud.levels, 5), 1 / (rate or 1)
        floor, latest = min(floor, top - RANGE_DB), sender.past[-1]
        x, y = (latest.delays - cloud.origin(latest)) * scale, latest.levels
        self.stems.setData(np.repeat(x, 2), np.column_stack([np.full_like(y, floor), y]).ravel())
        self.heads.setData(x, y)

        response = sender.latest["response"]
        self._profiles.append(delay_profile(response, self._used, cloud.origin(latest)))
        places = profile_lags(len(self._used))
        shown = (places >= lags[0]) & (places <= lags[1])
        levels = decibels(np.sqrt(np.mean([each[shown] for each in self._profiles], axis=0)))
        self.profile.setData(places[shown] * scale, np.maximum(levels, floor), fillLevel=floor)
        set_x_range(self._paths, *np.multiply(lags, scale))
        self._paths.setYRange(floor, top, padding=0)
        label(self._paths, "bottom", "from the first path", "s" if rate else None, "samples")

    def _draw_maps(
        self, latest: Estimate, cloud: PathCloud, lags: tuple[float, float], now: float
    ) -> None:
        rate = latest.get("samp_rate")
        n_rows = int(np.clip(self._history / self._update_time / 2, 1, 200))
        self.waterfall.draw(cloud, lags, rate, cloud.times - now, (-self._history, 0), n_rows)
        fading = (now - cloud.times) / self._history
        if cloud.dopplers is not None:
            in_hz = "doppler_hz" in latest
            fastest = float(np.nanmax(abs(cloud.dopplers), initial=0.8 if in_hz else 1e-9))
            reach = 2.0 ** np.ceil(np.log2(1.1 * fastest))
            image = self._map("Delay against Doppler")
            image.draw(cloud, lags, rate, cloud.dopplers, (-reach, reach), fading=fading)
            label(image.plot, "left", "Doppler", "Hz" if in_hz else None, "cycles an item")
        if cloud.angles is not None:
            reach = cloud.angle_reach
            image = self._map("Delay against angle")
            image.draw(cloud, lags, rate, cloud.angles, (-reach, reach), fading=fading)
            image.plot.getAxis("left").setTickSpacing(levels=[(reach / 3, 0)])
            label(image.plot, "left", "angle", None, "°")

    def _map(self, title: str) -> PathImage:
        """These get a column of their own, once there is something to show."""
        if title not in self.maps:
            for first in self.maps.values():  # it makes room for the second
                self._canvas.removeItem(first.plot)
                self._canvas.addItem(first.plot, row=1, col=2, rowspan=2)
            self.maps[title] = PathImage(add_plot(self._canvas, title, 0, 2, 1 if self.maps else 3))
            self.window().resize(self.window().size().expandedTo(QtCore.QSize(1100, 0)))
        return self.maps[title]

    def _draw_trends(self, sender: _Sender, now: float, spacing: Optional[float]) -> None:
        count = len(sender.past[-1].antenna_snr_db)
        past = [each for each in sender.past if len(each.antenna_snr_db) == count]
        times, offsets = np.array([(each.time - now, each.cfo) for each in past]).T
        snrs = np.array([each.antenna_snr_db for each in past]).T
        self.offset_dots.setData(times, offsets * (spacing or 1))
        series = _some(self.snr_dots, count, lambda colour: add_dots(self._snrs, colour, 4))
        for dots, own in zip(series, snrs):
            dots.setData(times[~np.isnan(own)], own[~np.isnan(own)])
        set_y_range(self._offsets, *np.multiply(rounded_out(offsets, 0.005), spacing or 1))
        set_y_range(self._snrs, *rounded_out(snrs[~np.isnan(snrs)], 5))
        label(self._offsets, "left", "offset", "Hz" if spacing else None, "carriers")


def _some(items: list[Any], count: int, add: Callable[[str], Any]) -> list[Any]:
    """The first `count`, each of its own colour. Missing ones are added, and the rest hidden."""
    items += [add(colour_of(place)) for place in range(len(items), count)]
    for place, item in enumerate(items):
        item.setVisible(place < count)
    return items[:count]
