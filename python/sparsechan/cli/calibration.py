# SPDX-License-Identifier: GPL-3.0-or-later
"""--calibration: whether the log suits the frames that are received."""

import argparse
from typing import Optional

import numpy as np

from ..logs.calibration import calibration_of
from ..logs.log import Estimate
from ..notation import InputError

_RATE_TOLERANCE = 1e-3  # more than two clocks differ by


class CalibrationOption:
    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self.response: Optional[np.ndarray] = None
        self._unchecked: Optional[Estimate] = None  # one of the log's frames
        if args.calibration is not None:
            self.response, self._unchecked = calibration_of(args.calibration)

    def check(self, estimates: list[Estimate]) -> None:
        """Formats of one size differ in what only their frames tell. The first valid one serves."""
        cable = self._unchecked
        if cable is None or not (frame := next((e for e in estimates if e["valid"]), None)):
            return
        self._unchecked = None
        rates = [float(each.get("samp_rate", 0)) for each in (cable, frame)]
        if rates[0] and rates[1] and not np.isclose(rates[0], rates[1], rtol=_RATE_TOLERANCE):
            reason = "was made at {:g} samples/s, and these frames are at {:g}".format(*rates)
        elif "crc_ok" in cable and "crc_ok" in frame and (
            ("standard" in cable) != ("standard" in frame)
        ):
            reason = f"holds frames of another format than --waveform {self._args.waveform}"
        else:
            return
        raise InputError(f"calibration: {self._args.calibration} {reason}")
