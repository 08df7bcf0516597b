# SPDX-License-Identifier: GPL-3.0-or-later
"""ofdm_rx beside digital.ofdm_rx: speed and lost packets; frame_sync's reach and false alarms."""

import sys
import time
from typing import Any, Callable

import numpy as np
from gnuradio import analog, blocks, digital, gr, sparsechan
from gnuradio.sparsechan import simulation

from channels import INDOOR, Draw, random_paths
from workloads import print_head, print_row, read_messages

GAP = 400
SYNC_POWER = 52  # of ofdm_tx's samples


def transmit(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """A row of samples for each QPSK packet."""
    source = blocks.vector_source_b(list(rng.bytes(count * size)))
    framer = blocks.stream_to_tagged_stream(1, 1, size, "packet_length")
    graph, sink = gr.top_block(), blocks.vector_sink_c()
    graph.connect(source, framer, digital.ofdm_tx(bps_payload=2), sink)
    graph.run()
    return np.reshape(sink.data(), (count, -1))


def propagate(bursts: np.ndarray, draw: Draw, snr_db: float, rng: np.random.Generator) -> Any:
    """Each burst gets its own paths and its own offset."""
    padded = np.pad(bursts, ((0, 0), (GAP, 0)))
    size = padded.shape[1]
    for row in padded:
        response = np.fft.ifftshift(draw(rng).response(size))
        response /= np.sqrt(np.mean(abs(response) ** 2))
        turns = rng.uniform(-0.3, 0.3) / 64 * np.arange(size)
        row[:] = np.roll(np.fft.ifft(np.fft.fft(row) * response), -GAP // 2)
        row *= np.exp(2j * np.pi * turns)
    hiss = simulation.noise(rng, padded.size) * np.sqrt(SYNC_POWER * 10 ** (-snr_db / 10))
    return (padded.ravel() + hiss).astype(np.complex64)


def play(source: Any, block: Any, n_samples: int) -> tuple[float, int]:
    """Seconds for the whole flowgraph, and the items that came out."""
    graph = gr.top_block()
    sink = blocks.null_sink(block.output_signature().sizeof_stream_item(0))
    graph.connect(source, blocks.head(8, n_samples), block, sink)
    read_messages(graph, block)
    start = time.process_time()
    graph.run()
    return time.process_time() - start, sink.nitems_read(0)


def ours() -> Any:
    return sparsechan.ofdm_rx(bps_payload=2)


def stock() -> Any:
    return digital.ofdm_rx(bps_payload=2)


def speed(rng: np.random.Generator) -> None:
    def rate(stream: np.ndarray, make: Callable[[], Any], count: int) -> float:
        runs = [play(blocks.vector_source_c(stream, True), make(), count) for _ in range(3)]
        return count / float(np.median([seconds for seconds, _ in runs])) / 1e6

    print("Msamples per CPU second, with the source and the estimates' reader; QPSK at 25 dB.\n")
    print_head("Stream", "Stock", "ofdm_rx", "Times stock")
    streams = {
        f"{size} bytes, {name}": propagate(transmit(100, size, rng), draw, 25, rng)
        for size in (96, 500)
        for name, draw in (("four paths", random_paths(4, 10)), ("TDL-A30, filtered", INDOOR))
    }
    streams["Noise"] = simulation.noise(rng, 1 << 17).astype(np.complex64)
    for name, stream in streams.items():
        theirs, mine = rate(stream, stock, 2_000_000), rate(stream, ours, 10_000_000)
        print_row(name, theirs, mine, mine / theirs)


def loss(rng: np.random.Generator) -> None:
    count, size = 500, 96
    bursts = transmit(count, size, rng)
    print(f"\nOf {count} QPSK packets of {size} bytes; SNR of the sync words over the full band.\n")
    print_head("channel", "stock got", "ofdm_rx got", "detected")
    for paths, snr_db in ((1, -2), (1, 0), (1, 3), (1, 6), (4, 0), (4, 3), (4, 15), (4, 25)):
        stream, block = propagate(bursts, random_paths(paths, 10), snr_db, rng), ours()
        got = [play(blocks.vector_source_c(stream), b, len(stream))[1] for b in (stock(), block)]
        name = f"{paths} path{'s' * (paths > 1)}, {snr_db} dB"
        print_row(name, *(n_bytes // size for n_bytes in got), block.frames_detected())


def false_alarms() -> None:
    count, block = 300_000_000, sparsechan.frame_sync(None, 12)
    play(analog.noise_source_c(analog.GR_GAUSSIAN, 1, 1), block, count)
    print(f"\nframe_sync found {block.frames_detected()} frames in {count:,} samples of noise.")


def main() -> None:
    gr.logging().set_default_level(gr.log_levels.err)
    wanted = sys.argv[1:] or ["speed", "loss", "false-alarms"]
    if "speed" in wanted:
        speed(np.random.default_rng(1))
    if "loss" in wanted:
        loss(np.random.default_rng(2))
    if "false-alarms" in wanted:
        false_alarms()
