# SPDX-License-Identifier: GPL-3.0-or-later
"""The symbols of the frames that a recording's annotations mark."""

import collections
import functools
import math
from typing import Any, Callable, Iterator

import numpy as np
import pmt

from ..layout import Layout
from ..notation import InputError
from ..recordings.pieces import Piece
from ..recordings.signal import Signal, by_antenna
from ..sparsechan_python import burst_tuner
from .tuning import Tuning

_FILTER_REACH = 128  # samples at the format's rate, on each side of a frame
_ALIGNMENT = 1e-3  # of a sample, between a frame's start and the resampler's grid

_Reader = Callable[[int, int], np.ndarray]


def annotated_frames(signal: Signal, layout: Layout, tuning: Tuning) -> Iterator[Piece]:
    """The FFT windows of each annotation. What cannot be a frame adds to the warnings."""
    if tuning.freq_offset or tuning.ratio != 1:
        return _frames(signal, layout, tuning, _TunedReader(signal, layout.format, tuning))
    return _frames(signal, layout, tuning, signal.read)


class _TunedReader:
    """Like `Signal.read`, but at the format's rate, and always with an axis of antennas."""

    def __init__(self, signal: Signal, fmt: Any, tuning: Tuning) -> None:
        self._signal, self._ratio = signal, tuning.ratio
        self._tuner = burst_tuner(
            fmt, tuning.samp_rate, tuning.freq_offset, tuning.bandwidth, tuning.real_valued
        )
        self._cycles_per_sample = tuning.freq_offset / (tuning.samp_rate or 1)
        # The frame must start on a sample at both rates, so the run-up is chosen to suit.
        leads = math.ceil(_FILTER_REACH * self._ratio) + np.arange(round(1 / _ALIGNMENT))
        misses = abs(leads / self._ratio - np.round(leads / self._ratio))
        self._lead = int(leads[np.maximum(misses, _ALIGNMENT).argmin()])

    def __call__(self, start: int, count: int) -> np.ndarray:
        first, end = start - self._lead, start + math.ceil((count + _FILTER_REACH) * self._ratio)
        samples = self._signal.read(max(first, 0), end - max(first, 0))
        padded = np.pad(by_antenna(samples), ((0, 0), (max(-first, 0), 0)))
        tuned = np.column_stack([self._tuner.tune(each) for each in padded])
        # One oscillator runs through the whole recording, as in the receivers.
        turn = np.exp(-2j * np.pi * (first * self._cycles_per_sample % 1))
        return tuned[round(self._lead / self._ratio):][:count] * np.complex64(turn)


def _frames(signal: Signal, layout: Layout, tuning: Tuning, read: _Reader) -> Iterator[Piece]:
    recording, ratio = signal.recording, tuning.ratio
    fft_len, prefixes = layout.format.fft_len, np.array(layout.format.cp_len)
    cycle_ends = np.cumsum(prefixes + fft_len)

    @functools.lru_cache(maxsize=1024)
    def symbols_in(n_samples: int) -> int:
        cycles, rest = divmod(n_samples, int(cycle_ends[-1]))
        return cycles * len(prefixes) + int(np.searchsorted(cycle_ends, rest, "right"))

    def at_own_rate(n_samples: int) -> int:
        """A count at another rate has been rounded, perhaps down."""
        return n_samples if ratio == 1 else int((n_samples + 1) / ratio)

    most = layout.format.max_symbols
    starts = np.cumsum(np.resize(prefixes, most) + fft_len) - fft_len
    skipped: collections.Counter[str] = collections.Counter()
    for start, length, label in recording.annotations:
        n_symbols = layout.frame_len if length is None else symbols_in(at_own_rate(length))
        if n_symbols is None:
            raise InputError(
                f"the annotation at sample {start + recording.first_index} has no "
                "core:sample_count: give --frame-len, or frame_len in the layout"
            )
        if n_symbols == 0:
            skipped["shorter than one symbol"] += 1
            continue
        if not 0 <= start < (recording.samples.length or 0):
            skipped["outside the recording"] += 1
            continue
        # The estimator needs only the tag to say that a frame is too long.
        wanted = int(starts[n_symbols - 1 if n_symbols <= most else 0]) + fft_len
        if gap := recording.next_break(start):
            wanted = min(wanted, at_own_rate(gap - start))
        samples = read(start, wanted)
        if not symbols_in(len(samples)):
            skipped["cut off within a symbol by a gap or the recording's end"] += 1
            continue
        shape = (len(samples) - fft_len + 1, signal.n_antennas, fft_len)
        strides = (samples.strides[0], samples.itemsize, samples.strides[0])
        windows: np.ndarray = np.ndarray(shape, samples.dtype, samples, 0, strides)
        tags = {"frame_len": pmt.from_long(n_symbols), "sample_offset": pmt.from_uint64(start)}
        if label:
            tags["label"] = pmt.intern(label)
        end = start + round(len(samples) * ratio)
        yield Piece(windows[starts[: symbols_in(len(samples))]], tags, end)
    recording.warnings += [f"passed over {n} annotation(s) {why}" for why, n in skipped.items()]
