# SPDX-License-Identifier: GPL-3.0-or-later
"""One picture of a recording: its paths, response, carrier offset and constellation."""

from datetime import datetime, timezone
from typing import IO, Any

import numpy as np
from matplotlib.figure import Figure

from ..logs.log import Estimate
from ..notation import printable
from ..recordings.recording import Recording
from .axes import decibels, frequency_axis, prefixed, used_bins
from .even_sample import EvenSample

_ALL, _ONE, _TRUE = "#9ecae1", "#08519c", "#e6550d"
_CELLS_PER_PIECE = 250
_MARGIN = 0.04  # of an axis: it keeps the outer paths clear of the frame
_DATED_SECONDS = range(10**8, 10**11)  # a clock below these counts from when it was switched on


class Picture:
    """Keeps an even sample of the valid frames, so its memory does not grow with the recording."""

    def __init__(self, title: str, fmt: Any, recording: Recording) -> None:
        self._title, self._recording = title, recording
        self._used = used_bins(fmt)
        self._frames: EvenSample[Estimate] = EvenSample(60)
        self._offsets: EvenSample[tuple[int, float, float]] = EvenSample(2000)
        self._cells: EvenSample[np.ndarray] = EvenSample(40)

    def add(self, estimates: list[Estimate], cells: list[np.ndarray]) -> None:
        valid = [each for each in estimates if each["valid"]]
        self._frames.extend(valid)
        self._offsets.extend([(each["offset"], each["cfo"], each["cfo_std"]) for each in valid])
        for some in cells:
            some = some[: 20 * _CELLS_PER_PIECE]
            starts = range(0, len(some), _CELLS_PER_PIECE)
            self._cells.extend([some[at:at + _CELLS_PER_PIECE].copy() for at in starts])

    def save(self, file: IO[bytes], kind: str = "png", truth: Any = None) -> None:
        """`truth` is the `simulation.Channel` that made the recording, if one did."""
        figure = Figure(figsize=(10, 6.4), dpi=100, layout="constrained")
        title = f"{printable(self._title)}: {self._frames.n_added:,} valid frames"
        figure.suptitle(title.replace("$", r"\$"))
        panels = figure.subplots(2, 2).ravel()
        names = ("Paths", "Frequency response", "Carrier offset", "Equalized symbols")
        for axes, name in zip(panels, names):
            axes.set_title(name, loc="left", fontsize=11)
            axes.grid(alpha=0.25)
        if self._frames.items:
            by_snr = sorted(self._frames.items, key=lambda each: each["snr_db"])
            typical = by_snr[len(by_snr) // 2]
            self._draw_paths(panels[0], typical, truth)
            self._draw_response(panels[1], typical, truth)
            self._draw_offset(panels[2], typical, truth)
        if self._cells.items:
            self._draw_cells(panels[3])
        figure.savefig(file, format=kind)

    def _draw_paths(self, axes: Any, typical: Estimate, truth: Any) -> None:
        delays = np.concatenate([each["delays"] for each in self._frames.items])
        levels = decibels(np.concatenate([each["gains"] for each in self._frames.items]))
        top = levels.max() if len(levels) else 0
        floor = levels.min(initial=top) - 8
        axes.plot(delays, levels, ".", color=_ALL, label="other frames")
        stems = typical["delays"], decibels(typical["gains"])
        axes.vlines(stems[0], floor, stems[1], color=_ONE)
        axes.plot(*stems, "o", color=_ONE, ms=5, label=f"frame at sample {typical['offset']:,}")
        if truth:
            axes.plot(
                truth.delays,
                decibels(truth.gains),
                "o",
                ms=10,
                mfc="none",
                color=_TRUE,
                label="true",
            )
        axes.set(
            xlabel="delay (samples)", ylabel="gain (dB)", ylim=(floor, top + (top - floor) / 4)
        )
        if len(delays):
            margin = max(np.ptp(delays) * _MARGIN, 1)
            axes.set_xlim(delays.min() - margin, delays.max() + margin)
        axes.legend(fontsize=8, loc="upper right", ncol=3, columnspacing=1, handletextpad=0.2)
        if (samp_rate := typical.get("samp_rate")) and len(stems[0]):
            origin = stems[0][stems[1].argmax()]
            size, unit = prefixed(np.abs(axes.get_xlim() - origin).max() / samp_rate, "s")
            scale = 1 / (samp_rate * size)
            in_time = axes.secondary_xaxis(
                "top", functions=(lambda x: (x - origin) * scale, lambda x: x / scale + origin)
            )
            in_time.set_xlabel(f"time from the strongest path ({unit})")
            axes.set_title("Paths", loc="left", fontsize=11, y=1.09)

    def _draw_response(self, axes: Any, typical: Estimate, truth: Any) -> None:
        frequencies, unit = frequency_axis(len(self._used), typical.get("samp_rate"))

        def draw(response: np.ndarray, **style: Any) -> None:
            axes.plot(frequencies[self._used], decibels(response[self._used]), **style)

        for each in self._frames.items:
            draw(each["response"], color=_ALL, lw=0.6)
        draw(typical["response"], color=_ONE)
        if truth:
            draw(truth.response(len(self._used)), color=_TRUE, ls=(0, (3, 3)))
        axes.set(xlabel=f"frequency ({unit})", ylabel="gain (dB)")

    def _draw_offset(self, axes: Any, typical: Estimate, truth: Any) -> None:
        samples, *others = zip(*self._offsets.items)
        offsets, deviations = np.array(others)
        times, time_label = self._time_axis(samples)
        scale, unit = 1.0, "carriers"
        if "samp_rate" in typical:
            spacing = typical["samp_rate"] / len(self._used)
            size, unit = prefixed(np.abs(offsets).max() * spacing, "Hz")
            scale = spacing / size
        axes.errorbar(
            times,
            offsets * scale,
            deviations * scale,
            fmt=".",
            color=_ONE,
            ecolor=_ALL,
        )
        if truth:
            axes.axhline(truth.cfo * scale, color=_TRUE, ls=(0, (3, 3)))
        axes.ticklabel_format(useOffset=False)
        axes.set(xlabel=time_label, ylabel=f"offset ({unit}), ±1σ")

    def _time_axis(self, offsets: tuple[int, ...]) -> tuple[np.ndarray, str]:
        """By the recording's clock, which also runs through its gaps."""
        recording = self._recording
        times = np.array([recording.elapsed(each - recording.first_index) for each in offsets])
        if not recording.samp_rate:
            return times, "time (samples)"
        size, unit = prefixed(times.max() or 1, "s")
        start, since = recording.time_at(0), ""
        if start and start[0] in _DATED_SECONDS:
            moment = datetime.fromtimestamp(sum(start), timezone.utc)
            since = f" from {moment:%Y-%m-%d %H:%M:%S.%f}"[:-3] + " UTC"
        elif start and any(start):
            since = f" from {sum(start):.3f} s on the radio's clock"
        return times / size, f"time ({unit}){since}"

    def _draw_cells(self, axes: Any) -> None:
        cells = np.concatenate(self._cells.items)
        reach = 1.3 * np.quantile(np.maximum(abs(cells.real), abs(cells.imag)), 0.98) or 1
        axes.plot(cells.real, cells.imag, ".", color=_ONE, ms=2, alpha=0.5, mew=0, rasterized=True)
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xlabel="I", ylabel="Q")
