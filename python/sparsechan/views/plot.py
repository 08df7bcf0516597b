# SPDX-License-Identifier: GPL-3.0-or-later
"""One picture of a recording: one sender's paths, response, carrier offset and constellation."""

import collections
from datetime import datetime, timezone
from typing import IO, Any, Callable, Optional

import numpy as np
from matplotlib.figure import Figure

from ..logs.log import Estimate, sender_of
from ..notation import printable
from ..recordings.recording import Recording
from .axes import (
    BLUE,
    GREY,
    ORANGE,
    colour_of,
    decibels,
    frequency_axis,
    link_names,
    prefixed,
    used_bins,
    with_prefix,
)
from .even_sample import EvenSample
from .paths import (
    RANGE_DB,
    FrameDigest,
    PathCloud,
    TrackCounter,
    delay_profile,
    first_delay,
    name_of,
    profile_lags,
)

_ALL, _ONE, _TRUE, _PROFILE = "#9ecae1", BLUE, ORANGE, GREY
# What is kept of each sender: enough to fill a panel. Large responses are fewer.
_DIGESTS_KEPT, _RESPONSES_KEPT, _RESPONSE_VALUES_KEPT = 2000, (4, 60), 1 << 18
_CELLS_PER_PIECE, _PIECES_PER_FRAME, _PIECES_KEPT = 250, 20, 40
_DOT_AREA = 25  # in square points
_MARGIN = 0.06  # of an axis: it keeps the outer paths clear of the frame
_DATED_SECONDS = range(10**8, 10**11)  # a clock below these counts from when it was switched on
_MOST_SENDERS = 32
_FEW_PATHS = 10  # more are drawn finer, so that the profile shows between them
_MOST_LINKS_NAMED = 8


class _Sample:
    """Of one sender's valid frames."""

    def __init__(self, first: Estimate) -> None:
        self.frames: EvenSample[tuple[FrameDigest, Estimate]] = EvenSample(
            int(np.clip(_RESPONSE_VALUES_KEPT // first["response"].size, *_RESPONSES_KEPT))
        )
        self.digests: EvenSample[FrameDigest] = EvenSample(_DIGESTS_KEPT)
        self.cells: EvenSample[np.ndarray] = EvenSample(_PIECES_KEPT)
        self.is_named = bool(sender_of(first))
        self._count_track = TrackCounter()

    def add(self, estimate: Estimate) -> None:
        track = self._count_track(estimate)

        def digest() -> FrameDigest:
            return FrameDigest.of(estimate, estimate["offset"], track)

        self.digests.offer(digest)
        self.frames.offer(lambda: (digest(), estimate))


class Picture:
    """Keeps an even sample of the valid frames, so its memory does not grow with the recording."""

    def __init__(self, title: str, fmt: Any, recording: Recording) -> None:
        self._title, self._fmt, self._recording = title, fmt, recording
        self._senders: dict[str, _Sample] = {}

    def add(self, estimates: list[Estimate], cells: list[Estimate]) -> None:
        """Each of `cells` has some equalized cells under "cells"."""
        for estimate in (each for each in estimates if each["valid"]):
            if (name := name_of(estimate)) not in self._senders:
                if len(self._senders) == _MOST_SENDERS:
                    del self._senders[self._by_interest()[-1]]
                self._senders[name] = _Sample(estimate)
            self._senders[name].add(estimate)
        for each in cells:
            if sample := self._senders.get(name_of(each)):
                some = each["cells"][: _PIECES_PER_FRAME * _CELLS_PER_PIECE]
                starts = range(0, len(some), _CELLS_PER_PIECE)
                sample.cells.extend([some[at:at + _CELLS_PER_PIECE].copy() for at in starts])

    def _by_interest(self) -> list[str]:
        """Frames with no name may be of several senders, so they come last."""
        ranks = {name: (s.is_named, s.frames.n_added) for name, s in self._senders.items()}
        return sorted(ranks, key=ranks.__getitem__, reverse=True)

    def save(self, file: IO[bytes], kind: str = "png", truth: Any = None) -> None:
        """`truth` is the `simulation.Channel` that made the recording, if one did."""
        figure = Figure(figsize=(10, 6.4), dpi=100, layout="constrained")
        title = f"{self._title}: 0 valid frames"
        if names := self._by_interest():
            sample = self._senders[names[0]]
            count = sample.frames.n_added
            title = f"{self._title}: {count:,} valid frame{'s' * (count != 1)}"
            if sample.is_named or len(names) > 1:
                title += f" from {names[0]}"
            if sum(each.is_named for each in self._senders.values()) > 1:
                title += " (the busiest: --sender chooses another)"
            _Drawing(sample, self._fmt, self._recording, truth).fill(figure)
        figure.suptitle(printable(title).replace("$", r"\$"))
        figure.savefig(file, format=kind)


class _Drawing:
    def __init__(self, sample: _Sample, fmt: Any, recording: Recording, truth: Any) -> None:
        self._sample, self._recording, self._truth = sample, recording, truth
        shapes = collections.Counter(each["response"].shape for _, each in sample.frames.items)
        shape = shapes.most_common(1)[0][0]
        self._frames = [pair for pair in sample.frames.items if pair[1]["response"].shape == shape]
        by_snr = sorted(self._frames, key=lambda pair: pair[0].snr_db)
        is_tracked = by_snr[0][0].dopplers is not None
        self._digest, self._typical = self._frames[-1] if is_tracked else by_snr[len(by_snr) // 2]
        self._fmt, self._fft_len = fmt, shape[-1]
        self._samp_rate: Optional[float] = self._typical.get("samp_rate")
        self._cloud = PathCloud(sample.digests.items)

        lags = self._cloud.lags
        margin = max(np.ptp(lags) * _MARGIN if len(lags) else 0, 3)
        self._lag_range = np.array([lags.min(initial=0) - margin, lags.max(initial=0) + margin])
        self._lag_scale, self._lag_label = 1.0, "delay from the first path (samples)"
        if self._samp_rate:
            size, unit = prefixed(self._lag_range[1] / self._samp_rate, "s")
            self._lag_scale = 1 / (self._samp_rate * size)
            self._lag_label = f"time from the first path ({unit})"

    def fill(self, figure: Figure) -> None:
        panels: dict[str, Callable[[Any], None]] = {
            self._paths_title(): self._draw_paths,
            "Frequency response": self._draw_response,
        }
        if self._cloud.dopplers is not None:
            panels["Paths over time"] = self._draw_history
            panels["Delay against Doppler"] = self._draw_dopplers
        if self._cloud.angles is not None:
            panels["Delay against angle"] = self._draw_angles
        if len(self._digest.antenna_snr_db) > 1:
            panels["SNR at each antenna"] = self._draw_antennas
        panels["Carrier offset"] = self._draw_offset
        if self._sample.cells.items:
            panels["Equalized symbols"] = self._draw_cells
        n_rows = (len(panels) + 1) // 2
        figure.set_figheight(0.4 + 3 * n_rows)
        for place, (title, draw) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(n_rows, 2, place)
            axes.set_title(title, loc="left", fontsize=11)
            axes.grid(alpha=0.25)
            draw(axes)

    def _paths_title(self) -> str:
        spread, rate = self._cloud.delay_spread, self._samp_rate
        text = with_prefix(spread / rate, "s", ".3g") if rate else f"{spread:.3g} samples"
        return f"Paths: delay spread {text}"

    def _draw_paths(self, axes: Any) -> None:
        cloud, digest, scale = self._cloud, self._digest, self._lag_scale
        floor = min(cloud.levels.min(initial=cloud.top) - 8, cloud.top - RANGE_DB)
        profile = sum(
            delay_profile(each["response"], used_bins(self._fmt, each), cloud.origin(own))
            for own, each in self._frames
        )
        lags = profile_lags(self._fft_len)
        shown = (lags > self._lag_range[0] - 1) & (lags < self._lag_range[1] + 1)
        levels = decibels(np.sqrt(profile / len(self._frames)))[shown]
        axes.fill_between(lags[shown] * scale, floor, levels, color=_PROFILE, label="mean profile")
        axes.plot(cloud.lags * scale, cloud.levels, ".", color=_ALL, label="others")
        stems = (digest.delays - cloud.origin(digest)) * scale, digest.levels
        size = 5 if len(digest.delays) <= _FEW_PATHS else 3
        axes.vlines(stems[0], floor, stems[1], color=_ONE, lw=size**2 / 16)
        axes.plot(*stems, "o", color=_ONE, ms=size, label="one frame")
        if self._truth:
            delays, levels = np.array(self._truth.delays), decibels(self._truth.gains)
            lags = (delays - first_delay(delays, levels)) * scale
            axes.plot(lags, levels, "o", ms=10, mfc="none", color=_TRUE, label="true")
        top = cloud.top + (cloud.top - floor) / 4
        axes.set(ylabel="gain (dB)", ylim=(floor, top))
        axes.set(xlabel=self._lag_label, xlim=self._lag_range * scale)
        axes.legend(fontsize=8, loc="upper right", ncol=4, columnspacing=0.8, handletextpad=0.2)

    def _draw_response(self, axes: Any) -> None:
        frequencies, unit = frequency_axis(self._fft_len, self._samp_rate)

        def draw(response: np.ndarray, frame: Estimate = self._typical, **style: Any) -> None:
            used = used_bins(self._fmt, frame)  # one Wi-Fi sender has frames of several bands
            axes.plot(frequencies[used], decibels(response[used]), **style)

        response = self._typical["response"]
        if response.ndim == 1:
            for _, each in self._frames:
                draw(each["response"], each, color=_ALL, lw=0.6)
            draw(response, color=_ONE)
        else:
            links = link_names(self._typical)
            for place, (link, name) in enumerate(links.items()):
                draw(response[link], color=colour_of(place), lw=1, label=name)
            if len(links) <= _MOST_LINKS_NAMED:
                axes.legend(fontsize=7, loc="lower center", ncol=4, columnspacing=0.8)
        if self._truth:
            draw(self._truth.response(self._fft_len), color=_TRUE, ls=(0, (3, 3)))
        axes.set(xlabel=f"frequency ({unit})", ylabel="gain (dB)")

    def _draw_cloud(self, axes: Any, heights: Any, size: float) -> None:
        cloud = self._cloud
        order = np.argsort(cloud.levels)
        dots = axes.scatter(
            cloud.lags[order] * self._lag_scale,
            heights[order],
            size,
            cloud.levels[order] - cloud.top,
            cmap="viridis_r",
            vmin=-RANGE_DB,
            vmax=0,
            linewidths=0,
            rasterized=True,
        )
        axes.figure.colorbar(dots, ax=axes, label="dB", pad=0.01, aspect=30)
        axes.set(xlabel=self._lag_label, xlim=self._lag_range * self._lag_scale)

    def _draw_history(self, axes: Any) -> None:
        times, label = self._time_axis(self._cloud.times, with_date=False)
        area = np.clip(_DIGESTS_KEPT / len(self._sample.digests.items), _DOT_AREA / 4, _DOT_AREA)
        self._draw_cloud(axes, times, area)
        axes.set(ylabel=label)

    def _draw_dopplers(self, axes: Any) -> None:
        dopplers: Any = self._cloud.dopplers
        reach = 1.2 * np.nanmax(abs(dopplers), initial=0)
        size, unit = 1.0, "cycles a sample"
        if "doppler_hz" in self._typical:
            size, unit = prefixed(max(reach, 1), "Hz")
        self._draw_cloud(axes, dopplers / size, _DOT_AREA)
        axes.set(ylabel=f"Doppler ({unit})", ylim=np.array([-1, 1]) * (reach / size or 1))

    def _draw_angles(self, axes: Any) -> None:
        reach = self._cloud.angle_reach
        self._draw_cloud(axes, self._cloud.angles, _DOT_AREA)
        ticks = np.linspace(-reach, reach, 7)
        axes.set(ylabel="angle from broadside (°)", ylim=(-reach, reach), yticks=ticks)

    def _draw_antennas(self, axes: Any) -> None:
        snrs = np.array([digest.antenna_snr_db for digest, _ in self._frames])
        for antenna, own in enumerate(snrs.T):
            if (n_unused := np.isnan(own).sum()) < len(own):
                axes.bar(antenna, np.nanmedian(own), color=colour_of(antenna))
            if n_unused:
                note = f" not used in {n_unused / len(own):.0%}"
                axes.text(antenna, 0, note, rotation=90, ha="center", va="bottom", fontsize=8)
        axes.set(xlabel="antenna", xticks=range(snrs.shape[1]), xlim=(-0.6, snrs.shape[1] - 0.4))
        axes.set(ylabel="median SNR (dB)", axisbelow=True)

    def _draw_offset(self, axes: Any) -> None:
        digests = self._sample.digests.items
        offsets, deviations = np.array([(each.cfo, each.cfo_std) for each in digests]).T
        times, time_label = self._time_axis(np.array([each.time for each in digests]))
        scale, unit = 1.0, "carriers"
        if self._samp_rate:
            spacing = self._samp_rate / self._fft_len
            size, unit = prefixed(np.abs(offsets).max() * spacing, "Hz")
            scale = spacing / size
        axes.errorbar(times, offsets * scale, deviations * scale, fmt=".", color=_ONE, ecolor=_ALL)
        if self._truth:
            axes.axhline(self._truth.cfo * scale, color=_TRUE, ls=(0, (3, 3)))
        axes.ticklabel_format(useOffset=False)
        axes.set(xlabel=time_label, ylabel=f"offset ({unit}), ±1σ")

    def _time_axis(self, offsets: np.ndarray, with_date: bool = True) -> tuple[np.ndarray, str]:
        """By the recording's clock, which also runs through its gaps."""
        recording = self._recording
        times = np.array([recording.elapsed(at - recording.first_index) for at in offsets.tolist()])
        if not recording.samp_rate:
            return times, "time (samples)"
        size, unit = prefixed(times.max(initial=0) or 1, "s")
        start, since = with_date and recording.time_at(0), ""
        if start and start[0] in _DATED_SECONDS:
            moment = datetime.fromtimestamp(sum(start), timezone.utc)
            since = f" from {moment:%Y-%m-%d %H:%M:%S.%f}"[:-3] + " UTC"
        elif start and any(start):
            since = f" from {sum(start):.3f} s on the radio's clock"
        return times / size, f"time ({unit}){since}"

    def _draw_cells(self, axes: Any) -> None:
        cells = np.concatenate(self._sample.cells.items)
        reach = 1.3 * np.quantile(np.maximum(abs(cells.real), abs(cells.imag)), 0.98) or 1
        axes.plot(cells.real, cells.imag, ".", color=_ONE, ms=2, alpha=0.5, mew=0, rasterized=True)
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xlabel="I", ylabel="Q")
