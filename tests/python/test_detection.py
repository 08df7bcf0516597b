# SPDX-License-Identifier: GPL-3.0-or-later
"""The detector invents no frame and loses none to a look-alike, whatever the transmitter does."""

import numpy as np
import pytest
import wifi_transmitter as tx
from gnuradio import blocks, gr, sparsechan
from gnuradio.sparsechan import simulation as sim

from sample_streams import on_air, random_payloads, receive, stock_bursts

ECHOES = (1, 0, 0.3j, 0, 0, -0.2)


@pytest.fixture
def rng():
    return np.random.default_rng(12)


def make_format(fft_len, cp_len, words="random", pilots="comb"):
    """`words` names each sync word; `again` is the one before. Block pilots may copy the last."""
    rng, half = np.random.default_rng(1), fft_len * 2 // 5
    active = np.r_[-half:0, 1:half + 1]
    rows = []
    for kind in words.split():
        chirp = np.exp(1j * np.pi * active**2 / (2 * half + 1))
        fresh = chirp if kind == "chirp" else rng.choice([-1, 1], len(active))
        rows.append(rows[-1] if kind == "again" else fresh)
    sync_words = np.zeros((len(rows), fft_len), complex)
    sync_words[:, active + fft_len // 2] = rows
    if pilots == "comb":
        sets, values = [active[::4]], [rows[-1][::4]]
    else:
        sets = [[], [], active]
        values = [[], [], rows[-1] if pilots == "copy" else rng.choice([-1, 1], len(active))]
    data = [np.setdiff1d(active, each) for each in sets]
    return sparsechan.frame_format(fft_len, cp_len, data, sets, values, sync_words, sim.qam(4))


def bursts_of(fmt, n_symbols, rng, count):
    symbols = np.fft.ifft(np.fft.ifftshift(sim.draw_cells(fmt, n_symbols, rng, count), axes=-1))
    bursts = np.concatenate([symbols[..., -fmt.cp_len[0]:], symbols], axis=-1).reshape(count, -1)
    return bursts / bursts.std()


def stream_of(bursts, rng, gap, snr_db, fft_len, cfo=0.3):
    """Bursts of about unit power through ECHOES, and where each starts."""
    rows = np.pad(bursts, ((0, 0), (gap, 0)))
    stream = np.convolve(np.r_[rows.ravel(), np.zeros(gap)], ECHOES)
    stream *= np.exp(2j * np.pi * cfo / fft_len * np.arange(len(stream)))
    starts = gap + rows.shape[1] * np.arange(len(rows))
    return stream + sim.noise(rng, len(stream)) * 10 ** (-snr_db / 20), starts


def assert_finds_just(starts, stream, fmt, n_symbols):
    block = sparsechan.frame_sync(fmt, n_symbols)
    found = receive(stream, block).values("sample_offset")
    assert found == pytest.approx(starts, abs=fmt.cp_len[0])
    assert block.frames_detected() == len(starts)


@pytest.mark.parametrize("snr_db", [8, 25, 100])
@pytest.mark.parametrize(
    "shape, n_symbols",
    [
        ((2048, 256, "random", "block"), 5),
        ((2048, 512, "random", "comb"), 1),
        ((1024, 128, "random again", "comb"), 3),
        ((1024, 256, "chirp", "block"), 4),
        ((512, 64, "random", "copy"), 7),
        ((512, 64, "chirp again", "copy"), 5),
        ((64, 16, "random", "comb"), 1),
    ],
    ids=str,
)
@pytest.mark.parametrize("gap_in_symbols", [0, 1.7])
def test_each_frame_is_found_once_however_strong(shape, n_symbols, snr_db, gap_in_symbols, rng):
    fmt = make_format(*shape)
    bursts = bursts_of(fmt, n_symbols, rng, 5)
    stream, starts = stream_of(bursts, rng, int(gap_in_symbols * shape[0]), snr_db, shape[0])
    assert_finds_just(starts, stream, fmt, n_symbols)


def test_a_faint_copy_of_the_sync_word_does_not_end_a_frame(rng):
    fmt = make_format(2048, 504)
    bursts = bursts_of(fmt, 6, rng, 3)
    bursts[:, 2 * 2552:3 * 2552] += 0.3 * bursts[:, :2552]
    stream, starts = stream_of(bursts, rng, 0, 30, 2048)
    assert_finds_just(starts, stream, fmt, 6)


def test_a_weak_frame_right_beside_strong_ones(rng):
    fmt = make_format(512, 64)
    bursts = bursts_of(fmt, 1, rng, 6) * np.c_[[1, 0.03, 1, 1, 0.03, 0.03]]
    stream, starts = stream_of(np.pad(bursts, ((0, 0), (0, 5))), rng, 0, 50, 512)
    assert_finds_just(starts, stream, fmt, 1)


@pytest.mark.parametrize("second_db, winner", [(-10, 0), (-4, 0), (4, 1), (20, 1)])
def test_of_two_senders_at_once_the_stronger_is_received(second_db, winner, rng):
    sent, rows = [], []
    for delay in rng.integers(500, 2000, 8):
        frames = [tx.mac_frame(100, rng) for _ in range(2)]
        first, second = (tx.samples(tx.legacy_cells(frame, 6)) for frame in frames)
        second *= 10 ** (second_db / 20) * np.exp(0.03j * np.arange(len(second)))
        rows.append(np.pad(first, (400, delay)) + np.pad(second, (400 + delay, 0)))
        sent.append(frames[winner])
    stream = np.concatenate(rows)
    graph, receiver, store = gr.top_block(), sparsechan.wifi_rx(20e6), blocks.message_debug()
    graph.connect(blocks.vector_source_c(stream + 0.01 * sim.noise(rng, len(stream))), receiver)
    graph.msg_connect(receiver, "frames", store, "store")
    graph.run()
    assert store.num_messages() == len(sent)
    assert receiver.frames_truncated() == winner * len(sent)


# What a transmitter makes of a burst x of unit power, at times in samples.
FLAWS = {
    "wakes late": lambda x, times: x * (times >= 60),
    "loses a whole word": lambda x, times: x * (times >= 80),
    "ramps up": lambda x, times: x * np.minimum(1, times / 200),
    "overshoots": lambda x, times: x * (1 + 10 * np.exp(-times / 80)),
    "leaks its carrier": lambda x, times: x + 1,
    "leaks much": lambda x, times: x + 3,
    "clicks": lambda x, times: x + 30 * (times == 100),
}


@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize("gap", [0, 333])
@pytest.mark.parametrize("waveform", [sparsechan.packet_waveform, sparsechan.wifi_waveform])
def test_a_flawed_start_is_found(waveform, flaw, gap, rng):
    fmt = waveform().format
    bursts = FLAWS[flaw](bursts_of(fmt, 8, rng, 20), np.arange(640))
    stream, starts = stream_of(bursts, rng, gap, 30, 64, cfo=1.4)
    assert_finds_just(starts, stream, fmt, 8)


@pytest.mark.parametrize("flaw", FLAWS)
def test_packets_arrive_from_a_flawed_transmitter(flaw, rng):
    payloads = random_payloads(rng, [60] * 12)
    bursts = np.array(stock_bursts(payloads, bps_payload=2)) / np.sqrt(52)
    stream, _ = stream_of(FLAWS[flaw](bursts, np.arange(bursts.shape[1])), rng, 500, 30, 64, 1.4)
    assert receive(stream, sparsechan.ofdm_rx(bps_payload=2)).packets() == payloads


def narrow(fft_len, cp_len, data, pilots=(), **more):
    return dict(
        fft_len=fft_len, cp_len=cp_len, occupied_carriers=[np.r_[np.negative(data), data].tolist()],
        pilot_carriers=[list(pilots)], pilot_symbols=[[1] * len(pilots)], **more,
    )


NARROW = {
    "16 points": narrow(16, 4, [1, 2, 3, 4]),
    "16 points with pilots": narrow(16, 2, [1, 2, 4, 5], (-3, 3)),
    "16 points and a prefix as long": narrow(16, 16, [1, 2, 3, 4]),
    "16 points and one word": narrow(16, 4, [1, 2, 4, 5, 6], (-3, 3), sync_word2=()),
    "8 of 128 carriers": narrow(128, 32, [1, 2, 3, 4]),
}


@pytest.mark.parametrize("name", NARROW)
@pytest.mark.parametrize("gap", [0, 200])
def test_a_link_on_a_few_carriers(name, gap, rng):
    settings, payloads = NARROW[name], random_payloads(rng, [12] * 20)
    bursts = stock_bursts(payloads, **settings)
    stream = on_air(bursts, rng, 25, gap, 0.2, (1, 0.3j), settings["fft_len"])
    assert receive(stream, sparsechan.ofdm_rx(**settings)).packets() == payloads


@pytest.mark.parametrize("smoothing", [1, 5, 12, 40])
def test_noise_of_any_colour_is_no_frame_on_a_few_carriers(smoothing, rng):
    receiver = sparsechan.ofdm_rx(**NARROW["16 points"])
    receive(np.convolve(sim.noise(rng, 100_000), np.hanning(smoothing + 2)), receiver)
    assert receiver.frames_detected() == 0
