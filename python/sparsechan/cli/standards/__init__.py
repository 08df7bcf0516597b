# SPDX-License-Identifier: GPL-3.0-or-later
"""The signals that never pause, by their names for --waveform."""

from . import cellular, dab, dvbt

STANDARDS = {
    "lte": cellular.LTE,
    "nr": cellular.NR,
    "dab": dab.STANDARD,
    "dvbt": dvbt.STANDARD,
}
