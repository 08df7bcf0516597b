# SPDX-License-Identifier: GPL-3.0-or-later
"""wifi_rx on 802.11n and ac: its speed, and its sensitivity beside a genie's."""

from typing import Any, Callable, Iterator

import numpy as np
from gnuradio.sparsechan import simulation

import wifi_genie
from wifi import DISTINCT_SAMPLES, count_good, speed
from wifi_genie import tx
from workloads import print_head, print_row

Mode = tx.Mode
LENGTH, N_FRAMES = 1000, 200
# Each with its number of antennas.
ROWS = [
    (Mode("ht", 0), 1),
    (Mode("ht", 0, ldpc=True), 1),
    (Mode("ht", 4), 1),
    (Mode("ht", 7, short_guard=True), 1),
    (Mode("ht", 7, ldpc=True), 1),
    (Mode("vht", 8, ldpc=True), 1),
    (Mode("ht", 0, stbc=1, ldpc=True), 1),
    (Mode("ht", 3, stbc=1), 1),
    (Mode("ht", 1, streams=2), 2),
    (Mode("ht", 7, streams=2, ldpc=True), 2),
    (Mode("ht", 0, 2), 1),
    (Mode("ht", 7, 2, ldpc=True), 1),
    (Mode("vht", 7, 2, 2, ldpc=True), 2),
    (Mode("vht", 0, 4, ldpc=True), 1),
    (Mode("vht", 9, 4, ldpc=True), 1),
    (Mode("vht", 7, 4, 2, ldpc=True), 2),
]


def draw_air(rng: np.random.Generator, antennas: int, ports: int) -> Any:
    """Four paths within 300 ns that fade on each link by themselves, at unit power in all."""
    delays = np.r_[0, rng.uniform(0, 300, 3)]
    gains = simulation.noise(rng, antennas, ports, 4) * np.exp(-delays / 200)
    return tx.Air(delays, gains / np.sqrt(np.sum(abs(gains) ** 2) / (antennas * ports)))


def psdu_of(mode: Any, mpdus: list[bytes]) -> tuple[bytes, bool]:
    is_aggregate = mode.standard == "vht" or len(mpdus) > 1
    return (tx.aggregate(mpdus) if is_aggregate else mpdus[0]), is_aggregate


def half_busy(mode: Any, antennas: int, lengths: list[int], snr_db: float) -> np.ndarray:
    rng = np.random.default_rng(1)
    sent = tx.frame(mode, *psdu_of(mode, [tx.legacy.mac_frame(each, rng) for each in lengths]))
    size = sent.shape[1] // mode.width

    def heard() -> Iterator[np.ndarray]:
        for _ in range(max(8, DISTINCT_SAMPLES // (2 * size))):
            air = draw_air(rng, antennas, mode.ports)
            yield air.carry(sent, rng, snr_db, mode.width, rng.uniform(-150e3, 150e3), size // 2)

    return np.hstack(list(heard()))


def threshold(count_at: Callable[[float], int], guess: float) -> float:
    """The SNR at which nine frames of ten arrive, between two that are half a decibel apart."""
    wanted = 0.9 * N_FRAMES
    near, count = guess, count_at(guess)
    step = -0.5 if count >= wanted else 0.5
    while ((beyond := count_at(near + step)) >= wanted) == (count >= wanted):
        near, count = near + step, beyond
        if abs(near - guess) > 20:
            return np.nan
    return near + step * (wanted - count) / (beyond - count)


def sensitivities(mode: Any, antennas: int) -> tuple[float, float]:
    """Of wifi_rx and of the genie, on the same channels."""
    rng = np.random.default_rng(2)
    psdu, is_aggregate = psdu_of(mode, [tx.legacy.mac_frame(LENGTH, rng)])
    sent, data = tx.frame(mode, psdu, is_aggregate, seed=93), tx.encode(mode, psdu, seed=93)
    airs = [draw_air(rng, antennas, mode.ports) for _ in range(N_FRAMES)]
    offsets = rng.uniform(-150e3, 150e3, N_FRAMES)
    clean = np.hstack([a.carry(sent, rng, np.inf, mode.width, hz) for a, hz in zip(airs, offsets)])
    noise = simulation.noise(rng, *clean.shape)

    def ours(snr_db: float) -> int:
        return count_good(clean + noise * 10 ** (-snr_db / 20), mode.width)

    def genies(snr_db: float) -> int:
        return wifi_genie.count_right(mode, data, airs, snr_db, np.random.default_rng(3))

    own = threshold(ours, 2 + 3 * mode.mcs - 2 * mode.ldpc)
    return own, threshold(genies, own - 0.25)


def main() -> None:
    print("Times real time on one core for a half-busy channel at 35 dB, with both ports read.")
    print("The SNR at which nine of ten 1,000-byte frames arrive. Each frame has four paths.\n")
    print_head("Mode", "Antennas", "100 bytes", "1500 bytes", "8 x 1500", "SNR, dB", "Genie")
    for mode, antennas in ROWS:
        most = min(8, int(mode.mbps * 5000 / 8 / 1504))  # that a frame has the time for
        loads = [half_busy(mode, antennas, each, 35) for each in ([100], [1500], [1500] * most)]
        speeds = [speed(each, mode.width) for each in loads]
        print_row(mode, antennas, *speeds, *sensitivities(mode, antennas))
