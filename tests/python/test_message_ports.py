# SPDX-License-Identifier: GPL-3.0-or-later
"""What the port `estimate` does with readers that are slow, dead, or have no handler."""

import time

import pmt
import pytest
from gnuradio import blocks, gr, pdu, sparsechan

from streams import PACKET, finish, stored, tags_of, wait_until


class Reader(gr.basic_block):
    """Notes each estimate's offset, and then calls `action` with the number that it has read."""

    def __init__(self, action):
        super().__init__("reader", [], [])
        self.action, self.offsets = action, []
        self.message_port_register_in(pmt.intern("in"))
        self.set_msg_handler(pmt.intern("in"), self.read)

    def read(self, message):
        self.offsets.append(sparsechan.to_dict(message)["offset"])
        self.action(len(self.offsets))


def sending(n_frames=None, threads=1):
    """A flowgraph that makes estimates as fast as it can, whose offsets count up."""
    graph = gr.top_block()
    block = sparsechan.estimator(PACKET, sparsechan.options(threads=threads), frame_len=1)
    graph.connect(blocks.null_source(512), blocks.head(512, n_frames or 2**60), block)
    return graph, block


@pytest.mark.parametrize("last_read", [1, 500])
def test_a_reader_whose_thread_has_died_holds_nothing_up(last_read):
    graph, block = sending(6000)
    dying, store = Reader(lambda count: 1 / (last_read - count)), blocks.message_debug()
    graph.msg_connect(block, "estimate", dying, "in")
    graph.msg_connect(block, "estimate", store, "store")
    graph.start()
    finish(graph)
    assert (len(dying.offsets), store.num_messages()) == (last_read, 6000)
    assert dying.nmsgs(pmt.intern("in")) <= 2048


def test_a_reader_that_pauses_is_not_taken_for_dead():
    graph, block = sending(3000)
    reader = Reader(lambda count: time.sleep(2.5) if count == 1 else None)
    graph.msg_connect(block, "estimate", reader, "in")
    graph.start()
    finish(graph)
    assert reader.offsets == list(range(3000))


def test_a_reader_in_an_earlier_flowgraph_holds_nothing_up():
    earlier, block = sending()
    left_behind = blocks.message_debug()
    earlier.msg_connect(block, "estimate", left_behind, "store")
    earlier.start()
    earlier.stop()
    earlier.wait()
    graph, before = gr.top_block(), block.frames()
    graph.connect(blocks.null_source(512), blocks.head(512, 3000), block)
    graph.start()
    finish(graph)
    assert block.frames() == before + 3000


@pytest.mark.parametrize("threads", [1, 2])
def test_a_slow_reader_does_not_hold_up_stop_with_any_threads(threads):
    graph, block = sending(threads=threads)
    reader = Reader(lambda _: time.sleep(0.02))
    graph.msg_connect(block, "estimate", reader, "in")
    graph.start()
    wait_until(lambda: len(reader.offsets) > 15)
    graph.stop()
    read_before = len(reader.offsets)
    finish(graph)
    assert len(reader.offsets) - read_before < 25


@pytest.mark.parametrize("n_frames", [200, 2500], ids=["source has ended", "source goes on"])
def test_a_slow_reader_loses_nothing_to_lock_on_another_thread(n_frames):
    graph, block = sending(n_frames, threads=2)
    reader = Reader(lambda _: time.sleep(0.001))
    graph.msg_connect(block, "estimate", reader, "in")
    graph.start()
    wait_until(lambda: len(reader.offsets) > 10)
    graph.lock()
    graph.unlock()
    finish(graph)
    assert len(reader.offsets) == block.frames() > 100


def test_lock_loses_nothing_of_a_backlog_that_is_longer_than_a_queue():
    """The frames are so small that one work call takes all of them."""
    fmt = sparsechan.frame_format(8, 2, [], [-3, -2, -1, 1, 2, 3], [1, 1, -1, 1, -1, -1], [])
    graph, block = gr.top_block(), sparsechan.estimator(fmt, frame_len=1)
    reader = Reader(lambda count: time.sleep(0.5) if count == 1 else None)
    graph.connect(blocks.vector_source_c([0] * 8 * 5000, vlen=8), block)
    graph.msg_connect(block, "estimate", reader, "in")
    graph.start()
    wait_until(lambda: reader.offsets)
    graph.lock()
    graph.unlock()
    finish(graph)
    assert len(reader.offsets) == block.frames() > 2048


@pytest.mark.parametrize("n_frames", [3, 10_000])
def test_a_slow_reader_with_no_handler_loses_nothing(n_frames):
    graph, block = sending(n_frames)
    to_stream, sink = pdu.pdu_to_tagged_stream(gr.types.complex_t), blocks.vector_sink_c()
    graph.msg_connect(block, "estimate", to_stream, "pdus")
    graph.connect(to_stream, blocks.throttle(8, 64 * 10_000), sink)
    graph.start()
    finish(graph)
    assert [value for _, key, value in tags_of(sink) if key == "offset"] == list(range(n_frames))


def test_a_reader_may_wait_for_the_senders_own_stream():
    graph, block = gr.top_block(), sparsechan.equalizer(PACKET, frame_len=3)
    to_stream, sink = pdu.pdu_to_tagged_stream(gr.types.complex_t), blocks.vector_sink_c()
    product = blocks.multiply_cc()
    graph.connect(blocks.vector_source_c([0] * 64 * 3 * 160, vlen=64), block,
                  blocks.vector_to_stream(8, 64), product, sink)
    graph.msg_connect(block, "estimate", to_stream, "pdus")
    graph.connect(to_stream, (product, 1))
    graph.start()
    finish(graph)
    assert len(sink.data()) == 64 * 160


def test_a_reader_can_join_while_the_flowgraph_runs():
    graph, block = sending()
    store = blocks.message_debug()
    graph.start()
    wait_until(lambda: block.frames() > 100)
    graph.lock()
    graph.msg_connect(block, "estimate", store, "store")
    graph.unlock()
    wait_until(lambda: store.num_messages() > 100)
    graph.stop()
    graph.wait()
    assert [each["offset"] for each in stored(store)[:100]] == list(range(100))
