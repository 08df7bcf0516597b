# SPDX-License-Identifier: GPL-3.0-or-later
"""The options that say which channels are antennas, and where these stand."""

import argparse
from typing import Any, Optional

from ..notation import InputError, to_complex, to_integer, to_real
from ..sparsechan_python import antenna_array


def to_channels(text: Optional[str]) -> Optional[list[int]]:
    return None if text is None else [to_integer(each, "--channel") for each in text.split(",")]


def to_antennas(args: argparse.Namespace, count: int) -> Any:
    """The array of a signal with so many antennas."""
    if args.positions is None:
        return antenna_array(count)
    places = args.positions.split(",")
    if len(places) != count:
        raise InputError(f"--positions: has {len(places)} places for {count} channel(s)")
    return antenna_array(
        [[to_real(each, "--positions") for each in place.split(":")] for place in places],
        args.gains and [to_complex(each, "--gains") for each in args.gains.split(",")],
    )
