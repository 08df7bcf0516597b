# SPDX-License-Identifier: GPL-3.0-or-later
"""Samples into a receiver: the time that they take, and the SNR that they need."""

import time
from typing import Any, Callable

import numpy as np
from gnuradio import blocks, gr

from workloads import BUFFERED_CELLS, Clock, read_messages


def run(samples: np.ndarray, count: int, block: Any, clock: Clock = time.process_time) -> float:
    """Seconds to pass `count` of each antenna's samples, repeated, into the block."""
    graph = gr.top_block()
    for antenna, row in enumerate(np.atleast_2d(samples)):
        source, head = blocks.vector_source_c(row, True), blocks.head(8, count)
        for feeder in (source, head):
            feeder.set_min_output_buffer(0, BUFFERED_CELLS)
        graph.connect(source, head, (block, antenna))
    if block.output_signature().min_streams() > 0:
        graph.connect(block, blocks.null_sink(block.output_signature().sizeof_stream_item(0)))
    read_messages(graph, block)
    start = clock()
    graph.run()
    return clock() - start


def good_frames(block: Any) -> int:
    return block.frames_detected() - block.bad_headers() - block.bad_crcs()


def lowest_snr(is_enough: Callable[[float], bool], low: float, high: float, step: float) -> float:
    """By bisection between these, in dB. It errs upwards, by up to `step`."""
    while high - low > step:
        middle = (low + high) / 2
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high
