# SPDX-License-Identifier: GPL-3.0-or-later
"""frame_sync's FFT windows: where they go, how they follow the clock, and what is mended in them.

They are judged by a receiver that is told the channel, and fits only each symbol's gain.
"""

import numpy as np
import pytest
from gnuradio import sparsechan
from gnuradio.sparsechan import simulation as sim

from sample_streams import receive

FORMAT = sparsechan.frame_format(constellation=sim.qam(4))
CARRIERS = np.arange(-32, 32)
GAP, CFO = 400, 0.23
ECHOES = (1, 0, 0.3j, 0, 0, -0.2)


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def modulate(cells):
    symbols = np.fft.ifft(np.fft.ifftshift(cells, axes=1)) * 64 / np.sqrt(52)
    return np.c_[symbols[:, 48:], symbols].ravel()


def cut(samples, n_symbols, rng, snr_db):
    """The frame's start less GAP, and its windows as frame_sync gives them, with no offset."""
    samples = samples + sim.noise(rng, len(samples)) * 10 ** (-snr_db / 20)
    samples = samples * np.exp(2j * np.pi * CFO / 64 * np.arange(len(samples)))
    got = receive(samples, sparsechan.frame_sync(FORMAT, n_symbols))
    (start,) = got.values("sample_offset")
    windows = np.fft.ifft(np.fft.ifftshift(got.items.reshape(-1, 64), axes=1))
    return start - GAP, windows * np.exp(-2j * np.pi * CFO / 64 * np.arange(64))


def errors_db(windows, sent, taps, delays):
    """What each symbol's best gain leaves. `delays` are the first tap's, from each window."""
    response = np.exp(-2j * np.pi * np.outer(CARRIERS, np.arange(len(taps))) / 64) @ taps
    wanted = sent * response * np.exp(-2j * np.pi * np.outer(delays, CARRIERS) / 64)
    cells = np.fft.fftshift(np.fft.fft(windows), axes=1) * (wanted != 0)
    energies = np.sum(abs(wanted) ** 2, axis=1)
    explained = abs(np.sum(cells * wanted.conj(), axis=1)) ** 2 / energies
    return 10 * np.log10(np.sum(abs(cells) ** 2, axis=1) / explained - 1)


def worst_errors_db(rng, spoil, snr_db=40, count=8):
    worst = []
    for sent in sim.draw_cells(FORMAT, 12, rng, count):
        samples = np.convolve(np.pad(modulate(sent), GAP), ECHOES)
        start, windows = cut(spoil(samples, np.arange(len(samples)) - GAP), 12, rng, snr_db)
        worst.append(errors_db(windows, sent, ECHOES, [-start]).max())
    return np.array(worst)


@pytest.mark.parametrize(
    "paths",
    [{0: 1, 20: 0.5}, {0: 1, 38: 0.4}, {0: 0.5, 20: 1}, {0: 0.6, 10: 1, 24: 0.3},
     {0: 0.3, 14: 1, 22: 0.6}, {0: 1, 15: 0.02}, {0: 0.02, 15: 1}],
    ids=str,
)
def test_the_window_goes_where_the_interference_is_least(paths, rng):
    delays, gains = np.array(list(paths)), np.array(list(paths.values()))
    taps = np.zeros(40, complex)
    taps[delays] = gains * np.exp(2j * np.pi * rng.random(len(gains)))

    def interference(start):
        return gains**2 @ np.maximum(0, np.maximum(start - delays, delays - start - 16))

    for sent in sim.draw_cells(FORMAT, 20, rng, 5):
        start, _ = cut(np.convolve(np.pad(modulate(sent), GAP), taps), 20, rng, 60)
        assert interference(start) <= 1.2 * min(map(interference, range(-16, 40)))


def resampled(samples, ppm):
    """As a transmitter with a faster clock sends them, from sample GAP on."""
    times = GAP + (np.arange(len(samples) - 200) - GAP) * (1 + ppm * 1e-6)
    lags = times[:, None] % 1 - np.arange(-15, 17)
    taken = np.take(samples, np.floor(times).astype(int)[:, None] + np.arange(-15, 17), mode="clip")
    return np.sum(taken * np.sinc(lags) * np.cos(np.pi * lags / 32) ** 2, axis=1)


@pytest.mark.parametrize("ppm, n_symbols, snr_db", [(200, 700, 30), (-200, 700, 30), (-60, 2000, 3),
                                                    (480, 2000, 30), (0, 700, 30)])
def test_the_windows_follow_the_clock_and_show_an_even_drift(ppm, n_symbols, snr_db, rng):
    (sent,) = sim.draw_cells(FORMAT, n_symbols, rng, 1)
    samples = resampled(np.convolve(np.pad(modulate(sent), GAP), ECHOES), ppm)
    start, windows = cut(samples, n_symbols, rng, snr_db)
    drift = (80 * np.arange(n_symbols) + 48 + start) * ppm / (1e6 + ppm)
    errors = errors_db(windows, sent, ECHOES, -start - drift)
    # The clock's error also leaks between carriers, by -37 dB at 480 ppm.
    assert np.median(errors[-50:]) < -snr_db + 1.5


@pytest.mark.parametrize(
    "pulse", [[6], [20j], [1e4], [15, -10j], [20] + [0] * 20 + [-20]], ids=lambda p: str(p[:2])
)
def test_the_samples_under_an_impulse_are_restored(pulse, rng):
    def spoil(samples, _):
        samples[GAP + rng.integers(900):][:len(pulse)] += pulse
        return samples

    assert worst_errors_db(rng, spoil).max() < -30


@pytest.mark.parametrize("kind", ["burst", "filtered"])
def test_a_longer_impulse_costs_only_its_own_samples(kind, rng):
    def spoil(samples, _):
        filtered = 16 * np.sinc(0.8 * np.arange(-4.3, 5))
        pulse = filtered if kind == "filtered" else 20 * sim.noise(rng, 6)
        samples[GAP + 430 + rng.integers(30):][:len(pulse)] += pulse
        return samples

    assert worst_errors_db(rng, spoil).max() < -4  # It is 7 dB above the symbol, or more.


@pytest.mark.parametrize("ratio", [0.7, 0.3, 4, 1j, -1])
def test_a_step_of_gain_or_phase_within_a_symbol_is_undone(ratio, rng):
    def spoil(samples, times):
        step = 80 * rng.integers(2, 11) + rng.integers(16, 64)
        return samples * np.where(times < step, 1, ratio)

    assert worst_errors_db(rng, spoil, snr_db=55).max() < -35


def test_gain_that_settles_during_the_frame_is_levelled_within_each_symbol(rng):
    """Left alone, its slope interferes by -22 dB."""
    errors = worst_errors_db(rng, lambda x, times: x * (1 + 10 * np.exp(-abs(times) / 200)), 50)
    assert np.median(errors) < -35


@pytest.mark.parametrize("snr_db", [2, 12, 40])
@pytest.mark.parametrize("is_constant", [False, True], ids=["random data", "constant data"])
def test_a_sound_frame_is_left_as_it_is(snr_db, is_constant, rng):
    (sent,) = sim.draw_cells(FORMAT, 600, rng, 1)
    if is_constant:
        sent[2::3, np.add(FORMAT.occupied_carriers[0], 32)] = 1
    samples = np.convolve(np.pad(modulate(sent), GAP), ECHOES)
    samples += sim.noise(rng, len(samples)) * 10 ** (-snr_db / 20)
    start, windows = cut(samples, 600, rng, 200)
    plain = samples[GAP + start + 16 + 80 * np.arange(600)[:, None] + np.arange(64)]
    assert abs(windows) == pytest.approx(abs(plain), abs=1e-3)
