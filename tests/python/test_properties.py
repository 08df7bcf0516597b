# SPDX-License-Identifier: GPL-3.0-or-later
"""What is done to a frame shows in its estimate, and nothing else does. Any format works."""

import numpy as np
import pytest
from gnuradio import sparsechan
from gnuradio.sparsechan import prior, simulation
from numpy.testing import assert_allclose

from scoring import random_format

QPSK = simulation.qam(4)


def scattered_format():
    carriers, rng = np.r_[-36:0, 1:37], np.random.default_rng(0)
    pilots = [carriers[0::4], carriers[2::4]]
    occupied = [np.setdiff1d(carriers, taken) for taken in pilots]
    values = [rng.choice(QPSK, len(taken)) for taken in pilots]
    return sparsechan.frame_format(96, [12, 10, 10], occupied, pilots, values, [], QPSK)


FORMATS = {
    "gaussian": sparsechan.frame_format(),
    "16qam": sparsechan.frame_format(constellation=simulation.qam(16)),
    "scattered": scattered_format(),
}
every_format = pytest.mark.parametrize("fmt", FORMATS.values(), ids=FORMATS)


def frames_of(fmt, seed, **channel):
    return simulation.simulate(fmt, 10, 40, snr_db=25, paths=3, seed=seed, **channel)


def estimates_of(symbols, fmt, opt=None):
    found = [sparsechan.estimate(frame, fmt, opt) for frame in symbols]
    assert [one.status for one in found if not one.valid] == []
    return found


def used_bins(fmt, n_symbols=10):
    known, is_data = simulation.cell_map(fmt, n_symbols)
    return (is_data | (known != 0)).any(axis=0)


def power(values):
    return np.mean(abs(np.asarray(values)) ** 2)


def is_resolved(channel, fmt):
    """Whether all paths are at least the inverse of the bandwidth apart."""
    return np.diff(channel.delays).min() * used_bins(fmt).sum() >= fmt.fft_len


@every_format
@pytest.mark.parametrize("kind", [prior.adaptive, prior.laplace])
@pytest.mark.parametrize("factor", [1e-12, 0.37, 3e4, 1e12, -1, 1j, np.exp(2.1j), 50 - 20j])
def test_scaling_and_rotating_change_only_the_gains(fmt, kind, factor):
    frames, opt = frames_of(fmt, 1, max_cfo=0.4), sparsechan.options(prior=kind)
    symbols, used = frames.symbols[: 40 if kind == prior.adaptive else 4], used_bins(fmt)
    pairs = list(zip(estimates_of(symbols, fmt, opt), estimates_of(symbols * factor, fmt, opt)))
    for (was, now), truth, channel in zip(pairs, frames.responses, frames.channels):
        assert now.noise_var / abs(factor) ** 2 == pytest.approx(was.noise_var, rel=0.01)
        assert now.snr_db == pytest.approx(was.snr_db, abs=0.05)
        assert now.cfo == pytest.approx(was.cfo, abs=0.1 * was.cfo_std)
        change = (now.response / factor - was.response)[used]
        if kind == prior.adaptive and not is_resolved(channel, fmt):
            # Rounding can tip the choice between equally good fits.
            assert power(change) < 2 * power((was.response - truth)[used])
            continue
        assert abs(change).max() < 1e-3
        assert_allclose(now.equalized, was.equalized, rtol=0.02, atol=0.02)
        if kind == prior.adaptive:
            assert_allclose(now.delays, was.delays, atol=0.01)
            assert_allclose(np.divide(now.gains, factor), was.gains, atol=0.01)


def assert_moved_by(before, after, frames, fmt, delay=0.0, cfo=0.0):
    """Searches start from other grid points, so the two may differ: by less than either errs."""
    used, ramp = used_bins(fmt), simulation.Channel([delay]).response(fmt.fft_len)
    was, now = (np.array([one.response for one in found]) for found in (before, after))
    assert power((now / ramp - was)[:, used]) < 0.25 * power((was - frames.responses)[:, used])
    assert power([(b.cfo - a.cfo - cfo) / a.cfo_std for a, b in zip(before, after)]) < 0.25
    assert power([b.snr_db - a.snr_db for a, b in zip(before, after)]) < 0.1**2
    same_paths = [
        len(a.delays) == len(b.delays) and np.allclose(b.delays, a.delays + delay, atol=0.1)
        for a, b in zip(before, after)
    ]
    assert np.mean(same_paths) >= 0.9


@every_format
@pytest.mark.parametrize("delay", [-3, -0.4, 1, 2.71])
def test_delaying_moves_only_the_delays(fmt, delay):
    frames = frames_of(fmt, 2)
    delayed = frames.symbols * simulation.Channel([delay]).response(fmt.fft_len)
    before, after = estimates_of(frames.symbols, fmt), estimates_of(delayed, fmt)
    assert_moved_by(before, after, frames, fmt, delay=delay)


@every_format
@pytest.mark.parametrize("cfo", [-4, -0.5, 0.013, 0.25, 1, 2.6])
def test_shifting_in_frequency_moves_only_the_offset(fmt, cfo):
    frames, starts = frames_of(fmt, 3, max_cfo=0.2), simulation.window_starts(fmt, 10)
    times = (starts - starts[0])[:, None] + np.arange(fmt.fft_len)
    samples = np.fft.ifft(np.fft.ifftshift(frames.symbols, axes=-1))
    turned = np.fft.fft(samples * np.exp(2j * np.pi * cfo * times / fmt.fft_len))
    shifted = np.fft.fftshift(turned, axes=-1)
    before, after = estimates_of(frames.symbols, fmt), estimates_of(shifted, fmt)
    assert_moved_by(before, after, frames, fmt, cfo=cfo)


SMALL_FFT_LENGTHS = [*range(8, 41), 47, 48, 63, 64, 65, 100, 127, 128, 240, 256, 509, 512]
FFT_LENGTHS = [*SMALL_FFT_LENGTHS, 1000, 1024, 1536, 2048, 3780, 4096, 8192, 32768]


@pytest.mark.parametrize("fft_len", FFT_LENGTHS)
def test_random_formats_round_trip(fft_len):
    for seed in range(4 if fft_len in SMALL_FFT_LENGTHS else 1):
        rng = np.random.default_rng([fft_len, seed])
        fmt, points, n_symbols = random_format(rng, fft_len)
        # The first path is the strongest, so that no carrier fades away.
        delays = np.sort(rng.uniform(0, min(fmt.cp_len), 3))
        gains = [1, 0.4, 0.2] * np.exp(2j * np.pi * rng.random(3))
        channel = simulation.Channel(delays, gains, cfo=rng.uniform(-0.3, 0.3))
        frames = simulation.simulate(
            fmt, n_symbols, snr_db=40, paths=channel, points=points, seed=rng
        )
        (found,) = estimates_of(frames.symbols, fmt)

        used, (_, is_data) = used_bins(fmt, n_symbols), simulation.cell_map(fmt, n_symbols)
        assert found.cfo == pytest.approx(channel.cfo, abs=0.005), seed
        assert power((found.response - frames.responses[0])[used]) < 1e-3, seed
        received = found.equalized[is_data[fmt.n_sync_words:]]
        decided = points[abs(received[:, None] - points).argmin(axis=1)]
        assert_allclose(decided, frames.sent[0][is_data], atol=1e-6, err_msg=str(seed))
