# SPDX-License-Identifier: GPL-3.0-or-later
"""wifi_rx on a 20 MHz channel that is busy half the time, and its sensitivity."""

from dataclasses import replace
from typing import Any

import numpy as np
from gnuradio import blocks, sparsechan
from gnuradio.sparsechan import simulation

import wifi_transmitter as tx
from receiving import good_frames, lowest_snr, run
from workloads import print_head, print_row

SAMP_RATE, SAMPLES, DISTINCT_SAMPLES, ROUNDS = 20e6, 10_000_000, 300_000, 3


def half_busy(mbps: int, length: int, snr_db: float, n_paths: int, n_frames: int = 0) -> np.ndarray:
    """Frames that each have their own channel and offset, with as much noise between them."""
    rng = np.random.default_rng(mbps + length)
    size = 80 * len(tx.legacy_cells(bytes(length), mbps))
    parts = []
    for _ in range(n_frames or max(4, DISTINCT_SAMPLES // (2 * size))):
        cells = tx.legacy_cells(tx.mac_frame(length, rng), mbps, rng.integers(1, 128))
        channel = replace(simulation.draw_paths(rng, n_paths, 8), cfo=rng.uniform(-0.5, 0.5))
        parts.append(tx.on_air(cells, rng, snr_db, channel, gap=size // 2))
    return np.concatenate(parts)


def crowded(mbps: int, length: int) -> np.ndarray:
    """Frames that fill 95% of the time, each through its own 14 taps, at 30 dB."""
    rng, parts = np.random.default_rng(mbps + length), []
    for _ in range(200):
        cells = tx.legacy_cells(tx.mac_frame(length, rng), mbps, rng.integers(1, 128))
        taps = simulation.noise(rng, 14) * np.exp(-np.arange(14) / 8)
        sent = tx.samples(cells, gap=80 * len(cells) // 19)
        turns = np.exp(2j * np.pi * rng.uniform(-0.5, 0.5) / 64 * np.arange(len(sent)))
        parts.append(np.convolve(sent, taps / np.linalg.norm(taps))[: len(sent)] * turns)
    samples = np.concatenate(parts)
    return samples + simulation.noise(rng, len(samples)) * 10 ** (-30 / 20)


def receiver_for(samples: np.ndarray, width: int) -> Any:
    rate = width * SAMP_RATE
    return sparsechan.wifi_rx(rate, bandwidth=rate, antennas=len(np.atleast_2d(samples)))


def speed(samples: np.ndarray, width: int = 1) -> float:
    """Times real time, on one core, for a channel of so many times 20 MHz."""
    bare = run(samples, SAMPLES, blocks.null_sink(8))
    spent = min(run(samples, SAMPLES, receiver_for(samples, width)) for _ in range(ROUNDS))
    return SAMPLES / (width * SAMP_RATE) / (spent - bare)


def count_good(samples: np.ndarray, width: int = 1) -> int:
    block = receiver_for(samples, width)
    run(samples, samples.shape[-1], block)
    return good_frames(block)


def sensitivity(mbps: int, length: int, n_frames: int = 200) -> float:
    """The SNR of the samples, to a quarter of a decibel, at which nine frames of ten arrive."""
    clean = half_busy(mbps, length, np.inf, 1, n_frames)
    noise = simulation.noise(np.random.default_rng(1), len(clean))

    def is_enough(snr_db: float) -> bool:
        return count_good(clean + noise * 10 ** (-snr_db / 20)) >= 0.9 * n_frames

    return lowest_snr(is_enough, -4.0, 28.0, 0.25)


def main() -> None:
    print("Times real time on one core, with both ports read: 4 paths and 30 dB; weak is 0 dB")
    print("at 6 Mb/s, rising to 15 dB at 54. SNR for 10% loss of 1,000-byte frames on one path.\n")
    print_head("Mb/s", "14 bytes", "100 bytes", "1500 bytes", "100, weak", "SNR, dB")
    for mbps, weak_db in zip(tx.RATES, np.linspace(0, 15, len(tx.RATES))):
        loads = [(14, 30), (100, 30), (1500, 30), (100, weak_db)]
        speeds = [speed(half_busy(mbps, length, snr_db, 4)) for length, snr_db in loads]
        print_row(mbps, *speeds, sensitivity(mbps, 1000))
    idle = simulation.noise(np.random.default_rng(1), DISTINCT_SAMPLES)
    print(f"\nAn idle channel: {speed(idle):.1f} times real time.")
    for length in (14, 100):
        times = speed(crowded(24, length))
        print(f"95% busy with {length} bytes at 24 Mb/s, through 14 taps: {times:.2f} times.")
