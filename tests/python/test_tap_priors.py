# SPDX-License-Identifier: GPL-3.0-or-later
"""The paper's priors on OFDM frames: the fast model against the general dense one."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from gnuradio import sparsechan
from gnuradio.sparsechan import options, prior, simulation, tau_rule
from numpy.testing import assert_allclose, assert_array_equal

FFT_LEN, CARRIERS, DELAYS = 16, np.r_[-7:0, 1:8], np.arange(-1, 5)
CHANNEL = simulation.Channel([0, 3], [0.8j, -0.5], cfo=0.11, noise_var=0.01)
STEERING = np.exp(-2j * np.pi * np.outer(CARRIERS, DELAYS) / FFT_LEN)
# The standard deviation of a tap, from three sync words.
TAP_STD = np.sqrt(CHANNEL.noise_var / (3 * len(CARRIERS)))


def small_frame(n_symbols, seed):
    """Three sync words, then pilots and Gaussian data."""
    rng = np.random.default_rng(seed)
    words = np.zeros((3, FFT_LEN), complex)
    words[:, CARRIERS + FFT_LEN // 2] = rng.choice(simulation.qam(4), (3, len(CARRIERS)))
    pilots = CARRIERS[::3]
    fmt = sparsechan.frame_format(
        FFT_LEN, 4, [np.setdiff1d(CARRIERS, pilots)], [pilots], [np.ones(len(pilots))], words
    )
    return fmt, simulation.simulate(fmt, n_symbols, paths=CHANNEL, seed=rng).symbols[0]


def dense_fit(fmt, symbols, opt, cfo=None):
    """The frame as equation (2): y is its samples, and x its cells. `cfo` fixes the offset."""
    known, is_data = (part[:, CARRIERS + 8] for part in simulation.cell_map(fmt, len(symbols)))
    tones = np.exp(2j * np.pi * np.outer(CARRIERS, np.arange(FFT_LEN)) / FFT_LEN) / FFT_LEN**0.5
    a1 = np.einsum("ms,kn,kd->mksnd", np.eye(len(symbols)), tones, STEERING)
    starts = simulation.window_starts(fmt, len(symbols))
    times = ((starts - starts[0])[:, None] + np.arange(FFT_LEN)).ravel() / FFT_LEN
    return sparsechan.fit_model(
        np.fft.ifft(np.fft.ifftshift(symbols, axes=1), norm="ortho").ravel(),
        a1=a1.reshape(known.size, len(times), len(DELAYS)),
        x=known.ravel(),
        known=~is_data.ravel(),
        beta=1,
        f=lambda epsilon: np.exp(2j * np.pi * (cfo or epsilon[0]) * times),
        epsilon=np.linspace(-0.3, 0.3, 7)[:, None],
        opt=opt,
    )


@pytest.mark.parametrize("n_symbols", [3, 6], ids=["all known", "hidden data"])
@pytest.mark.parametrize("noise_var", [0.01, None])
@pytest.mark.parametrize(
    "choice",
    [
        {"prior": prior.none},
        {"prior": prior.ridge, "tau": 0.5},
        {"prior": prior.laplace, "tau": 0.07},
        {"prior": prior.laplace},
        {"prior": prior.laplace, "tau_rule": tau_rule.empirical_bayes},
    ],
    ids=["none", "ridge", "laplace", "laplace (43)", "laplace (42)"],
)
def test_fast_model_agrees_with_the_dense_one(n_symbols, noise_var, choice):
    opt = options(delay_range=(-1, 4), noise_var=noise_var, track=False, **choice)
    for seed in range(3):
        fmt, symbols = small_frame(n_symbols, seed)
        fast, dense = sparsechan.estimate(symbols, fmt, opt), dense_fit(fmt, symbols, opt)
        assert fast.valid and dense.converged
        taps = np.zeros(len(DELAYS), complex)
        taps[np.isin(DELAYS, fast.delays)] = fast.gains
        assert_allclose(fast.response[CARRIERS + 8], STEERING @ taps, atol=1e-5)
        # The fast model takes the offset from the turn between symbols, and not from within them.
        assert fast.cfo == pytest.approx(dense.epsilon[0], abs=fast.cfo_std)
        assert_allclose(taps, dense.h, atol=TAP_STD)
        if n_symbols == 3 and noise_var:
            # It also leaves leakage between carriers of up to 3% of the noise power.
            assert_allclose(taps, dense_fit(fmt, symbols, opt, fast.cfo).h, atol=TAP_STD / 4)


def test_laplace_lists_only_the_taps_that_are_not_zero():
    fmt = sparsechan.frame_format(constellation=simulation.qam(4))
    symbols = simulation.simulate(fmt, 12, paths=CHANNEL).symbols[0]
    opt = options(prior=prior.laplace, tau=0.01, noise_var=0.01, track=False)
    assert_array_equal(sparsechan.estimate(symbols, fmt, opt).delays, CHANNEL.delays)


@pytest.mark.parametrize("kind", [prior.none, prior.ridge, prior.laplace])
@pytest.mark.parametrize("rule", [tau_rule.ml, tau_rule.empirical_bayes])
def test_default_range_works_though_guard_carriers_hide_some_taps(kind, rule):
    fmt = sparsechan.frame_format(constellation=simulation.qam(16))
    frames = simulation.simulate(fmt, 12, 5, snr_db=25, max_cfo=0.3, seed=1)
    found = sparsechan.estimate(frames.symbols, fmt, options(prior=kind, tau_rule=rule))
    used = np.r_[6:32, 33:59]
    assert found.valid.all()
    assert np.mean(abs(found.response - frames.responses)[:, used] ** 2) < 10 ** (-25 / 10) / 5
    assert_allclose(found.snr_db, 25, atol=1.5)


@pytest.mark.parametrize(
    "delay_range, cause", [((0, 5000), "holds 5001 taps.*at most 1024"), ((0.2, 0.8), "no whole")]
)
def test_range_with_too_many_taps_or_none_is_refused(delay_range, cause):
    fmt = sparsechan.frame_format(8192, 1024, [range(-99, 99)], [[-100, 100]], [[1, 1]], [])
    with pytest.raises(ValueError, match=f"delay_range: .*{cause}"):
        sparsechan.estimator(fmt, options(prior=prior.laplace, delay_range=delay_range))


@pytest.fixture(scope="module")
def app():
    return runpy.run_path(str(Path(__file__).parents[2] / "apps" / "paper_tables.py"))


@pytest.mark.parametrize(
    "kind, n_known", [(prior.none, 64), (prior.laplace, 64), (prior.laplace, 40)]
)
def test_offset_of_one_symbol_holds_though_the_taps_can_mimic_it(app, kind, n_known):
    rng, opt = np.random.default_rng(0), options(prior=kind, delay_range=(0, 39))
    for draw in (app["OfdmDraw"](rng) for _ in range(20)):
        pilots = draw.pilots * (draw.rank < n_known)
        found = sparsechan.estimate(draw.y(0.016, n_known), draw.fmt, opt, pilots, time_domain=True)
        assert found.valid
        assert found.cfo == pytest.approx(draw.epsilon[0], abs=0.1)


def test_as_many_taps_as_pilots_never_give_a_wild_response(app):
    rng, opt = np.random.default_rng(1), options(prior=prior.none, delay_range=(0, 39))
    for draw in (app["OfdmDraw"](rng) for _ in range(200)):
        pilots, truth = draw.pilots * (draw.rank < 40), draw.steering @ draw.h
        found = sparsechan.estimate(draw.y(0.016, 40) / 8, draw.fmt, opt, pilots, time_domain=True)
        assert np.linalg.norm(found.response - truth) < 2 * np.linalg.norm(truth)


@pytest.mark.parametrize("form", ["RealDraw", "OfdmDraw"])
def test_default_halves_the_error_in_the_papers_tables(app, form):
    rng = np.random.default_rng(0)
    draws = [app[form](rng) for _ in range(4)]
    variance = app["matching_noise"](draws)
    for row in app["ROWS"]:
        errors = [draw.error(variance, row.n_known, noise_var=row.told(variance)) for draw in draws]
        assert np.mean(errors) < min(row.paper_ml, row.paper_map) / 2
