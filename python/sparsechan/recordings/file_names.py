# SPDX-License-Identifier: GPL-3.0-or-later
"""What SDR programs write into the name of a recording."""

import re
from datetime import datetime, timezone
from typing import NamedTuple, Optional

from ..notation import InputError, to_hertz
from .recording import Time

_NUMBER = r"(?<![^\W_])(?<!\d\.)\d+(?:\.\d+)?"
_GQRX = r"gqrx_\d{8}_\d{6}_(?P<frequency>\d+)_(?P<rate>\d+)_fc"
_RTL_433 = rf"_(?P<frequency>{_NUMBER}m)_(?P<rate>{_NUMBER}k)\.\w+$"
_RATE = rf"({_NUMBER}[km]?)sps"
_FREQUENCY = rf"({_NUMBER}[kmg]?hz)"
_DATES = {  # pattern: its strptime format, and whether it is in UTC
    r"(?<=gqrx_)\d{8}_\d{6}": ("%Y%m%d_%H%M%S", True),
    r"\d{8}_\d{6}(?=z)": ("%Y%m%d_%H%M%S", True),  # HDSDR, SDR#, SDRuno and hackrf_transfer
    r"(?<=hz_)\d\d-\d\d-\d\d_\d\d-\d\d-\d{4}": ("%H-%M-%S_%d-%m-%Y", False),  # SDR++
}


class Named(NamedTuple):
    datatype: Optional[str] = None
    samp_rate: Optional[float] = None
    frequency: Optional[float] = None
    time: Optional[Time] = None
    time_is_local: bool = False  # and was taken to be of this machine's zone


def read_name(name: str) -> Named:
    name = name.lower()
    time, is_local = _time(name)
    if both := re.search(_GQRX, name) or re.search(_RTL_433, name):
        datatype = "cf32" if both[0].startswith("gqrx") else None
        return Named(datatype, _hertz(both["rate"]), _hertz(both["frequency"]), time)
    rates = re.findall(_RATE, name)
    # In a name that a person chose, such as lte_20MHz, the number is as often a bandwidth.
    frequencies = re.findall(_FREQUENCY, name) if time else []
    rate, frequency = (_hertz(one[0]) if len(one) == 1 else None for one in (rates, frequencies))
    return Named(None, rate, frequency, time, is_local)


def _hertz(text: str) -> Optional[float]:
    try:
        return to_hertz(text, "") or None
    except InputError:
        return None


def _time(name: str) -> tuple[Optional[Time], bool]:
    for pattern, (style, is_utc) in _DATES.items():
        if found := re.search(pattern, name):
            try:
                moment = datetime.strptime(found[0], style)
            except ValueError:  # digits, but no date
                continue
            if moment.year > 1970:
                seconds = moment.replace(tzinfo=timezone.utc if is_utc else None).timestamp()
                return (int(seconds), 0.0), not is_utc
    return None, False
