# SPDX-License-Identifier: GPL-3.0-or-later
"""Frames of a free-running radio in a room whose paths change with time."""

import numpy as np
from gnuradio import sparsechan
from gnuradio.sparsechan import simulation

FORMAT = sparsechan.frame_format(constellation=simulation.qam(2))
CARRIERS = np.arange(64) - 32
USED = (CARRIERS != 0) & (abs(CARRIERS) <= 26)
N_SYMBOLS = 12


def steering(delays):
    return np.exp(-2j * np.pi * np.multiply.outer(delays, CARRIERS) / 64)


def path(times, delay, level_db, hertz=0.0, present=True):
    """A path's response at each time. All but `times` may be arrays over time too."""
    turns = np.cumsum(hertz * np.diff(times, prepend=0)) + 0.37 * np.ravel(delay)[0]
    gains = present * 10 ** (np.asarray(level_db) / 20) * np.exp(2j * np.pi * turns)
    return gains[:, None] * steering(delay)


def still_paths(times):
    return path(times, 0, 0) + path(times, 3.3, -6) + path(times, 8.1, -10)


def estimates_of(truth, snr_db, seed=1, opt=None, **more):
    """`truth` has a response for each frame, or one for each frame and antenna."""
    rng, count = np.random.default_rng(seed), len(truth)
    own = steering(rng.uniform(2, 5, count)) * np.exp(2j * np.pi * rng.random((count, 1)))
    own *= 10 ** (rng.normal(size=(count, 1)) / 10)
    sent = simulation.draw_cells(FORMAT, N_SYMBOLS, rng, count) * own[:, None]
    cells = (sent if truth.ndim == 2 else sent[:, None]) * truth[..., None, :]
    cells += 10 ** (-snr_db / 20) * simulation.noise(rng, *cells.shape)
    return sparsechan.estimate(cells, FORMAT, opt, equalize=False, **more)


def errors(responses, truth):
    """Each frame's relative error at the best common gain and delay, which it cannot know."""
    got, truth = (np.reshape(x, (len(truth), -1, 64)) * USED for x in (responses, truth))
    products = (got * truth.conj()).sum(1)
    lags = abs(np.fft.ifft(products, 256)).argmax(1) / 4
    for step in (1e-2, 5e-4, 2e-5):
        shifts = step * np.arange(-40, 41)
        fits = abs((products * steering(-lags)) @ steering(-shifts).T)
        lags += shifts[fits.argmax(1)]
    energies = [(abs(x.astype(complex)) ** 2).sum((1, 2)) for x in (got, truth)]
    return 1 - fits.max(1) ** 2 / np.prod(energies, axis=0)


def gain_db(alone, tracked, truth, frames=slice(None)):
    """By how much the tracked responses are better than the frames' own."""
    tracked = [each["response"] for each in tracked]
    ratio = errors(alone.response, truth)[frames].mean() / errors(tracked, truth)[frames].mean()
    return 10 * np.log10(ratio)


def path_near(frame, delay, reach=0.2):
    """The index of the path that is so much later than the first, or None."""
    misses = abs(frame["delays"] - frame["delays"][0] - delay)
    return misses.argmin() if misses.min() < reach else None
