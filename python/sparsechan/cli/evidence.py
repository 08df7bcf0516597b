# SPDX-License-Identifier: GPL-3.0-or-later
"""What the samples themselves say about a run that gave nothing."""

import heapq
from typing import Optional

import numpy as np

from ..recordings.signal import Signal

_CHUNKS_KEPT = 8
_PLAUSIBLE = (1e-20, 1e12)  # magnitudes; other bytes that are read as floats lie far outside
_MOST_IMPLAUSIBLE = 0.05  # share of the values
_WRONG_SIGN_MEDIAN = 0.75  # of the magnitudes; a radio that clips so hard is no use either
_NEAR_FULL_SCALE = 0.97
_MOST_CLIPPED = 0.01  # share of the values; random bytes give three times as many
_SPECTRUM_BINS = 256
_CONTRAST = 4  # in power, between an occupied band and the noise beside it
_NOISE_QUANTILE = 0.05  # of the bins: a signal may fill nearly all
_MEDIAN_REACH = 6  # bins on each side


def loudest_excerpt(signal: Signal) -> np.ndarray:
    """The chunks of the survey that are most likely to hold frames, joined in their order."""

    def loudness(numbered: tuple[int, np.ndarray]) -> float:
        return float(np.nan_to_num(np.vdot(numbered[1], numbered[1]).real, nan=np.inf))

    chunks = enumerate(map(signal.of, signal.recording.samples.survey()))
    kept = dict(heapq.nlargest(_CHUNKS_KEPT, chunks, key=loudness))
    return np.concatenate([kept[number] for number in sorted(kept)] or [np.empty(0, "c8")])


def fault_in(samples: np.ndarray, on_carrier: bool) -> Optional[str]:
    """Why these cannot be what a radio received."""
    parts = abs(samples.view(np.float32))
    with np.errstate(invalid="ignore"):
        plausible = (parts == 0) | ((parts > _PLAUSIBLE[0]) & (parts < _PLAUSIBLE[1]))
    if (share := 1 - plausible.mean()) > _MOST_IMPLAUSIBLE:
        return (
            f"{share:.0%} of the values are NaN, infinite, or of an absurd size, so the samples "
            "are not of the type that they were read as: see --format"
        )
    if np.all(samples == samples[0]):
        return "the samples are all zero" if samples[0] == 0 else "the samples are all the same"
    if not on_carrier and any(np.all(part == part[0]) for part in (samples.real, samples.imag)):
        return (
            "only one of I and Q carries anything, so the signal is real-valued: give its carrier "
            "with --freq-offset, and its own sample rate with --bandwidth"
        )
    if parts.max() <= 1 and np.median(parts) > _WRONG_SIGN_MEDIAN:
        return (
            "most values lie at the ends of their range, as when unsigned samples (cu8, from "
            "rtl_sdr) are read as signed (ci8, from hackrf_transfer) or the reverse: see --format"
        )
    return None


def clipped_share(samples: np.ndarray) -> float:
    """Of the values that are at full scale; 0 when they are too few to matter."""
    parts = abs(samples.view(np.float32))
    share = float(np.mean(parts > _NEAR_FULL_SCALE)) if parts.max() <= 1 else 0
    return share if share > _MOST_CLIPPED else 0


def occupied_band(samples: np.ndarray, is_real: bool) -> Optional[tuple[float, float]]:
    """The edges of the band with the most power, in cycles per sample, if one stands out."""
    rows = np.nan_to_num(samples[: len(samples) // _SPECTRUM_BINS * _SPECTRUM_BINS], posinf=0)
    if not len(rows):
        return None
    spectra = np.fft.fft(rows.reshape(-1, _SPECTRUM_BINS) * np.hanning(_SPECTRUM_BINS))
    power = np.fft.fftshift(np.mean(abs(spectra) ** 2, axis=0))
    # A running median removes tones, and fills the empty carriers about a signal's centre.
    shifts = range(-_MEDIAN_REACH, _MEDIAN_REACH + 1)
    power = np.median([np.roll(power, shift) for shift in shifts], axis=0)
    threshold = max(_CONTRAST * np.quantile(power, _NOISE_QUANTILE), power.max() / _CONTRAST**3)
    occupied = power > threshold
    occupied[: _SPECTRUM_BINS // 2] &= not is_real
    runs = np.flatnonzero(np.diff(occupied, prepend=False, append=False)).reshape(-1, 2)
    if not len(runs):
        return None
    low, high = (max(runs, key=lambda run: power[run[0]:run[1]].sum()) - 0.5) / _SPECTRUM_BINS
    return low - 0.5, high - 0.5
