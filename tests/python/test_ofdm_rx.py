# SPDX-License-Identifier: GPL-3.0-or-later
"""ofdm_rx against GNU Radio's own transmitter, and against what its own receiver gets wrong."""

import inspect
import math
import re

import numpy as np
import pmt
import pytest
from gnuradio import analog, blocks, digital, sparsechan
from gnuradio.sparsechan import simulation as sim

from sample_streams import (
    PREAMBLE_POWER, Bench, header_bits, on_air, own_burst, random_payloads, receive, stock_bursts,
)
from streams import tag, tags_of

ECHOES = (0.9, 0, 0.3j, 0, 0, -0.2, 0, 0, 0, 0.1)


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def layout(fft_len, half_width):
    active = np.r_[-half_width:0, 1:half_width + 1]
    is_pilot = abs(active) % 14 == 7
    return dict(
        fft_len=fft_len,
        cp_len=fft_len // 4,
        occupied_carriers=[active[~is_pilot].tolist()],
        pilot_carriers=[active[is_pilot].tolist()],
        pilot_symbols=[[1] * is_pilot.sum()],
    )


def even_sync_word():
    word = np.zeros(64)
    word[6:59:2] = np.random.default_rng(1).choice([-1.4, 1.4], 27)
    word[32] = 0
    return word.tolist()


WIDE, NARROW = list(range(-24, 0)) + list(range(1, 25)), list(range(20, -20, -1))
SETTINGS = {
    "defaults": {},
    "qpsk scrambled": dict(bps_payload=2, scramble_bits=True),
    "rolloff": dict(rolloff=4, bps_payload=3),
    "qpsk header": dict(bps_header=2, bps_payload=3, scramble_bits=True),
    "8psk header": dict(bps_header=3, bps_payload=2),
    "one sync word": dict(sync_word2=()),
    "even sync word": dict(sync_word1=even_sync_word()),
    "no pilots": dict(pilot_carriers=((),), pilot_symbols=((),)),
    "cycling sets": dict(
        occupied_carriers=(WIDE, NARROW, WIDE[5:]),
        pilot_carriers=((-26, 26), (-25, 25)),
        pilot_symbols=((1, 1), (1j, -1), (-1, 1)),
        bps_payload=2,
    ),
    "header with part of its crc": layout(64, 15),
    "header with no crc": layout(64, 10),
    "odd fft": layout(75, 30),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_receives_the_stock_transmitter(name, rng):
    settings = SETTINGS[name]
    payloads = random_payloads(rng, [1, 2, 8, 20, 33, 50, 96])
    bursts = stock_bursts(payloads, **settings)
    stream = on_air(bursts, rng, cfo=1.3, taps=ECHOES, fft_len=settings.get("fft_len", 64))
    settings = {key: value for key, value in settings.items() if key != "rolloff"}
    got = receive(stream, sparsechan.ofdm_rx(**settings))
    assert got.packets() == payloads
    assert got.values("packet_num") == list(range(len(payloads)))


def test_fft_1024_on_default_buffers(rng):
    settings, payloads = layout(1024, 400), random_payloads(rng, [10, 4000, 500])
    bursts = [own_burst(each, fmt=sparsechan.frame_format(**settings)) for each in payloads]
    stream = on_air(bursts, rng, cfo=-70.3, taps=ECHOES, fft_len=1024)
    assert receive(stream, sparsechan.ofdm_rx(**settings)).packets() == payloads


def test_takes_the_stock_arguments_in_their_order():
    stock = list(inspect.signature(digital.ofdm_rx.__init__).parameters)[1:]
    ours = re.findall(r"(\w+): object", sparsechan.ofdm_rx.__init__.__doc__)
    assert ours[:len(stock)] == stock


def test_gives_the_stock_bytes_and_tags(rng):
    bursts = stock_bursts(random_payloads(rng, [50] * 3)) + [np.zeros(3000)]
    stream = on_air(bursts, rng, gap=500, cfo=3.2)
    keys = dict(packet_length_tag_key="size", packet_num_tag_key="count")
    ours = receive(stream, sparsechan.ofdm_rx(**keys))
    bench = Bench(stream, sparsechan.ofdm_rx())
    stock_sink = blocks.vector_sink_b()
    bench.graph.connect(bench.source, digital.ofdm_rx(**keys), stock_sink)
    bench.run()
    assert ours.items.tolist() == stock_sink.data() and len(ours.items) == 150
    assert ours.tags == tags_of(stock_sink)


@pytest.mark.parametrize("points", [digital.constellation_16qam().points(), sim.qam(64)], ids=len)
def test_any_constellation(points, rng):
    payloads = random_payloads(rng, [7, 100, 301])
    stream = on_air([own_burst(each, points) for each in payloads], rng, 35, taps=ECHOES)
    assert receive(stream, sparsechan.ofdm_rx(constellation=points)).packets() == payloads


@pytest.mark.parametrize("first, last", [(1, 0.6j), (0.6j, 1), (1, 0.1), (0.1, 1)])
def test_paths_a_whole_prefix_apart_do_not_interfere(first, last, rng):
    payloads, points = random_payloads(rng, [200] * 5), sim.qam(256)
    taps = [first] + [0] * 15 + [last]
    stream = on_air([own_burst(each, points) for each in payloads], rng, 45, cfo=0.3, taps=taps)
    assert receive(stream, sparsechan.ofdm_rx(constellation=points)).packets() == payloads


def test_the_longest_payload(rng):
    payloads = random_payloads(rng, [4091, 4091])
    stream = on_air([own_burst(each) for each in payloads], rng, 20, taps=ECHOES)
    assert receive(stream, sparsechan.ofdm_rx()).packets() == payloads


@pytest.mark.parametrize("cfo", [-5.9, -3.0, -0.5, 1.0, 4.9])
def test_offsets_across_the_guard_band(cfo, rng):
    payloads = random_payloads(rng, [40] * 3)
    stream = on_air([own_burst(each) for each in payloads], rng, 20, cfo=cfo, taps=ECHOES)
    got = receive(stream, sparsechan.ofdm_rx(samp_rate=1e6))
    assert got.packets() == payloads
    assert [each["cfo_hz"] for each in got.estimates] == pytest.approx([cfo * 1e6 / 64] * 3, abs=50)


def test_the_estimate_places_each_path_in_the_stream(rng):
    stream = on_air([own_burst(rng.bytes(60))], rng, 35, gap=1000, taps=(1, 0, 0, 0, 0, 0, 0.5j))
    (estimate,) = receive(stream, sparsechan.ofdm_rx()).estimates
    assert estimate["valid"] and estimate["crc_ok"] and estimate["length"] == 60
    assert estimate["offset"] + estimate["delays"] == pytest.approx([1000, 1006], abs=0.05)
    assert abs(estimate["gains"]) == pytest.approx([64, 32], rel=0.02)


def test_loses_less_than_a_genie_with_one_decibel_more_noise(rng):
    snr_db, count, size = 7.5, 200, 60
    payloads = random_payloads(rng, [size] * count)
    stream = on_air([own_burst(each) for each in payloads], rng, snr_db, cfo=0.2)
    got = receive(stream, sparsechan.ofdm_rx()).packets()
    bit_error = math.erfc(np.sqrt(10 ** ((snr_db - 1) / 10) * 64 / PREAMBLE_POWER)) / 2
    assert set(got) <= set(payloads)
    assert len(got) > count * (1 - bit_error) ** (8 * size + 64)


def test_back_to_back_packets_all_arrive_the_same_at_any_buffer_size_and_threads(rng):
    payloads = random_payloads(rng, [50] * 1000)
    stream = on_air(stock_bursts(payloads, bps_payload=2), rng, 25, gap=0, cfo=0.1)
    outputs = []
    for chunk, threads in [(None, 1), (37, 1), (1000, 3)]:
        receiver = sparsechan.ofdm_rx(bps_payload=2, opt=sparsechan.options(threads=threads))
        got = receive(stream, receiver, chunk=chunk)
        assert got.packets() == payloads
        outputs.append((got.tags, [(each["offset"], each["cfo"]) for each in got.estimates]))
    assert outputs[0] == outputs[1] == outputs[2]


@pytest.mark.parametrize("sizes", [[1], [50], [50, 1, 50]])
def test_frames_on_the_first_and_last_sample_with_no_noise(sizes, rng):
    payloads = random_payloads(rng, sizes)
    got = receive(np.concatenate(stock_bursts(payloads)), sparsechan.ofdm_rx())
    assert got.packets() == payloads
    assert got.estimates[0]["offset"] == 0


@pytest.mark.parametrize("fill", [0x00, 0xFF, 0x55])
def test_unscrambled_constant_payloads(fill, rng):
    payloads = [bytes([fill]) * 200] * 3
    receiver = sparsechan.ofdm_rx(bps_payload=2)
    stream = on_air(stock_bursts(payloads, bps_payload=2), rng, gap=0, cfo=4.0)
    assert receive(stream, receiver).packets() == payloads
    assert receiver.frames_detected() == 3


def test_8psk_at_every_length_of_padding(rng):
    payloads = random_payloads(rng, [95, 96, 97, 98] * 5)
    stream = on_air(stock_bursts(payloads, bps_payload=3), rng, gap=0)
    assert receive(stream, sparsechan.ofdm_rx(bps_payload=3)).packets() == payloads


@pytest.mark.parametrize("gap", [0, 300])
@pytest.mark.parametrize(
    "header, bad_headers, bad_crcs",
    [([1, 0] * 16, 1, 0), (header_bits(0), 1, 0),
     (header_bits(4095), 0, 1), (header_bits(9), 0, 1)],
    ids=["garbage", "empty", "too long", "too short"],
)
def test_a_bad_header_hides_no_weaker_frame(header, bad_headers, bad_crcs, gap, rng):
    payloads = random_payloads(rng, [30, 30])
    bursts = [10 * own_burst(rng.bytes(30), header=header), *map(own_burst, payloads)]
    receiver = sparsechan.ofdm_rx()
    assert receive(on_air(bursts, rng, 40, gap), receiver).packets() == payloads
    counts = receiver.frames_detected(), receiver.bad_headers(), receiver.bad_crcs()
    assert counts == (3, bad_headers, bad_crcs)


def test_a_wrong_crc_gives_an_estimate_but_no_packet(rng):
    burst = own_burst(rng.bytes(60))
    burst[400:480] = own_burst(rng.bytes(60))[400:480]
    got = receive(on_air([burst], rng), sparsechan.ofdm_rx())
    assert len(got.items) == 0
    assert [(each["valid"], each["crc_ok"]) for each in got.estimates] == [(True, False)]


@pytest.mark.parametrize("level", [0.1, 1, 30])
def test_packets_arrive_over_a_dc_offset(level, rng):
    payloads = random_payloads(rng, [60] * 5)
    points = digital.constellation_16qam().points()
    stream = on_air([own_burst(each, points) for each in payloads], rng, gap=400, cfo=1.4)
    stream += level * np.sqrt(PREAMBLE_POWER)
    assert receive(stream, sparsechan.ofdm_rx(bps_payload=4)).packets() == payloads


def test_the_packets_do_not_depend_on_which_ports_are_connected(rng):
    payloads = random_payloads(rng, [300] * 60)
    stream = on_air([own_burst(each) for each in payloads], rng, 11, cfo=0.1, taps=ECHOES)
    heard = receive(stream, sparsechan.ofdm_rx()).packets()
    unheard = receive(stream, sparsechan.ofdm_rx(), listen=False).packets()
    assert unheard == heard and 10 < len(heard) < 60


@pytest.mark.parametrize("listen", [True, False])
def test_packets_arrive_behind_gain_control_that_settles_in_each_burst(listen, rng):
    payloads = random_payloads(rng, [96] * 20)
    stream = on_air(stock_bursts(payloads, bps_payload=2), rng, gap=2400, cfo=0.2, taps=ECHOES)
    chain = analog.agc2_cc(), sparsechan.ofdm_rx(bps_payload=2)
    assert receive(0.05 * stream, *chain, listen=listen).packets() == payloads


def test_the_bytes_port_has_payloads_with_a_wrong_crc_too(rng):
    """The second payload has its points swapped, and the third is cut short."""
    payload = rng.bytes(40)
    bursts = [own_burst(payload), own_burst(payload, (1, -1)), own_burst(payload)[:-300]]
    receiver, store = sparsechan.ofdm_rx(), blocks.message_debug()
    bench = Bench(on_air(bursts, rng), receiver)
    bench.graph.msg_connect(receiver, "bytes", store, "store")
    bench.run()
    got = [sparsechan.to_dict(store.get_message(i), "bytes") for i in range(store.num_messages())]
    assert [(each["crc_ok"], bytes(each["bytes"])) for each in got] == [
        (True, payload), (False, bytes(255 - byte for byte in payload))]


def test_the_symbols_port_has_the_payload_cells(rng):
    points = sim.qam(16)
    receiver, store = sparsechan.ofdm_rx(constellation=points), blocks.message_debug()
    bench = Bench(on_air([own_burst(b"\x21" * 50, points)], rng, 40, taps=ECHOES), receiver)
    bench.graph.msg_connect(receiver, "symbols", store, "store")
    bench.run()
    cells = pmt.c32vector_elements(pmt.cdr(store.get_message(0)))
    assert len(cells) == 108
    assert cells[:100] == pytest.approx([points[1], points[2]] * 50, abs=0.1)


def test_input_tags_follow_their_packet(rng):
    bursts = [own_burst(rng.bytes(20)) for _ in range(2)]
    second = len(bursts[0])
    tags = [tag(0, "packet_length", second), tag(second, "mine", 7)]
    got = receive(np.concatenate(bursts), sparsechan.ofdm_rx(), tags=tags)
    assert got.values("packet_length") == [20, 20]
    assert [each for each in got.tags if each[1] == "mine"] == [(20, "mine", 7)]


@pytest.mark.parametrize(
    "settings, name",
    [
        (dict(bps_payload=6), "bps_payload"),
        (dict(bps_payload=2, constellation=sim.qam(16)), "bps_payload"),
        (dict(bps_header=0), "bps_header"),
        (dict(constellation=[1, -1, 1j]), "constellation"),
        (dict(sync_word1=[1] * 10), "sync_word1"),
        (dict(sync_word1=[0] * 64, sync_word2=()), "sync_words"),
        (dict(fft_len=32), "occupied_carriers"),
        (dict(samp_rate=-1), "samp_rate"),
        (dict(packet_length_tag_key=""), "packet_length_tag_key"),
    ],
)
def test_wrong_arguments_are_named(settings, name):
    with pytest.raises(ValueError, match=f"^{name}: "):
        sparsechan.ofdm_rx(**settings)


@pytest.mark.parametrize("frequency", [0.46, 0.1234], ids=["guard band", "among the data"])
def test_packets_arrive_under_a_tone_20_db_above_them(frequency, rng):
    payloads = random_payloads(rng, [50, 300] * 10)
    stream = on_air([own_burst(payload) for payload in payloads], rng, cfo=0.3)
    tone = 10 * np.sqrt(PREAMBLE_POWER) * np.exp(2j * np.pi * frequency * np.arange(len(stream)))
    assert receive(stream + tone, sparsechan.ofdm_rx()).packets() == payloads
