# SPDX-License-Identifier: GPL-3.0-or-later
"""The equalizer beside ofdm_chanest_vcvc + ofdm_frame_equalizer_vcvc, on real kinds of channel."""

from typing import Any

import numpy as np
from gnuradio import digital, sparsechan

from channels import CHANNELS
from workloads import Workload, print_head, print_row

SAMPLES, ROUNDS = 6_000_000, 5


def stock_pair(load: Workload) -> tuple[Any, Any]:
    fmt, n_data = load.fmt, load.n_symbols - 2
    # These have slicers of their own, unlike a constellation made from the same points.
    points = digital.constellation_qpsk() if load.order == 4 else digital.constellation_16qam()
    feedback = digital.ofdm_equalizer_simpledfe(
        load.fft_len, points.base(), fmt.occupied_carriers, fmt.pilot_carriers, fmt.pilot_symbols
    )
    return (
        digital.ofdm_chanest_vcvc(*fmt.sync_words, n_data),
        digital.ofdm_frame_equalizer_vcvc(feedback.base(), fmt.cp_len[0], "", False, n_data),
    )


def one_round(load: Workload) -> list[float]:
    """CPU seconds a frame, less those of a flowgraph of only the source and the sink."""
    chains = ((), stock_pair(load), (sparsechan.equalizer(load.fmt),))
    n_frames = SAMPLES // load.samples
    bare, *timings = (load.time_blocks(load.into_sink(*chain), n_frames) for chain in chains)
    return [timing - bare for timing in timings]


def main() -> None:
    print(f"CPU microseconds a frame; the blocks' are the median of {ROUNDS}, with estimates read.")
    print("AVX2 limits our kernels, not VOLK's or FFTW's. The last column is for C++.\n")
    print_head("Channel", "Stock", "Equalizer", "Times stock", "NumPy", "C++", "C++, AVX2",
               "99% / median")
    ratios = []
    for name, case in CHANNELS.items():
        load = Workload(**case, n_frames=100 if "fft_len" in case else 1000)
        stock, ours = 1e6 * np.median([one_round(load) for _ in range(ROUNDS)], axis=0)
        best, avx2 = (1e6 * load.time_each_frame(target) for target in ("best", "avx2"))
        ratios.append(stock / ours)
        print_row(name, stock, ours, ratios[-1], 1e6 * load.time_function(), best.mean(),
                  avx2.mean(), np.percentile(best, 99) / np.median(best))
    mean = np.exp(np.mean(np.log(ratios)))
    print(f"\nTimes stock: {mean:.2f} as a geometric mean, and {min(ratios):.2f} at worst.")
