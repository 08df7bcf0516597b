# SPDX-License-Identifier: GPL-3.0-or-later
"""A recording, whatever it was read from: its samples, and when and where they were taken."""

import bisect
import contextlib
import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Optional

from .samples import Samples

Time = tuple[int, float]  # as in an `rx_time` tag: whole seconds since 1970, and the fraction

_LONGEST_GAP_S = 1e10  # centuries: the counter is damaged, and the time after it unknown


class Capture(NamedTuple):
    """What the file states at one sample. What it leaves out follows from the capture before."""

    start: int
    time: Optional[Time] = None
    frequency: Optional[float] = None
    lost: int = 0  # samples that are missing before it; below 0 when their number is not known


class Annotation(NamedTuple):
    start: int
    length: Optional[int] = None  # in samples
    label: Optional[str] = None


class Stretch(NamedTuple):
    """Samples that follow each other without a gap or a retune."""

    start: int
    time: Optional[Time]
    frequency: Optional[float]
    elapsed: float  # seconds since the recording's first sample; samples, if it has no rate


def later(time: Time, seconds: float) -> Time:
    whole, fraction = divmod(time[1] + seconds, 1)
    return time[0] + int(whole), fraction


def seconds_between(first: Time, second: Time) -> float:
    return (second[0] - first[0]) + (second[1] - first[1])


@dataclass
class Recording:
    """Both lists are in order, and count from the first sample of `samples`."""

    samples: Samples
    samp_rate: Optional[float] = None
    captures: list[Capture] = field(default_factory=list)
    annotations: list[Annotation] = field(default_factory=list)
    first_index: int = 0  # what the metadata calls the first sample
    warnings: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # all that it is read from
    opened: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    def close(self) -> None:
        self.opened.close()

    @functools.cached_property
    def stretches(self) -> list[Stretch]:
        """The first starts at sample 0. Ask only once `samp_rate` is settled."""
        rate, stretches = self.samp_rate or 1, [Stretch(0, None, None, 0)]
        for capture in self.captures:
            last = stretches[-1]
            step = (capture.start - last.start + max(capture.lost, 0)) / rate
            follows = self.samp_rate and capture.lost >= 0 and step < _LONGEST_GAP_S
            expected = later(last.time, step) if last.time and follows else None
            time = capture.time or expected
            jump = seconds_between(expected, time) if expected and time else 0
            frequency = last.frequency if capture.frequency is None else capture.frequency
            stretch = Stretch(capture.start, time, frequency, last.elapsed + max(step + jump, 0))
            clock_differs = abs(jump) * rate >= 0.5 or (time and not expected)
            if capture.start == last.start:
                stretches[-1] = stretch
            elif capture.lost or clock_differs or frequency != last.frequency:
                stretches.append(stretch)
        return stretches

    @functools.cached_property
    def _starts(self) -> list[int]:
        return [stretch.start for stretch in self.stretches]

    def stretch_at(self, sample: int) -> Stretch:
        return self.stretches[max(bisect.bisect_right(self._starts, sample) - 1, 0)]

    def next_break(self, sample: int) -> Optional[int]:
        """Where the stretch after that of `sample` starts."""
        passed = bisect.bisect_right(self._starts, sample)
        return self._starts[passed] if passed < len(self._starts) else None

    def time_at(self, sample: int) -> Optional[Time]:
        stretch = self.stretch_at(sample)
        if stretch.time is None or self.samp_rate is None:
            return None
        return later(stretch.time, (sample - stretch.start) / self.samp_rate)

    def tags_at(self, sample: int, freq_offset: float = 0) -> dict[str, Any]:
        """Those of `rx_time`, `rx_rate` and `rx_freq` that are known."""
        tags: dict[str, Any] = {}
        if time := self.time_at(sample):
            tags["rx_time"] = time
        if self.samp_rate:
            tags["rx_rate"] = self.samp_rate
        if (frequency := self.stretch_at(sample).frequency) is not None:
            tags["rx_freq"] = frequency + freq_offset
        return tags

    def elapsed(self, sample: int) -> float:
        """Seconds since the first sample, gaps included. With no sample rate, samples."""
        stretch = self.stretch_at(sample)
        return stretch.elapsed + (sample - stretch.start) / (self.samp_rate or 1)
