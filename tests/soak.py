# SPDX-License-Identifier: GPL-3.0-or-later
"""Ten million frames through the equalizer to a slower reader: ./run exec python3 tests/soak.py

It fails if a frame is lost, misplaced or changed, or if memory grows. It takes some minutes.
"""

import resource
import sys

import pmt
from gnuradio import blocks, gr, sparsechan
from gnuradio.sparsechan import simulation

N_SYMBOLS, N_DISTINCT, GROWTH_LIMIT_KB = 12, 1000, 4000
OFFSET, CFO = pmt.intern("offset"), pmt.intern("cfo")


class Reader(gr.basic_block):
    """Checks each estimate, in Python: far more slowly than they are made."""

    def __init__(self, cfos, report_every):
        super().__init__("reader", [], [])
        self.cfos, self.report_every = cfos, report_every
        self.count, self.wrong, self.peaks_kb = 0, 0, []
        self.message_port_register_in(pmt.intern("in"))
        self.set_msg_handler(pmt.intern("in"), self.read)

    def read(self, message):
        entries = pmt.car(message)
        offset = pmt.to_uint64(pmt.dict_ref(entries, OFFSET, pmt.PMT_NIL))
        cfo = pmt.to_double(pmt.dict_ref(entries, CFO, pmt.PMT_NIL))
        self.wrong += (offset, cfo) != (self.count * N_SYMBOLS, self.cfos[self.count % N_DISTINCT])
        self.count += 1
        if self.count % self.report_every == 0:
            self.peaks_kb.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
            print(f"{self.count} frames, {self.wrong} wrong, {self.peaks_kb[-1]} kB", flush=True)


def main(n_frames):
    fmt = sparsechan.frame_format(constellation=simulation.qam(4))
    symbols = simulation.simulate(fmt, N_SYMBOLS, N_DISTINCT, max_cfo=0.4).symbols
    reader = Reader(sparsechan.estimate(symbols, fmt).cfo.tolist(), n_frames // 10)
    block = sparsechan.equalizer(fmt, sparsechan.options(threads=2))
    graph, sink = gr.top_block(), blocks.null_sink(512)
    graph.connect(
        blocks.vector_source_c(symbols.ravel(), True, 64), blocks.head(512, n_frames * N_SYMBOLS),
        sparsechan.pilot_tagger(64, N_SYMBOLS), block, sink,
    )
    graph.connect((block, 1), blocks.null_sink(4))
    graph.msg_connect(block, "estimate", reader, "in")
    graph.run()

    assert (reader.count, reader.wrong) == (n_frames, 0)
    assert sink.nitems_read(0) == n_frames * (N_SYMBOLS - fmt.n_sync_words)
    assert reader.peaks_kb[-1] - reader.peaks_kb[0] < GROWTH_LIMIT_KB
    print(f"ok: {n_frames * fmt.symbol_start(N_SYMBOLS)} samples, {block.nitems_written(1)} LLRs")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000_000)
