# SPDX-License-Identifier: GPL-3.0-or-later
"""--waveform dab"""

from typing import Optional

from ... import sparsechan_python as native
from ...views.table import Column
from ..tuning import MOST_CLOCK_PPM, Tuning
from .standard import Standard

_GUARD_BAND = 256  # carriers, which are 1 kHz apart


def _searched(tuning: Tuning, max_cfo: Optional[float]) -> str:
    return (
        f"a whole 96 ms frame of DAB in mode I, within {max_cfo or _GUARD_BAND:g} kHz of "
        f"{tuning.freq_offset / 1e3:+g} kHz, with a clock within {MOST_CLOCK_PPM} ppm"
    )


STANDARD = Standard(
    help="DAB and DAB+ in mode I",
    default_rate=2.048e6,
    receiver=lambda opt, tuning: native.dab_rx(opt=opt, **tuning._asdict()),
    searched=_searched,
    columns={"ensemble_id": Column("ensemble", 8, "04X"), "crc_ok": Column("FIC", 3)},
)
