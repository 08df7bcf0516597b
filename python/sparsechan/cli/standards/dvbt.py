# SPDX-License-Identifier: GPL-3.0-or-later
"""--waveform dvbt"""

from typing import Optional

from ... import sparsechan_python as native
from ...views.table import Column
from ..tuning import MOST_CLOCK_PPM, Tuning
from .standard import Standard

_GUARD_BAND = 0.096  # of the channel's width


def _searched(tuning: Tuning, max_cfo: Optional[float]) -> str:
    width = tuning.bandwidth or native.dvbt_rx.likely_bandwidth(tuning.samp_rate)
    reach = f"{max_cfo:g} carriers" if max_cfo else f"{_GUARD_BAND * width / 1e3:.0f} kHz"
    return (
        f"a whole frame of DVB-T (not DVB-T2) in a channel {width / 1e6:g} MHz wide, in 2K and 8K "
        f"with every guard, within {reach} of {tuning.freq_offset / 1e3:+g} kHz, with a clock "
        f"within {MOST_CLOCK_PPM} ppm"
    )


STANDARD = Standard(
    help="DVB-T in 2K or 8K",
    default_rate=64e6 / 7,
    receiver=lambda opt, tuning: native.dvbt_rx(opt=opt, **tuning._asdict()),
    searched=_searched,
    columns={
        "fft_len": Column("FFT", 4, "d"),
        "guard": Column("guard", 5),
        "modulation": Column("data", 5),
        "code_rate": Column("code", 4),
        "tps_cell_id": Column("cell", 5, "d"),
        "crc_ok": Column("TPS", 3),
    },
    bandwidths=(8e6, 7e6, 6e6, 5e6),
)
