# SPDX-License-Identifier: GPL-3.0-or-later
"""What real receivers add: the estimate degrades gently or is flagged, never sure and wrong."""

import numpy as np
import pytest
from gnuradio import sparsechan
from gnuradio.sparsechan import simulation

from scoring import above_bound_db, cfo_scores, channel_errors, packet, with_pilots

FMT = packet(16)
FRAMES = simulation.simulate(FMT, 12, 100, snr_db=22, max_cfo=0.4, seed=1)
_, IS_DATA = simulation.cell_map(FMT, 12)
# What it costs to use the known cells alone, a quarter of the frame, and unevenly spread.
KNOWN_CELLS_DB = 8


def added(symbols, bins, power):
    def impair(rng):
        cells = FRAMES.symbols.copy()
        part = cells[:, symbols, bins]
        part += np.sqrt(power) * simulation.noise(rng, *part.shape)
        return cells

    return impair


def dc_spur(rng):
    return FRAMES.symbols + 100j * (np.arange(64) == 32)


def clipped(rng):
    samples = np.fft.ifft(FRAMES.symbols)
    limit = 0.6 * np.sqrt(np.mean(abs(samples) ** 2))
    samples[:, [4, 5, 9]] *= np.minimum(1, limit / abs(samples[:, [4, 5, 9]]))
    return np.fft.fft(samples)


def resent(change):
    """The same channels, with other data."""

    def impair(rng):
        sent = np.where(IS_DATA, change(FRAMES.sent, rng), FRAMES.sent)
        pairs = zip(sent, FRAMES.channels)
        return np.array([simulation.receive_symbols(FMT, *pair, rng) for pair in pairs])

    return impair


def drawn_from(points):
    return resent(lambda sent, rng: rng.choice(points, sent.shape))


@pytest.mark.parametrize(
    "impair, allowed_db",
    [
        pytest.param(dc_spur, 1, id="DC spur 40 dB above a carrier"),
        pytest.param(added(slice(None), slice(40, 43), 0.3), 5, id="weak interferer"),
        pytest.param(added(slice(None), slice(40, 43), 10), 15, id="strong interferer"),
        pytest.param(added(slice(6, 8), slice(None), 10), 2, id="burst"),
        pytest.param(clipped, 2.5, id="clipping"),
        pytest.param(resent(lambda s, rng: s * (rng.random(s.shape) > 0.1)), 1.5, id="some empty"),
        pytest.param(resent(lambda s, rng: 0 * s), KNOWN_CELLS_DB, id="all empty"),
        pytest.param(resent(lambda s, rng: 2 * s), 3, id="twice the scale"),
        pytest.param(resent(lambda s, rng: 1.15 * s), 3, id="a little off scale"),
        pytest.param(drawn_from(simulation.qam(4)), 3, id="QPSK for 16-QAM"),
        pytest.param(drawn_from(simulation.qam(64)), KNOWN_CELLS_DB, id="64-QAM for 16-QAM"),
        pytest.param(
            resent(lambda s, rng: simulation.noise(rng, *s.shape)), KNOWN_CELLS_DB, id="Gaussian"
        ),
    ],
)
def test_the_estimate_degrades_gently(impair, allowed_db):
    found = sparsechan.estimate(impair(np.random.default_rng(2)), FMT)
    assert found.valid.all()
    assert above_bound_db(found, FRAMES) < allowed_db
    assert abs(cfo_scores(found, FRAMES)).max() < 6
    assert np.all(channel_errors(found, FRAMES) < 2 * found.noise_var)


def test_a_signal_that_ends_early_is_flagged():
    cells = FRAMES.symbols.copy()
    cells[:, 5:] = 0.08 * simulation.noise(np.random.default_rng(0), *cells[:, 5:].shape)
    found = sparsechan.estimate(cells, FMT)
    assert not found.valid.any()
    assert list(found.status).count("poor_fit") > 90


def test_other_sync_words_are_no_signal():
    words = np.array(FMT.sync_words) * np.random.default_rng(0).choice([1, -1], (2, 64))
    other = sparsechan.frame_format(sync_words=words, pilot_carriers=(), pilot_symbols=())
    assert set(sparsechan.estimate(FRAMES.symbols, other).status) == {"no_signal"}


@pytest.mark.parametrize(
    "fmt, n_symbols", [(packet(4), 3), (with_pilots(64, 16, 64, [slice(0, None, 4)], 4), 1)]
)
def test_noise_is_valid_less_than_once_in_ten_thousand(fmt, n_symbols, n_noise_frames):
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((n_noise_frames, n_symbols, 128), np.float32).view(np.complex64)
    assert np.count_nonzero(sparsechan.estimate(noise, fmt, equalize=False).valid) < 3


@pytest.mark.parametrize("max_iterations", range(1, 8))
def test_every_limit_on_iterations_leaves_a_fitted_estimate(max_iterations):
    frames = simulation.simulate(FMT, 40, 10, snr_db=25, max_doppler=0.004)
    opt = sparsechan.options(max_iterations=max_iterations)
    found = sparsechan.estimate(frames.symbols, FMT, opt)
    assert found.valid.all() and all(len(delays) for delays in found.delays)


@pytest.mark.parametrize("noise_var", [1e-60, 1e60])
def test_an_absurd_noise_variance_gives_no_nan(noise_var):
    found = sparsechan.estimate(FRAMES.symbols[:10], FMT, sparsechan.options(noise_var=noise_var))
    assert "not_finite" not in list(found.status)
    assert np.isfinite(found.equalized).all() and np.isfinite(np.concatenate(found.delays)).all()


def test_cells_too_large_to_square_are_refused():
    with pytest.raises(ValueError, match="constellation.*magnitude"):
        sparsechan.frame_format(constellation=2e9 * simulation.qam(4))
    with pytest.raises(ValueError, match="sync_words.*magnitude"):
        sparsechan.frame_format(sync_words=1e-12 * np.array(FMT.sync_words))


def test_a_weak_channel_that_moves_is_followed_in_few_steps():
    fmt = packet(4)
    frames = simulation.simulate(fmt, 100, 40, snr_db=8, max_doppler=0.005, seed=3)
    found = sparsechan.estimate(frames.symbols, fmt)
    assert found.converged.all() and found.iterations.max() <= 5


@pytest.mark.parametrize("n_symbols", [14, 60])
def test_slow_motion_is_not_taken_for_noise(n_symbols):
    fmt = packet(4)
    frames = simulation.simulate(fmt, n_symbols, 200, snr_db=40, max_doppler=0.002,
                                 paths=lambda rng: simulation.draw_paths(rng, 3, 2))
    excess_db = 40 + 10 * np.log10(sparsechan.estimate(frames.symbols, fmt).noise_var)
    assert np.percentile(excess_db, 95) < 1.5
