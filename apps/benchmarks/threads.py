# SPDX-License-Identifier: GPL-3.0-or-later
"""What a second thread gains, in the blocks and in a NumPy batch."""

import time
from typing import Any, Iterable

import numpy as np
from gnuradio import sparsechan

from workloads import Workload, print_head, print_row

SECONDS, ROUNDS = 0.5, 5


def wall_times(load: Workload, n_frames: int, threads: int) -> list[float]:
    load.options = {"threads": threads}

    def estimator(graph: Any, source: Any) -> Iterable[Any]:
        graph.connect(source, sparsechan.estimator(load.fmt, load.opt))
        return ()

    equalizer = load.into_sink(sparsechan.equalizer(load.fmt, load.opt))
    return [
        load.time_function(max(1, n_frames // 4 // len(load.symbols)), time.perf_counter),
        load.time_blocks(estimator, n_frames, time.perf_counter),
        load.time_blocks(equalizer, n_frames, time.perf_counter),
    ]


def main() -> None:
    print(f"Frames per second of wall time with 2 threads, over those with 1; best of {ROUNDS}.")
    print("A block's source and sink need a core too: on two cores they take it from the block.\n")
    print_head("frame", "estimate", "estimator", "equalizer")
    for fft_len, n_symbols in ((64, 12), (64, 500), (1024, 14)):
        load = Workload(fft_len, n_symbols)
        n_frames = load.frames_in(SECONDS)
        rounds = [[wall_times(load, n_frames, n) for n in (1, 2)] for _ in range(ROUNDS)]
        one, two = np.min(rounds, axis=0)
        print_row(f"FFT {fft_len}, {n_symbols} symbols", *(one / two))
