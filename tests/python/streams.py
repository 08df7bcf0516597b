# SPDX-License-Identifier: GPL-3.0-or-later
"""Drives blocks that take tagged symbols."""

import threading
import time
from dataclasses import dataclass

import numpy as np
import pmt
from gnuradio import blocks, gr, sparsechan
from gnuradio.sparsechan import simulation

QPSK = simulation.qam(4)
PACKET = sparsechan.frame_format(constellation=QPSK)
TIMEOUT = 120


def tag(offset, key, value):
    if isinstance(value, np.ndarray) and value.dtype.kind == "c":
        value = value.astype(np.complex64)
    value = value if isinstance(value, pmt.pmt_base) else pmt.to_pmt(value)
    return gr.tag_utils.python_to_tag((int(offset), pmt.intern(key), value, pmt.PMT_F))


def rx_time(offset, whole, fraction=0.0):
    return tag(offset, "rx_time", pmt.make_tuple(pmt.from_uint64(whole), pmt.from_double(fraction)))


def joined(frames):
    """The symbols of these frames in one stream, and their length tags."""
    starts = np.cumsum([0] + [len(frame) for frame in frames])
    tags = [tag(start, "frame_len", len(frame)) for start, frame in zip(starts, frames)]
    return np.concatenate(frames), tags


def source(symbols, tags=(), repeat=False):
    return blocks.vector_source_c(np.ravel(symbols), repeat, symbols.shape[-1], list(tags))


def finish(graph):
    """Waits for a started flowgraph to end by itself."""
    waiter = threading.Thread(target=graph.wait, daemon=True)
    waiter.start()
    waiter.join(TIMEOUT)
    if waiter.is_alive():
        graph.stop()
        raise TimeoutError("the flowgraph did not end")


def wait_until(condition):
    end = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < end, "the flowgraph stalled"
        time.sleep(0.002)


def stored(store, vector_key="response"):
    messages = map(store.get_message, range(store.num_messages()))
    return [sparsechan.to_dict(message, vector_key) for message in messages]


def tags_of(sink):
    """Each tag as (offset, key, value), in order of offset and key."""
    found = [(t.offset, str(t.key), pmt.to_python(t.value)) for t in sink.tags()]
    return sorted(found, key=lambda entry: entry[:2])


@dataclass
class Result:
    estimates: list
    symbols: np.ndarray = None
    tags: list = None
    llrs: np.ndarray = None
    llr_tags: list = None

    def column(self, key):
        return [estimate[key] for estimate in self.estimates]


def run(block, symbols, tags=(), outputs=None, chunk=None, before=()):
    """Runs a stream through `block`, in work calls of at most `chunk` items."""
    if outputs is None:
        outputs = int(isinstance(block, sparsechan.equalizer))
    width = symbols.shape[-1]
    graph, store = gr.top_block(), blocks.message_debug()
    sinks = [blocks.vector_sink_c(width), blocks.vector_sink_f()][:outputs]
    graph.connect(source(symbols, tags), *before, block)
    for port, sink in enumerate(sinks):
        graph.connect((block, port), sink)
    graph.msg_connect(block, "estimate", store, "store")
    graph.start(chunk or 1 << 20)
    finish(graph)

    result = Result(stored(store))
    if outputs > 0:
        result.symbols = np.array(sinks[0].data(), np.complex64).reshape(-1, width)
        result.tags = tags_of(sinks[0])
    if outputs > 1:
        result.llrs, result.llr_tags = np.array(sinks[1].data(), np.float32), tags_of(sinks[1])
    return result


def error_db(response, truth, fmt=PACKET):
    """The error of a response on the carriers in use, against the true one's power there."""
    bins = np.add(fmt.occupied_carriers[0], fmt.fft_len // 2)
    found, truth = np.asarray(response)[..., bins], np.asarray(truth)[..., bins]
    return 10 * np.log10(np.mean(abs(found - truth) ** 2) / np.mean(abs(truth) ** 2))


def nearest(cells, points):
    """The index of each cell's nearest point."""
    return abs(np.subtract.outer(cells, points)).argmin(-1)
