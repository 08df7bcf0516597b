# SPDX-License-Identifier: GPL-3.0-or-later
"""The estimator and the pilot tagger on good streams, and where their messages go."""

import time

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, sparsechan, zeromq
from gnuradio.sparsechan import simulation

import streams
from streams import PACKET, QPSK, error_db, joined, run, rx_time, tag

FRAMES = simulation.simulate(PACKET, 12, 20, snr_db=25, max_cfo=0.3, seed=1)
STREAM = FRAMES.symbols.reshape(-1, 64)
KEYS = {
    "measured", "measured_precision",
    "valid", "status", "offset", "n_symbols", "delays", "gains", "diffuse_power", "cfo", "cfo_std",
    "delay_std", "delay_spread", "n_antennas", "n_ports",
    "sfo_ppm", "noise_var", "snr_db", "iterations", "converged", "response",
}


def test_each_frame_gives_its_channel_and_offset():
    result = run(sparsechan.estimator(PACKET), *joined(FRAMES.symbols))
    assert result.column("offset") == list(range(0, 240, 12))
    assert all(set(estimate) == KEYS and estimate["valid"] for estimate in result.estimates)
    assert error_db(result.column("response"), FRAMES.responses) < -33
    np.testing.assert_allclose(result.column("cfo"), [c.cfo for c in FRAMES.channels], atol=1e-3)


def test_the_block_and_the_function_agree_exactly():
    result = run(sparsechan.estimator(PACKET), *joined(FRAMES.symbols))
    direct = sparsechan.estimate(FRAMES.symbols, PACKET)
    for key in KEYS:
        np.testing.assert_equal(result.column(key), list(getattr(direct, key)), key)


def test_the_output_repeats_the_input_and_its_tags():
    symbols, tags = joined(FRAMES.symbols[:2])
    result = run(sparsechan.estimator(PACKET), symbols[:-3], tags + [tag(20, "x", 1)], outputs=1)
    np.testing.assert_array_equal(result.symbols, symbols[:-3])
    assert result.tags == [(0, "frame_len", 12), (12, "frame_len", 12), (20, "x", 1)]


def test_a_fixed_length_needs_no_tags():
    fixed = run(sparsechan.estimator(PACKET, frame_len=12), STREAM)
    tagged = run(sparsechan.estimator(PACKET), *joined(FRAMES.symbols))
    np.testing.assert_equal(fixed.estimates, tagged.estimates)


def test_time_domain_items_give_the_same_result():
    samples = np.fft.ifft(np.fft.ifftshift(STREAM, axes=-1))
    result = run(sparsechan.estimator(PACKET, frame_len=12, time_domain=True), samples)
    direct = sparsechan.estimate(FRAMES.symbols, PACKET)
    assert error_db(result.column("response"), direct.response) < -55


def test_the_dictionary_has_the_first_symbols_other_tags():
    symbols, tags = joined(FRAMES.symbols[:2])
    tags += [rx_time(0, 7, 0.25), tag(0, "cfo", "not ours"), tag(1, "second symbol", 1),
             tag(0, "pilots", np.zeros(64, complex)), tag(0, "cfo_hint", 0.0)]
    first, second = run(sparsechan.estimator(PACKET), symbols, tags).estimates
    assert set(first) == KEYS | {"rx_time"} and set(second) == KEYS
    assert tuple(first["rx_time"]) == (7, 0.25)
    assert first["cfo"] == pytest.approx(FRAMES.channels[0].cfo, abs=1e-3)


@pytest.mark.parametrize("given, rates", [(None, [None, 2e6, 2e6]), (1e6, [1e6] * 3)])
def test_the_sample_rate_is_the_parameter_or_else_the_latest_tag(given, rates):
    symbols, tags = joined(FRAMES.symbols[:3])
    block = sparsechan.estimator(PACKET, samp_rate=given)
    result = run(block, symbols, tags + [tag(5, "rx_rate", 2e6)])
    for estimate, rate in zip(result.estimates, rates):
        assert estimate.get("samp_rate") == rate
        assert estimate.get("cfo_hz") == (rate and pytest.approx(estimate["cfo"] * rate / 64))


def test_an_offset_hint_moves_the_search():
    frames = simulation.simulate(PACKET, 12, cfo=3.2, seed=2)
    symbols, tags = joined(frames.symbols)
    block = sparsechan.estimator(PACKET, sparsechan.options(max_cfo=0.1))
    result = run(block, symbols, tags + [tag(0, "cfo_hint", 3.0), tag(0, "cfo_reach", 0.3)])
    assert result.column("cfo") == [pytest.approx(3.2, abs=1e-2)]


def test_a_constellation_tag_lasts_to_the_frames_end():
    untold = sparsechan.frame_format()
    symbols, tags = joined(FRAMES.symbols[:2])
    first, second = run(sparsechan.estimator(untold), symbols,
                        tags + [tag(2, "constellation", QPSK)]).column("response")
    np.testing.assert_array_equal(first, sparsechan.estimate(FRAMES.symbols[0], PACKET).response)
    np.testing.assert_array_equal(second, sparsechan.estimate(FRAMES.symbols[1], untold).response)


def test_the_tagger_supplies_pilots_that_the_format_lacks():
    known, _ = simulation.cell_map(PACKET, 12)
    carriers = [k for k in range(-26, 27) if k]
    bare = sparsechan.frame_format(64, 16, carriers, (), (), (), QPSK)
    tagger = sparsechan.pilot_tagger(64, 12, known)
    result = run(sparsechan.estimator(bare), STREAM, before=[tagger])
    assert error_db(result.column("response"), FRAMES.responses) < -33


@pytest.mark.parametrize("chunk", [1, None])
def test_the_taggers_rows_cycle_and_start_again_at_a_gap(chunk):
    tagger = sparsechan.pilot_tagger(64, 3, [np.ones(64), []])
    result = run(sparsechan.estimator(), STREAM[:7], [rx_time(4, 1)], 1, chunk, [tagger])
    assert [at for at, key, _ in result.tags if key == "frame_len"] == [0, 3, 4]
    assert [at for at, key, _ in result.tags if key == "pilots"] == [0, 2, 3, 4, 6]


@pytest.mark.parametrize("arguments, name", [
    ((4, 12), "fft_len"), ((64, 0), "frame_len"), ((64, 12, [1] * 63), "pilots"),
    ((64, 12, [np.nan] * 64), "pilots"),
])
def test_the_tagger_names_a_wrong_argument(arguments, name):
    with pytest.raises(ValueError, match=f"^{name}: "):
        sparsechan.pilot_tagger(*arguments)


def test_estimates_cross_zeromq_unchanged():
    symbols, tags = joined([*FRAMES.symbols[:3], np.zeros((12, 64))])
    block = sparsechan.estimator(PACKET, samp_rate=1e6)
    sender = zeromq.push_msg_sink("tcp://127.0.0.1:*")
    receiver = zeromq.pull_msg_source(sender.last_endpoint())
    near, far, graph = blocks.message_debug(), blocks.message_debug(), gr.top_block()
    graph.connect(streams.source(symbols, tags + [rx_time(0, 2**40, 0.1)]), block)
    graph.msg_connect(block, "estimate", near, "store")
    graph.msg_connect(block, "estimate", sender, "in")
    graph.msg_connect(receiver, "out", far, "store")
    graph.start()
    streams.wait_until(lambda: near.num_messages() == far.num_messages() == 4)
    graph.stop()
    graph.wait()
    for index in range(4):
        sent, received = near.get_message(index), far.get_message(index)
        assert pmt.is_pdu(received) and pmt.serialize_str(received) == pmt.serialize_str(sent)
        np.testing.assert_equal(pmt.to_python(received), pmt.to_python(sent))


class SlowReader(gr.basic_block):
    """Does not read its first message until the estimator has stopped making more."""

    def __init__(self, estimator):
        super().__init__("slow_reader", [], [])
        self.estimator, self.count, self.backlog = estimator, 0, 0
        self.message_port_register_in(pmt.intern("in"))
        self.set_msg_handler(pmt.intern("in"), self.read)

    def read(self, _):
        while self.count == 0 and self.backlog != self.estimator.frames():
            self.backlog = self.estimator.frames()
            time.sleep(0.1)
        self.count += 1


def test_a_slow_reader_holds_the_block_up_and_loses_nothing():
    block, graph = sparsechan.estimator(PACKET, frame_len=1), gr.top_block()
    reader = SlowReader(block)
    graph.connect(blocks.null_source(512), blocks.head(512, 6000), block)
    graph.msg_connect(block, "estimate", reader, "in")
    graph.start()
    streams.finish(graph)
    assert reader.backlog < 2100 and reader.count == 6000


def test_a_block_that_is_held_up_can_be_stopped_with_frames_in_its_threads():
    block = sparsechan.estimator(PACKET, sparsechan.options(threads=2), frame_len=12)
    graph, reader = gr.top_block(), SlowReader(block)
    graph.connect(streams.source(STREAM, repeat=True), block)
    graph.msg_connect(block, "estimate", reader, "in")
    graph.start()
    streams.wait_until(lambda: block.frames() > 30 and reader.backlog > 0)
    graph.stop()
    streams.finish(graph)
    assert block.frames() >= reader.count > 0


def test_a_reader_that_has_ended_does_not_hold_the_block_up():
    brief, lasting = (sparsechan.estimator(PACKET, frame_len=1) for _ in range(2))
    graph, store = gr.top_block(), blocks.message_debug()
    for block, count in ((brief, 1), (lasting, 50_000)):
        graph.connect(blocks.null_source(512), blocks.head(512, count), block)
        graph.msg_connect(block, "estimate", store, "store")
    graph.start()
    streams.finish(graph)
    assert lasting.frames() == 50_000
