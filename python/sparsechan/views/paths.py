# SPDX-License-Identifier: GPL-3.0-or-later
"""What the picture and the Qt sink make of the paths of many frames."""

import itertools
from typing import NamedTuple, Optional, Sequence

import numpy as np

from ..logs.log import Estimate, sender_of
from .axes import decibels

RANGE_DB = 40  # of the colours, and of the delay profile
_FIRST_PATH_DB = 10  # a weaker one may be a filter's skirt, and comes and goes
_SETTLING_FRAMES = 64  # in a track's first ones, a path that moves may still be listed as still
_OVERSAMPLING = 4  # of the delay profile


def name_of(estimate: Estimate) -> str:
    """Frames of one name are drawn together."""
    kind = f" ({estimate['standard']})" if "standard" in estimate else ""
    name = sender_of(estimate) or f"unnamed{kind}"
    if "channel_offset" not in estimate:
        return name
    width, offset = estimate["samp_rate"] / 1e6, estimate["channel_offset"] / 1e6
    return f"{name} ({width:g} MHz wide, at {offset:+g})"


def path_sizes(gains: np.ndarray) -> np.ndarray:
    """The rms of each path's gains over the antennas and ports."""
    sizes = np.abs(gains)
    return sizes if sizes.ndim == 1 else np.sqrt(np.mean(sizes**2, axis=(0, 1)))


def first_delay(delays: np.ndarray, levels: np.ndarray) -> float:
    return delays[np.argmax(levels >= levels.max() - _FIRST_PATH_DB)] if len(delays) else 0.0


def dopplers_of(estimate: Estimate) -> Optional[np.ndarray]:
    return estimate.get("doppler_hz", estimate.get("doppler"))


class FrameDigest(NamedTuple):
    """The little that is kept of each of many frames."""

    time: float
    track: int  # frames of one track share their delays' origin
    delays: np.ndarray
    levels: np.ndarray
    first: float
    frames_tracked: int
    dopplers: Optional[np.ndarray]
    angles: Optional[np.ndarray]
    delay_spread: float
    cfo: float
    cfo_std: float
    snr_db: float
    antenna_snr_db: np.ndarray  # NaN for an antenna that was not used

    @classmethod
    def of(cls, estimate: Estimate, time: float, track: int) -> "FrameDigest":
        delays, levels = estimate["delays"], decibels(path_sizes(estimate["gains"]))
        angles = estimate.get("angles")
        snrs = estimate.get("antenna_snr_db", [estimate["snr_db"]])
        return cls(
            time,
            track,
            delays,
            levels,
            first_delay(delays, levels),
            estimate.get("frames_tracked", 0),
            dopplers_of(estimate),
            angles if angles is not None and len(angles) else None,
            estimate.get("delay_spread", 0),
            estimate["cfo"],
            estimate["cfo_std"],
            estimate["snr_db"],
            np.where(estimate.get("antenna_used", True), snrs, np.nan),
        )


class TrackCounter:
    """Numbers one sender's tracks. A frame that was not tracked is a track by itself."""

    def __init__(self) -> None:
        self._number = self._n_frames = 0

    def __call__(self, estimate: Estimate) -> int:
        n_frames = estimate.get("frames_tracked", 0)
        self._number += n_frames <= self._n_frames
        self._n_frames = n_frames
        return self._number


class PathCloud:
    """The paths of some frames side by side, with delays from each track's first path."""

    def __init__(self, digests: Sequence[FrameDigest]) -> None:
        self.origins = {}
        for track, frames in itertools.groupby(digests, lambda each: each.track):
            firsts = sorted(each.first for each in frames)
            self.origins[track] = firsts[len(firsts) // 2]
        self.lags = np.concatenate([each.delays - self.origins[each.track] for each in digests])
        self.levels = np.concatenate([each.levels for each in digests])
        counts = [len(each.delays) for each in digests]
        self.times = np.repeat([each.time for each in digests], counts)
        self.top = self.levels.max() if len(self.levels) else 0.0
        self.delay_spread = float(np.median([each.delay_spread for each in digests]))
        self.dopplers, self.angles = (_column(digests, key) for key in ("dopplers", "angles"))
        ages = np.repeat([each.frames_tracked for each in digests], counts)
        if self.dopplers is not None and ages.max(initial=0) > 2 * _SETTLING_FRAMES:
            self.dopplers[ages < _SETTLING_FRAMES] = np.nan

    @property
    def angle_reach(self) -> int:
        """In degrees. Only a plane of antennas tells front from back."""
        return 90 if self.angles is None or np.nanmax(abs(self.angles), initial=0) <= 90 else 180

    def origin(self, digest: FrameDigest) -> float:
        return self.origins.get(digest.track, digest.first)


def _column(digests: Sequence[FrameDigest], key: str) -> Optional[np.ndarray]:
    """NaN for the paths of a frame that lacks it; None if all do."""
    parts = [(getattr(each, key), len(each.delays)) for each in digests]
    if all(part is None for part, _ in parts):
        return None
    return np.concatenate([np.full(n, np.nan) if part is None else part for part, n in parts])


def delay_profile(response: np.ndarray, used: np.ndarray, origin: float) -> np.ndarray:
    """Power at `profile_lags` after `origin`. A lone path peaks at its own power."""
    first, last = np.flatnonzero(used)[[0, -1]]
    taper = np.zeros(len(used))
    taper[first:last + 1] = np.hanning(last - first + 3)[1:-1]
    taper = taper * np.exp(2j * np.pi * np.arange(len(used)) * origin / len(used)) / taper.sum()
    rows = np.reshape(response * taper, (-1, len(used)))
    taps = np.fft.ifft(rows, _OVERSAMPLING * len(used), norm="forward")
    return np.fft.fftshift(np.mean(abs(taps) ** 2, axis=0))


def profile_lags(fft_len: int) -> np.ndarray:
    return np.fft.fftshift(np.fft.fftfreq(_OVERSAMPLING * fft_len, 1 / fft_len))
