# SPDX-License-Identifier: GPL-3.0-or-later
"""The axes and units that the picture and the Qt sink share."""

import math
from typing import Any, Optional

import numpy as np

_PREFIXES = ("n", "µ", "m", "", "k", "M", "G")


def decibels(amplitudes: np.ndarray) -> np.ndarray:
    return 20 * np.log10(np.maximum(np.abs(amplitudes), 1e-30))


def used_bins(fmt: Any) -> np.ndarray:
    """Which bins ever hold something. Elsewhere the response is only what the paths imply."""
    used = np.any(np.reshape(fmt.sync_words, (-1, fmt.fft_len)), axis=0)
    for carriers in (*fmt.occupied_carriers, *fmt.pilot_carriers):
        used[np.array(carriers, int) + fmt.fft_len // 2] = True
    return used


def prefixed(typical: float, unit: str) -> tuple[float, str]:
    """The size and name of the unit in which `typical` reads best: (1e-06, 'µs') for 2e-5 s."""
    power = min(max(int(math.log10(max(abs(typical), 1e-30)) // 3), -3), 3)
    return 1000.0**power, _PREFIXES[power + 3] + unit


def with_prefix(value: float, unit: str, style: str = ".4g") -> str:
    size, name = prefixed(value or 1, unit)
    return f"{value / size:{style}} {name}"


def frequency_axis(fft_len: int, samp_rate: Optional[float]) -> tuple[np.ndarray, str]:
    carriers = np.arange(fft_len) - fft_len // 2
    if not samp_rate:
        return carriers, "carriers"
    size, unit = prefixed(samp_rate / 2, "Hz")
    return carriers * (samp_rate / fft_len / size), unit
