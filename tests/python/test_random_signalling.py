# SPDX-License-Identifier: GPL-3.0-or-later
"""Signalling with random fields and right checks, after which a good frame must come through."""

import numpy as np
import pytest
from gnuradio import blocks, gr, sparsechan

import cell_transmitter as tx
import continuous_signals as air
from continuous_signals import receive, through
from streams import finish, stored

LTE_RATE, NR_RATE = 1.92e6, 7.68e6
NEAR = sparsechan.options(max_cfo=1)
TPS_CARRIERS = 1024 - 852 + np.array(
    [34, 50, 209, 346, 413, 569, 595, 688, 790, 901, 1073, 1219, 1262, 1286, 1469, 1594, 1687]
)


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def number_of(bits):
    return int("".join(map(str, bits)), 2)


def heard(sent, rate, rng):
    return tx.record(tx.through(sent, rate, ((0, 0),), rng), rate, rng, 20)[0]


def test_lte_mibs(rng, monkeypatch):
    n_ports = rng.choice([1, 2, 4])
    good = tx.lte_cell(rng, 9, range(24, 72), 256, 6, n_ports)
    # The first eight agree, so the cell is found, and as one that is wider than it is.
    wide, mibs = [*tx.bits_of(rng.integers(1, 6), 3), *rng.integers(0, 2, 21)], []

    def random_mib(_, number):
        counted = wide[:6] + tx.bits_of(number // 4, 8) + wide[14:]
        mibs.append(counted if number < 8 else list(rng.integers(0, 2, 24)))
        return mibs[-1]

    monkeypatch.setattr(tx, "lte_mib", random_mib)
    odd = tx.lte_cell(rng, 9, range(24), 256, 6, n_ports)
    samples = heard(np.hstack([odd, good]), 2 * LTE_RATE, rng)
    frames = receive(sparsechan.lte_rx(2 * LTE_RATE, NEAR), samples)

    assert [round(frame["offset"] / 38400) for frame in frames] == list(range(72))
    for number, (frame, mib) in enumerate(zip(frames, mibs)):
        width = number_of(mib[:3])
        assert frame["crc_ok"] == (width < 6)
        if width < 6:
            assert frame["n_rb"] == tx.BLOCKS[width]
            assert frame["frame_number"] == 4 * number_of(mib[6:14]) + number % 4
    assert not any(f["valid"] and f["highest_carrier"] > 6 * f["n_rb"] for f in frames)
    last = frames[-1]
    assert last["valid"] and last["crc_ok"] and last["snr_db"] > 19
    assert (last["n_rb"], last["highest_carrier"], last["frame_number"]) == (6, 36, 71)


def test_nr_mibs(rng, monkeypatch):
    good = tx.nr_cell(rng, 700, range(2), 256, period=1)
    payloads = rng.integers(0, 2, (16, 32))
    payloads[0, 14] = 0  # No extension, so the beam is found.
    monkeypatch.setattr(tx, "nr_payload", lambda number, half: payloads[2 * number + half])
    sent = np.hstack([tx.nr_cell(rng, 700, range(16), 256, period=1), good])
    frames = receive(sparsechan.nr_rx(NR_RATE), heard(sent, NR_RATE, rng))

    assert len(frames) == 18 and all(frame["valid"] for frame in frames)
    for frame, bits in zip(frames, payloads):
        assert frame["crc_ok"] == (bits[14] == 0)
        if frame["crc_ok"]:
            said = frame["frame_number"], frame["half_frame"], frame["pdcch_config_sib1"]
            assert said == (number_of(bits[:10]), bits[10], number_of(bits[21:29]))
    assert frames[-1]["crc_ok"] and frames[-1]["k_ssb"] == 22


def test_dab_groups(rng, monkeypatch):
    def random_blocks(*_):
        data = rng.integers(0, 256, (3, 30), np.uint8)
        # Half begin as FIG 0/0 does, with any length.
        data[rng.random(3) < 0.5, :2] &= np.array([0x1F, 0xE0], np.uint8)
        return [row.tobytes() for row in data]

    good = air.dab(rng, 1)
    monkeypatch.setattr(air, "dab_blocks", random_blocks)
    frames = receive(sparsechan.dab_rx(), through(np.r_[air.dab(rng, 3), good], rng)[0])
    assert [frame["valid"] and frame["crc_ok"] for frame in frames] == [True] * 4
    assert all(frame.get("cif_count", 0) < 5000 for frame in frames)
    assert (frames[-1]["ensemble_id"], frames[-1]["cif_count"]) == (0x4FA3, 3)


def random_tps(rng, frame_number):
    """The 68 bits of a frame, with its own sync word and number. Half have a mode that is 2K."""
    bits = np.r_[tx.bits_of(0x35EE ^ 0xFFFF * (frame_number % 2), 16), rng.integers(0, 2, 37)]
    bits[22:24] = tx.bits_of(frame_number % 4, 2)
    if rng.random() < 0.5 or frame_number == 0:
        bits[[24, 29, 32, 37, 38]] = 0
    return np.r_[0, bits, tx.crc(bits, (14, 9, 8, 6, 5, 4, 2, 1, 0))]


def test_dvbt_parameters(rng):
    n_odd, n_frames = 8, 12
    sent = air.dvbt(rng, n_frames, 2048, 32, 2)[0][:n_frames * 68 * 2112]
    cells = np.fft.fftshift(np.fft.fft(sent.reshape(-1, 2112)[:, 64:]), 1)
    for number, frame in enumerate(cells.reshape(n_frames, 68, 2048)[:n_odd]):
        signs = np.cumprod(1 - 2 * random_tps(rng, number))
        frame[:, TPS_CARRIERS] = np.outer(signs, frame[0, TPS_CARRIERS])

    graph, store, block = gr.top_block(), blocks.message_debug(), sparsechan.dvbt_rx(2048)
    source = blocks.vector_source_c(through(air.with_guards(cells, 64), rng)[0])
    graph.connect(source, block, blocks.null_sink(8 * 1512))
    graph.msg_connect(block, "estimate", store, "store")
    graph.start()
    finish(graph)
    frames = stored(store)

    assert [frame["frame_number"] for frame in frames] == [0, 1, 2, 3] * 3
    assert {(frame["fft_len"], frame["guard"]) for frame in frames} == {(2048, "1/32")}
    for frame in frames[n_odd:]:
        assert frame["valid"] and frame["crc_ok"] and frame["snr_db"] > 28
        assert (frame["modulation"], frame["code_rate"]) == ("qpsk", "1/2")
