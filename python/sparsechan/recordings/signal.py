# SPDX-License-Identifier: GPL-3.0-or-later
"""One stream of complex samples, out of the channels of a recording."""

from typing import Optional

import numpy as np

from ..notation import InputError
from .recording import Recording


class Signal:
    """Two real channels are I and Q, unless `channel` chooses one, or each is `on_carrier`.

    A real signal has an imaginary part of zero.
    """

    def __init__(
        self,
        recording: Recording,
        channel: Optional[int] = None,
        swap_iq: bool = False,
        on_carrier: bool = False,
    ) -> None:
        self.recording, self.swap_iq = recording, swap_iq
        samples, count = recording.samples, recording.samples.n_channels
        self._is_pair = samples.is_real and count == 2 and channel is None and not on_carrier
        self.is_real = samples.is_real and not self._is_pair
        if channel is None and count > 1 and not self._is_pair:
            raise InputError(
                f"the recording has {count} {'real ' * self.is_real}channels: choose one with "
                f"--channel, from 0 to {count - 1}"
            )
        self._channel = channel or 0
        if not 0 <= self._channel < count:
            raise InputError(f"channel: must be from 0 to {count - 1}, not {channel}")
        if swap_iq and self.is_real:
            raise InputError("swap_iq: the samples are real, and have no I and Q")

    def of(self, rows: np.ndarray) -> np.ndarray:
        """Its part of what `recording.samples` gave."""
        if self._is_pair:
            rows = rows.view(np.complex64)
        samples = np.ascontiguousarray(rows[:, self._channel], np.complex64)
        return swapped(samples) if self.swap_iq else samples

    def read(self, start: int, count: int) -> np.ndarray:
        return self.of(self.recording.samples.read(start, count))


def swapped(samples: np.ndarray) -> np.ndarray:
    """With I and Q in each other's place."""
    result = np.empty_like(samples)
    result.real, result.imag = samples.imag, samples.real
    return result
