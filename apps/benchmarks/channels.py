# SPDX-License-Identifier: GPL-3.0-or-later
"""The kinds of channel that radios really have."""

from typing import Any, Callable

import numpy as np
from gnuradio.sparsechan import simulation
from gnuradio.sparsechan.simulation import Channel

Draw = Callable[[np.random.Generator], Channel]

# Each path's delay in nanoseconds, and its mean power in dB.
PROFILES = {
    "EPA": ([0, 30, 70, 90, 110, 190, 410], [0, -1, -2, -3, -8, -17.2, -20.8]),
    "EVA": (
        [0, 30, 150, 310, 370, 710, 1090, 1730, 2510],
        [0, -1.5, -1.4, -3.6, -0.6, -9.1, -7, -12, -16.9],
    ),
    "ETU": ([0, 50, 120, 200, 230, 500, 1600, 2300, 5000], [-1, -1, -1, 0, 0, 0, -3, -5, -7]),
    "TDL-A30": (
        [0, 10, 15, 20, 25, 50, 65, 75, 105, 135, 150, 290],
        [-15.5, 0, -5.1, -5.1, -9.6, -8.2, -13.1, -11.5, -11, -16.2, -16.6, -26.2],
    ),
    "TDL-B100": (
        [0, 10, 20, 30, 35, 45, 55, 120, 170, 245, 330, 480],
        [0, -2.2, -0.6, -0.6, -0.3, -1.2, -5.9, -2.2, -0.8, -6.3, -7.5, -7.1],
    ),
    "ITU Pedestrian B": ([0, 200, 800, 1200, 2300, 3700], [0, -0.9, -4.9, -8, -7.8, -23.9]),
    "Brazil A": ([0, 150, 2220, 3050, 5860, 5930], [0, -13.8, -16.2, -14.9, -13.6, -16.4]),
    "Brazil D": ([150, 630, 2220, 3050, 5860, 5930], [-0.1, -3.8, -2.6, -1.3, 0, -2.8]),
    "Brazil E": ([0, 1000, 2000], [0, 0, 0]),
}

# Two radios' filters together: flat in the middle, and 10 dB down at carrier 26 of 64.
RADIO_FILTER = np.array([-0.05, 0.2, 0.7, 0.2, -0.05])


def at_unit_power(delays: np.ndarray, gains: np.ndarray) -> Channel:
    response = np.exp(-2j * np.pi * np.outer(np.linspace(-0.4, 0.4, 256), delays)) @ gains
    return Channel(delays, gains / np.sqrt(np.mean(abs(response) ** 2)))


def random_paths(count: int, span: float) -> Draw:
    return lambda rng: simulation.draw_paths(rng, count, span)


def standard(name: str, samp_rate: float) -> Draw:
    delays_ns, powers_db = map(np.array, PROFILES[name])
    return lambda rng: at_unit_power(
        delays_ns * 1e-9 * samp_rate + rng.uniform(),
        simulation.noise(rng, len(delays_ns)) * 10 ** (powers_db / 20),
    )


def dense(n_taps: int) -> Draw:
    """A tap at each sample, falling by 13 dB from the first to the last."""
    delays = np.arange(n_taps)
    return lambda rng: at_unit_power(
        delays + rng.uniform(), simulation.noise(rng, n_taps) * np.exp(-1.5 * delays / n_taps)
    )


def filtered(draw: Draw) -> Draw:
    def draw_filtered(rng: np.random.Generator) -> Channel:
        air = draw(rng)
        delays = np.add.outer(air.delays, np.arange(len(RADIO_FILTER)))
        return at_unit_power(delays.ravel(), np.outer(air.gains, RADIO_FILTER).ravel())

    return draw_filtered


def _case(draw: Draw, snr_db: float, max_doppler: float = 0, **frame: int) -> dict[str, Any]:
    return {"snr_db": snr_db, "channel": {"paths": draw, "max_doppler": max_doppler}, **frame}


INDOOR = filtered(standard("TDL-A30", 20e6))
_HALL = standard("TDL-B100", 20e6)
_WIDE = {"fft_len": 1024, "n_symbols": 14}

# The arguments of a Workload for each. Unless it says otherwise: FFT 64, 12 symbols of QPSK.
CHANNELS = {
    "Four paths, 25 dB": _case(random_paths(4, 12), 25),
    "Four paths, 15 dB": _case(random_paths(4, 12), 15),
    "Four paths, filtered, 30 dB": _case(filtered(random_paths(4, 10)), 30),
    "TDL-A30, filtered, 30 dB": _case(INDOOR, 30),
    "TDL-B100, filtered, 50 symbols": _case(filtered(_HALL), 25, n_symbols=50),
    "TDL-B100, 16-QAM": _case(_HALL, 25, order=16),
    "12 taps, 25 dB": _case(dense(12), 25),
    "FFT 1024: four paths": _case(random_paths(4, 200), 25, **_WIDE),
    "FFT 1024: ETU": _case(standard("ETU", 15.36e6), 25, **_WIDE),
    "FFT 1024: 60 taps": _case(dense(60), 25, **_WIDE),
    "FFT 1024: EVA at 70 Hz": _case(standard("EVA", 15.36e6), 25, 70 / 15e3, **_WIDE),
}
