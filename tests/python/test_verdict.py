# SPDX-License-Identifier: GPL-3.0-or-later
"""A frame that is valid is right, whatever its format and whatever it has met."""

import numpy as np
import pytest
from gnuradio import sparsechan
from gnuradio.sparsechan import simulation
from gnuradio.sparsechan.simulation import Channel, qam, simulate

from continuous_signals import comb_format
from scoring import (above_bound_db, cfo_scores, channel_errors, db, packet, random_format,
                     with_pilots)

COMB = with_pilots(256, 32, 200, [slice(0, None, 4)], 4)


def with_tone(frames, power_db, frequency, fmt):
    size, starts = fmt.fft_len, simulation.window_starts(fmt, frames.symbols.shape[1])
    tone = np.exp(2j * np.pi * frequency * (starts[:, None] + np.arange(size)) / size)
    level = np.sqrt(10 ** (power_db / 10) * np.mean(abs(frames.symbols) ** 2) / size)
    return frames.symbols + level * np.fft.fftshift(np.fft.fft(tone), axes=1)


def is_wrong(found, frames, fmt):
    """Off its offset, worse than one known symbol would give, or with a path that is not there."""
    channel, used = frames.channels[0], frames.sent.any(axis=(0, 1))
    apart = abs(found.delays[0][:, None] - channel.delays).min(axis=1) * used.sum() / fmt.fft_len
    is_strong = abs(found.gains[0]) > 0.2 * abs(found.gains[0]).max()
    return (
        abs(found.cfo[0] - channel.cfo) > max(0.02, 6 * found.cfo_std[0])
        or channel_errors(found, frames)[0] > 2 * channel.noise_var
        or np.any(is_strong & (apart > 1))
    )


@pytest.mark.parametrize("scene", ["plain", "tone", "clock"])
def test_random_formats_are_right_when_valid(scene):
    n_frames, n_valid, wrong = 400, 0, []
    for seed in range(n_frames):
        rng = np.random.default_rng(seed)
        fmt, points, n_symbols = random_format(rng, int(rng.choice([64, 96, 128, 256, 1024])))
        frames = simulate(
            fmt, n_symbols + rng.integers(0, 20), points=points, seed=rng, max_cfo=0.45,
            snr_db=rng.uniform(5, 45), paths=int(rng.integers(1, 6)),
            sfo_ppm=rng.uniform(-100, 100) * (scene == "clock"),
        )  # fmt: skip
        symbols = frames.symbols
        if scene == "tone":
            symbols = with_tone(frames, rng.uniform(-15, 10), rng.uniform(-25, 25), fmt)
        found = sparsechan.estimate(symbols, fmt)
        n_valid += found.valid[0]
        if found.valid[0] and is_wrong(found, frames, fmt):
            wrong.append(seed)
    assert n_valid > 0.95 * n_frames
    assert len(wrong) <= 0.01 * n_valid, wrong


def test_wrong_pilots_are_a_poor_fit():
    fmt = packet(4)
    symbols = simulate(fmt, 14, 50, snr_db=20, max_cfo=0.3).symbols
    values = [np.multiply(fmt.pilot_symbols[0], [1, -1, 1, -1])]
    other = sparsechan.frame_format(pilot_symbols=values, constellation=qam(4))
    assert list(sparsechan.estimate(symbols, other).status).count("poor_fit") >= 48


def test_a_frame_cut_two_symbols_late_is_not_valid():
    symbols = simulate(packet(4), 22, 100, snr_db=20, max_cfo=0.3).symbols
    assert not sparsechan.estimate(symbols[:, 2:], packet(4)).valid.any()


def test_a_frame_needs_only_the_second_sync_word():
    frames = simulate(packet(4), 12, 100, max_cfo=0.3)
    symbols = frames.symbols.copy()
    symbols[:, 0] = 0.1 * simulation.noise(np.random.default_rng(0), 100, 64)
    found = sparsechan.estimate(symbols, packet(4))
    assert found.valid.all() and above_bound_db(found, frames) < 2


def test_no_valid_offset_is_past_its_bound():
    symbols = simulate(packet(4), 12, 300, max_cfo=0.4).symbols
    found = sparsechan.estimate(symbols, packet(4), sparsechan.options(max_cfo=0.2))
    assert 0.4 < found.valid.mean() < 0.7
    assert abs(found.cfo[found.valid]).max() <= 0.2


@pytest.mark.parametrize("order", [4, None])
def test_noise_after_the_preamble_shows_in_the_snr(order):
    fmt = sparsechan.frame_format(pilot_carriers=(), pilot_symbols=(), constellation=(
        qam(order) if order else None))
    symbols = simulate(fmt, 20, 30, snr_db=30).symbols.copy()
    symbols[:, 2:] += 0.3 * simulation.noise(np.random.default_rng(0), 30, 18, 64)
    assert np.median(sparsechan.estimate(symbols, fmt).snr_db) == pytest.approx(10, abs=2)


@pytest.mark.parametrize("power_db", [-10, 10, 30])
def test_a_tone_costs_little(power_db):
    frames = simulate(COMB, 12, 50, snr_db=25, max_cfo=0.4)
    found = sparsechan.estimate(with_tone(frames, power_db, 17.3, COMB), COMB)
    assert found.valid.all() and abs(cfo_scores(found, frames)).max() < 5
    assert above_bound_db(found, frames) < 2


@pytest.mark.parametrize("step", [0.4, 2, 1j, -1])
def test_a_step_between_symbols_is_followed(step):
    frames = simulate(packet(16), 20, 50, snr_db=28, max_cfo=0.3)
    found = sparsechan.estimate(frames.symbols * np.repeat([1, step], 10)[:, None], packet(16))
    assert found.valid.all() and abs(cfo_scores(found, frames)).max() < 5
    error = (found.equalized - frames.sent[:, 2:])[frames.sent[:, 2:] != 0]
    assert db(np.median(abs(error) ** 2)) < -25


@pytest.mark.parametrize("first_negated", [-20, 3])
def test_a_response_with_a_jump_is_seldom_worse_than_least_squares(first_negated):
    frames = simulate(packet(16), 12, 30, snr_db=35, max_cfo=0)
    signs = np.where(np.arange(-32, 32) < first_negated, 1, -1)
    found = sparsechan.estimate(frames.symbols * signs, packet(16))
    errors = abs(found.response - frames.responses * signs)[:, frames.sent.any(axis=(0, 1))] ** 2
    assert found.valid.all() and np.mean(errors.mean(axis=1) < 10**-3.5) >= 0.9


def test_weak_data_with_no_pilots_lock_to_no_wrong_offset():
    word = packet(4).sync_words[1]
    fmt = sparsechan.frame_format(sync_words=[word, word], pilot_carriers=[], constellation=qam(4))
    frames = simulate(fmt, 20, 300, snr_db=0, max_cfo=0.3)
    found = sparsechan.estimate(frames.symbols, fmt)
    assert found.valid.mean() > 0.6
    errors = abs(found.cfo - [channel.cfo for channel in frames.channels])
    assert np.all((errors < 6 * found.cfo_std)[found.valid])


def test_an_echo_at_two_and_a_half_prefixes_is_listed():
    frames = simulate(packet(4), 12, 20, paths=Channel([1.3, 39.6], [1, 0.3]))
    for delays in sparsechan.estimate(frames.symbols, packet(4)).delays:
        assert delays == pytest.approx([1.3, 39.6], abs=0.05)


@pytest.mark.parametrize(
    "order, delays",
    [(16, [3.2, 45.5]), (4, [2.4, 20.7, 55.1]), (4, [44.6]), (None, [3.2, 45.5])],
)
def test_data_place_paths_that_the_pilots_take_for_early_ones(order, delays):
    fmt = with_pilots(256, 64, 200, [slice(0, None, 8)], order)
    channel = Channel(delays, [1, 0.7j, -0.5][: len(delays)])
    frames = simulate(fmt, 10, 20, snr_db=25, paths=channel, max_cfo=0.2)
    found = sparsechan.estimate(frames.symbols, fmt)
    assert found.valid.all() and channel_errors(found, frames).max() < 1e-3


def test_a_path_that_turns_between_scattered_pilots_is_listed_once():
    fmt = with_pilots(2048, 256, 1600, [slice(0, None, 12), slice(6, None, 12)], None)
    channel = Channel([20, 43.3], [1, 0.4], dopplers=[0, 0.08])
    found = sparsechan.estimate(simulate(fmt, 2, 20, snr_db=15, paths=channel).symbols, fmt)
    assert found.valid.mean() > 0.8
    assert max(found.delays[index].max() for index in np.flatnonzero(found.valid)) < 44


@pytest.mark.parametrize("root", [25, 61])
def test_doppler_does_not_shift_a_zadoff_chu_word_by_a_carrier(root):
    carriers = np.arange(-200, 201)
    word = np.pad(np.exp(-1j * np.pi * root * (carriers + 200) * (carriers + 201) / 401), (56, 55))
    fmt = sparsechan.frame_format(512, 128, [carriers], [], [], [word], qam(4))
    frames = simulate(fmt, 2, 100, snr_db=42, max_cfo=0.3, max_doppler=0.03,
                      paths=lambda rng: simulation.draw_paths(rng, 10, 30))
    found = sparsechan.estimate(frames.symbols, fmt)
    errors = found.cfo - [channel.cfo for channel in frames.channels]
    assert found.valid.mean() > 0.9 and abs(errors[found.valid]).max() < 0.1


def test_a_channel_that_outruns_its_fit_is_not_passed_off_as_noise():
    frames = simulate(packet(64), 100, 60, snr_db=30, max_doppler=0.02, paths=8)
    found = sparsechan.estimate(frames.symbols, packet(64))
    assert found.valid.mean() > 0.5 and found.snr_db[found.valid].min() > 7


def test_one_symbol_is_seldom_lost_when_no_path_stands_out():
    def equal_paths(rng):
        return Channel(rng.choice(40, 6, replace=False), np.exp(2j * np.pi * rng.random(6)) / 6**.5)

    pilots = np.sort(np.random.default_rng(0).choice(64, 40, replace=False))
    fmt = with_pilots(64, 40, 64, [pilots], 0)
    frames = simulate(fmt, 1, 6000, snr_db=20, max_cfo=0.3, paths=equal_paths)
    found = sparsechan.estimate(frames.symbols, fmt)
    is_right = channel_errors(found, frames) < 0.05
    assert is_right.mean() > 0.9985 and is_right[found.valid].all()


def test_a_clock_error_leaves_no_floor():
    fmt = with_pilots(8192, 512, 6816, [slice(0, None, 8)], 16)
    frames = simulate(fmt, 4, 2, snr_db=50, sfo_ppm=100)
    found = sparsechan.estimate(frames.symbols, fmt)
    assert found.sfo_ppm == pytest.approx(100, abs=0.1)
    assert db(found.noise_var) == pytest.approx(-50, abs=0.5)


def test_gaussian_data_leave_no_floor():
    frames = simulate(packet(None), 12, 50, snr_db=80, max_cfo=0.3)
    assert db(channel_errors(sparsechan.estimate(frames.symbols, packet(None)), frames)) < -88


@pytest.mark.parametrize("fmt, n_symbols", [(packet(4), 12), (COMB, 1), (COMB, 8)])
def test_delay_std_is_the_spread_over_draws(fmt, n_symbols):
    channel = Channel([0.7, 4.2, 5.6, 11.1], [1, 0.5j, -0.4, 0.15])
    found = sparsechan.estimate(simulate(fmt, n_symbols, 500, paths=channel).symbols, fmt)
    whole = [index for index, delays in enumerate(found.delays) if len(delays) == 4]
    assert len(whole) > 480
    scores = [(found.delays[index] - channel.delays) / found.delay_std[index] for index in whole]
    assert np.sqrt(np.mean(np.square(scores), axis=0)) == pytest.approx(1, abs=0.15)
    spread = np.sqrt(np.cov(channel.delays, aweights=np.abs(channel.gains) ** 2, ddof=0))
    assert np.median(found.delay_spread) == pytest.approx(spread, rel=0.02)


def test_a_tighter_tolerance_takes_more_iterations_and_says_when_they_run_out():
    symbols = simulate(packet(16), 12, 50, snr_db=14).symbols
    usual = sparsechan.estimate(symbols, packet(16))
    tight = sparsechan.estimate(symbols, packet(16), sparsechan.options(tolerance=1e-3))
    cut = sparsechan.estimate(symbols, packet(16), sparsechan.options(max_iterations=1))
    assert usual.converged.mean() > 0.9 and cut.converged.mean() < 0.2 and cut.valid.all()
    assert tight.iterations.mean() > usual.iterations.mean() + 1


def test_the_prior_applies_to_a_moving_channel():
    frames = simulate(packet(4), 60, 5, snr_db=25, max_doppler=0.005)
    opt = sparsechan.options(prior=sparsechan.prior.ridge)
    for delays in sparsechan.estimate(frames.symbols, packet(4), opt).delays:
        assert len(delays) > 16 and np.diff(delays) == pytest.approx(1, abs=1e-3)


def through_a_comb(rng, delays, levels_db):
    """The estimate, and its error in dB, of paths that pilots tell apart over only 256 samples."""
    fmt = comb_format(rng, 1024, 900, 896, 4)
    gains = 10 ** (np.array(levels_db) / 20) * np.exp(2j * np.pi * rng.random(len(delays)))
    response = gains @ np.exp(-2j * np.pi * np.outer(delays, np.arange(-512, 512)) / 1024)
    response /= response.std()
    cells = simulation.draw_cells(fmt, 4, rng, 1)[0] * response
    cells += simulation.noise(rng, *cells.shape) / 10
    found = sparsechan.estimate(cells, fmt, sparsechan.options(max_cfo=0.2))
    return found, 10 * np.log10(np.mean(abs(found.response - response)[64:960] ** 2))


@pytest.mark.parametrize("seed", range(3))
def test_many_paths_beyond_what_the_pilots_tell_apart_are_ambiguous(seed):
    rng = np.random.default_rng(seed)
    shares = np.linspace(0, 1, 25) + rng.uniform(0, 0.03, 25)
    near, error_db = through_a_comb(rng, 8 + 190 * shares, -12 * shares)
    assert near.valid and error_db < -35
    assert through_a_comb(rng, 8 + 400 * shares, -12 * shares)[0].status == "ambiguous"
