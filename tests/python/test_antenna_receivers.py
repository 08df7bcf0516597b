# SPDX-License-Identifier: GPL-3.0-or-later
"""The blocks that take samples, on several antennas and ports."""

import numpy as np
import pytest
import wifi_transmitter as wifi
from gnuradio import sparsechan
from gnuradio.sparsechan import simulation as sim
from scipy.linalg import hadamard
from scipy.signal import resample
from scipy.special import erfc

from antenna_streams import CODE, LINE, WORD, frames_on_air, hear, spoilers, with_words
from sample_streams import own_burst, random_payloads
from streams import PACKET, QPSK, nearest

DATA_BINS = np.add(PACKET.occupied_carriers[0], 32)


def offsets(antennas, fmt=PACKET, **settings):
    block = sparsechan.frame_sync(fmt, 6, antennas=len(antennas))
    got = hear(antennas, block, outputs=len(antennas), ports=(), **settings)
    assert all(tags == got.tags[0] for tags in got.tags)
    return np.array(got.values("sample_offset"), int)


def n_right(found, starts):
    """A window may begin up to a prefix early, or after a first path that is weak."""
    return np.sum(abs(np.subtract.outer(found, starts) + 3) <= 12)


def test_each_doubling_of_the_antennas_gains_two_decibels_of_sensitivity():
    rng, counts = np.random.default_rng(1), []
    for n_antennas, snr_db in ((1, -2), (4, -2), (4, -6)):
        stream, starts, *_ = frames_on_air(PACKET, rng, n_antennas, snr_db, 100)
        counts.append(n_right(offsets(stream), starts))
    assert counts[0] < 65 and counts[1] >= 98 and counts[2] >= counts[0] - 10


def test_interference_that_all_antennas_hear_is_no_frame():
    rng = np.random.default_rng(2)
    common = sim.noise(rng, 200_000)
    stream = [np.convolve(common, sim.noise(rng, 3)) for _ in range(8)]
    assert not len(offsets(stream + 0.03 * sim.noise(rng, *np.shape(stream))))


def test_one_window_suits_antennas_that_hear_different_paths():
    rng = np.random.default_rng(3)
    gains = [[[1, 0]], [[0, 0.5]]]
    stream, starts, *_ = frames_on_air(PACKET, rng, 2, 30, 10, delays=[0, 14], gains=gains)
    found = offsets(stream)
    assert set(found - starts) <= {-2, -1, 0}
    np.testing.assert_array_equal(offsets(stream, chunk=37), found)


@pytest.mark.parametrize("words", [
    np.multiply.outer(CODE, WORD),
    np.multiply.outer(np.eye(2), WORD),
    np.multiply.outer(np.eye(4), WORD),
    np.multiply.outer(hadamard(4), WORD),
    np.multiply.outer([[1, 1, 1, -1], [1, 1, 1, 1]], WORD),
    [[WORD * (np.arange(64) % 2 == port), WORD[::-1] * (np.arange(64) % 2 == port)]
     for port in range(2)],
], ids=["code", "turns", "four turns", "four codes", "common words", "combs"])
def test_frames_from_several_ports_are_found_and_separated(words):
    fmt, rng = with_words(words), np.random.default_rng(4)
    stream, starts, sent, _ = frames_on_air(fmt, rng, 4, 30, 10)
    chain = sparsechan.frame_sync(fmt, 6, antennas=4), sparsechan.equalizer(fmt, antennas=4)
    got = hear(stream, *chain, outputs=fmt.ports)
    assert n_right(got.values("sample_offset"), starts) == len(got.estimates) == 10
    cells = np.reshape(got.outputs, (fmt.ports, 10, -1, 64)).swapaxes(0, 1)[..., DATA_BINS]
    wanted = sent[:, :, fmt.n_sync_words:][..., DATA_BINS]
    assert np.mean(nearest(cells, QPSK) != nearest(wanted, QPSK)) < 0.01


def test_a_chirp_is_resolved_beside_a_dead_antenna():
    chirp = np.pad(np.exp(1j * np.pi * np.arange(53) ** 2 / 53), (6, 5))
    fmt, rng = sparsechan.frame_format(sync_words=[chirp] * 2), np.random.default_rng(5)
    stream, starts, _, channels = frames_on_air(fmt, rng, 3, 20, 10, 10)
    stream[0] = np.nan
    got = hear(stream, sparsechan.frame_sync(fmt, 10, antennas=3),
               sparsechan.estimator(fmt, antennas=3))
    assert n_right([each["sample_offset"] for each in got.estimates], starts) == 10
    assert [each["cfo"] for each in got.estimates] == pytest.approx(
        [each.cfo for each in channels], abs=0.01)


def packets_on_air(rng, payloads, n_antennas, snr_db):
    """Each packet fades anew at each antenna. Returns the samples, and each carrier's power."""
    taps = sim.noise(rng, len(payloads), n_antennas, 4) * np.sqrt([0.5, 0.25, 0.15, 0.1])
    taps /= np.linalg.norm(taps, axis=-1, keepdims=True)
    bursts = [np.pad(own_burst(each, QPSK), (200, 20)) for each in payloads]
    stream = np.hstack([[np.convolve(x, h) for h in own] for x, own in zip(bursts, taps)])
    stream *= np.exp(2j * np.pi * 1.3 / 64 * np.arange(stream.shape[1]))
    stream += sim.noise(rng, *stream.shape) * 8 * 10 ** (-snr_db / 20)
    return stream, abs(np.fft.fftshift(np.fft.fft(taps, 64), -1)[..., DATA_BINS]) ** 2


def test_ofdm_rx_on_two_antennas_is_within_a_decibel_of_ideal_combining():
    rng, snr_db, n_packets, n_symbols = np.random.default_rng(6), 8, 300, 8
    payloads = random_payloads(rng, [12 * n_symbols - 4] * n_packets)
    stream, powers = packets_on_air(rng, payloads, 2, snr_db)
    receiver = sparsechan.ofdm_rx(constellation=QPSK, antennas=2)
    got = hear(stream, receiver, ports=("estimate", "symbols"))
    assert receiver.frames_detected() == n_packets
    heard = [each["offset"] * n_packets // stream.shape[1] for each in got.messages["symbols"]]

    # Maximum-ratio combining, told the channel, the offset and the timing, at 1 dB less.
    snrs = powers.sum(1) * 10 ** ((snr_db - 1) / 10)
    ideal, ideal_header = erfc(np.sqrt(snrs / 2)) / 2, erfc(np.sqrt(snrs[:, :32])) / 2
    assert n_packets - len(heard) < ideal_header.sum() / 2  # the CRC mends most headers
    n_wrong = 0
    for index, message in zip(heard, got.messages["symbols"]):
        bits = np.unpackbits(np.frombuffer(payloads[index], np.uint8), bitorder="little")
        labels = nearest(message["values"], QPSK)
        n_wrong += np.sum(np.c_[labels & 1, labels >> 1].ravel()[:len(bits)] != bits)
    assert 300 < n_wrong < ideal[heard].mean() * 8 * len(payloads[0]) * len(heard)
    n_lost = n_packets - sum(each["crc_ok"] for each in got.estimates)
    assert n_lost < np.sum(1 - np.prod(1 - ideal, axis=1) ** (2 * n_symbols))


@pytest.mark.parametrize("fault", spoilers(None))
@pytest.mark.parametrize("spoiled", [0, 2])
def test_a_faulty_antenna_costs_no_packet(fault, spoiled):
    rng = np.random.default_rng(7)
    payloads = random_payloads(rng, [60] * 20)
    stream, _ = packets_on_air(rng, payloads, 3, 22)
    stream[spoiled] = spoilers(rng)[fault](stream[spoiled])
    got = hear(stream, sparsechan.ofdm_rx(constellation=QPSK, antennas=3), outputs=1)
    assert got.outputs[0].tobytes() == b"".join(payloads)
    assert all(each["valid"] for each in got.estimates)


def test_wifi_rx_tunes_all_antennas_alike():
    rng = np.random.default_rng(8)
    sent = [wifi.mac_frame(100, rng) for _ in range(4)]
    air = np.concatenate([wifi.samples(wifi.legacy_cells(each, 54), gap=400) for each in sent])
    wide = resample(np.pad(air, (0, 400)), 2 * len(air) + 800)
    steering = sim.Channel().at_array(LINE, [-30]).gains[:, 0]
    stream = steering * wide * np.exp(2j * np.pi * 7 / 40 * np.arange(len(wide)))
    stream += sim.noise(rng, *stream.shape) * air.std() / 5
    receiver = sparsechan.wifi_rx(40e6, freq_offset=7e6, antennas=LINE)
    got = hear(stream, receiver, ports=("estimate", "frames"))
    assert [each["values"].tobytes() for each in got.messages["frames"]] == sent
    for each in got.estimates:
        assert each["angles"][abs(each["gains"][0, 0]).argmax()] == pytest.approx(-30, abs=0.3)
