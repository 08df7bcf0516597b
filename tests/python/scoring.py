# SPDX-License-Identifier: GPL-3.0-or-later
"""Formats and measures that the tests of accuracy share."""

import numpy as np
from gnuradio import sparsechan
from gnuradio.sparsechan import simulation

QPSK = simulation.qam(4)


def packet(order):
    return sparsechan.frame_format(constellation=simulation.qam(order) if order else None)


def with_pilots(fft_len, cp_len, n_carriers, places, order):
    """No sync words. Each of `places` picks one symbol's pilots from the carriers."""
    carriers, rng = np.arange(n_carriers) - n_carriers // 2, np.random.default_rng(0)
    pilots = [carriers[place] for place in places]
    occupied = [np.setdiff1d(carriers, taken) for taken in pilots]
    values = [rng.choice([1, -1], len(taken)) for taken in pilots]
    points = simulation.qam(order) if order else None
    return sparsechan.frame_format(fft_len, cp_len, occupied, pilots, values, (), points)


def random_format(rng, fft_len):
    """Any band and prefixes; sync words, scattered pilots or both; any data. And a frame length."""
    lowest, end = -(fft_len // 2), (fft_len + 1) // 2
    below, above = rng.integers(0, fft_len // 6 + 1, 2)
    carriers = np.arange(lowest + below, end - above)
    if rng.random() < 0.5:
        carriers = carriers[carriers != 0]
    cp_len = max(2, fft_len // rng.choice([4, 8, 16, 32])) + rng.integers(0, 2, rng.integers(1, 4))

    words = np.zeros((rng.integers(0, 3), fft_len), complex)
    words[:, carriers - lowest] = rng.choice(QPSK, (len(words), len(carriers)))
    gap = rng.integers(4, 13) if len(words) else rng.integers(2, 4)
    # Three paths and an offset cannot be told from fewer known carriers, or cells, than this.
    is_narrow = len(carriers) < 24
    n_sets = gap if is_narrow and not len(words) else rng.integers(1, 5)
    pilots = [carriers[start::gap] for start in rng.permutation(gap)[:n_sets]]
    if len(words) and not is_narrow and rng.random() < 0.3:
        pilots = []
    occupied = [np.setdiff1d(carriers, taken) for taken in pilots] or [carriers]
    values = [rng.uniform(1, 1.5) * rng.choice(QPSK, len(taken)) for taken in pilots]
    points = rng.choice([1, 1, 2]) * simulation.qam(rng.choice([2, 4, 16, 64]))
    told = points if rng.random() < 0.7 else None
    fmt = sparsechan.frame_format(fft_len, cp_len, occupied, pilots, values, words, told)
    return fmt, points, len(words) + rng.integers(2, 6) + 128 // fft_len * 2


def db(values):
    return 10 * np.log10(np.mean(values))


def channel_errors(found, frames):
    """Each frame's mean square error on the carriers in use, at the best common phase."""
    used = frames.sent.any(axis=(0, 1))
    got, truth = found.response[:, used], frames.responses[:, used]
    turn = np.exp(-1j * np.angle(np.sum(got * truth.conj(), axis=1, keepdims=True)))
    return np.mean(abs(got * turn - truth) ** 2, axis=1)


def above_bound_db(found, frames):
    """Over the Cramér-Rao bound for known data: a path has three real unknowns, less one phase."""
    channel = frames.channels[0]
    energy = np.sum(abs(frames.sent) ** 2, axis=(1, 2)).mean()
    bound = (1.5 * np.size(channel.delays) - 0.5) * channel.noise_var / energy
    return db(channel_errors(found, frames)) - db(bound)


def cfo_scores(found, frames):
    """The offset's errors, in its own standard deviations."""
    return (found.cfo - [channel.cfo for channel in frames.channels]) / found.cfo_std
