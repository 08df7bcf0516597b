# SPDX-License-Identifier: GPL-3.0-or-later
"""--calibration, --sender and --track: what happens to estimates before they are results."""

import argparse
import collections
from typing import Any, Optional

import numpy as np

from .. import sparsechan_python as native
from ..logs.calibration import Calibration
from ..logs.log import Estimate, is_from, sender_of
from ..notation import InputError, printable
from ..recordings.recording import Recording
from .replay import Batch

_SENDERS_NAMED = 8


class Tracking:
    def __init__(
        self,
        args: argparse.Namespace,
        recording: Recording,
        opt: Any,
        antennas: Any,
        calibration: Optional[Calibration],
    ) -> None:
        self._args, self._recording, self._unchecked = args, recording, calibration
        self._antennas, self._delay_range = antennas, opt.delay_range
        self._radios = calibration.response if calibration and args.waveform == "wifi" else None
        self._trackers = {(): native.channel_tracker(opt, antennas)} if args.track else {}
        self._others: collections.Counter[str] = collections.Counter()
        self._n_others = self._n_kept = 0

    def __call__(self, batch: Batch) -> Batch:
        if self._args.sender is not None:
            batch = self._of_sender(batch)
        if self._unchecked and (valid := [each for each in batch.estimates if each["valid"]]):
            self._check(self._unchecked, valid[0])
            self._unchecked = None
        if self._trackers:
            batch = batch._replace(estimates=list(map(self._tracked, batch.estimates)))
        return batch

    def unlisted(self) -> dict[str, int]:
        return {"from other senders": self._n_others} if self._n_others else {}

    def advice(self) -> Optional[str]:
        """For when --sender has left nothing."""
        if self._n_kept or not self._n_others:
            return None
        names = [printable(name) for name, _ in self._others.most_common(_SENDERS_NAMED) if name]
        heard = f"these were heard: {', '.join(names)}" if names else "no frame names its sender"
        return f"No frame is from {printable(self._args.sender)}; {heard}."

    def _tracked(self, estimate: Estimate) -> Estimate:
        recording = self._recording
        sample = estimate["offset"] - recording.first_index
        seconds = recording.elapsed(sample) if recording.samp_rate else None
        return self._tracker_for(estimate["response"].shape).update(estimate, seconds)

    def _tracker_for(self, shape: Any) -> Any:
        """Wi-Fi's frames differ in ports and width, and each is calibrated as in wifi_rx."""
        if self._radios is None or self._radios.shape == shape:
            return self._trackers[()]
        if shape not in self._trackers:
            n_antennas, n_ports, fft_len = shape if len(shape) == 3 else (1, 1, *shape)
            known = self._radios.reshape(n_antennas, -1, self._radios.shape[-1])
            radios = known[:, [port if port < known.shape[1] else 0 for port in range(n_ports)]]
            share = fft_len / radios.shape[-1]
            opt = native.options(
                calibration=radios if share == 1 else None,
                delay_range=self._delay_range and [share * end for end in self._delay_range],
            )
            self._trackers[shape] = native.channel_tracker(opt, self._antennas)
        return self._trackers[shape]

    def _of_sender(self, batch: Batch) -> Batch:
        def is_wanted(frame: Estimate) -> bool:
            return is_from(frame, self._args.sender)

        kept = list(filter(is_wanted, batch.estimates))
        self._n_kept += len(kept)
        self._n_others += len(batch.estimates) - len(kept)
        if not self._n_kept and len(self._others) < 1000:
            self._others.update(map(sender_of, batch.estimates))
        return batch._replace(
            estimates=kept,
            packets=list(filter(is_wanted, batch.packets)),
            cells=[each for each in batch.cells if is_wanted(each)],
        )

    def _check(self, calibration: Calibration, frame: Estimate) -> None:
        """Formats of one size differ in what only their frames tell."""
        cable = calibration.example
        rates = [float(each.get("samp_rate", 0)) for each in (cable, frame)]
        if rates[0] and rates[1] and not np.isclose(rates[0], rates[1], rtol=1e-3):
            reason = "was made at {:g} samples/s, and these frames are at {:g}".format(*rates)
        elif "crc_ok" in cable and "crc_ok" in frame and (
            ("standard" in cable) != ("standard" in frame)
        ):
            reason = f"holds frames of another format than --waveform {self._args.waveform}"
        else:
            return
        raise InputError(f"calibration: {self._args.calibration} {reason}")
