# SPDX-License-Identifier: GPL-3.0-or-later
"""Files that were recorded at once, one or more antennas in each, as one recording."""

import contextlib
import dataclasses
import os
from typing import Any, Callable, Optional, Sequence, Union

import numpy as np

from ..notation import InputError
from .opening import open_recording
from .recording import Recording, seconds_between
from .samples import MAX_CHANNELS, Samples
from .signal import Signal

# In seconds. A time in a file's name is whole seconds, and the files are not opened at one instant.
_MOST_SKEW = 2


def open_side_by_side(
    names: Sequence[Union[str, os.PathLike]],
    datatype: Optional[str] = None,
    samp_rate: Optional[float] = None,
    on_carrier: bool = False,
) -> Recording:
    """The arguments are those of `open_recording` and `Signal`. The channels follow `names`."""
    if len(names) == 1:
        return open_recording(names[0], datatype, samp_rate)
    if len(names) > MAX_CHANNELS:
        raise InputError(
            f"{len(names):,} files are more than the {MAX_CHANNELS} channels of a recording: files "
            "that are named together are read as antennas, side by side"
        )
    with contextlib.ExitStack() as opened:
        signals: list[Signal] = []
        for name in names:
            part = open_recording(name, datatype, samp_rate)
            opened.callback(part.close)
            if part.samples.length is None:
                raise InputError(f"{name}: is a pipe; only files can be read side by side")
            signals.append(Signal(part, on_carrier=on_carrier))
        _refuse_mismatches(names, signals)
        parts = [signal.recording for signal in signals]
        joined = dataclasses.replace(
            next((part for part in parts if part.annotations), parts[0]),
            samples=_Columns(signals),
            samp_rate=next((part.samp_rate for part in parts if part.samp_rate), None),
            warnings=[f"{name}: {w}" for name, part in zip(names, parts) for w in part.warnings],
            files=[file for part in parts for file in part.files],
            opened=opened.pop_all(),
        )
    return joined


class _Columns(Samples):
    has_pairs = False

    def __init__(self, signals: list[Signal]) -> None:
        self._signals, self.is_real = signals, signals[0].is_real
        self.length = signals[0].recording.samples.length
        self.n_channels = sum(signal.n_antennas for signal in signals)

    def read(self, start: int, count: int) -> np.ndarray:
        rows = np.column_stack([signal.read(start, count) for signal in self._signals])
        return rows.real if self.is_real else rows


def _refuse_mismatches(names: Sequence[Any], signals: list[Signal]) -> None:
    """What a file leaves unsaid agrees with anything."""
    facts: dict[str, Callable[[Signal], Any]] = {
        "length in samples": lambda each: each.recording.samples.length,
        "sample rate": lambda each: each.recording.samp_rate,
        "kind of samples": lambda each: "real" if each.is_real else "complex",
        "frequency": lambda each: each.recording.stretch_at(0).frequency,
        "samples with a gap or a retune": lambda each: [
            stretch.start for stretch in each.recording.stretches[1:]
        ],
    }
    for later, (name, signal) in enumerate(zip(names, signals)):
        for earlier_name, earlier in zip(names[:later], signals):
            pair = f"{earlier_name} and {name}"
            if os.path.samefile(earlier.recording.files[-1], signal.recording.files[-1]):
                raise InputError(f"{pair} are the same recording: name it once")
            for fact, of in facts.items():
                if None not in (of(earlier), of(signal)) and of(earlier) != of(signal):
                    raise InputError(
                        f"{pair} cannot be antennas of one receiver: they differ in their {fact}, "
                        f"{str(of(earlier))[:60]} and {str(of(signal))[:60]}"
                    )
            first, second = (each.recording.stretch_at(0).time for each in (earlier, signal))
            if first and second and abs(skew := seconds_between(first, second)) > _MOST_SKEW:
                raise InputError(
                    f"{pair} cannot be antennas of one receiver: they begin {abs(skew):g} s apart"
                )
