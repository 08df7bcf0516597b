# SPDX-License-Identifier: GPL-3.0-or-later
"""The samples that the tests of recordings store, and how they read them back."""

import numpy as np
import pmt
from gnuradio import blocks, gr
from gnuradio.sparsechan.recordings.signal import Signal

PARTS = np.random.default_rng(0).uniform(-0.9, 0.9, 400)
SAMPLES = PARTS.view(complex)
DATA = SAMPLES.astype("<c8").tobytes()
NOON = 1715947200  # 2024-05-17 12:00:00 UTC


def contents(recording, **choices):
    return np.concatenate(list(map(Signal(recording, **choices).of, recording.samples.chunks())))


def write_with_meta_sink(tags, detached=False):
    def tag(offset, key, value):
        if key == "rx_time":
            value = pmt.make_tuple(pmt.from_uint64(value[0]), pmt.from_double(value[1]))
        else:
            value = pmt.to_pmt(value)
        return gr.python_to_tag({"offset": offset, "key": pmt.intern(key), "value": value})

    source = blocks.vector_source_c(SAMPLES, False, 1, [tag(*each) for each in tags])
    sink = blocks.file_meta_sink(
        8, "a.cf32", 1e6, 1, blocks.GR_FILE_FLOAT, True, 30, pmt.make_dict(), detached
    )
    graph = gr.top_block()
    graph.connect(source, sink)
    graph.run()
    sink.close()


RADIO_TAGS = [
    (0, "rx_time", (NOON, 0.5)),
    (0, "rx_freq", 2.4e9),
    (45, "burst", True),
    (125, "rx_time", (NOON + 1, 0.25)),
]
