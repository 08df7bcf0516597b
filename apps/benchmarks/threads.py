# SPDX-License-Identifier: GPL-3.0-or-later
"""What a second thread gains, in the blocks and in a NumPy batch."""

import time
from typing import Any, Callable, Iterable

import numpy as np
from gnuradio import sparsechan

import receiver
import wifi
from channels import CHANNELS, INDOOR
from receiving import run
from workloads import Workload, print_head, print_row, read_messages

SECONDS, ROUNDS, SAMPLES = 0.4, 5, 8_000_000


def gains(wall_times: Callable[[int], list[float]]) -> np.ndarray:
    one, two = np.min([[wall_times(threads) for threads in (1, 2)] for _ in range(ROUNDS)], axis=0)
    return one / two


def on_symbols(load: Workload, n_frames: int, threads: int) -> list[float]:
    load.options = {"threads": threads}

    def estimator(graph: Any, source: Any) -> Iterable[Any]:
        block = sparsechan.estimator(load.fmt, load.opt)
        graph.connect(source, block)
        read_messages(graph, block)
        return ()

    equalizer = load.into_sink(sparsechan.equalizer(load.fmt, load.opt))
    return [
        load.time_function(max(1, n_frames // 4 // len(load.symbols)), time.perf_counter),
        load.time_blocks(estimator, n_frames, time.perf_counter),
        load.time_blocks(equalizer, n_frames, time.perf_counter),
    ]


def on_samples(samples: np.ndarray, block: Any) -> float:
    return run(samples, SAMPLES, block, time.perf_counter)


def main() -> None:
    print(f"Frames per second of wall time with 2 threads, over those with 1; best of {ROUNDS}.")
    print("A source, a sink and a reader need a core too: on two cores they take the block's.\n")
    print_head("Channel", "NumPy", "Estimator", "Equalizer")
    for name in ("Four paths, 25 dB", "TDL-A30, filtered, 30 dB", "FFT 1024: ETU"):
        load = Workload(**CHANNELS[name])
        n_frames = load.frames_in(SECONDS)
        print_row(name, *gains(lambda threads: on_symbols(load, n_frames, threads)))

    print()
    print_head("Payload", "ofdm_rx", "wifi_rx")
    rng = np.random.default_rng(1)
    for size in (100, 500):
        packets = receiver.propagate(receiver.transmit(100, size, rng), INDOOR, 25, rng)
        frames = wifi.crowded(24, size)

        def wall_times(threads: int) -> list[float]:
            opt = sparsechan.options(threads=threads)
            return [
                on_samples(packets, sparsechan.ofdm_rx(bps_payload=2, opt=opt)),
                on_samples(frames, sparsechan.wifi_rx(wifi.SAMP_RATE, opt=opt)),
            ]

        print_row(f"{size} bytes", *gains(wall_times))
