# SPDX-License-Identifier: GPL-3.0-or-later
"""One picture of a recording: its paths, response, carrier offset and constellation."""

from typing import IO, Any, Optional

import numpy as np
from matplotlib.figure import Figure

from .axes import decibels, frequency_axis, prefixed, used_bins
from .even_sample import EvenSample
from ..logs.text import Estimate
from ..notation import printable

_ALL, _ONE, _TRUE = "#9ecae1", "#08519c", "#e6550d"
_CELLS_PER_PIECE = 250


class Picture:
    """Keeps an even sample of the valid frames, so its memory does not grow with the recording."""

    def __init__(self, title: str, fmt: Any, samp_rate: Optional[float]) -> None:
        self._title, self._samp_rate = title, samp_rate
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
            self._draw_offset(panels[2], truth)
        if self._cells.items:
            self._draw_cells(panels[3])
        figure.savefig(file, format=kind)

    def _draw_paths(self, axes: Any, typical: Estimate, truth: Any) -> None:
        delays = np.concatenate([each["delays"] for each in self._frames.items])
        levels = decibels(np.concatenate([each["gains"] for each in self._frames.items]))
        top = levels.max() if len(levels) else 0
        floor = max(levels.min(initial=top) - 8, top - 60)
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
        axes.set_xlim(
            delays.min() - 1 if len(delays) else -1, delays.max() + 1 if len(delays) else 1
        )
        axes.legend(fontsize=8, loc="upper right", ncol=3, columnspacing=1, handletextpad=0.2)
        if self._samp_rate:
            size, unit = prefixed(np.abs(axes.get_xlim()).max() / self._samp_rate, "s")
            scale = 1 / (self._samp_rate * size)
            in_time = axes.secondary_xaxis(
                "top", functions=(lambda x: x * scale, lambda x: x / scale)
            )
            in_time.set_xlabel(f"delay ({unit})")
            axes.set_title("Paths", loc="left", fontsize=11, y=1.09)

    def _draw_response(self, axes: Any, typical: Estimate, truth: Any) -> None:
        frequencies, unit = frequency_axis(len(self._used), self._samp_rate)

        def draw(response: np.ndarray, **style: Any) -> None:
            axes.plot(frequencies[self._used], decibels(response[self._used]), **style)

        for each in self._frames.items:
            draw(each["response"], color=_ALL, lw=0.6)
        draw(typical["response"], color=_ONE)
        if truth:
            draw(truth.response(len(self._used)), color=_TRUE, ls=(0, (3, 3)))
        axes.set(xlabel=f"frequency ({unit})", ylabel="gain (dB)")

    def _draw_offset(self, axes: Any, truth: Any) -> None:
        positions, offsets, deviations = np.array(self._offsets.items).T
        time_scale, time_unit, scale, unit = 1.0, "samples", 1.0, "carriers"
        if self._samp_rate:
            size, time_unit = prefixed(positions.max() / self._samp_rate or 1, "s")
            time_scale = 1 / (self._samp_rate * size)
            spacing = self._samp_rate / len(self._used)
            size, unit = prefixed(np.abs(offsets).max() * spacing, "Hz")
            scale = spacing / size
        axes.errorbar(
            positions * time_scale,
            offsets * scale,
            deviations * scale,
            fmt=".",
            color=_ONE,
            ecolor=_ALL,
        )
        if truth:
            axes.axhline(truth.cfo * scale, color=_TRUE, ls=(0, (3, 3)))
        axes.ticklabel_format(useOffset=False)
        axes.set(xlabel=f"time ({time_unit})", ylabel=f"offset ({unit}), ±1σ")

    def _draw_cells(self, axes: Any) -> None:
        cells = np.concatenate(self._cells.items)
        reach = 1.3 * np.quantile(np.maximum(abs(cells.real), abs(cells.imag)), 0.98) or 1
        axes.plot(cells.real, cells.imag, ".", color=_ONE, ms=2, alpha=0.5, mew=0, rasterized=True)
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xlabel="I", ylabel="Q")
