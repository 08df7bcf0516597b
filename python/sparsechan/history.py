# SPDX-License-Identifier: GPL-3.0-or-later
"""What summaries and pictures share: a bounded sample of a stream, and the units of their axes."""

from typing import Any, Generic, Optional, TypeVar

import numpy as np

T = TypeVar("T")


class EvenSample(Generic[T]):
    """Every n-th of all that was added, with n as small as `capacity` allows."""

    def __init__(self, capacity: int) -> None:
        self.items: list[T] = []
        self.n_added = 0
        self._capacity, self._step = capacity, 1

    def extend(self, items: list[T]) -> None:
        self.items += items[-self.n_added % self._step:: self._step]
        self.n_added += len(items)
        while len(self.items) > self._capacity:
            self.items, self._step = self.items[::2], 2 * self._step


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
    power = int(np.clip(np.log10(max(abs(typical), 1e-30)) // 3, -3, 3))
    return 1000.0**power, ["n", "µ", "m", "", "k", "M", "G"][power + 3] + unit


def frequency_axis(fft_len: int, samp_rate: Optional[float]) -> tuple[np.ndarray, str]:
    carriers = np.arange(fft_len) - fft_len // 2
    if not samp_rate:
        return carriers, "carriers"
    size, unit = prefixed(samp_rate / 2, "Hz")
    return carriers * (samp_rate / fft_len / size), unit
