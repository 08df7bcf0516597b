# SPDX-License-Identifier: GPL-3.0-or-later
"""Each feature's cost through each interface. Words after the name choose rows."""

import sys
from typing import Any, Iterator

from gnuradio import sparsechan

from workloads import Workload, print_head, print_row

SECONDS = 0.25


def cases() -> Iterator[tuple[str, dict[str, Any]]]:
    for fft_len in (64, 256, 1024, 1280, 2048, 8192):
        yield f"FFT {fft_len}", {"fft_len": fft_len}
    for n_symbols in (1, 3, 10, 100, 1000):
        yield f"length {n_symbols}", {"n_symbols": n_symbols}
    for order, snr_db in ((2, 20), (16, 20), (64, 30), (256, 35)):
        yield f"{order}-QAM at {snr_db} dB", {"order": order, "snr_db": snr_db}
    yield "Gaussian data", {"order": None}
    for prior in ("none", "ridge", "laplace"):
        yield f"prior {prior}", {"options": {"prior": getattr(sparsechan.prior, prior)}}
    yield "noise alone", {"snr_db": -100}
    yield "noise alone, FFT 1024", {"snr_db": -100, "fft_len": 1024}
    yield "no tracking", {"options": {"track": False}}
    yield "pilot tags", {"pilot_tags": True}
    yield "pilot tags, FFT 1024", {"pilot_tags": True, "fft_len": 1024}
    for count in (1, 10, 30):
        yield f"paths {count}, FFT 1024", {"fft_len": 1024, "channel": {"paths": count}}
    yield "paths 1", {"channel": {"paths": 1}}
    for snr_db in (0, 10, 40, 60):
        yield f"SNR {snr_db} dB", {"snr_db": snr_db}
    yield "offset to 0.5 carriers", {"channel": {"max_cfo": 0.5}}
    yield "offset to 4 carriers", {"channel": {"max_cfo": 4}}
    for name, value in (("sfo_ppm", 50), ("phase_walk", 0.03), ("max_doppler", 0.002)):
        yield f"{name} {value}, length 100", {"n_symbols": 100, "channel": {name: value}}


def costs(load: Workload) -> list[Any]:
    """Seconds a frame. The C++ program knows only the format's pilots and the default options."""
    in_cpp = not (load.options or load.pilot_tags)
    n_frames = load.frames_in(SECONDS)
    bare = load.time_blocks(load.into_sink(), n_frames)
    block = load.into_sink(sparsechan.equalizer(load.fmt, load.opt))
    return [
        *(load.time_each_frame(target).mean() if in_cpp else None for target in ("best", "avx2")),
        load.time_function(),
        load.time_blocks(block, n_frames) - bare,
    ]


def main() -> None:
    print("CPU nanoseconds a sample, prefixes included. Unless a row says otherwise: FFT 64,")
    print("12 symbols, QPSK at 20 dB, 4 paths. AVX2 limits our kernels, not VOLK's or FFTW's.\n")
    print_head("case", "C++", "C++ AVX2", "estimate", "equalizer", "us a frame", "iterations",
               "% valid")
    for name, case in cases():
        if not all(word in name for word in sys.argv[1:]):
            continue
        load = Workload(**case)
        seconds = costs(load)
        result = sparsechan.estimate(load.symbols, load.fmt, load.opt, load.pilots)
        print_row(name, *("" if s is None else 1e9 * s / load.samples for s in seconds),
                  1e6 * seconds[-1], result.iterations.mean(), round(100 * result.valid.mean()))
