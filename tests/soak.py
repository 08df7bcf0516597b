# SPDX-License-Identifier: GPL-3.0-or-later
"""Long runs of the blocks. One fails if its memory grows, or if it stops giving good estimates.

./run exec python3 tests/soak.py [NAME...] [--seconds CPU_SECONDS_OF_EACH]
"""

import argparse
import ctypes
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pmt
from gnuradio import blocks, gr, sparsechan
from gnuradio.sparsechan import simulation

sys.path.append(str(Path(__file__).parent / "python"))
import cell_transmitter as cell  # noqa: E402
import continuous_signals as air  # noqa: E402
import wifi_n_transmitter as wifi  # noqa: E402
from sample_streams import on_air, own_burst  # noqa: E402

MOST_GROWTH_KB = 500  # queues and pools hold more at one moment than at another
PYTHON_BLOCK_BYTES = 64  # a typical small object, of which Python tells only the number
FORMAT, N_SYMBOLS = sparsechan.frame_format(constellation=simulation.qam(4)), 12
LINE = sparsechan.antenna_array([0, 0.5, 1, 1.5])
ECHOES = ((0, 0), (20.7, -8))


class MallocInfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in
                "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keep".split()]


mallinfo = ctypes.CDLL(None).mallinfo2
mallinfo.restype = MallocInfo


def kilobytes_in_use():
    """Unlike the resident size, this falls again when memory is freed."""
    heap = mallinfo()
    return (heap.uordblks + heap.hblkhd + sys.getallocatedblocks() * PYTHON_BLOCK_BYTES) // 1000


class Reader(gr.basic_block):
    """Counts valid estimates, in Python: often more slowly than they are made."""

    def __init__(self, is_as_expected):
        super().__init__("reader", [], [])
        self.is_as_expected, self.count, self.valid, self.wrong = is_as_expected, 0, 0, 0
        self.message_port_register_in(pmt.intern("in"))
        self.set_msg_handler(pmt.intern("in"), self.read)

    def read(self, message):
        estimate = sparsechan.to_dict(message)
        self.wrong += not self.is_as_expected(self.count, estimate)
        self.count, self.valid = self.count + 1, self.valid + estimate["valid"]


def equalizer(graph, rng, folder):
    """No frame may be lost, misplaced or changed."""
    symbols = simulation.simulate(FORMAT, N_SYMBOLS, 1000, max_cfo=0.4, seed=rng).symbols
    cfos = sparsechan.estimate(symbols, FORMAT).cfo
    block = sparsechan.equalizer(FORMAT, sparsechan.options(threads=2))
    source = blocks.vector_source_c(symbols.ravel(), True, 64)
    graph.connect(source, sparsechan.pilot_tagger(64, N_SYMBOLS), block, blocks.null_sink(512))
    graph.connect((block, 1), blocks.null_sink(4))

    def is_as_expected(number, estimate):
        wanted = (number * N_SYMBOLS, cfos[number % len(cfos)])
        return (estimate["offset"], estimate["cfo"]) == wanted or estimate["status"] == "truncated"

    return block, is_as_expected


def replayed(make_receiver, make_samples, log="a.npz", is_tracked=False):
    """A recording is played again and again into a receiver, and its estimates are logged."""

    def connect(graph, rng, folder):
        antennas, block = np.atleast_2d(make_samples(rng)), make_receiver()
        np.save(folder / "a.npy", antennas.astype(np.complex64))
        source = sparsechan.recording_source(folder / "a.npy", repeat=True)
        for antenna in range(len(antennas)):
            graph.connect((source, antenna), (block, antenna))
        if (outputs := block.output_signature()).min_streams():
            graph.connect(block, blocks.null_sink(outputs.sizeof_stream_item(0)))
        if is_tracked:
            graph.msg_connect(block, "estimate", tracker := sparsechan.tracker(), "estimate")
            block = tracker
        graph.msg_connect(block, "estimate", sparsechan.log_sink(folder / log), "estimate")
        return block, lambda number, estimate: np.isfinite(estimate["response"]).all()

    return connect


def packets(rng):
    return on_air([own_burst(rng.bytes(size)) for size in range(10, 110)], rng, taps=(1, 0, 0.4j))


def array_packets(rng):
    steering = np.exp(1j * np.arange(4))[:, None]
    return (clean := steering * packets(rng)) + simulation.noise(rng, *clean.shape) / 4


def newer_wifi(rng):
    """Two antennas in a 40 MHz channel, with frames of both widths and of each kind."""
    modes = [wifi.Mode("ht", 3), wifi.Mode("ht", 1, stbc=1), wifi.Mode("ht", 4, 2, 2, ldpc=True),
             wifi.Mode("vht", 7, 2, short_guard=True), wifi.Mode("vht", 2, 1, 2)]
    parts = []
    for mode in modes * 4:
        psdu = wifi.aggregate([wifi.legacy.mac_frame(100, rng) for _ in range(2)])
        sent = wifi.in_channel(wifi.frame(mode, psdu, True), mode.width, 2, 0)
        parts.append(wifi.Air.draw(rng, 2, mode.ports).carry(sent, rng, 35, 2))
    return np.hstack(parts)


def cellular(sent, rate, rng):
    return cell.record(cell.through(sent, rate, ((0, 0), (2.1, -8)), rng), rate, rng, 20)[0]


def television(rng):
    return air.through(air.dvbt(rng, 4)[0][: 4 * 68 * 2560], rng, ECHOES, loops=True)[0]


SOUND = air.comb_format(np.random.default_rng(0), 256, 64, 200, 3)


def sound(rng):
    sent = air.frames_of(SOUND, rng, 4, 40, zero_padded=True)
    return air.as_sound(sent, rng, 1.5, 6, 500, paths=ECHOES, loops=True)


RUNS = {
    "equalizer": equalizer,
    "ofdm_rx": replayed(sparsechan.ofdm_rx, packets, "a.csv"),
    "antennas": replayed(lambda: sparsechan.ofdm_rx(antennas=LINE), array_packets, "a.jsonl"),
    "tracker": replayed(sparsechan.ofdm_rx, packets, is_tracked=True),
    "wifi_rx": replayed(lambda: sparsechan.wifi_rx(40e6, bandwidth=40e6, antennas=2), newer_wifi),
    "lte_rx": replayed(lambda: sparsechan.lte_rx(1.92e6),
                       lambda rng: cellular(cell.lte_cell(rng, 77, range(16)), 1.92e6, rng)),
    "nr_rx": replayed(lambda: sparsechan.nr_rx(7.68e6),
                      lambda rng: cellular(cell.nr_cell(rng, 500, range(16), 256), 7.68e6, rng)),
    "dab_rx": replayed(lambda: sparsechan.dab_rx(samp_rate=air.DAB_RATE),
                       lambda rng: air.through(air.dab(rng, 4), rng, ECHOES, loops=True)[0]),
    "dvbt_rx": replayed(lambda: sparsechan.dvbt_rx(2048), television),
    "layout_rx": replayed(
        lambda: sparsechan.layout_rx(SOUND, 4, True, 48e3, None, 12e3, 8e3, real_valued=True), sound
    ),
}


def soak(name, seconds, folder):
    """Compares the run's second quarter with its last. A leak raises the least and the most."""
    graph = gr.top_block()
    block, is_as_expected = RUNS[name](graph, np.random.default_rng(1), folder)
    graph.msg_connect(block, "estimate", reader := Reader(is_as_expected), "in")
    graph.start()
    memory, counts, start = [], [], time.process_time()
    for quarter in range(1, 5):
        memory.append([kilobytes_in_use()])
        while time.process_time() < start + seconds * quarter / 4:
            time.sleep(0.02)
            memory[-1].append(kilobytes_in_use())
        counts.append(reader.valid)
    graph.stop()
    graph.wait()
    growth = min(extreme(memory[3]) - extreme(memory[1]) for extreme in (min, max))
    goes_on = counts[3] - counts[2] > (counts[1] - counts[0]) / 2
    holds = growth < MOST_GROWTH_KB and goes_on and not reader.wrong
    holds = holds and reader.valid > 0.9 * reader.count
    print(f"{'ok' if holds else 'FAILED':6} {name:10} {reader.count:10,} frames, "
          f"{reader.valid:10,} valid, {reader.wrong} wrong; memory {growth:+,} kB", flush=True)
    return holds


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(RUNS)}")
    parser.add_argument("--seconds", type=float, default=60, help="of CPU time, for each")
    args = parser.parse_args()
    gr.logging().set_default_level(gr.log_levels.err)
    failed = False
    for name in args.names or RUNS:
        with tempfile.TemporaryDirectory() as folder:
            failed |= not soak(name, args.seconds, Path(folder))
    return failed


if __name__ == "__main__":
    sys.exit(main())
