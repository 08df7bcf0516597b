# SPDX-License-Identifier: GPL-3.0-or-later
"""Channel and offset error beside least squares, LMMSE and a genie. See docs/accuracy.md."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import sparsechan
from gnuradio.sparsechan import simulation
from matplotlib.figure import Figure

from channels import PROFILES

DOCS = Path(__file__).resolve().parents[2] / "docs"
SNRS_DB = (0, 5, 10, 15, 20, 30, 40, 50, 60)
TABLE_SNR_DB = 20
METHODS = ("Least squares", "LMMSE", "sparsechan", "Genie")
FOUR_PATHS = "Four random paths"


@dataclass(frozen=True)
class Link:
    name: str
    fmt: Any
    n_symbols: int
    samp_rate: float
    n_frames: int


def scattered(fft_len: int, cp_len: int, carriers: np.ndarray, combs: list[slice]) -> Any:
    """A format of 16-QAM whose symbols cycle through these combs of pilots."""
    rng = np.random.default_rng(0)
    pilots = [carriers[comb] for comb in combs]
    return sparsechan.frame_format(
        fft_len,
        cp_len,
        occupied_carriers=[np.setdiff1d(carriers, taken) for taken in pilots],
        pilot_carriers=pilots,
        pilot_symbols=[rng.choice(simulation.qam(4), len(taken)) for taken in pilots],
        sync_words=[],
        constellation=simulation.qam(16),
    )


def cases() -> dict[str, Link]:
    packet = Link("Packet", sparsechan.frame_format(constellation=simulation.qam(4)), 12, 20e6, 200)
    empty, first, second = slice(0), slice(0, None, 6), slice(3, None, 6)
    slot = [first, empty, empty, empty, second, empty, empty]
    cell = Link("LTE-like", scattered(512, 40, np.r_[-150:0, 1:151], slot), 14, 7.68e6, 60)
    diagonal = [slice(start, None, 12) for start in (0, 3, 6, 9)]
    tv = Link("DVB-T-like", scattered(2048, 128, np.r_[-852:853], diagonal), 4, 64e6 / 7, 40)
    return {
        **dict.fromkeys([FOUR_PATHS, "TDL-A30", "TDL-B100"], packet),
        **dict.fromkeys(["EPA", "EVA", "ETU", "ITU Pedestrian B"], cell),
        **dict.fromkeys(["Brazil A", "Brazil D", "Brazil E"], tv),
    }


def steering(fft_len: int, bins: np.ndarray, delays: np.ndarray) -> np.ndarray:
    return np.exp(-2j * np.pi * np.outer(bins - fft_len // 2, delays) / fft_len)


class Bench:
    """One link and one profile. The rivals are told each frame's true offset and noise."""

    def __init__(self, link: Link, profile: str):
        self.link, self.profile, self.fft_len = link, profile, link.fmt.fft_len
        self.pilots, is_data = simulation.cell_map(link.fmt, link.n_symbols)
        self.bins = np.flatnonzero((is_data | (self.pilots != 0)).any(axis=0))
        self.pilot_energy = np.sum(abs(self.pilots[:, self.bins]) ** 2, axis=0)
        starts = simulation.window_starts(link.fmt, link.n_symbols)
        self.times = ((starts - starts[0])[:, None] + np.arange(self.fft_len)) / self.fft_len
        self.prefix = steering(self.fft_len, self.bins, np.arange(-1, link.fmt.cp_len[0] + 1, 0.5))

    def draw_paths(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Delays in samples and mean powers, after a random error of timing."""
        if self.profile == FOUR_PATHS:
            delays = np.sort(rng.uniform(0, 12, 4))
            return delays, np.exp(-delays / 6)
        delays_ns, powers_db = map(np.array, PROFILES[self.profile])
        return delays_ns * 1e-9 * self.link.samp_rate + rng.uniform(), 10 ** (powers_db / 10)

    def least_squares(self, match: np.ndarray) -> np.ndarray:
        seen = self.pilot_energy > 0
        return np.interp(self.bins, self.bins[seen], match[seen] / self.pilot_energy[seen])

    def offset_bound(self, cells: np.ndarray, noise_var: float) -> float:
        """The Cramér-Rao variance when all but the offset and a common phase is known."""
        energy = abs(np.fft.ifft(np.fft.ifftshift(cells, axes=1), norm="ortho")) ** 2
        spread = np.sum(energy * (self.times - np.average(self.times, weights=energy)) ** 2)
        return float(noise_var / (8 * np.pi**2 * spread))

    def run(self, snr_db: float, seed: int) -> dict[str, float]:
        """Each method's channel error, the offset's error and its bound, in dB; and lost frames."""
        rng, noise_var, fmt = np.random.default_rng(seed), 10 ** (-snr_db / 10), self.link.fmt
        lmmse = wiener(self.prefix / np.sqrt(self.prefix.shape[1]), self.pilot_energy, noise_var)
        rows, invalid = [], 0
        for sent in simulation.draw_cells(fmt, self.link.n_symbols, rng, self.link.n_frames):
            delays, powers = self.draw_paths(rng)
            paths = steering(self.fft_len, self.bins, delays) * np.sqrt(powers)
            fading = simulation.noise(rng, len(delays))
            level = np.sqrt(np.mean(abs(paths @ fading) ** 2))
            gains, cfo = np.sqrt(powers) * fading / level, rng.uniform(-0.2, 0.2)
            channel = simulation.Channel(delays, gains, cfo, noise_var=noise_var)
            symbols = simulation.receive_symbols(fmt, sent, channel, rng)
            ours = sparsechan.estimate(symbols, fmt, equalize=False)
            invalid += not ours.valid

            samples = np.fft.ifft(np.fft.ifftshift(symbols, axes=1))
            tuned = np.fft.fft(samples * np.exp(-2j * np.pi * cfo * self.times))
            cells = np.fft.fftshift(tuned, axes=1)[:, self.bins]
            match = np.sum(self.pilots[:, self.bins].conj() * cells, axis=0)
            data = sent[:, self.bins]
            genie = wiener(paths / level, np.sum(abs(data) ** 2, axis=0), noise_var)
            estimates = (
                self.least_squares(match),
                lmmse(match),
                ours.response[self.bins].astype(complex),
                genie(np.sum(data.conj() * cells, axis=0)),
            )
            truth = channel.response(self.fft_len)
            errors = [channel_error(estimate, truth[self.bins]) for estimate in estimates]
            bound = self.offset_bound(sent * truth, noise_var)
            rows.append([*errors, (ours.cfo - cfo) ** 2, bound])
        means_db = 10 * np.log10(np.mean(rows, axis=0))
        return {**dict(zip((*METHODS, "offset", "bound"), means_db)), "invalid": invalid}


def wiener(basis: np.ndarray, energy: np.ndarray, noise_var: float) -> Any:
    """The best filter from the sums of conj(sent) * received, for a response basis @ N(0, I)."""
    gram = basis.conj().T @ (energy[:, None] * basis) + noise_var * np.eye(basis.shape[1])
    to_gains = np.linalg.solve(gram, basis.conj().T)
    return lambda match: basis @ (to_gains @ match)


def channel_error(estimate: np.ndarray, truth: np.ndarray) -> float:
    """The mean square error at the best common phase, which an error of the offset would turn."""
    energies = np.vdot(estimate, estimate).real + np.vdot(truth, truth).real
    return float(energies - 2 * abs(np.vdot(truth, estimate))) / len(truth)


def table(first_heading: str, results: dict[str, dict[str, float]]) -> str:
    headings = [first_heading, *METHODS, "Above the genie", "Offset above its bound", "Invalid"]
    lines = [headings, ["---"] * len(headings)]
    for name, r in results.items():
        gaps = r["sparsechan"] - r["Genie"], r["offset"] - r["bound"]
        figures = [f"{value:.1f}" for value in (*(r[method] for method in METHODS), *gaps)]
        lines.append([name, *figures, str(r["invalid"])])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def picture(curves: dict[str, list[dict[str, float]]]) -> Figure:
    figure = Figure(figsize=(12, 7), layout="constrained")
    styles = dict(zip(METHODS, ("C7s-", "C1^-", "C0o-", "k--")))
    panels = figure.subplots(2, len(curves), sharex=True, sharey="row", height_ratios=(3, 2))
    for (title, results), (top, bottom) in zip(curves.items(), panels.T):
        for method, style in styles.items():
            top.plot(SNRS_DB, [r[method] for r in results], style, label=method, markersize=4)
        for key, method, label in ("offset", "sparsechan", None), ("bound", "Genie", "Cramér-Rao"):
            rms = [10 ** (r[key] / 20) for r in results]
            bottom.semilogy(SNRS_DB, rms, styles[method], label=label or method, markersize=4)
        top.set_title(title)
        bottom.set_xlabel("SNR (dB)")
    for panel in panels.flat:
        panel.grid(alpha=0.3)
    for panel, label in zip(panels[:, 0], ("Channel error (dB)", "Offset error (carriers, rms)")):
        panel.set_ylabel(label)
        panel.legend()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--docs", action="store_true", help="rewrite the page and its picture")
    args = parser.parse_args()

    benches = {f"{link.name}, {name}": Bench(link, name) for name, link in cases().items()}
    by_profile = {name: bench.run(TABLE_SNR_DB, args.seed) for name, bench in benches.items()}
    curves = {
        name: [bench.run(snr_db, args.seed) for snr_db in SNRS_DB]
        for name, bench in benches.items()
        if bench.profile in (FOUR_PATHS, "ETU", "Brazil A")
    }
    text = f"## Results\n\nAt an SNR of {TABLE_SNR_DB} dB:\n\n{table('Link, channel', by_profile)}"
    for name, results in curves.items():
        text += f"\n{name}:\n\n{table('SNR', dict(zip(map(str, SNRS_DB), results)))}"
    print(text)
    if args.docs:
        page = DOCS / "accuracy.md"
        page.write_text(page.read_text("utf-8").partition("## Results")[0] + text, "utf-8")
        picture(curves).savefig(DOCS / "accuracy.png", dpi=90)


if __name__ == "__main__":
    main()
