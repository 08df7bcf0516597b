# SPDX-License-Identifier: GPL-3.0-or-later
"""The carriers on which a response was measured."""

from typing import Sequence

import numpy as np

from .log import Estimate

_FRAMES_COMPARED = 32
_PATHS_AT_ONCE = 64  # bounds the memory, as a prior on the sample grid may list thousands
# Of float32, as shares of the gains: in a response, and for each sample of a path's delay.
_ROUNDING, _ROUNDING_PER_SAMPLE = 1e-4, 1e-6


def signed_carriers(fft_len: int) -> np.ndarray:
    return np.arange(fft_len) - fft_len // 2


def within_band(is_used: np.ndarray) -> np.ndarray:
    """The bins from the first used one to the last; all of them, if none is."""
    if not is_used.any():
        return ~is_used
    return np.maximum.accumulate(is_used) & np.maximum.accumulate(is_used[::-1])[::-1]


def logged_band(frames: Sequence[Estimate]) -> np.ndarray:
    """Beyond the measured carriers, a response is exactly that of its listed paths, or zero."""
    fft_len = frames[0]["response"].shape[-1]
    turns, is_measured = signed_carriers(fft_len) / fft_len, np.zeros(fft_len, bool)
    for frame in frames[:_FRAMES_COMPARED]:
        delays, gains = frame["delays"].astype(float), frame["gains"].astype(complex)
        rest = frame["response"].astype(complex)
        for first in range(0, len(delays), _PATHS_AT_ONCE):
            some = slice(first, first + _PATHS_AT_ONCE)
            rest -= gains[..., some] @ np.exp(-2j * np.pi * np.outer(delays[some] % fft_len, turns))
        share = _ROUNDING + _ROUNDING_PER_SAMPLE * abs(delays).max(initial=0)
        differs = (abs(rest) > share * abs(gains).sum()) & (frame["response"] != 0)
        is_measured |= differs.reshape(-1, fft_len).any(axis=0)
    return within_band(is_measured)
