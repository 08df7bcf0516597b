# SPDX-License-Identifier: GPL-3.0-or-later
"""Formats with ports, signals on several antennas, and a test bench for blocks that take them."""

from dataclasses import dataclass, replace

import numpy as np
from gnuradio import blocks, gr, sparsechan
from gnuradio.sparsechan import simulation as sim

from streams import PACKET, QPSK, finish, source, stored, tags_of

LINE = sparsechan.antenna_array(np.arange(4) / 2)
WORD = np.array(PACKET.sync_words[1])
CODE = np.array([[1, -1], [1, 1]])


def with_words(words, **others):
    """A format with a port for each entry of `words`, and no pilots."""
    return sparsechan.frame_format(
        sync_words=words, ports=len(words), pilot_carriers=(), constellation=QPSK, **others
    )


TWO_PORTS = with_words(np.multiply.outer(CODE, WORD))


def frames_on_air(fmt, rng, antennas, snr_db, n_frames, n_symbols=6, **fixed):
    """Antennas x samples, each frame's start, what was sent, and each frame's channel."""
    sent = sim.draw_cells(fmt, n_symbols, rng, n_frames)
    channels = [
        replace(sim.draw_antennas(rng, sim.draw_paths(rng, 3, 10), antennas, fmt.ports),
                **{"cfo": rng.uniform(-2, 2), "noise_var": 10 ** (-snr_db / 10), **fixed})
        for _ in sent
    ]
    parts = [sim.receive_samples(fmt, *each, rng, 301, 20) for each in zip(sent, channels)]
    starts = 301 + parts[0].shape[-1] * np.arange(n_frames)
    return np.atleast_2d(np.concatenate(parts, -1)), starts, sent, channels


def spoilers(rng):
    """What may become of one antenna's samples."""
    return {
        "zero": lambda x: 0 * x,
        "nan": lambda x: np.nan * x,
        "noise": lambda x: 100 * sim.noise(rng, *x.shape),
        "saturated": lambda x: np.sign(x.real) + 1j * np.sign(x.imag),
    }


@dataclass
class Heard:
    outputs: list
    tags: list  # for each output
    messages: dict  # for each port

    def values(self, key, output=0):
        return [value for _, each, value in self.tags[output] if each == key]

    @property
    def estimates(self):
        return self.messages["estimate"]


def hear(antennas, *chain, tags=(), outputs=0, ports=("estimate",), chunk=1 << 20):
    """Each antenna's items through the chain. The tags go on the first."""
    graph, last = gr.top_block(), chain[-1]
    for antenna, items in enumerate(antennas):
        items = np.asarray(items, np.complex64).reshape(len(items), -1)
        graph.connect(source(items, () if antenna else tags), *((each, antenna) for each in chain))
    kinds = {1: (blocks.vector_sink_b, np.uint8), 4: (blocks.vector_sink_f, np.float32)}
    sinks = []
    for output in range(outputs):
        size = last.output_signature().sizeof_stream_item(output)
        make, kind = kinds.get(size, (lambda: blocks.vector_sink_c(size // 8), np.complex64))
        sinks.append((make(), kind))
        graph.connect((last, output), sinks[-1][0])
    stores = {port: blocks.message_debug() for port in ports}
    for port, store in stores.items():
        graph.msg_connect(last, port, store, "store")
    graph.start(chunk)
    finish(graph)
    return Heard(
        [np.array(sink.data(), kind) for sink, kind in sinks],
        [tags_of(sink) for sink, _ in sinks],
        {port: stored(store, "response" if port == "estimate" else "values")
         for port, store in stores.items()},
    )
