# SPDX-License-Identifier: GPL-3.0-or-later
"""CPU time of fit_linear beside scikit-learn's Lasso. See docs/speed.md."""

import warnings
from typing import Any, Callable

import numpy as np
from gnuradio import sparsechan
from scipy.signal import lfilter
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso

from workloads import least

SIGMA = 0.1
# Rows, taps, taps in use, and the correlation of neighbouring columns.
PROBLEMS = [
    (64, 40, 6, 0.0),
    (64, 40, 6, 0.99),
    (50, 200, 8, 0.9),
    (200, 5000, 20, 0.0),
    (200, 5000, 20, 0.95),
    (5000, 500, 50, 0.9),
    (2000, 500, 500, 0.9),
    (1000, 5000, 100, 0.5),
]


def timed(fit: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    return fit(), 1e3 * least(fit)


def compare(rows: int, taps: int, used: int, correlation: float) -> list[Any]:
    rng = np.random.default_rng(1)
    white = rng.normal(size=(rows, taps))
    white[:, 1:] *= np.sqrt(1 - correlation**2)
    # By columns, which is how scikit-learn wants it.
    matrix = np.asfortranarray(lfilter([1], [1, -correlation], white))
    h = np.zeros(taps)
    h[rng.choice(taps, used, replace=False)] = rng.normal(size=used)
    y = matrix @ h + SIGMA * rng.normal(size=rows)

    alpha = SIGMA * np.sqrt(2 * np.log(taps) / rows)
    opt = sparsechan.options(
        prior=sparsechan.prior.laplace, tau=SIGMA / (alpha * rows), noise_var=SIGMA**2
    )
    theirs, their_ms = timed(lambda: Lasso(alpha, fit_intercept=False).fit(matrix, y).coef_)
    laplace, laplace_ms = timed(lambda: sparsechan.fit_linear(matrix, y, opt).h)
    default, default_ms = timed(lambda: sparsechan.fit_linear(matrix, y).h)
    times = [f"{ms:.2f}" if ms < 10 else f"{ms:.0f}" for ms in (their_ms, laplace_ms, default_ms)]
    errors = [
        f"{10 * np.log10(np.sum((x - h) ** 2) / (h @ h)):.0f}" for x in (theirs, laplace, default)
    ]
    cells = [f"{ms} ms, {error} dB" for ms, error in zip(times, errors)]
    return [f"{rows} × {taps}", used, correlation, *cells]


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| N × p | In use | Correlation | scikit-learn | `laplace` | `adaptive` |")
    print("|---" * 6 + "|")
    for problem in PROBLEMS:
        print("|", " | ".join(map(str, compare(*problem))), "|", flush=True)
