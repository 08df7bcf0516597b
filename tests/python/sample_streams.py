# SPDX-License-Identifier: GPL-3.0-or-later
"""Transmitters of GNU Radio's packets, and a test bench for the blocks that take samples."""

import zlib
from dataclasses import dataclass

import numpy as np
from gnuradio import blocks, digital, gr, sparsechan
from gnuradio.sparsechan import simulation as sim

from streams import finish, stored, tag, tags_of

# The power of ofdm_tx's sync words at its default carriers.
PREAMBLE_POWER = 52


def random_payloads(rng, sizes):
    return [rng.bytes(size) for size in sizes]


def stock_bursts(payloads, **settings):
    """What the unchanged digital.ofdm_tx sends for each payload."""
    starts = np.cumsum([0] + [len(payload) for payload in payloads])
    tags = [tag(at, "packet_length", len(payload)) for at, payload in zip(starts, payloads)]
    graph, sink = gr.top_block(), blocks.vector_sink_c()
    source = blocks.vector_source_b(list(b"".join(payloads)), False, 1, tags)
    graph.connect(source, digital.ofdm_tx(**settings), sink)
    graph.start()
    finish(graph)
    bursts = np.split(np.array(sink.data()), [each.offset for each in sink.tags()][1:])
    assert len(bursts) == len(payloads)
    return bursts


def _bits(value, count):
    return [value >> place & 1 for place in range(count)]


def header_bits(length, number=0):
    covered = length.to_bytes(2, "little") + number.to_bytes(2, "little")
    crc = digital.crc(8, 0x07, 0xFF, 0, False, False).compute(list(covered))
    return _bits(length, 12) + _bits(number, 12) + _bits(crc, 8)


def own_burst(payload, points=(-1, 1), header=None, fmt=None):
    """A packet that ofdm_tx cannot send: any constellation, any length, or any header bits."""
    fmt = fmt or sparsechan.frame_format()
    packet = payload + zlib.crc32(payload).to_bytes(4, "little")
    bits = np.unpackbits(np.frombuffer(packet, np.uint8), bitorder="little")
    width = len(points).bit_length() - 1
    labels = np.pad(bits, (0, -len(bits) % width)).reshape(-1, width) @ (1 << np.arange(width))
    header = header_bits(len(packet)) if header is None else header
    bins = np.add(fmt.occupied_carriers[0], fmt.fft_len // 2)
    data = np.r_[2 * np.pad(header, (0, len(bins) - len(header))) - 1, np.take(points, labels)]
    data = np.pad(data, (0, -len(data) % len(bins))).reshape(-1, len(bins))
    cells, _ = sim.cell_map(fmt, fmt.n_sync_words + len(data))
    cells[fmt.n_sync_words:, bins] = data
    symbols = np.fft.ifft(np.fft.ifftshift(cells, axes=1)) * fmt.fft_len
    return np.c_[symbols[:, -fmt.cp_len[0]:], symbols].ravel()


def on_air(bursts, rng, snr_db=30, gap=200, cfo=0.0, taps=(1,), fft_len=64):
    """The bursts, each after `gap` samples of silence, through one channel."""
    stream = np.concatenate([np.pad(burst, (gap, 0)) for burst in bursts])
    power = np.mean(abs(bursts[0][:fft_len]) ** 2)
    stream = np.convolve(stream, taps)
    stream = stream * np.exp(2j * np.pi * cfo / fft_len * np.arange(len(stream)))
    return stream + sim.noise(rng, len(stream)) * np.sqrt(power * 10 ** (-snr_db / 10))


@dataclass
class Output:
    items: np.ndarray
    tags: list  # of (offset, key, value)
    estimates: list  # of dictionaries

    def values(self, key):
        return [value for _, each, value in self.tags if each == key]

    def packets(self, key="packet_length"):
        return [self.items[at:at + size].tobytes() for at, each, size in self.tags if each == key]


class Bench:
    """Samples through a chain of blocks, whose last has the port `estimate` if any has."""

    def __init__(self, samples, *chain, tags=(), chunk=None, repeat=False, listen=True):
        samples = np.asarray(samples, np.complex64).tolist()
        self.source = blocks.vector_source_c(samples, repeat, 1, list(tags))
        size = chain[-1].output_signature().sizeof_stream_item(0)
        self.sink = blocks.vector_sink_b() if size == 1 else blocks.vector_sink_c(size // 8)
        self.store, self.graph = blocks.message_debug(), gr.top_block()
        valve = blocks.copy(8)
        self.graph.connect(self.source, valve, *chain, self.sink)
        if listen and not isinstance(chain[-1], sparsechan.frame_sync):
            self.graph.msg_connect(chain[-1], "estimate", self.store, "store")
        if chunk:
            valve.set_max_noutput_items(chunk)
            chain[0].set_max_noutput_items(chunk)

    def output(self):
        kind = np.uint8 if isinstance(self.sink, blocks.vector_sink_b) else np.complex64
        return Output(np.array(self.sink.data(), kind), tags_of(self.sink), stored(self.store))

    def run(self):
        self.graph.start()
        finish(self.graph)
        return self.output()


def receive(samples, *chain, **settings):
    return Bench(samples, *chain, **settings).run()
