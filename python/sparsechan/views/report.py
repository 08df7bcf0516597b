# SPDX-License-Identifier: GPL-3.0-or-later
"""What the command line prints for people: a row for each frame, and a summary."""

import collections
import math
from typing import Optional

import numpy as np

from ..logs.log import Estimate
from ..logs.output_file import Output
from ..logs.text import TextLog
from ..notation import printable
from .axes import with_prefix
from .even_sample import EvenSample

_PATHS_SHOWN = 4


class Table(TextLog):
    """The first frame tells which columns there are."""

    # key: heading, width, format
    _COLUMNS = {
        "offset": ("sample", 11, "d"),
        "n_symbols": ("symbols", 7, "d"),
        "standard": ("kind", 6, ""),
        "rate_mbps": ("Mb/s", 4, "g"),
        "length": ("bytes", 5, "d"),
        "crc_ok": ("CRC", 3, ""),
        "snr_db": ("SNR dB", 6, ".1f"),
        "cfo": ("CFO carriers", 12, "+.4f"),
        "cfo_hz": ("CFO Hz", 9, "+.1f"),
        "sfo_ppm": ("clock ppm", 9, "+.1f"),
    }
    _NEED_VALID = ("snr_db", "cfo", "cfo_hz", "sfo_ppm")
    _OF_LEGACY_WIFI = ("rate_mbps", "length", "crc_ok")

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self._keys: list[str] = []

    def lines(self, estimates: list[Estimate]) -> list[str]:
        lines = []
        if estimates and not self._keys:
            sometimes = self._OF_LEGACY_WIFI if "standard" in estimates[0] else ()
            self._keys = [key for key in self._COLUMNS if key in (*estimates[0], *sometimes)]
            headings = ["{0:>{1}}".format(*self._COLUMNS[key]) for key in self._keys]
            in_time = ", time from it" if "samp_rate" in estimates[0] else ""
            headings.append(f"paths: delay in samples (dB below the strongest{in_time})")
            lines.append("  ".join(headings))
        for estimate in estimates:
            cells = [self._cell(key, estimate) for key in self._keys]
            cells.append(
                _paths(estimate) if estimate["valid"] else f"not valid: {estimate['status']}"
            )
            cells += [f"[{printable(estimate[k])}]" for k in ("sender", "label") if k in estimate]
            if "bytes" in estimate:
                cells.append(estimate["bytes"])
            lines.append("  ".join(cells))
        return [f"{line}\n" for line in lines]

    def _cell(self, key: str, estimate: Estimate) -> str:
        _, width, style = self._COLUMNS[key]
        value = estimate.get(key)
        undecoded = key in self._OF_LEGACY_WIFI and _is_newer_wifi(estimate)
        if value is None or undecoded or (key in self._NEED_VALID and not estimate["valid"]):
            return "-".rjust(width)
        if key == "crc_ok":
            value = "ok" if value else "bad"
        return format(value, style).rjust(width)


def _is_newer_wifi(estimate: Estimate) -> bool:
    return estimate.get("standard", "legacy") != "legacy"


def _nominal_mbps(estimate: Estimate) -> float:
    return estimate["rate_mbps"] * 20e6 / estimate["samp_rate"] if "rate_mbps" in estimate else 0


def _paths(estimate: Estimate) -> str:
    paths = sorted(zip(np.abs(estimate["gains"]).tolist(), estimate["delays"].tolist()))
    shown = sorted((delay, size) for size, delay in paths[-_PATHS_SHOWN:] if size > 0)
    samp_rate = estimate.get("samp_rate")

    def path(delay: float, size: float) -> str:
        top, origin = paths[-1]
        lag = ""
        if samp_rate and delay != origin:
            lag = ", " + with_prefix((delay - origin) / samp_rate, "s", "+.4g")
        return f"{round(delay, 2) + 0.0:.2f}({20 * math.log10(top / size):.0f}{lag})"  # no -0.00

    text = " ".join(path(*each) for each in shown)
    return text + (f" +{len(paths) - len(shown)} more" if len(paths) > len(shown) else "")


class Summary:
    def __init__(self) -> None:
        self.statuses: collections.Counter[str] = collections.Counter()
        self._crcs: collections.Counter[Optional[bool]] = collections.Counter()
        self._n_newer = 0
        self._valid: EvenSample[tuple] = EvenSample(10_000)
        # Until a CRC is right: each valid frame's SNR, and its Mb/s as in a 20 MHz channel.
        self.failed: EvenSample[tuple[float, float]] = EvenSample(1000)

    def add(self, estimates: list[Estimate]) -> None:
        self.statuses.update(each["status"] for each in estimates)
        self._crcs.update(each.get("crc_ok") for each in estimates if not _is_newer_wifi(each))
        self._n_newer += sum(map(_is_newer_wifi, estimates))
        if self.no_crc_was_right:
            checked = (each for each in estimates if each["valid"] and not _is_newer_wifi(each))
            self.failed.extend([(each["snr_db"], _nominal_mbps(each)) for each in checked])
        self._valid.extend(
            [
                (each["snr_db"], each["cfo"], each.get("cfo_hz", 0), len(each["delays"]))
                for each in estimates
                if each["valid"]
            ]
        )

    def text(self, n_samples: int, samp_rate: Optional[float], unlisted: dict[str, int]) -> str:
        n_frames = sum(self.statuses.values())
        text = f"{n_frames:,} frame{'s' * (n_frames != 1)} in {n_samples:,} samples"
        if samp_rate:
            text += f" ({n_samples / samp_rate:.3g} s)"
        if n_frames:
            faults = [f", {n:,} {why}" for why, n in self.statuses.most_common() if why != "ok"]
            text += f": {self.statuses['ok']:,} valid{''.join(faults)}"
        if n_checked := self._crcs[True] + self._crcs[False]:
            text += f"; {self._crcs[True]:,} of {n_checked:,} CRCs right"
        if self._n_newer:
            text += f"; {self._n_newer:,} not decoded (802.11n or later)"
        text += "".join(f"; {n:,} more {reason}" for reason, n in unlisted.items())
        if self._valid.items:
            snr_db, cfo, cfo_hz, n_paths = np.median(self._valid.items, axis=0)
            in_hz = f" ({cfo_hz:+,.0f} Hz)" if samp_rate else ""
            text += (
                f".\nMedians: SNR {snr_db:.1f} dB, carrier offset {cfo:+.4f} carriers{in_hz}, "
                f"{n_paths:g} path{'s' * (n_paths != 1).item()}"
            )
        return text + "."

    @property
    def is_success(self) -> bool:
        """Some frame had a right CRC or, where none was checked, a valid estimate."""
        return bool(self._crcs[True] or (self.statuses["ok"] and not self._crcs[False]))

    @property
    def no_crc_was_right(self) -> bool:
        return bool(self._crcs[False]) and not self._crcs[True]
