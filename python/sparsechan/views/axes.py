# SPDX-License-Identifier: GPL-3.0-or-later
"""The axes and units that the picture and the Qt sink share."""

import math
from typing import Any, Optional

import numpy as np

from ..logs.band import signed_carriers, within_band
from ..logs.log import Estimate

BLUE, ORANGE, GREY = "#08519c", "#e6550d", "#dddddd"
_COLOURS = [BLUE, ORANGE, *"#31a354 #756bb1 #d62728 #8c564b #e377c2 #17becf".split()]
_PREFIXES = ("n", "µ", "m", "", "k", "M", "G")


def decibels(amplitudes: np.ndarray) -> np.ndarray:
    return 20 * np.log10(np.maximum(np.abs(amplitudes), 1e-30))


def colour_of(place: int) -> str:
    """Of one among several antennas or links."""
    return _COLOURS[place % len(_COLOURS)]


def link_names(estimate: Estimate) -> dict[tuple[int, ...], str]:
    """The index in `response` of each port at each antenna that was used, and its name."""
    shape, used = estimate["response"].shape[:-1], estimate.get("antenna_used")
    return {
        link: ", ".join(f"{w} {at}" for w, at, n in zip(("antenna", "port"), link, shape) if n > 1)
        for link in np.ndindex(shape)
        if used is None or not link or used[link[0]]
    }


def used_bins(fmt: Any, estimate: Estimate) -> np.ndarray:
    """Which bins ever hold something. Elsewhere the response is only what the paths imply."""
    fft_len = estimate["response"].shape[-1]
    precisions = estimate.get("measured_precision", np.zeros(fft_len))
    used = np.reshape(precisions, (-1, fft_len)).any(axis=0)
    if fmt is None or fmt.fft_len != fft_len:
        return within_band(used)
    used |= np.any(np.reshape(fmt.sync_words, (-1, fft_len)), axis=0)
    for carriers in (*fmt.occupied_carriers, *fmt.pilot_carriers):
        used[np.array(carriers, int) + fft_len // 2] = True
    return used


def prefixed(typical: float, unit: str) -> tuple[float, str]:
    """The size and name of the unit in which `typical` reads best: (1e-06, 'µs') for 2e-5 s."""
    power = min(max(int(math.log10(max(abs(typical), 1e-30)) // 3), -3), 3)
    return 1000.0**power, _PREFIXES[power + 3] + unit


def with_prefix(value: float, unit: str, style: str = ".4g") -> str:
    size, name = prefixed(value or 1, unit)
    return f"{value / size:{style}} {name}"


def frequency_axis(fft_len: int, samp_rate: Optional[float]) -> tuple[np.ndarray, str]:
    carriers = signed_carriers(fft_len)
    if not samp_rate:
        return carriers, "carriers"
    size, unit = prefixed(samp_rate / 2, "Hz")
    return carriers * (samp_rate / fft_len / size), unit
