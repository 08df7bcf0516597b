# SPDX-License-Identifier: GPL-3.0-or-later
"""Where the signal lies in the recording."""

from typing import Any, NamedTuple, Optional

# How far the receivers follow a sample clock, and layout_rx the time scale of sound.
MOST_CLOCK_PPM, MOST_SOUND_PPM = 150, 2000


class Tuning(NamedTuple):
    """The receivers' arguments of these names."""

    samp_rate: Optional[float] = None
    freq_offset: float = 0
    bandwidth: Optional[float] = None
    real_valued: bool = False
    antennas: Any = 1

    @property
    def own_rate(self) -> Optional[float]:
        return self.bandwidth or self.samp_rate

    @property
    def ratio(self) -> float:
        """Samples of the recording for each of the format's."""
        return self.samp_rate / self.bandwidth if self.samp_rate and self.bandwidth else 1
