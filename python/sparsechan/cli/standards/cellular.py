# SPDX-License-Identifier: GPL-3.0-or-later
"""--waveform lte and --waveform nr"""

from functools import partial
from typing import Any, Optional

from ... import sparsechan_python as native
from ...notation import InputError
from ...views.table import Column
from ..tuning import Tuning
from .standard import Standard

_LEAST_RATE_FOR_30_KHZ = 7.68e6


def _receiver(block: Any, opt: Any, tuning: Tuning) -> Any:
    if tuning.bandwidth:
        raise InputError("--bandwidth does not apply to a cell, which tells its own")
    return block(tuning.samp_rate, opt, tuning.freq_offset, antennas=tuning.antennas)


def _searched_for_lte(tuning: Tuning, max_cfo: Optional[float]) -> str:
    usual = "100 ppm of the centre frequency (270 kHz if the recording states none)"
    reach = f"{min(15 * max_cfo, 380):g} kHz" if max_cfo else usual
    return (
        "the synchronisation signals and the MIB of all 504 LTE cells, FDD and TDD, with either "
        f"prefix, on a carrier whose centre is at {tuning.freq_offset / 1e3:+g} kHz, within {reach}"
    )


def _searched_for_nr(tuning: Tuning, max_cfo: Optional[float]) -> str:
    rate = tuning.samp_rate or 0
    spacings = "15 kHz (30 kHz needs 7.68 Msamples/s)"
    if rate >= _LEAST_RATE_FOR_30_KHZ:
        spacings = "15 and 30 kHz"
    return (
        f"a whole synchronisation block, with its MIB, of all 1,008 NR cells at {spacings}, "
        f"anywhere in the recording's {rate / 1e6:g} MHz. Weaker blocks are found at --freq-offset"
    )


_MIB_COLUMNS = {"frame_number": Column("frame", 5, "d"), "crc_ok": Column("MIB", 3)}

LTE = Standard(
    help="every cell of an LTE carrier",
    default_rate=None,
    receiver=partial(_receiver, native.lte_rx),
    searched=_searched_for_lte,
    columns={
        "cell_id": Column("cell", 4, "d"),
        "duplex": Column("duplex", 6),
        "n_ports": Column("ports", 5, "d"),
        "n_rb": Column("blocks", 6, "d"),
        **_MIB_COLUMNS,
    },
)

NR = Standard(
    help="every beam of 5G NR",
    default_rate=None,
    receiver=partial(_receiver, native.nr_rx),
    searched=_searched_for_nr,
    columns={
        "cell_id": Column("cell", 4, "d"),
        "ssb_index": Column("beam", 4, "d"),
        "ssb_offset_hz": Column("block at, Hz", 12, "+.0f"),
        "spacing_hz": Column("spacing", 7, ".0f"),
        **_MIB_COLUMNS,
    },
)
