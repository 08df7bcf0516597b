# SPDX-License-Identifier: GPL-3.0-or-later
"""A stream of complex samples for each antenna, out of the channels of a recording."""

from typing import Sequence, Union

import numpy as np

from ..notation import InputError
from ..sparsechan_python import max_antennas
from .recording import Recording

Channels = Union[None, int, Sequence[int]]


class Signal:
    """Each channel is an antenna, unless `channel` chooses some.

    But two real channels are I and Q, unless they are chosen, or each is `on_carrier`. A real
    signal has an imaginary part of zero.
    """

    def __init__(
        self,
        recording: Recording,
        channel: Channels = None,
        swap_iq: bool = False,
        on_carrier: bool = False,
    ) -> None:
        self.recording, self.swap_iq = recording, swap_iq
        samples, count = recording.samples, recording.samples.n_channels
        may_be_pair = samples.is_real and samples.has_pairs and count == 2
        self._is_pair = may_be_pair and channel is None and not on_carrier
        self.is_real = samples.is_real and not self._is_pair
        every = range(1 if self._is_pair else count)
        self._channels = np.ravel(every if channel is None else channel).tolist()
        self.n_antennas = len(self._channels)
        if not self._channels or not all(type(n) is int and n in every for n in self._channels):
            raise InputError(f"channel: must be from 0 to {count - 1}, not {channel}")
        if len(set(self._channels)) < self.n_antennas:
            raise InputError(f"channel: {channel} has one of them twice")
        if self.n_antennas > max_antennas:
            raise InputError(
                f"{self.n_antennas} channels are more than the {max_antennas} antennas of a "
                "receiver: choose some with --channel, such as 0,1,2,3"
            )
        if swap_iq and self.is_real:
            raise InputError("swap_iq: the samples are real, and have no I and Q")

    def of(self, rows: np.ndarray) -> np.ndarray:
        """Its part of what `recording.samples` gave. Several antennas are a second axis."""
        if self._is_pair:
            rows = rows.view(np.complex64)
        chosen = rows.take(self._channels, 1) if self.n_antennas > 1 else rows[:, self._channels[0]]
        samples = np.ascontiguousarray(chosen, np.complex64)
        return swapped(samples) if self.swap_iq else samples

    def read(self, start: int, count: int) -> np.ndarray:
        return self.of(self.recording.samples.read(start, count))


def by_antenna(samples: np.ndarray) -> np.ndarray:
    """What `Signal` gave, with a row for each antenna, even if there is only one."""
    return np.ascontiguousarray(np.atleast_2d(samples.T))


def swapped(samples: np.ndarray) -> np.ndarray:
    """With I and Q in each other's place."""
    result = np.empty_like(samples)
    result.real, result.imag = samples.imag, samples.real
    return result
