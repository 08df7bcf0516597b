# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether sound with sync words has a time scale that frame_sync cannot follow."""

import contextlib
import statistics
from typing import Any

from ..recordings.signal import Signal
from .replay import Replay
from .tuning import MOST_CLOCK_PPM

_FRAMES_HEARD = 5
_MOST_SAMPLES = 1 << 24  # to look through for them


def is_stretched(signal: Signal, receiver: Any) -> bool:
    """By the first frames that this `layout_rx` finds in a file. A pipe cannot be read twice."""
    if signal.recording.samples.length is None:
        return False
    scales: list[float] = []
    batches = Replay.of_receiver(signal, receiver, is_continuous=True).batches()
    with contextlib.closing(batches):
        for batch in batches:
            scales += [abs(each["sfo_ppm"]) for each in batch.estimates if each["valid"]]
            if len(scales) >= _FRAMES_HEARD or batch.position > _MOST_SAMPLES:
                break
    return bool(scales) and statistics.median(scales[:_FRAMES_HEARD]) > MOST_CLOCK_PPM
