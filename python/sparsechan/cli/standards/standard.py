# SPDX-License-Identifier: GPL-3.0-or-later
"""What the command must know of a standard."""

from typing import Any, Callable, NamedTuple, Optional

from ...views.table import Column
from ..tuning import Tuning


class Standard(NamedTuple):
    help: str  # a few words for --help
    # Taken when the recording states none. None: it must be given.
    default_rate: Optional[float]
    # From the options and the tuning, whose samp_rate is known. The recording's centre frequency
    # reaches the block as an rx_freq tag.
    receiver: Callable[[Any, Tuning], Any]
    # Ends "this run looked for ...", given the tuning and --max-cfo.
    searched: Callable[[Tuning, Optional[float]], str]
    # The table's own columns, by the estimate's keys.
    columns: dict[str, Column]
    # Values of --bandwidth that are tried when nothing is found.
    bandwidths: tuple[float, ...] = ()
