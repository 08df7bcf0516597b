# SPDX-License-Identifier: GPL-3.0-or-later
"""Headers that say anything, with right checks: the frame after each is still received."""

import numpy as np
import pytest
import wifi_n_transmitter as tx
import wifi_receiver
import wifi_transmitter as legacy
from gnuradio import sparsechan
from sample_streams import header_bits, on_air, own_burst, random_payloads, receive


@pytest.fixture
def rng():
    return np.random.default_rng(11)


def cut_anywhere(samples, least, rng):
    """Half of all frames end early, though not within their header."""
    return samples[..., : rng.integers(least, 2 * samples.shape[-1] - least)]


def test_any_packet_header(rng):
    payloads, bursts = random_payloads(rng, [20] * 150), []
    for payload in payloads:
        header = header_bits(int(2 ** rng.uniform(0, 12)) - 1, int(rng.integers(4096)))
        bursts += [cut_anywhere(own_burst(rng.bytes(40), header=header), 240, rng)]
        bursts += [own_burst(payload)]
    receiver = sparsechan.ofdm_rx()
    got = receive(on_air(bursts, rng, 30, 100), receiver).packets()
    assert [each for each in got if len(each) == 20] == payloads
    assert receiver.bad_crcs() > 90


def test_any_signal_field(rng):
    sent, parts = [legacy.mac_frame(40, rng) for _ in range(100)], []
    for mpdu in sent:
        rate, length = rng.choice(list(legacy.RATES)), int(2 ** rng.uniform(0, 12)) - 1
        signal = legacy.modulate(legacy.signal_bits(rate, length, rng.integers(2)))
        # Rotated symbols, or a second SIGNAL, claim a later standard.
        rest = legacy.modulate(rng.integers(2, size=24 * 8)) * 1j ** rng.integers(2, size=(8, 1))
        rest[0] = signal[0] if rng.random() < 0.2 else rest[0]
        cells = legacy.with_preamble(np.vstack([signal, rest[: rng.integers(9)]]))
        parts += [legacy.on_air(each, rng) for each in (cells, legacy.legacy_cells(mpdu, 24))]
    got = wifi_receiver.receive(np.concatenate(parts))
    assert got.frames == sent
    assert got.block.bad_crcs() > 80


@pytest.mark.parametrize(
    "standard, width, antennas", [("ht", 1, 1), ("ht", 2, 2), ("vht", 1, 2), ("vht", 4, 1)]
)
def test_any_announcement(standard, width, antennas, rng):
    def mutated(bits):
        bits[rng.choice(len(bits), rng.integers(1, 5), replace=False)] ^= 1
        return tx.with_crc(bits)

    sent, parts = [legacy.mac_frame(40, rng) for _ in range(40)], []
    air = tx.Air.draw(rng, antennas, 1)
    for mpdu in sent:
        mode = tx.Mode(standard, int(rng.integers(8)), width=width, ldpc=rng.random() < 0.5)
        wrong = tx.frame(mode, rng.bytes(rng.integers(1, 200)), True, spoil=mutated)
        right = tx.frame(tx.Mode(standard, 3, width), tx.aggregate([mpdu]), True)
        for samples in (cut_anywhere(wrong, 560 * width, rng), right):
            parts.append(air.carry(samples, rng, 30, width))
    rate = 20e6 * width
    got = wifi_receiver.receive(np.hstack(parts), samp_rate=rate, bandwidth=rate)
    assert got.frames == sent
    assert sum("mcs" in each for each in got.estimates) >= len(sent) + 5
