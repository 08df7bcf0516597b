# SPDX-License-Identifier: GPL-3.0-or-later
"""gr_sparsechan: its start-up, and each kind of output on a short and a long file."""

import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from gnuradio import sparsechan
from gnuradio.sparsechan import simulation

from channels import INDOOR
from workloads import least, print_head, print_row

N_SYMBOLS, N_DISTINCT, COUNTS = 12, 100, (100, 2000, 20_000)
OUTPUTS: dict[str, list[str]] = {
    "none": ["--quiet"],
    "table": [],
    "JSON lines": ["--json"],
    "CSV": ["--output", "estimates.csv"],
    "NumPy": ["--output", "estimates.npz"],
}


def children_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def recording() -> np.ndarray:
    rng, fmt = np.random.default_rng(7), sparsechan.frame_format(constellation=simulation.qam(4))
    frames = simulation.simulate(fmt, N_SYMBOLS, N_DISTINCT, snr_db=30, paths=INDOOR, max_cfo=0.3,
                                 seed=rng)
    pairs = zip(frames.sent, frames.channels)
    return np.concatenate([simulation.receive_samples(fmt, *pair, rng, 200) for pair in pairs])


def main() -> None:
    print(f"CPU seconds for a raw file of so many frames of {N_SYMBOLS} symbols, found by search.")
    print("The last column is the cost of each further frame.\n")
    print_head("output", *map(str, COUNTS), "us a frame")
    with tempfile.TemporaryDirectory() as folder:
        layout = f"fft_len: 64\ncp_len: 16\nconstellation: 4qam\nframe_len: {N_SYMBOLS}\n"
        Path(folder, "layout.yml").write_text(layout)
        samples = recording()
        for count in COUNTS:
            np.tile(samples, count // N_DISTINCT).tofile(Path(folder, f"{count}.cf32"))

        def seconds(count: int, options: list[str]) -> float:
            command = ["gr_sparsechan", f"{count}.cf32", "--layout", "layout.yml", *options]
            quiet = subprocess.DEVNULL
            return least(
                lambda: subprocess.run(command, cwd=folder, stdout=quiet, stderr=quiet, check=True),
                children_time,
            )

        for name, options in OUTPUTS.items():
            spent = [seconds(count, options) for count in COUNTS]
            print_row(name, *spent, 1e6 * (spent[-1] - spent[0]) / (COUNTS[-1] - COUNTS[0]))
