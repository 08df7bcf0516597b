# SPDX-License-Identifier: GPL-3.0-or-later
"""fit_linear and fit_model, against closed forms, scikit-learn and densities written out here."""

import numpy as np
import pytest
from gnuradio.sparsechan import fit_linear, fit_model, mixture_prior, options, prior, tau_rule
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize, minimize_scalar
from sklearn.linear_model import ElasticNet, Lasso

real_and_complex = pytest.mark.parametrize("dtype", [float, complex])


def gaussian(rng, dtype, *shape):
    if dtype is float:
        return rng.normal(size=shape)
    return rng.normal(scale=0.5**0.5, size=(*shape, 2)) @ [1, 1j]


def sparse(rng, dtype, taps, used):
    h = np.zeros(taps, dtype)
    values = gaussian(rng, dtype, used)
    h[rng.choice(taps, used, replace=False)] = values + 0.5 * values / abs(values)
    return h


def regression(seed, rows=60, taps=30, used=5, correlation=0.0, sigma=0.1, dtype=float):
    rng = np.random.default_rng(seed)
    matrix = gaussian(rng, dtype, rows, taps)
    for j in range(1, taps):
        matrix[:, j] = correlation * matrix[:, j - 1] + (1 - correlation**2) ** 0.5 * matrix[:, j]
    h = sparse(rng, dtype, taps, used)
    return matrix, h, matrix @ h + sigma * gaussian(rng, dtype, rows)


class Bilinear:
    """A random model that has every part of equations (2) and (3)."""

    def __init__(self, seed, dtype, rows=24, taps=6, samples=8, hidden=4, sigma=0.2):
        rng = np.random.default_rng(seed)
        self.dtype, self.epsilon = dtype, np.array([0.2, -0.1])
        self.turns = gaussian(rng, dtype, 2, rows, rows + 2) / rows**0.5
        self.h, self.x = sparse(rng, dtype, taps, 3), 1.5 * gaussian(rng, dtype, samples)
        self.a1 = gaussian(rng, dtype, samples, rows + 2, taps) / samples**0.5
        self.a2, self.c = gaussian(rng, dtype, rows + 2, taps), gaussian(rng, dtype, rows + 2)
        self.known = rng.permutation(samples) >= hidden
        clean = self.x @ (self.a1 @ self.h) + self.a2 @ self.h + self.c
        self.y = self.f(self.epsilon) @ clean + sigma * gaussian(rng, dtype, rows)

    def f(self, epsilon):
        return np.eye(*self.turns.shape[1:]) + np.tensordot(np.sin(epsilon), self.turns, 1)

    def fit(self, **changes):
        given = {name: getattr(self, name) for name in ("y", "a1", "x", "known", "a2", "c", "f")}
        return fit_model(**{**given, "epsilon": [0, 0], **changes})

    def log_likelihood(self, h, epsilon, noise_var, beta):
        f, responses = self.f(epsilon), self.a1 @ h
        mean = f @ (self.x[self.known] @ responses[self.known] + self.a2 @ h + self.c)
        hidden = f @ responses[~self.known].T
        covariance = beta * hidden @ hidden.conj().T + noise_var * np.eye(len(mean))
        return log_density(self.y - mean, covariance) + log_density(
            self.x[self.known], beta * np.eye(self.known.sum())
        )


def dimensions(values):
    return 2 if np.iscomplexobj(values) else 1


def log_density(values, covariance):
    d = dimensions(values)
    misfit = np.vdot(values, np.linalg.solve(covariance, values)).real
    return -d / 2 * (misfit + np.linalg.slogdet(2 * np.pi / d * covariance)[1])


def custom(slope):
    return {"opt": {}, "mixture": mixture_prior(slope, tau=2)}


# The arguments that choose a prior with tau = 2, and its penalty g.
FIXED_PRIORS = {
    "none": ({"opt": {"prior": prior.none}}, lambda t, d: 0 * t),
    "ridge": ({"opt": {"prior": prior.ridge, "tau": 2}}, lambda t, d: d * t**2 / 2),
    "laplace": ({"opt": {"prior": prior.laplace, "tau": 2}}, lambda t, d: t),
    "student": (custom(lambda t: 4 * t / (3 + t**2)), lambda t, d: 2 * np.log1p(t**2 / 3)),
    "logarithm": (custom(lambda t: 3 / (1 + t)), lambda t, d: 3 * np.log1p(t)),
    "bridge": (custom(lambda t: 0.5 / np.sqrt(t)), lambda t, d: np.sqrt(t)),
}


def with_prior(name, **settings):
    arguments = FIXED_PRIORS[name][0]
    return {**arguments, "opt": options(**arguments["opt"], **settings)}


def log_prior(name, h, noise_var):
    return -FIXED_PRIORS[name][1](abs(h) / (2 * noise_var**0.5), dimensions(h)).sum()


def assert_never_falls(values):
    assert np.diff(values).min() > -1e-8


@real_and_complex
@pytest.mark.parametrize("name", FIXED_PRIORS)
@pytest.mark.parametrize("noise_var", [0.04, None])
def test_posterior_of_the_general_model_never_falls(dtype, name, noise_var):
    for seed in range(3):
        model, values = Bilinear(seed, dtype), []
        for count in range(1, 13):
            fit = model.fit(**with_prior(name, noise_var=noise_var, max_iterations=count))
            likelihood = model.log_likelihood(fit.h, fit.epsilon, fit.noise_var, fit.beta)
            assert fit.log_likelihood == pytest.approx(likelihood, abs=1e-8)
            values.append(likelihood + log_prior(name, fit.h, fit.noise_var))
        assert_never_falls(values)
        assert values[-1] > values[0]


@real_and_complex
@pytest.mark.parametrize("name", FIXED_PRIORS)
def test_posterior_of_the_linear_model_never_falls(dtype, name):
    for seed in range(4):
        matrix, _, y = regression(seed, correlation=0.9, dtype=dtype)
        values = []
        for count in range(1, 13):
            fit = fit_linear(matrix, y, **with_prior(name, max_iterations=count))
            likelihood = log_density(y - matrix @ fit.h, fit.noise_var * np.eye(len(y)))
            assert fit.log_likelihood == pytest.approx(likelihood, abs=1e-8)
            values.append(likelihood + log_prior(name, fit.h, fit.noise_var))
        assert_never_falls(values)


@real_and_complex
@pytest.mark.parametrize("name", ["none", "ridge", "student"])
def test_general_model_ends_at_a_peak_of_the_posterior(dtype, name):
    model = Bilinear(5, dtype)
    fit = model.fit(**with_prior(name))

    def cost(values):
        h, (noise_var, beta) = values[4:].copy().view(dtype), np.exp(values[2:4])
        return -model.log_likelihood(h, values[:2], noise_var, beta) - log_prior(name, h, noise_var)

    found = np.r_[fit.epsilon, np.log([fit.noise_var, fit.beta]), fit.h.view(float)]
    assert fit.converged
    assert_allclose(minimize(cost, found).x, found, atol=1e-3)


@real_and_complex
def test_general_model_finds_the_truth(dtype):
    model = Bilinear(1, dtype, rows=80, taps=12, samples=30, hidden=15, sigma=0.02)
    fit = model.fit(x=np.where(model.known, model.x, np.nan))
    assert_array_equal(fit.h != 0, model.h != 0)
    assert_allclose(fit.h, model.h, atol=0.02)
    assert_allclose(fit.epsilon, model.epsilon, atol=0.01)
    assert_allclose(fit.x, model.x, atol=0.1)
    assert fit.beta == pytest.approx(np.mean(abs(model.x) ** 2), rel=0.05)
    assert fit.noise_var == pytest.approx(0.02**2, rel=0.5)


def test_a1_may_be_a_function_and_the_prior_may_have_a_mean():
    model = Bilinear(2, float)
    assert_allclose(model.fit(a1=lambda x: np.tensordot(x, model.a1, 1)).h, model.fit().h)
    held = model.fit(mixture=mixture_prior(lambda t: 1, mean=model.h, tau=1e-3), beta=2)
    assert_array_equal(held.h, model.h)
    assert held.beta == 2


def test_best_guess_of_epsilon_is_taken():
    matrix, h, y = regression(0, dtype=complex)

    def f(epsilon):
        return np.exp(2j * np.pi * epsilon[0] * np.arange(60) / 60)

    fit = fit_model(f([5.2]) * y, a2=matrix, f=f, epsilon=np.arange(-8, 8, 0.5)[:, None])
    assert_allclose(fit.epsilon, [5.2], atol=0.01)
    assert_allclose(fit.h, h, atol=0.06)


def test_wholly_hidden_input_gives_the_taps_up_to_their_sign():
    model = Bilinear(3, float, rows=60, taps=3, samples=5, sigma=0.01)
    y = model.x @ (model.a1 @ model.h)
    h = fit_model(y + 0.01 * np.random.default_rng(0).normal(size=62), a1=model.a1, beta=1).h
    assert abs(h @ model.h) > 0.999 * np.linalg.norm(h) * np.linalg.norm(model.h)


@pytest.mark.parametrize("rows, taps", [(60, 30), (40, 120), (300, 200)])
@pytest.mark.parametrize("correlation", [0, 0.9, 0.99])
@pytest.mark.parametrize("tau", [0.03, 0.5])
def test_laplace_is_the_lasso(rows, taps, correlation, tau):
    matrix, _, y = regression(rows, rows, taps, correlation=correlation)
    fit = fit_linear(matrix, y, options(prior=prior.laplace, tau=tau, noise_var=0.01))
    lasso = Lasso(0.1 / (tau * rows), fit_intercept=False, tol=1e-12, max_iter=10**6)
    expected = lasso.fit(matrix, y).coef_
    assert fit.converged
    assert_allclose(fit.h, expected, atol=1e-5)
    assert_array_equal(fit.h == 0, expected == 0)


@real_and_complex
@pytest.mark.parametrize("rows, taps, correlation", [(60, 30, 0.9999), (30, 90, 0.9)])
@pytest.mark.parametrize("tau", [0.1, 30])
def test_laplace_meets_the_conditions_of_the_optimum(dtype, rows, taps, correlation, tau):
    matrix, _, y = regression(1, rows, taps, correlation=correlation, dtype=dtype)
    fit = fit_linear(matrix, y, options(prior=prior.laplace, tau=tau))
    rho, used, d = fit.noise_var**-0.5, fit.h != 0, dimensions(y)
    pull = d * tau * rho * matrix.conj().T @ (y - matrix @ fit.h)
    assert_allclose(pull[used], fit.h[used] / abs(fit.h[used]), atol=1e-4)
    assert abs(pull[~used]).max(initial=0) < 1 + 1e-4
    # Equation (38).
    assert rho**2 * np.vdot(y, y - matrix @ fit.h).real == pytest.approx(rows, rel=1e-4)


@real_and_complex
@pytest.mark.parametrize("rows, taps", [(60, 30), (20, 600), (700, 30)])
def test_ridge_has_its_closed_form(dtype, rows, taps):
    matrix, _, y = regression(2, rows, taps, correlation=0.9, dtype=dtype)
    fit = fit_linear(matrix, y, options(prior=prior.ridge, tau=0.7))
    gram = matrix.conj().T @ matrix + np.eye(taps) / 0.7**2
    assert_allclose(fit.h, np.linalg.solve(gram, matrix.conj().T @ y), atol=1e-9)
    assert fit.noise_var == pytest.approx(np.vdot(y, y - matrix @ fit.h).real / rows)


@real_and_complex
@pytest.mark.parametrize("correlation", [0, 1 - 1e-8])
def test_no_prior_is_least_squares(dtype, correlation):
    matrix, _, y = regression(3, correlation=correlation, dtype=dtype)
    fit = fit_linear(matrix, y, options(prior=prior.none))
    h, misfit, *_ = np.linalg.lstsq(matrix, y, rcond=None)
    assert_allclose(fit.h, h, rtol=1e-7)
    assert fit.noise_var == pytest.approx(misfit[0] / 60)
    assert fit.tau is None


@real_and_complex
def test_tau_follows_equation_43(dtype):
    matrix, _, y = regression(4, dtype=dtype)
    ml = fit_linear(matrix, y, options(prior=prior.none))
    phi = abs(ml.h) / ml.noise_var**0.5
    scales = {prior.laplace: phi.mean() / dimensions(y), prior.ridge: np.mean(phi**2) ** 0.5}
    for kind, tau in scales.items():
        assert fit_linear(matrix, y, options(prior=kind)).tau == pytest.approx(tau)


@real_and_complex
def test_tau_is_found_where_maximum_likelihood_is_singular(dtype):
    matrix, h, y = regression(4, 50, 200, dtype=dtype)
    assert_allclose(fit_linear(matrix, y, options(prior=prior.laplace)).h, h, atol=0.15)


@real_and_complex
@pytest.mark.parametrize("rows", [60, 20])
def test_empirical_bayes_maximises_the_evidence_of_ridge(dtype, rows):
    matrix, _, y = regression(5, rows, dtype=dtype)
    opt = options(prior=prior.ridge, tau_rule=tau_rule.empirical_bayes, noise_var=0.01)

    def cost(tau):
        return -log_density(y, 0.01 * (np.eye(rows) + tau**2 * matrix @ matrix.conj().T))

    best = minimize_scalar(cost, bounds=(0.1, 100), method="bounded").x
    assert fit_linear(matrix, y, opt).tau == pytest.approx(best, rel=1e-4)


@real_and_complex
def test_empirical_bayes_finds_the_scale_of_laplace_taps(dtype):
    rng = np.random.default_rng(6)
    matrix, direction = gaussian(rng, dtype, 200, 150), gaussian(rng, dtype, 150)
    h = rng.gamma(dimensions(matrix), 0.2, 150) * direction / abs(direction)
    y = matrix @ h + gaussian(rng, dtype, 200)
    opt = options(prior=prior.laplace, tau_rule=tau_rule.empirical_bayes, noise_var=1)
    fit = fit_linear(matrix, y, opt)
    assert fit.converged
    assert fit.tau == pytest.approx(abs(h).mean() / dimensions(h), rel=0.15)


def test_prior_from_its_slope_and_mean():
    matrix, h, y = regression(7, correlation=0.8)
    mean = np.linspace(-0.1, 0.1, 30)
    mixture = mixture_prior(lambda t: 1 + 0.01 * t, mean=mean, tau=0.1)
    fit = fit_linear(matrix, y, options(noise_var=0.01), mixture)
    net = ElasticNet(2 / 60, l1_ratio=0.5, fit_intercept=False, tol=1e-12, max_iter=10**5)
    assert_allclose(fit.h - mean, net.fit(matrix, y - matrix @ mean).coef_, atol=1e-6)


@real_and_complex
@pytest.mark.parametrize(
    "rows, taps, used, correlation, sigma",
    [(64, 40, 6, 0, 0.3), (64, 40, 6, 0.9, 0.1), (50, 200, 8, 0, 0.05), (64, 40, 40, 0, 2)],
)
def test_default_is_within_3_db_of_an_oracle(dtype, rows, taps, used, correlation, sigma):
    ours = oracle = 0
    for seed in range(20):
        matrix, h, y = regression(seed, rows, taps, used, correlation, sigma, dtype)
        fit, told = fit_linear(matrix, y), matrix[:, h != 0]
        gram = told.conj().T @ told + sigma**2 / 2 * np.eye(used)
        oracle += np.sum(abs(np.linalg.solve(gram, told.conj().T @ y) - h[h != 0]) ** 2)
        ours += np.sum(abs(fit.h - h) ** 2)
        assert fit.converged
    assert ours < 2 * oracle


@pytest.mark.parametrize("kind", [prior.ridge, prior.laplace, prior.adaptive])
def test_degenerate_data(kind):
    matrix, h, y = regression(8, sigma=0)
    opt = options(prior=kind)
    assert not fit_linear(matrix, 0 * y, opt).h.any()
    assert not fit_linear(0 * matrix, y, opt).h.any()
    assert not fit_model(0 * y, a1=matrix[None], a2=matrix, opt=opt).h.any()
    padded = np.c_[matrix, matrix, 0 * y]
    for columns in matrix, padded:
        fit = fit_linear(columns, y, opt)
        assert fit.converged
        assert_allclose(columns @ fit.h, y, atol=1e-4)


@pytest.mark.parametrize("kind", [prior.none, prior.ridge, prior.laplace, prior.adaptive])
def test_level_and_storage_do_not_matter(kind):
    matrix, _, y = regression(9, dtype=complex)
    opt = options(prior=kind)
    h = fit_linear(matrix, y, opt).h
    assert_allclose(fit_linear(1e-20 * matrix, 1e20 * y, opt).h, 1e40 * h, rtol=1e-5)
    for same in np.asfortranarray(matrix), np.repeat(matrix, 2, 1)[:, ::2], matrix.tolist():
        assert_allclose(fit_linear(same, y, opt).h, h, atol=1e-8)
    assert_allclose(fit_linear(matrix[::-1], y[::-1], opt).h, h, atol=1e-8)


def test_one_row_or_one_column():
    ml = options(prior=prior.none)
    assert_allclose(fit_linear([[1], [2]], [2, 4], ml).h, [2])
    assert_allclose(fit_linear([[2]], [1j], ml).h, [0.5j])
    assert_allclose(fit_linear([[3, 4]], [26], options(prior=prior.ridge, tau=1)).h, [3, 4])


MATRIX, _, Y = regression(0)
ML = options(prior=prior.none)


@pytest.mark.parametrize(
    "cause, call",
    [
        ("y: has 59 values, but the matrix has 60", lambda: fit_linear(MATRIX, Y[1:])),
        ("matrix: must have 2 axes", lambda: fit_linear(Y, Y)),
        ("matrix: has no columns", lambda: fit_linear(MATRIX[:, :0], Y)),
        ("matrix: must be an array of numbers", lambda: fit_linear(None, Y)),
        ("y: is empty", lambda: fit_linear(MATRIX[:0], Y[:0])),
        ("y: holds a NaN", lambda: fit_linear(MATRIX, np.r_[np.nan, Y[1:]])),
        ("matrix: holds a NaN", lambda: fit_linear(np.where(MATRIX > 3, np.nan, MATRIX), Y)),
        ("tau: must be above 0", lambda: options(prior=prior.laplace, tau=0)),
        ("tau: must be above 0", lambda: mixture_prior(np.ones_like, tau=-1)),
        ("singular.*dependent", lambda: fit_linear(np.c_[MATRIX, MATRIX @ Y[:30]], Y, ML)),
        ("singular.*more taps", lambda: fit_linear(MATRIX[:9], Y[:9], ML)),
        ("no Gaussian mixture", lambda: fit_linear(MATRIX, Y, None, mixture_prior(np.square))),
        ("slope: .*negative", lambda: fit_linear(MATRIX, Y, None, mixture_prior(np.negative))),
        ("mean: has 60 values", lambda: fit_linear(MATRIX, Y, None, mixture_prior(np.tanh, Y))),
    ],
)
def test_wrong_linear_model_names_the_cause(cause, call):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize(
    "cause, changes",
    [
        ("a1: its shape", {"a2": np.ones((26, 5))}),
        ("a1: give a1 or a2", {"a1": None, "a2": None}),
        ("a2: holds a NaN", {"a2": np.full((26, 6), np.nan)}),
        ("c: has 3 values", {"c": np.ones(3)}),
        ("x: has 3 samples", {"x": np.ones(3), "known": np.ones(3, bool)}),
        ("x: holds a NaN", {"x": np.full(8, np.nan)}),
        ("known: must be an array of booleans", {"known": np.arange(8)}),
        ("known: give both", {"known": None}),
        ("beta: must be above 0", {"beta": 0}),
        ("f: its shape", {"f": lambda epsilon: np.eye(24)}),
        ("f: holds a NaN", {"f": lambda epsilon: np.full((24, 26), np.nan)}),
        ("epsilon: f needs", {"epsilon": None}),
        ("y: has 24 values, but A has 26", {"f": None, "epsilon": None}),
        ("singular", {"a1": np.ones((8, 26, 6)), "a2": None, "opt": ML}),
    ],
)
def test_wrong_general_model_names_the_cause(cause, changes):
    with pytest.raises(ValueError, match=cause):
        Bilinear(0, float).fit(**changes)
