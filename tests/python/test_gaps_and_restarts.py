# SPDX-License-Identifier: GPL-3.0-or-later
"""Overflows as radios tag them, and restarts, in the blocks that take symbols and samples alike."""

import numpy as np
import pytest
from gnuradio import blocks, digital, gr, sparsechan
from gnuradio.sparsechan import simulation as sim

import streams
from sample_streams import Bench, on_air, own_burst, random_payloads, receive
from streams import PACKET, finish, rx_time, tag, wait_until

RATE = 1e6
ALL = ["rx_time", "rx_rate", "rx_freq"]
SYMBOLS = sim.simulate(PACKET, 12, n_frames=3, seed=1).symbols.reshape(-1, 64)


def radio_tags(offset, keys, seconds=0.0):
    values = {"rx_rate": RATE, "rx_freq": 433e6}
    return [tag(offset, key, values[key]) if key in values else rx_time(offset, 5, seconds)
            for key in keys]


def packets():
    rng = np.random.default_rng(8)
    payloads = random_payloads(rng, [40] * 3)
    return payloads, on_air([own_burst(each) for each in payloads], rng)


def through_estimator(keys, lost):
    """The tags come in the second of three frames, with a time that is `lost` samples late."""
    tags = radio_tags(0, ALL) + radio_tags(17, keys, (17 * 80 + lost) / RATE)
    tags += [tag(at, "frame_len", 12) for at in (0, 12, 24)]
    return streams.run(sparsechan.estimator(PACKET), SYMBOLS, tags).estimates


def through_receiver(keys, lost):
    tags = radio_tags(0, ALL) + radio_tags(1800, keys, (1800 + lost) / RATE)
    return receive(packets()[1], sparsechan.ofdm_rx(), tags=tags).estimates


@pytest.mark.parametrize("run", [through_estimator, through_receiver])
@pytest.mark.parametrize("keys, lost, status", [
    (["rx_rate", "rx_freq"], 0, "truncated"), (["rx_freq"], 0, "truncated"),
    (["rx_rate"], 0, "truncated"), (ALL, 1, "truncated"), (ALL, 0, "ok"), (ALL[::-1], 0, "ok"),
])
def test_repeated_tags_are_a_gap_unless_the_time_follows_on(run, keys, lost, status):
    assert [each["status"] for each in run(keys, lost)] == ["ok", status, "ok"]


def test_no_time_is_claimed_after_a_gap_of_unknown_length():
    assert ["rx_time" in each for each in through_receiver(ALL[1:], 0)] == [True, True, False]


@pytest.mark.parametrize("tagged", [False, True])
def test_counted_frames_start_again_at_an_overflow_with_no_time(tagged):
    spliced = np.r_[SYMBOLS[:17], SYMBOLS[24:]]
    block = sparsechan.estimator(PACKET, frame_len=0 if tagged else 12)
    result = streams.run(block, spliced, radio_tags(17, ALL[1:]),
                         before=[sparsechan.pilot_tagger(64, 12)] * tagged)
    assert result.column("status") == ["ok", "truncated", "ok"]


def test_a_receiver_keeps_the_tagged_rate_but_not_the_time_across_a_restart():
    payloads, stream = packets()
    bench = Bench(stream, sparsechan.ofdm_rx(bandwidth=RATE), tags=radio_tags(0, ALL))
    bench.run()
    bench.source.set_data(stream.tolist(), [])
    got = bench.run()
    assert got.items.tobytes() == b"".join(payloads * 2)
    assert ["rx_time" in each for each in got.estimates] == [True] * 3 + [False] * 3
    assert [each["rx_freq"] for each in got.estimates] == [433e6] * 6


def test_a_frame_fits_a_stock_serializers_buffer_in_every_run():
    fmt = sparsechan.frame_format(512, 64, range(-100, 100), [-101, 101], [1, 1])
    source = streams.source(sim.simulate(fmt, 22).symbols[0])
    graph, sink = gr.top_block(), blocks.vector_sink_c()
    graph.connect(source, sparsechan.equalizer(fmt, frame_len=22),
                  digital.ofdm_serializer_vcc(512, fmt.occupied_carriers, "frame_len"), sink)
    for run in range(1, 4):
        source.rewind()
        graph.start()
        finish(graph)
        assert len(sink.data()) == run * 20 * 200


@pytest.mark.parametrize("make", [
    lambda: sparsechan.frame_sync(PACKET, 12), lambda: sparsechan.pilot_tagger(64, 12),
    sparsechan.equalizer,
])
@pytest.mark.parametrize("setter, size", [("set_min_output_buffer", 4096),
                                          ("set_max_output_buffer", 16)])
def test_a_buffer_that_the_user_sized_keeps_its_size(make, setter, size):
    block, graph = make(), gr.top_block()
    getattr(block, setter)(0, size)
    width = block.input_signature().sizeof_stream_item(0)
    graph.connect(blocks.null_source(width), block, blocks.null_sink(512))
    sizes = []
    for _ in range(3):
        graph.start()
        wait_until(lambda: block.nitems_read(0) > 0)
        sizes.append(block.max_output_buffer(0))
        graph.lock()
        graph.unlock()
        graph.stop()
        graph.wait()
    assert sizes == [sizes[0]] * 3
