# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs wifi_rx in a flowgraph."""

from types import SimpleNamespace

import numpy as np
import pmt
from gnuradio import blocks, gr, sparsechan

_CRC_OK = pmt.intern("crc_ok")


def receive(samples, tags=(), chunk=1 << 20, **arguments):
    """`samples` may have a row for each antenna."""
    rows = np.atleast_2d(samples).astype(np.complex64)
    top, rx = gr.top_block(), sparsechan.wifi_rx(antennas=len(rows), **arguments)
    for antenna, row in enumerate(rows):
        top.connect(blocks.vector_source_c(row, tags=tags), (rx, antenna))
    sinks = {port: blocks.message_debug() for port in ("frames", "estimate", "bytes", "symbols")}
    for port, sink in sinks.items():
        top.msg_connect(rx, port, sink, "store")
    top.run(chunk)
    frames, estimates, all_bytes, symbols = (
        [sink.get_message(index) for index in range(sink.num_messages())] for sink in sinks.values()
    )
    return SimpleNamespace(
        block=rx,
        frames=[bytes(pmt.u8vector_elements(pmt.cdr(pdu))) for pdu in frames],
        frame_dicts=[pmt.to_python(pmt.car(pdu)) for pdu in frames],
        verdicts=[pmt.to_bool(pmt.cdr(pmt.assq(_CRC_OK, pmt.car(pdu)))) for pdu in all_bytes],
        estimates=[sparsechan.to_dict(pdu) for pdu in estimates],
        symbols=[np.array(pmt.c32vector_elements(pmt.cdr(pdu))) for pdu in symbols],
    )
