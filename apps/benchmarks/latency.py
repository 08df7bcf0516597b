# SPDX-License-Identifier: GPL-3.0-or-later
"""How much the time of a frame varies, in C++."""

from typing import Any

import numpy as np

from workloads import Workload, print_head, print_row

CASES: dict[str, dict[str, Any]] = {
    "QPSK, 20 dB": {},
    "QPSK, 5 dB": {"snr_db": 5},
    "64-QAM, 30 dB": {"order": 64, "snr_db": 30},
    "noise alone": {"snr_db": -100},
}


def main() -> None:
    print("Microseconds in frame_estimator::compute, over frames that each have their own channel.")
    print("A frame's time is the least of 5 passes, which leaves out what the system adds.\n")
    print_head("frame", "frames", "median", "99%", "longest", "99%/median")
    for fft_len, n_symbols, n_frames in ((64, 12, 2000), (1024, 14, 300)):
        for name, case in CASES.items():
            load = Workload(fft_len, n_symbols, n_frames=n_frames, **case)
            median, high, longest = np.percentile(1e6 * load.time_each_frame(), [50, 99, 100])
            print_row(f"{fft_len} x {n_symbols}, {name}", n_frames, median, high, longest,
                      high / median)
