#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-3.0-or-later
"""Makes a recording through a known channel, replays it, and shows estimates beside the truth."""

import argparse
import json
import os
import shlex
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
from gnuradio import sparsechan
from gnuradio.sparsechan import simulation
from gnuradio.sparsechan.cli.replay import Replay
from gnuradio.sparsechan.cli.tuning import Tuning
from gnuradio.sparsechan.logs.log import Estimate
from gnuradio.sparsechan.recordings.opening import open_recording
from gnuradio.sparsechan.recordings.signal import Signal
from gnuradio.sparsechan.views.axes import decibels
from gnuradio.sparsechan.views.plot import Picture

SAMP_RATE = 20e6
N_FRAMES, N_SYMBOLS, GAP = 40, 12, 200
SNR_DB = 22
TRUTH = simulation.Channel(
    delays=[1.3, 4.6, 8.2, 12.7],
    gains=[0.85, 0.4j, -0.25 + 0.1j, 0.1 - 0.1j],
    cfo=0.23,
    noise_var=10 ** (-SNR_DB / 10),
)
LAYOUT = f"""\
# What is left out is as in GNU Radio's OFDM Transmitter.
fft_len: 64
cp_len: 16
constellation: 16qam
frame_len: {N_SYMBOLS}
"""


def write_recording(meta: Path, fmt: sparsechan.frame_format, seed: int) -> None:
    rng = np.random.default_rng(seed)
    frames = []
    for sent in simulation.draw_cells(fmt, N_SYMBOLS, rng, N_FRAMES):
        turned = replace(TRUTH, gains=np.multiply(TRUTH.gains, np.exp(2j * np.pi * rng.uniform())))
        frames.append(simulation.receive_samples(fmt, sent, turned, rng, before=GAP))
    np.concatenate(frames).astype("<c8").tofile(meta.with_suffix(".sigmf-data"))
    period = len(frames[0])
    meta.write_text(
        json.dumps(
            {
                "global": {
                    "core:datatype": "cf32_le",
                    "core:sample_rate": SAMP_RATE,
                    "core:version": "1.0.0",
                },
                "captures": [{"core:sample_start": 0}],
                "annotations": [
                    {"core:sample_start": start, "core:sample_count": period - GAP}
                    for start in range(GAP, N_FRAMES * period, period)
                ],
            },
            indent=1,
        )
    )


def print_comparison(estimates: list[Estimate], fmt: sparsechan.frame_format) -> None:
    valid = [each for each in estimates if each["valid"]]
    print(
        f"{len(valid)} of {N_FRAMES} frames gave a valid estimate. Each frame on its own gives:\n"
    )
    print(f"{'':28}{'true':>9}{'first frame':>14}{'rms error':>12}")

    def row(name: str, true: float, found: list[float], digits: int) -> None:
        error = np.sqrt(np.mean((np.array(found) - true) ** 2))
        print(f"{name:28}{true:9.{digits}f}{found[0]:14.{digits}f}{error:12.{digits}f}")

    for number, (delay, gain, _) in enumerate(TRUTH.paths(), 1):
        nearest = [(each, np.abs(each["delays"] - delay).argmin()) for each in valid]
        row(f"path {number}   delay (samples)", delay, [e["delays"][i] for e, i in nearest], 3)
        row("         gain (dB)", decibels(gain), [decibels(e["gains"][i]) for e, i in nearest], 2)
    row("number of paths", np.size(TRUTH.delays), [len(each["delays"]) for each in valid], 1)
    spacing = SAMP_RATE / fmt.fft_len
    row("carrier offset (Hz)", TRUTH.cfo * spacing, [each["cfo_hz"] for each in valid], 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to put the recording and the picture")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    meta, layout_file, png = (args.folder / f"demo.{end}" for end in ("sigmf-meta", "yml", "png"))

    layout_file.write_text(LAYOUT)
    layout = sparsechan.read_layout(layout_file)
    write_recording(meta, layout.format, args.seed)

    recording, opt = open_recording(meta), sparsechan.options()
    replay = Replay.of_layout(Signal(recording), layout, opt, Tuning(SAMP_RATE), with_cells=True)
    picture = Picture(f"16-QAM through four paths at {SNR_DB} dB SNR", layout.format, recording)
    estimates = []
    for batch in replay.batches():
        estimates += batch.estimates
        picture.add(batch.estimates, batch.cells)
    with png.open("wb") as file:
        picture.save(file, truth=TRUTH)
    print_comparison(estimates, layout.format)

    command = ["gr_sparsechan", os.path.relpath(meta), "--layout", os.path.relpath(layout_file)]
    print(f"\nThe picture is {os.path.relpath(png)}. For each frame's figures:")
    print(f"  ./run exec {shlex.join(command)}")


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    main()
