# SPDX-License-Identifier: GPL-3.0-or-later
"""lte_rx and nr_rx: the time to search and to follow, and their sensitivity."""

from typing import Any, Callable

import numpy as np
from gnuradio import blocks, sparsechan
from gnuradio.sparsechan import simulation

import cell_transmitter as tx
from receiving import good_frames, lowest_snr, run
from workloads import print_head, print_row

PATHS = ((0, 0), (0.31, -3), (0.9, -8), (1.7, -14))
SNR_DB, PPM, SECONDS, TRIALS = 20, 25, 4, 10

Receiver = Callable[[float], Any]


def lte_air(rng: np.random.Generator, n_ports: int) -> np.ndarray:
    return tx.through(tx.lte_cell(rng, 301, range(8), 2048, 100, n_ports), 30.72e6, PATHS, rng)


def nr_air(rng: np.random.Generator, fft_len: int, n_beams: int) -> np.ndarray:
    sent = tx.nr_cell(rng, 500, range(4), fft_len, beams=range(n_beams))
    return tx.through(sent, 30e3 * fft_len, PATHS, rng)


def cpu_seconds(receiver: Receiver, samples: np.ndarray, rate: float, seconds: float) -> float:
    count = round(rate * seconds)
    spent = min(run(samples, count, receiver(rate)) for _ in range(2))
    return spent - run(samples, count, blocks.null_sink(8))


def time_row(name: str, receiver: Receiver, air: np.ndarray, own_rate: float, rate: float) -> None:
    rng, span = np.random.default_rng(1), len(air) / own_rate
    samples = tx.record(air, own_rate, rng, SNR_DB, 20e3, PPM, rate)[0]
    noise = simulation.noise(rng, len(samples))
    speeds = [SECONDS / cpu_seconds(receiver, each, rate, SECONDS) for each in (samples, noise)]
    print_row(name, f"{rate / 1e6:g}", 1e3 * cpu_seconds(receiver, samples, rate, span), *speeds)


def sensitivity(receiver: Receiver, air: np.ndarray, rate: float) -> float:
    """The SNR of a carrier, to half a decibel, at which nine searches of ten succeed."""

    def is_found(seed: int, snr_db: float) -> bool:
        samples, _ = tx.record(air, rate, np.random.default_rng(seed), snr_db)
        block = receiver(rate)
        run(samples, len(samples), block)
        return good_frames(block) > 0

    def is_enough(snr_db: float) -> bool:
        return sum(is_found(seed, snr_db) for seed in range(TRIALS)) >= 0.9 * TRIALS

    return lowest_snr(is_enough, -16.0, 0.0, 0.5)


def main() -> None:
    rng, lte, nr = np.random.default_rng(1), sparsechan.lte_rx, sparsechan.nr_rx
    print(f"Loaded cells through 4 paths at {SNR_DB} dB, {PPM} ppm off. The CPU time of the first")
    print(f"search and its frames; then times real time on one core over {SECONDS} s.\n")
    print_head("Signal", "Msamples/s", "Search, ms", "Following", "On noise")
    wide = lte_air(rng, 2)
    for rate in (2.048e6, 20e6, 30.72e6):
        time_row("LTE, 20 MHz, 2 ports", lte, wide, 30.72e6, rate)
    turning = np.roll(wide, 20) * np.exp(2j * np.pi * np.arange(len(wide)) / len(wide))
    time_row("The same, echoes at 12.5 Hz", lte, wide + turning / 2, 30.72e6, 30.72e6)
    time_row("LTE, 20 MHz, 4 ports", lte, lte_air(rng, 4), 30.72e6, 30.72e6)
    for fft_len in (256, 1024):
        time_row("NR, 30 kHz, 8 beams", nr, nr_air(rng, fft_len, 8), *[30e3 * fft_len] * 2)

    block = tx.nr_cell(rng, 500, range(1), 512)[0]
    print("\nThe SNR at which nine searches of ten read a MIB, on one path:\n")
    print_head("Signal", "SNR, dB")
    print_row("LTE, 80 ms", sensitivity(lte, tx.lte_cell(rng, 301, range(8)).sum(0), 1.92e6))
    print_row("NR, one block at freq_offset", sensitivity(nr, block, 15.36e6))
    shifted = block * np.exp(2j * np.pi * 3e6 / 15.36e6 * np.arange(len(block)))
    print_row("NR, one block elsewhere", sensitivity(nr, shifted, 15.36e6))
