# SPDX-License-Identifier: GPL-3.0-or-later
"""The equalizer and the estimator beside ofdm_chanest_vcvc + ofdm_frame_equalizer_vcvc."""

from typing import Any, Iterable

import numpy as np
import pmt
from gnuradio import blocks, digital, pdu, sparsechan

from workloads import Workload, print_head, print_row

SAMPLES, ROUNDS = 20_000_000, 5


def stock_pair(load: Workload) -> tuple[Any, Any]:
    fmt, n_data = load.fmt, load.n_symbols - 2
    # It has a slicer of its own, unlike a constellation made from the same points.
    qpsk = digital.constellation_qpsk().base()
    feedback = digital.ofdm_equalizer_simpledfe(
        load.fft_len, qpsk, fmt.occupied_carriers, fmt.pilot_carriers, fmt.pilot_symbols
    )
    return (
        digital.ofdm_chanest_vcvc(*fmt.sync_words, n_data),
        digital.ofdm_frame_equalizer_vcvc(feedback.base(), fmt.cp_len[0], "", False, n_data),
    )


def one_round(load: Workload) -> list[float]:
    """CPU seconds a frame, less those of a flowgraph of only the source and the sink."""

    def with_llrs(graph: Any, source: Any) -> Iterable[Any]:
        block = sparsechan.equalizer(load.fmt)
        graph.connect((block, 1), blocks.null_sink(4))
        return load.into_sink(block)(graph, source)

    def with_reader(graph: Any, source: Any) -> Iterable[Any]:
        block = sparsechan.estimator(load.fmt)
        graph.connect(source, block)
        graph.msg_connect(block, "estimate", pdu.pdu_filter(pmt.PMT_NIL, pmt.PMT_T), "pdus")
        return ()

    def estimator(graph: Any, source: Any) -> Iterable[Any]:
        graph.connect(source, sparsechan.estimator(load.fmt))
        return ()

    graphs = (
        load.into_sink(), load.into_sink(*stock_pair(load)),
        load.into_sink(sparsechan.equalizer(load.fmt)), with_llrs, estimator, with_reader,
    )
    bare, *timings = (load.time_blocks(graph, SAMPLES // load.samples) for graph in graphs)
    return [timing - bare for timing in timings]


def main() -> None:
    print(f"Msamples per CPU second, with prefixes; QPSK at 20 dB, 4 paths; median of {ROUNDS}.")
    print("The last column is the estimator with a stock block reading its messages.\n")
    print_head("frame", "stock", "equalizer", "x stock", "with LLRs", "estimator", "messages")
    for fft_len, n_symbols in ((64, 12), (64, 50), (1024, 14)):
        load = Workload(fft_len, n_symbols)
        timings = np.median([one_round(load) for _ in range(ROUNDS)], axis=0)
        stock, ours, *others = load.samples / timings / 1e6
        print_row(f"FFT {fft_len}, {n_symbols} symbols", stock, ours, ours / stock, *others)
