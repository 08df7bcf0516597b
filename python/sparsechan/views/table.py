# SPDX-License-Identifier: GPL-3.0-or-later
"""The tables that the command line prints: a row for each frame."""

import math
from typing import NamedTuple

import numpy as np

from ..logs.log import Estimate, is_unread_wifi
from ..logs.output_file import Output
from ..logs.text import TextLog
from ..notation import printable
from .axes import decibels, with_prefix
from .paths import path_sizes

_PATHS_SHOWN, _ECHOES_SHOWN = 4, 6


class Column(NamedTuple):
    heading: str
    width: int
    style: str = ""  # for `format`


_COLUMNS = {
    "offset": Column("sample", 11, "d"),
    "n_symbols": Column("symbols", 7, "d"),
    "standard": Column("kind", 6),
    "rate_mbps": Column("Mb/s", 5, ".4g"),
    "length": Column("bytes", 5, "d"),
    "crc_ok": Column("CRC", 3),
    "snr_db": Column("SNR dB", 6, ".1f"),
    "cfo": Column("CFO carriers", 12, "+.4f"),
    "cfo_hz": Column("CFO Hz", 9, "+.1f"),
    "sfo_ppm": Column("clock ppm", 9, "+.1f"),
}
_NEED_VALID = ("snr_db", "cfo", "cfo_hz", "sfo_ppm")
_OF_WIFI = ("rate_mbps", "length", "crc_ok")


class Table(TextLog):
    """The first frame tells which columns there are."""

    _names: tuple[str, ...] = ("sender", "label")  # end a row, in brackets

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self._columns: dict[str, Column] = {}

    def lines(self, estimates: list[Estimate]) -> list[str]:
        rows = []
        if estimates and not self._columns:
            self._columns, last = self._head(estimates[0])
            headings = (each.heading.rjust(each.width) for each in self._columns.values())
            rows.append([*headings, last])
        for each in estimates:
            cells = [_cell(each, key, column) for key, column in self._columns.items()]
            cells.append(self._paths(each) if each["valid"] else f"not valid: {each['status']}")
            cells += [f"[{printable(each[key])}]" for key in self._names if key in each]
            rows.append(cells + [each["bytes"]] if "bytes" in each else cells)
        return ["  ".join(row) + "\n" for row in rows]

    def _head(self, first: Estimate) -> tuple[dict[str, Column], str]:
        """The columns, and the heading of the paths."""
        keys = (*first, *(_OF_WIFI if "standard" in first else ()))
        in_time = ", time from it" if "samp_rate" in first else ""
        columns = {key: column for key, column in _COLUMNS.items() if key in keys}
        return columns, f"paths: delay in samples (dB below the strongest{in_time})"

    def _paths(self, estimate: Estimate) -> str:
        sizes, delays = path_sizes(estimate["gains"]).tolist(), estimate["delays"].tolist()
        dopplers, angles = estimate.get("doppler_hz", ()), estimate.get("angles", ())
        by_size = sorted((at for at, size in enumerate(sizes) if size > 0), key=sizes.__getitem__)
        moving = [at for at in by_size if len(dopplers) and dopplers[at]]
        shown = sorted({*by_size[-_PATHS_SHOWN:], *moving[-_PATHS_SHOWN:]})
        samp_rate = estimate.get("samp_rate")

        def path(at: int) -> str:
            top = by_size[-1]
            notes = [f"{20 * math.log10(sizes[top] / sizes[at]):.0f}"]
            if samp_rate and at != top:
                notes.append(with_prefix((delays[at] - delays[top]) / samp_rate, "s", "+.4g"))
            if at in moving:
                notes.append(f"{dopplers[at]:+.1f} Hz")
            if len(angles):
                notes.append(f"{angles[at]:+.0f}°")
            return f"{round(delays[at], 2) + 0.0:.2f}({', '.join(notes)})"  # no -0.00

        n_more = len(sizes) - len(shown)
        return " ".join(map(path, shown)) + (f" +{n_more} more" if n_more else "")


class EchoTable(Table):
    """For a standard: what each frame says of itself, and its echoes."""

    _names = ("label",)  # the columns name the sender

    def __init__(self, output: Output, own_columns: dict[str, Column]) -> None:
        super().__init__(output)
        self._own_columns = own_columns

    def _head(self, first: Estimate) -> tuple[dict[str, Column], str]:
        usual = {key: _COLUMNS[key] for key in ("snr_db", "cfo_hz", "sfo_ppm")}
        columns = {"offset": _COLUMNS["offset"], **self._own_columns, **usual}
        return columns, "echoes: µs from the strongest path (dB)"

    def _paths(self, estimate: Estimate) -> str:
        delays = estimate["delays"] / estimate["samp_rate"] * 1e6
        if len(delays) < 2:
            return "none"
        levels = decibels(path_sizes(estimate["gains"]))
        strongest, *others = np.argsort(-levels)

        def echo(path: int) -> str:
            text = f"{delays[path] - delays[strongest]:+.2f}"
            text += f"({round(levels[path] - levels[strongest])}"
            if len(estimate.get("angles", ())):
                text += f", {estimate['angles'][path]:+.0f}°"
            if "doppler_hz" in estimate and estimate["doppler_hz"][path]:
                text += f", {estimate['doppler_hz'][path]:+.1f} Hz"
            return text + ")"

        shown, n_more = sorted(others[:_ECHOES_SHOWN]), len(others) - _ECHOES_SHOWN
        return " ".join(map(echo, shown)) + f" +{n_more} more" * (n_more > 0)


def _cell(estimate: Estimate, key: str, column: Column) -> str:
    value = estimate.get(key)
    undecoded = key == "crc_ok" and is_unread_wifi(estimate)
    if value is None or undecoded or (key in _NEED_VALID and not estimate["valid"]):
        return "-".rjust(column.width)
    if key == "crc_ok":
        value = "ok" if value else "bad"
    return format(value, column.style).rjust(column.width)
