# SPDX-License-Identifier: GPL-3.0-or-later
"""The default estimator against statistical bounds, on channels that are still and that change."""

import numpy as np
import pytest
from gnuradio import sparsechan
from gnuradio.sparsechan import simulation
from gnuradio.sparsechan.simulation import Channel, simulate

from scoring import above_bound_db, cfo_scores, channel_errors, db, packet, with_pilots

NONE = slice(0)
STAGGERED = with_pilots(256, 20, 180, [slice(0, None, 6), *[NONE] * 3, slice(3, None, 6), NONE], 4)
TWO_PILOT_SYMBOLS = with_pilots(256, 18, 144, [NONE, slice(0, None, 2), *[NONE] * 7], 16)
FEW_PILOTS = with_pilots(512, 128, 448, [np.random.default_rng(0).permutation(448)[:56]], 4)


@pytest.mark.parametrize(
    "fmt, n_symbols, snr_db, paths, max_cfo, allowed_db",
    [
        pytest.param(packet(4), 12, 5, 4, 0.1, 2.5, id="low SNR"),
        pytest.param(packet(4), 12, 15, 4, 5, 1, id="large offsets"),
        pytest.param(packet(64), 12, 28, 4, 0.4, 1.5, id="64-QAM"),
        pytest.param(packet(16), 12, 60, 4, 0.4, 1.5, id="no floor"),
        pytest.param(STAGGERED, 12, 15, 4, 3, 1, id="scattered pilots"),
        pytest.param(TWO_PILOT_SYMBOLS, 14, 22, 4, 2, 1.5, id="pilots that alias the offset"),
        pytest.param(FEW_PILOTS, 1, 20, 6, 0.3, 1, id="one symbol, fewer pilots than taps"),
    ],
)
def test_a_sparse_channel_is_near_the_bound(fmt, n_symbols, snr_db, paths, max_cfo, allowed_db):
    frames = simulate(fmt, n_symbols, 200, snr_db=snr_db, paths=paths, max_cfo=max_cfo)
    found = sparsechan.estimate(frames.symbols, fmt)
    assert found.valid.all()
    assert above_bound_db(found, frames) < allowed_db
    assert np.std(cfo_scores(found, frames)) == pytest.approx(1, abs=0.2)
    assert db(found.noise_var) == pytest.approx(-snr_db, abs=0.25)


@pytest.mark.parametrize("paths", [Channel([6], [1]), 1, 4])
@pytest.mark.parametrize("order", [2, 64, None])
def test_frames_with_no_noise_at_all(order, paths):
    fmt = packet(order)
    points = simulation.qam(order or 4)
    frames = simulate(fmt, 22, 300, snr_db=300, paths=paths, max_cfo=1e-4, points=points)
    found = sparsechan.estimate(frames.symbols, fmt)
    assert found.valid.all()
    errors = channel_errors(found, frames)
    assert errors.max() < (1e-7 if order else 1e-5)


@pytest.mark.parametrize("snr_db", [5, 20, 40])
def test_the_snr_has_no_bias_and_no_needless_spread(snr_db):
    frames = simulate(packet(4), 12, 300, snr_db=snr_db, max_cfo=0.3)
    used = frames.sent.any(axis=(0, 1))
    truth = snr_db + 10 * np.log10(np.mean(abs(frames.responses[:, used]) ** 2, axis=1))
    errors = sparsechan.estimate(frames.symbols, packet(4)).snr_db - truth
    assert abs(errors.mean()) < 0.1
    assert errors.std() < 2 * 4.34 / np.sqrt(12 * 52)


@pytest.mark.parametrize("order", [2, 4, 16, 64])
def test_a_clear_modulation_need_not_be_told(order):
    points = 1.7 * simulation.qam(order)
    frames = simulate(packet(None), 12, 100, snr_db=28, points=points)
    untold = sparsechan.estimate(frames.symbols, packet(None))
    noise = simulate(packet(None), 12, 100, snr_db=28)
    gaussian = sparsechan.estimate(noise.symbols, packet(None))
    assert db(channel_errors(untold, frames)) < db(channel_errors(gaussian, noise)) - 4


@pytest.mark.parametrize("snr_db", [20, 60])
def test_a_dense_channel_costs_no_more_than_its_span(snr_db):
    delays = np.arange(0, 10, 0.2)

    def scatter(rng):
        return Channel(delays, simulation.noise(rng, len(delays)) / np.sqrt(len(delays)))

    frames = simulate(packet(4), 12, 100, snr_db=snr_db, paths=scatter)
    found = sparsechan.estimate(frames.symbols, packet(4))
    # The span holds 8.3 resolution cells, and its edges let in one more for each 10 dB or so.
    freedom = 10 * 53 / 64 + (snr_db + 20) / 10
    assert db(channel_errors(found, frames)) < db(freedom / (12 * 52)) - snr_db + 2.5


@pytest.mark.parametrize("n_carriers", [20, 52, 64])
@pytest.mark.parametrize("delay", [-6.3, 0, 0.5, 21.8])
def test_one_path_is_listed_as_one(n_carriers, delay):
    fmt = with_pilots(64, 16, n_carriers, [slice(None), NONE, NONE], 4)
    frames = simulate(fmt, 6, 50, snr_db=30, paths=Channel([delay], [1j]))
    found = sparsechan.estimate(frames.symbols, fmt)
    assert [len(delays) for delays in found.delays].count(1) >= 49
    assert np.median([delays[0] for delays in found.delays]) == pytest.approx(delay, abs=0.01)
    assert np.median(found.diffuse_power) < 1e-4


def test_paths_are_found_and_neither_invented_nor_inflated():
    frames = simulate(packet(4), 12, 300, snr_db=20)
    found = sparsechan.estimate(frames.symbols, packet(4))
    missed, invented, inflated = [], [], []
    for delays, gains, channel in zip(found.delays, found.gains, frames.channels):
        apart = abs(np.subtract.outer(delays, channel.delays))
        is_alone = np.sum(abs(np.subtract.outer(channel.delays, channel.delays)) < 2, axis=0) == 1
        missed += list(apart.min(axis=0)[is_alone & (abs(channel.gains) > 0.1)] > 0.2)
        invented.append(np.sum(apart.min(axis=1) > 1.5))
        inflated.append(np.sum(abs(gains) ** 2) > 2)
    assert np.mean(missed) < 0.01 and np.mean(invented) < 0.03 and np.mean(inflated) < 0.01


def test_a_filter_is_not_listed_as_paths_that_cancel():
    frames = simulate(packet(4), 12, 50, snr_db=35, paths=Channel([2.0], [1]))
    droop = 10 ** (-11 / 20 * ((np.arange(64) - 32) / 26) ** 4)
    clean = frames.sent * frames.responses[:, None]
    found = sparsechan.estimate(frames.symbols + clean * (droop - 1), packet(4))
    for delays, gains in zip(found.delays, found.gains):
        assert np.sum(abs(gains) ** 2) < 1
        assert np.average(delays, weights=abs(gains) ** 2) == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize(
    "order, n_symbols, snr_db, change",
    [
        (16, 100, 22, dict(sfo_ppm=-100)),
        (64, 60, 30, dict(phase_walk=0.02)),
        (16, 100, 22, dict(max_doppler=0.003)),
        (16, 1000, 22, dict(sfo_ppm=100, phase_walk=0.02, max_doppler=0.001)),
    ],
)
def test_change_within_a_frame_is_followed(order, n_symbols, snr_db, change):
    fmt = packet(order)
    frames = simulate(fmt, n_symbols, 2000 // n_symbols, snr_db=snr_db, max_cfo=0.3, **change)
    found = sparsechan.estimate(frames.symbols, fmt)
    assert found.valid.all()
    assert np.median(found.noise_var) < 1.15 * 10 ** (-snr_db / 10)
    assert np.median(found.sfo_ppm) == pytest.approx(change.get("sfo_ppm", 0), abs=1)
    assert np.median(channel_errors(found, frames)) < 0.2 * 10 ** (-snr_db / 10)

    def typical_error(result):
        used = frames.sent[0, 2:] != 0
        return np.median(abs(result.equalized - frames.sent[:, 2:])[:, used] ** 2)

    held = sparsechan.estimate(frames.symbols, fmt, sparsechan.options(track=False))
    assert typical_error(found) < 1.5 * 10 ** (-snr_db / 10) < typical_error(held)


def test_pilots_hold_dense_data_through_strong_phase_noise():
    paths = Channel([0.3, 2.6], [0.9, 0.3j])
    frames = simulate(packet(64), 60, 20, snr_db=35, paths=paths, phase_walk=0.06)
    found = sparsechan.estimate(frames.symbols, packet(64))
    assert np.mean(abs(found.equalized - frames.sent[:, 2:]) > 0.15) < 1e-3


def test_the_clock_is_not_inferred_from_the_carrier():
    frames = simulate(packet(4), 100, 10, cfo=3.3)
    assert abs(sparsechan.estimate(frames.symbols, packet(4)).sfo_ppm).max() < 2


def test_tracking_costs_a_still_channel_nothing():
    frames = simulate(packet(4), 12, 300, snr_db=15, max_cfo=0.3)
    followed, held = (
        sparsechan.estimate(frames.symbols, packet(4), sparsechan.options(track=track))
        for track in (True, False)
    )
    assert db(channel_errors(followed, frames)) < db(channel_errors(held, frames)) + 0.1
