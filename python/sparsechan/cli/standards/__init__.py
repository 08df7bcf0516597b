# SPDX-License-Identifier: GPL-3.0-or-later
"""The signals that never pause, by their names for --waveform."""

from . import dab, dvbt

STANDARDS = {
    "dab": dab.STANDARD,
    "dvbt": dvbt.STANDARD,
}
