# SPDX-License-Identifier: GPL-3.0-or-later
"""The fields of the OFDM Receiver in Companion, which start as () like the stock block's."""

from typing import Any

from .sparsechan_python import frame_format


def _is_blank(field: Any) -> bool:
    return field is None or (hasattr(field, "__len__") and len(field) == 0)


def carriers(occupied_carriers: Any, pilot_carriers: Any, pilot_symbols: Any) -> dict[str, Any]:
    """Arguments for `ofdm_rx`. Blank pilots are the default ones only beside default carriers."""
    all_default = _is_blank(occupied_carriers) and _is_blank(pilot_carriers)
    return {
        "occupied_carriers": None if _is_blank(occupied_carriers) else occupied_carriers,
        "pilot_carriers": None if all_default else pilot_carriers,
        "pilot_symbols": None if _is_blank(pilot_symbols) else pilot_symbols,
    }


def sync_words(first: Any, second: Any) -> dict[str, Any]:
    """Arguments for `ofdm_rx`. A blank second word is the default one only beside a blank first."""
    return {
        "sync_word1": None if _is_blank(first) else first,
        "sync_word2": None if _is_blank(first) and _is_blank(second) else second,
    }


def carriers_fit(fft_len: int, *fields: Any) -> bool:
    try:
        frame_format(fft_len, 0, sync_words=(), **carriers(*fields))
    except (TypeError, ValueError):
        return False
    return True


def word_fits(fft_len: int, word: Any) -> bool:
    return _is_blank(word) or (len(word) == fft_len and any(word))
