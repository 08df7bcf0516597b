# SPDX-License-Identifier: GPL-3.0-or-later
"""Error, angles, sensitivity and cost against the number of antennas. See docs/antennas.md."""

import argparse
import time
from dataclasses import replace
from typing import Any

import numpy as np
from gnuradio import blocks, gr, sparsechan
from gnuradio.sparsechan import simulation
from matplotlib.figure import Figure

from accuracy import DOCS, FOUR_PATHS, Bench, cases, channel_error, steering, wiener
from workloads import least, print_head, print_row

COUNTS = (1, 2, 4, 8, 16)
SNRS_DB = (-5, 0, 5, 10, 20, 30)
METHODS = {
    "LMMSE, each antenna": "C1^-",
    "sparsechan, each antenna": "C7s-",
    "sparsechan": "C0o-",
    "Genie": "k--",
}
BENCH = Bench(cases()[FOUR_PATHS], FOUR_PATHS)
FORMAT, N_SYMBOLS = BENCH.link.fmt, BENCH.link.n_symbols


def line(count: int) -> Any:
    return sparsechan.antenna_array(np.arange(count) / 2)


def draw_channel(rng: np.random.Generator, count: int, snr_db: float) -> tuple[Any, np.ndarray]:
    """Four paths from random angles, of unit power at the antennas; and each one's mean power."""
    delays, powers = BENCH.draw_paths(rng)
    gains = np.sqrt(powers) * simulation.noise(rng, len(delays))
    channel = simulation.Channel(delays, gains, rng.uniform(-0.2, 0.2))
    channel = channel.at_array(line(count), rng.uniform(-60, 60, len(delays)))
    power = np.mean(abs(channel.response(64)[..., BENCH.bins]) ** 2)
    gains = np.divide(channel.gains, np.sqrt(power))
    return replace(channel, gains=gains, noise_var=10 ** (-snr_db / 10)), powers / power


def errors(count: int, snr_db: float, rng: np.random.Generator) -> dict[str, float]:
    """Each method's channel error in dB, and the angles' errors over their bound and their bars."""
    noise_var, bins = 10 ** (-snr_db / 10), BENCH.bins
    lmmse = wiener(BENCH.prefix / np.sqrt(BENCH.prefix.shape[1]), BENCH.pilot_energy, noise_var)
    rows: list[list[Any]] = []
    angles = []
    for sent in simulation.draw_cells(FORMAT, N_SYMBOLS, rng, BENCH.link.n_frames):
        channel, powers = draw_channel(rng, count, snr_db)
        symbols = simulation.receive_symbols(FORMAT, sent, channel, rng)
        together = sparsechan.estimate(symbols, FORMAT, antennas=line(count), equalize=False)
        apart = sparsechan.estimate(symbols, FORMAT, equalize=False)

        samples = np.fft.ifft(np.fft.ifftshift(symbols, axes=-1))
        tuned = np.fft.fft(samples * np.exp(-2j * np.pi * channel.cfo * BENCH.times))
        cells, data = np.fft.fftshift(tuned, axes=-1)[..., bins], sent[:, bins]
        paths = steering(64, bins, channel.delays) * np.sqrt(powers)
        genie = wiener(paths, np.sum(abs(data) ** 2, axis=0), noise_var)
        truth = channel.response(64)[:, 0, bins]
        # An antenna that is estimated alone is allowed a common phase of its own.
        alone = [channel_error(*pair) for pair in zip(apart.response[:, bins] + 0j, truth)]
        rows.append([
            joint_error(lmmse(np.sum(BENCH.pilots[:, bins].conj() * cells, axis=1).T).T, truth),
            np.mean(alone),
            joint_error(together.response[:, 0, bins], truth),
            joint_error(genie(np.sum(data.conj() * cells, axis=1).T).T, truth),
        ])
        angles += angle_errors(channel, together, np.sum(abs(data) ** 2) / noise_var)
    over_bound, over_bars = np.abs(angles).T
    # The median of a standard normal's magnitude is 0.674.
    bound, bars = np.median(over_bound) / 0.674, np.median(over_bars) / 0.674
    beyond = 100 * np.mean(over_bars > 3)
    means_db = 10 * np.log10(np.mean(rows, axis=0))
    return {**dict(zip(METHODS, means_db)), "bound": bound, "bars": bars, "beyond": beyond}


def joint_error(estimate: np.ndarray, truth: np.ndarray) -> float:
    return channel_error(estimate.astype(complex).ravel(), truth.ravel())


def angle_errors(channel: Any, found: Any, cell_snr: float) -> list[np.ndarray]:
    """Of the paths that have no other within 2 samples, and stand 20 dB above the noise."""
    energies = abs(channel.gains[0, 0]) ** 2 * cell_snr
    is_alone = np.sum(abs(np.subtract.outer(channel.delays, channel.delays)) < 2, axis=0) == 1
    count, rows = len(channel.gains), []
    for path in np.flatnonzero(is_alone & (energies > 100) & found.valid):
        nearest = abs(found.delays - channel.delays[path]).argmin()
        information = 2 * energies[path] * np.pi**2 * count * np.var(np.arange(count))
        bound = np.degrees(information**-0.5 / np.cos(np.radians(channel.angles[path])))
        error = found.angles[nearest] - channel.angles[path]
        rows.append(error / np.array([bound, found.angle_std[nearest]]))
    return rows


def accuracy(rng: np.random.Generator) -> Figure:
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    print("Channel error in dB; the angles' median error over the bound's, and over the bars'.\n")
    print_head("antennas, SNR", *METHODS, "angle/bound", "angle/bar", "% > 3 bars")
    for count, panel in zip(COUNTS[1:], figure.subplots(1, 3, sharey=True)):
        results = [errors(count, snr_db, rng) for snr_db in SNRS_DB]
        for snr_db, result in zip(SNRS_DB, results):
            figures = [f"{result[method]:.1f}" for method in METHODS]
            angles = [result[key] for key in ("bound", "bars", "beyond")]
            print_row(f"{count}, {snr_db} dB", *figures, *angles)
        for method, style in METHODS.items():
            panel.plot(SNRS_DB, [r[method] for r in results], style, label=method, markersize=4)
        panel.set(title=f"{count} antennas", xlabel="SNR at each antenna (dB)")
        panel.grid(alpha=0.3)
    figure.axes[0].set_ylabel("Channel error (dB)")
    figure.axes[0].legend(loc="lower left", fontsize=8)
    return figure


def on_air(rng: np.random.Generator, count: int, snr_db: float, n_frames: int) -> np.ndarray:
    frames = [
        simulation.receive_samples(FORMAT, sent, draw_channel(rng, count, snr_db)[0], rng, 400, 16)
        for sent in simulation.draw_cells(FORMAT, N_SYMBOLS, rng, n_frames)
    ]
    return np.atleast_2d(np.concatenate(frames, axis=-1))


def search(antennas: np.ndarray) -> tuple[int, float]:
    """The frames that frame_sync finds, and the CPU seconds of its flowgraph."""
    graph, sync = gr.top_block(), sparsechan.frame_sync(FORMAT, N_SYMBOLS, antennas=len(antennas))
    for index, samples in enumerate(antennas):
        source = blocks.vector_source_c(samples.tolist())
        graph.connect(source, (sync, index), blocks.null_sink(8 * FORMAT.fft_len))
    start = time.process_time()
    graph.run()
    return sync.frames_detected(), time.process_time() - start


def sensitivity(rng: np.random.Generator) -> None:
    snrs_db = range(-10, 3, 2)
    print("\nFrames of 200 that frame_sync finds, by the SNR at each antenna.\n")
    print_head("antennas", *(f"{snr_db} dB" for snr_db in snrs_db))
    for count in COUNTS[:-1]:
        print_row(count, *(search(on_air(rng, count, snr_db, 200))[0] for snr_db in snrs_db))


def cost(rng: np.random.Generator) -> None:
    def estimating(count: int, snr_db: float, fmt: Any, n_symbols: int, n_frames: int) -> float:
        array = line(count)
        frames = simulation.simulate(
            fmt, n_symbols, n_frames, snr_db=snr_db, max_cfo=0.02, antennas=array
        ).symbols
        return least(lambda: sparsechan.estimate(frames, fmt, antennas=array), repeats=5) / n_frames

    def searching(antennas: np.ndarray) -> float:
        return min(search(antennas)[1] for _ in range(3)) / antennas.shape[1] * 1000

    wide = cases()["ETU"]
    words = np.multiply.outer([[1, -1], [1, 1]], FORMAT.sync_words[1])
    streams = sparsechan.frame_format(
        ports=2, sync_words=words, pilot_carriers=[], constellation=FORMAT.constellation
    )
    jobs = {
        "Packet, 20 dB": lambda count: estimating(count, 20, FORMAT, N_SYMBOLS, 200),
        "Packet, 5 dB": lambda count: estimating(count, 5, FORMAT, N_SYMBOLS, 200),
        "Two streams, 20 dB": lambda count: estimating(count, 20, streams, N_SYMBOLS, 50),
        "LTE-like, 20 dB": lambda count: estimating(count, 20, wide.fmt, wide.n_symbols, 30),
        "frame_sync, frames": lambda count: searching(np.tile(on_air(rng, count, 20, 100), 4)),
        "frame_sync, noise": lambda count: searching(simulation.noise(rng, count, 1 << 19)),
    }
    print("\nCPU time: microseconds for a frame or 1,000 samples, and then multiples of that.\n")
    print_head("antennas", *map(str, COUNTS))
    for name, job in jobs.items():
        one, *more = map(job, COUNTS)
        print_row(name, 1e6 * one, *(f"{each / one:.1f}" for each in more))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--docs", action="store_true", help="redraw the page's picture")
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    figure = accuracy(rng)
    if args.docs:
        figure.savefig(DOCS / "antennas.png", dpi=90)
    sensitivity(rng)
    cost(rng)


if __name__ == "__main__":
    main()
