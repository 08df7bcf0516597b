#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reruns Tables I and II of Godoy, Carvajal and Agüero, in their real form and as OFDM.

docs/method.md says what is drawn, and why. The output is Markdown.
"""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any, Optional, Sequence

import numpy as np
from gnuradio import sparsechan
from gnuradio.sparsechan import prior, simulation
from tqdm import tqdm

N, TAPS, NON_ZERO = 64, 40, 6
PAGE = Path(__file__).resolve().parents[1] / "docs" / "method.md"


@dataclass(frozen=True)
class Row:
    table: str
    n_known: int
    iterations: int
    paper_ml: float
    paper_map: float

    def told(self, noise_var: float) -> Optional[float]:
        return noise_var if self.table == "I" else None


ROWS = [
    Row("I", 64, 50, 2.92e-4, 3.16e-4),
    Row("I", 40, 200, 2.8e-3, 2.9e-3),
    Row("II", 64, 200, 2.94e-4, 3.27e-4),
    Row("II", 40, 400, 8.21e-3, 4.41e-3),
]


def sparse_taps(rng: np.random.Generator, gains: np.ndarray) -> np.ndarray:
    h = np.zeros(TAPS, gains.dtype)
    h[rng.choice(TAPS, len(gains), replace=False)] = gains / np.linalg.norm(gains)
    return h


class Draw:
    """One channel, input and noise. Each row takes the same ones, at its own level and share."""

    title: str
    columns: tuple[str, ...] = ("ML", "Laplace", "Default")
    a1: np.ndarray
    guesses: np.ndarray
    h: np.ndarray
    epsilon: np.ndarray
    noise: np.ndarray
    rank: np.ndarray  # the lowest are the known samples

    def f(self, epsilon: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def x(self, n_known: int) -> np.ndarray:
        raise NotImplementedError

    def y(self, variance: float, n_known: int) -> np.ndarray:
        clean = self.f(self.epsilon) * (self.x(n_known) @ (self.a1 @ self.h))
        return clean + np.sqrt(variance) * self.noise

    def fit(self, variance: float, n_known: int, **settings: Any) -> Any:
        return sparsechan.fit_model(
            self.y(variance, n_known),
            a1=self.a1,
            x=self.x(n_known),
            known=self.rank < n_known,
            beta=1,
            f=self.f,
            epsilon=self.guesses,
            opt=sparsechan.options(tolerance=1e-4, **settings),
        )

    def error(self, variance: float, n_known: int, **settings: Any) -> float:
        return float(np.mean(abs(self.fit(variance, n_known, **settings).h - self.h) ** 2))

    def errors(self, variance: float, row: Row) -> list[float]:
        """Table I knows sigma and tau. Table II takes tau from (43), with all of x known."""
        if row.table == "I":
            dimensions = 2 if np.iscomplexobj(self.h) else 1
            tau = abs(self.h).mean() / (dimensions * np.sqrt(variance))
        else:
            tau = self.fit(variance, N, prior=prior.laplace).tau
        error = partial(self.error, variance, row.n_known, noise_var=row.told(variance))
        return [
            error(prior=prior.none, max_iterations=row.iterations),
            error(prior=prior.laplace, tau=tau, max_iterations=row.iterations),
            error(),
        ]


class RealDraw(Draw):
    """Section V as printed: a circulant of h on a Gaussian x, through cosines and sines."""

    title = "The paper's real form"
    a1 = np.array([np.roll(np.eye(N, TAPS), i, axis=0) for i in range(N)])
    guesses = np.array([[3.0]])

    def __init__(self, rng: np.random.Generator):
        self.h = sparse_taps(rng, rng.normal(size=NON_ZERO))
        self.input, self.noise = rng.normal(size=(2, N))
        self.rank, self.epsilon = rng.permutation(N), rng.uniform(2, 4, 1)

    def f(self, epsilon: np.ndarray) -> np.ndarray:
        angles = epsilon[0] * np.arange(N // 2) / N
        return np.concatenate([np.cos(angles), np.sin(angles)])

    def x(self, n_known: int) -> np.ndarray:
        return self.input


class OfdmDraw(Draw):
    """One OFDM symbol with a carrier offset. Its known samples are pilots among Gaussian data."""

    title = "The OFDM form"
    columns = (*Draw.columns, "Default of the block")
    carriers = np.arange(-N // 2, N // 2)
    tones = np.exp(2j * np.pi * np.outer(carriers, np.arange(N)) / N)
    steering = tones[:, :TAPS].conj()
    a1 = tones[:, :, None] * steering[:, None, :] / np.sqrt(N)
    guesses = np.array([[-0.3], [0], [0.3]])
    fmt = sparsechan.frame_format(N, TAPS, [carriers], [], [], [])

    def __init__(self, rng: np.random.Generator):
        self.h = sparse_taps(rng, simulation.noise(rng, NON_ZERO))
        self.pilots = rng.choice(simulation.qam(4), N)
        self.data, self.noise = simulation.noise(rng, 2, N)
        self.rank, self.epsilon = rng.permutation(N), rng.uniform(-0.3, 0.3, 1)

    def f(self, epsilon: np.ndarray) -> np.ndarray:
        return np.exp(2j * np.pi * epsilon[0] * np.arange(N) / N)

    def x(self, n_known: int) -> np.ndarray:
        return np.where(self.rank < n_known, self.pilots, self.data)

    def errors(self, variance: float, row: Row) -> list[float]:
        found = sparsechan.estimate(
            self.y(variance, row.n_known) / np.sqrt(N),
            self.fmt,
            sparsechan.options(noise_var=row.told(variance)),
            self.pilots * (self.rank < row.n_known),
            time_domain=True,
        )
        # By Parseval's theorem this is the error of the taps, those off the grid included.
        of_block = np.mean(abs(found.response - self.steering @ self.h) ** 2) / TAPS
        return [*super().errors(variance, row), float(of_block)]


def matching_noise(draws: Sequence[Draw]) -> float:
    """The noise variance at which the first ML cell is the paper's; the two are proportional."""
    variance = 0.01
    for _ in range(3):
        cell = np.mean([d.error(variance, N, prior=prior.none, noise_var=variance) for d in draws])
        variance *= ROWS[0].paper_ml / float(cell)
    return variance


def table(draws: Sequence[Draw], pool: Executor) -> str:
    variance = matching_noise(draws)
    headings = ["Table", "Known", "Paper's ML", "Paper's MAP", *draws[0].columns]
    lines = [headings, ["---"] * len(headings)]
    for row in ROWS:
        label = f"Table {row.table}, {row.n_known} known"
        errors = pool.map(methodcaller("errors", variance, row), draws)
        progress = tqdm(errors, label, len(draws), leave=False, disable=not sys.stderr.isatty())
        ours = np.mean(list(progress), axis=0)
        cells = [f"{value:.2e}" for value in (row.paper_ml, row.paper_map, *ours)]
        for column in range(4, len(cells)):
            cells[column] += f" ({ours[column - 2] / min(row.paper_ml, row.paper_map):.2f})"
        lines.append([row.table, str(row.n_known), *cells])
    caption = f"**{draws[0].title}**, {len(draws)} draws, σ² = {variance:.3g}.\n\n"
    return caption + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def replace_table(title: str, text: str) -> None:
    before, _, rest = PAGE.read_text("utf-8").partition(f"**{title}**")
    after = rest.split("\n\n", 2)[2]
    PAGE.write_text(f"{before}{text}\n{after}", "utf-8")


def main() -> None:
    forms: dict[str, Any] = {"real": RealDraw, "ofdm": OfdmDraw}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--form", choices=forms, help="only this one")
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--docs", action="store_true", help=f"write the tables into {PAGE.name}")
    args = parser.parse_args()
    if args.draws < 1:
        parser.error("--draws must be 1 or more")
    # A process for each core. They start afresh, so that BLAS adds no threads of its own.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    n_cores = len(os.sched_getaffinity(0))
    with ProcessPoolExecutor(n_cores, multiprocessing.get_context("spawn")) as pool:
        for name in [args.form] if args.form else forms:
            rng = np.random.default_rng(args.seed)
            text = table([forms[name](rng) for _ in range(args.draws)], pool)
            print(text, flush=True)
            if args.docs:
                replace_table(forms[name].title, text)


if __name__ == "__main__":
    main()
