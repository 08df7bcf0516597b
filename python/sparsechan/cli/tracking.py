# SPDX-License-Identifier: GPL-3.0-or-later
"""--track: estimates through the tracker."""

from typing import Any, Optional

import numpy as np

from .. import sparsechan_python as native
from ..logs.log import Estimate
from ..recordings.recording import Recording
from .replay import Batch


class Tracking:
    def __init__(
        self, recording: Recording, opt: Any, antennas: Any, wifi_calibration: Optional[np.ndarray]
    ) -> None:
        self._recording, self._radios = recording, wifi_calibration
        self._antennas, self._delay_range = antennas, opt.delay_range
        self._trackers = {(): native.channel_tracker(opt, antennas)}

    def __call__(self, batch: Batch) -> Batch:
        return batch._replace(estimates=list(map(self._tracked, batch.estimates)))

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
