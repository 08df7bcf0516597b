# SPDX-License-Identifier: GPL-3.0-or-later
"""The samples that the tests of recordings store, and how they read them back."""

import numpy as np
from gnuradio.sparsechan.recordings.signal import Signal

PARTS = np.random.default_rng(0).uniform(-0.9, 0.9, 400)
SAMPLES = PARTS.view(complex)
DATA = SAMPLES.astype("<c8").tobytes()


def contents(recording, **choices):
    return np.concatenate(list(map(Signal(recording, **choices).of, recording.samples.chunks())))
