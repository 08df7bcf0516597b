# SPDX-License-Identifier: GPL-3.0-or-later
"""The receivers' common base on broken streams, and under a scheduler that stops and starts."""

import threading

import numpy as np
import pytest
from gnuradio import blocks, gr, pdu, sparsechan

from sample_streams import Bench, on_air, own_burst, random_payloads, receive
from streams import finish, rx_time, tag, wait_until

RATE = 1e6
SPACING = 200 + 11 * 80  # of the frames below


@pytest.fixture
def link():
    """Three payloads and their stream."""
    rng = np.random.default_rng(8)
    payloads = random_payloads(rng, [40] * 3)
    return payloads, on_air([own_burst(each) for each in payloads], rng, cfo=0.3)


@pytest.mark.parametrize("value", [np.nan, np.inf, 3e38, 1e-42, 0])
def test_bad_samples_harm_only_their_own_frame(value, link):
    payloads, stream = link
    stream[SPACING + 500:2 * SPACING + 180] = value
    receiver = sparsechan.ofdm_rx()
    got = receive(stream, receiver)
    assert got.packets() == payloads[::2]
    assert [each["crc_ok"] for each in got.estimates] == [True, False, True]
    assert np.isfinite(got.estimates[1]["response"]).all() and receiver.bad_crcs() == 1


@pytest.mark.parametrize("cut", [300, 400, 600])
def test_a_stream_that_ends_in_a_frame(cut, link):
    payloads, stream = link
    got = receive(stream[:2 * SPACING + cut], sparsechan.ofdm_rx())
    assert got.packets() == payloads[:2]
    assert [each["status"] for each in got.estimates[2:]] == ["truncated"] * (cut == 600)


@pytest.mark.parametrize("chunk", [None, 1])
def test_a_fresh_rx_time_marks_a_gap(chunk, link):
    payloads, stream = link
    gap = SPACING + 700
    stream = np.r_[stream[:gap], stream[2 * SPACING + 200:]]
    tags = [rx_time(0, 5, 0.9999), tag(0, "rx_rate", RATE), rx_time(gap, 9, 0.5)]
    got = receive(stream, sparsechan.ofdm_rx(), tags=tags, chunk=chunk)
    assert got.packets() == payloads[::2]
    first, cut, last = got.estimates
    assert first["rx_time"] == (6, pytest.approx(first["offset"] / RATE - 1e-4))
    assert cut["status"] == "truncated"
    assert (last["offset"], last["rx_time"]) == (gap, (9, 0.5))
    assert got.values("rx_time") == [first["rx_time"], last["rx_time"]]


def test_an_rx_time_that_follows_on_is_no_gap(link):
    payloads, stream = link
    tags = [rx_time(at, 5, at / RATE) for at in range(0, len(stream), 500)]
    got = receive(stream, sparsechan.ofdm_rx(samp_rate=RATE), tags=tags)
    assert got.packets() == payloads
    assert [each["rx_time"][1] * RATE for each in got.estimates] == pytest.approx(
        [each["offset"] for each in got.estimates]
    )


@pytest.mark.parametrize("value", ["noon", -1.0, np.nan, (1, 2, 3), (-1, 0.5), (1, np.inf)])
def test_radio_tags_of_the_wrong_type(value, link):
    payloads, stream = link
    tags = [tag(0, key, value) for key in ("rx_time", "rx_rate")]
    got = receive(stream, sparsechan.ofdm_rx(), tags=tags)
    assert got.packets() == payloads
    assert not any("cfo_hz" in each or "rx_time" in each for each in got.estimates)


def test_an_empty_stream():
    assert receive([], sparsechan.ofdm_rx()).packets() == []


@pytest.mark.parametrize("threads", [1, 2])
def test_estimates_alone_with_threads(threads, link):
    receiver = sparsechan.ofdm_rx(opt=sparsechan.options(threads=threads))
    graph, store = gr.top_block(), blocks.message_debug()
    graph.connect(blocks.vector_source_c(link[1].tolist()), receiver)
    graph.msg_connect(receiver, "estimate", store, "store")
    graph.start()
    finish(graph)
    assert store.num_messages() == 3


@pytest.mark.parametrize("threads", [1, 2])
def test_the_last_packet_needs_no_further_samples_with_threads(threads, link):
    payloads, stream = link
    receiver = sparsechan.ofdm_rx(opt=sparsechan.options(threads=threads))
    # The stream pauses for good: the multiplexer waits for a second input that never comes.
    idle, mux = pdu.pdu_to_tagged_stream(gr.types.complex_t), blocks.stream_mux(8, [len(stream), 1])
    bench = Bench(np.r_[stream, stream], mux, receiver, repeat=True)
    bench.graph.connect(idle, (mux, 1))
    bench.graph.start()
    try:
        wait_until(lambda: len(bench.sink.data()) == 120)
    finally:
        bench.graph.stop()
        bench.graph.wait()
    assert bench.output().packets() == payloads


def test_a_second_run_is_like_the_first(link):
    payloads, stream = link
    bench = Bench(stream[:2 * SPACING + 600], sparsechan.ofdm_rx())
    for _ in range(2):
        bench.source.rewind()
        bench.run()
    got = bench.output()
    assert got.items.tobytes() == b"".join(payloads[:2] * 2)
    assert [each["offset"] for each in got.estimates[:3]] == [
        each["offset"] for each in got.estimates[3:]
    ]


@pytest.mark.parametrize("threads", [1, 2])
def test_lock_and_setters_on_other_threads(threads, link):
    payloads, stream = link
    receiver = sparsechan.ofdm_rx(opt=sparsechan.options(threads=threads))
    bench = Bench(stream, receiver, repeat=True)

    def change_settings():
        for max_cfo in (1, None, 2):
            receiver.set_options(sparsechan.options(max_cfo=max_cfo))
            receiver.set_samp_rate(RATE)

    bench.graph.start()
    setter = threading.Thread(target=change_settings)
    setter.start()
    for step in range(1, 5):
        wait_until(lambda: receiver.frames_detected() > 30 * step)
        bench.graph.lock()
        bench.graph.unlock()
    setter.join()
    seen = receiver.frames_detected()
    wait_until(lambda: receiver.frames_detected() > seen + 500)
    bench.graph.stop()
    bench.graph.wait()
    # Each unlock() may cut one frame, and one packet in the output buffer.
    data = bytes(bench.sink.data())
    assert sum(map(data.count, payloads)) >= len(data) // 40 - 5 > 0
    assert receiver.bad_crcs() == receiver.bad_headers() == 0
    assert "cfo_hz" in sparsechan.to_dict(bench.store.get_message(bench.store.num_messages() - 1))


def test_a_stop_in_mid_stream_leaves_nothing_behind_with_threads(link):
    payloads, stream = link
    receiver = sparsechan.ofdm_rx(opt=sparsechan.options(threads=2))
    bench = Bench(stream, receiver, repeat=True)
    bench.graph.start()
    wait_until(lambda: receiver.frames_detected() > 10)
    bench.graph.stop()
    bench.graph.wait()
    bench.sink.reset()
    bench.source.set_repeat(False)
    bench.source.rewind()
    bench.run()
    assert bench.output().packets() == payloads
