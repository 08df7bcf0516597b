# SPDX-License-Identifier: GPL-3.0-or-later
"""wifi_rx in a flowgraph, against the transmitter in wifi_transmitter.py."""

from dataclasses import replace

import numpy as np
import pytest
import sample_streams
import streams
import wifi_transmitter as tx
from gnuradio import sparsechan
from gnuradio.sparsechan import simulation as sim
from wifi_receiver import receive

ECHOES = sim.Channel(delays=[0.3, 2.6, 7.2], gains=[0.85, -0.4j, 0.34])
SPACING_HZ = 312.5e3


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def send(frames, rates, rng, **conditions):
    rates = np.broadcast_to(rates, len(frames))
    cells = [tx.legacy_cells(f, mbps, rng.integers(1, 128)) for f, mbps in zip(frames, rates)]
    return np.concatenate([tx.on_air(frame, rng, **conditions) for frame in cells])


def error_db(estimate, channel, start):
    """Against the true response, seen from the receiver's own window, up to a common phase."""
    delays = np.asarray(channel.delays) + start - estimate["offset"]
    truth = tx.GAIN * replace(channel, delays=delays).response(64)[tx.ACTIVE]
    got = estimate["response"][tx.ACTIVE]
    got = got * np.exp(-1j * np.angle(np.vdot(truth, got)))
    return 10 * np.log10(np.sum(abs(got - truth) ** 2) / np.sum(abs(truth) ** 2))


def test_the_transmitter_matches_the_standards_example():
    """IEEE 802.11-2020, Table I-9, and the first bits of the scrambler from all ones."""
    interleaved = tx.bits_of("100101001101000000010100100000110010010010010100")
    assert np.array_equal(tx.encode(tx.signal_bits(36, 100), 6)[0], interleaved)
    assert np.array_equal(tx.scrambler(127, 16), tx.bits_of("0000111011110010"))


@pytest.mark.parametrize("mbps", tx.RATES)
def test_each_rate_through_multipath(mbps, rng):
    sent = [tx.mac_frame(length, rng) for length in (14, 28, 29, 30, 31, 100, 1500)]
    got = receive(send(sent, mbps, rng, channel=ECHOES, cfo=0.1))
    assert got.frames == sent
    for frame, estimate, meta in zip(sent, got.estimates, got.frame_dicts, strict=True):
        assert estimate["valid"] and estimate["crc_ok"] and estimate["standard"] == "legacy"
        assert (estimate["rate_mbps"], estimate["length"]) == (mbps, len(frame))
        assert estimate.get("sender") == (tx.SENDER if len(frame) >= 20 else None)
        assert estimate["cfo_hz"] == pytest.approx(0.1 * SPACING_HZ, abs=400)
        assert meta["offset"] == estimate["offset"]


@pytest.mark.parametrize("mbps, snr_db", [*zip(tx.RATES, (0.5, 3, 3.5, 6, 9, 12, 16.5, 18))])
def test_sensitivity(mbps, snr_db, rng):
    sent = [tx.mac_frame(200, rng) for _ in range(30)]
    got = receive(send(sent, mbps, rng, snr_db=snr_db, cfo=-0.2)).frames
    assert len(got) >= 27 and set(got) <= set(sent)


def test_the_estimate_uses_the_whole_frame(rng):
    """Least squares on the training field would be 3 dB below the noise."""
    got = receive(send([tx.mac_frame(500, rng)], 12, rng, snr_db=10, channel=ECHOES))
    (estimate,) = got.estimates
    assert error_db(estimate, ECHOES, start=200 + 160) < -10 - 22
    assert np.diff(estimate["delays"]) == pytest.approx(np.diff(ECHOES.delays), abs=0.1)


def test_decoded_data_serves_as_pilots_in_a_weak_frame(rng):
    """The same frames with a wrong FCS are estimated from undecided 16-QAM cells."""
    sent = [tx.mac_frame(500, rng) for _ in range(40)]

    def mean_error_db(frames):
        samples = send(frames, 24, np.random.default_rng(1), snr_db=12, channel=ECHOES)
        starts = 360 + len(samples) // len(frames) * np.arange(len(frames))
        pairs = zip(receive(samples).estimates, starts, strict=True)
        return np.mean([error_db(estimate, ECHOES, start) for estimate, start in pairs])

    assert mean_error_db(sent) < mean_error_db([frame[:-4] + bytes(4) for frame in sent]) - 1


@pytest.mark.parametrize("cfo_hz", [-600e3, -312.5e3, -156.25e3, 156.25e3, 470e3, 600e3])
def test_large_carrier_offsets(cfo_hz, rng):
    sent = [tx.mac_frame(100, rng) for _ in tx.RATES]
    got = receive(send(sent, list(tx.RATES), rng, channel=ECHOES, cfo=cfo_hz / SPACING_HZ))
    assert got.frames == sent
    assert [e["cfo_hz"] for e in got.estimates] == pytest.approx([cfo_hz] * 8, abs=300)


def test_swapped_i_and_q_give_no_valid_estimate(rng):
    sent = [tx.mac_frame(100, rng) for _ in range(40)]
    got = receive(1j * np.conj(send(sent, list(tx.RATES) * 5, rng)))
    assert got.estimates and not got.frames
    assert not any(each["valid"] for each in got.estimates)


@pytest.mark.parametrize("mbps, ppm", [(6, 40), (6, -40), (6, 100), (24, -50), (54, 50)])
def test_the_longest_frames_with_a_clock_offset(mbps, ppm, rng):
    """At 6 Mb/s and 40 ppm the last symbol is more than four samples from its window."""
    sent = [tx.mac_frame(4095, rng)]
    got = receive(send(sent, mbps, rng, snr_db=30, channel=ECHOES, sfo_ppm=ppm, cfo=-0.3))
    assert got.frames == sent
    assert got.estimates[0]["sfo_ppm"] == pytest.approx(ppm, abs=1)


@pytest.mark.parametrize("changes", [{"phase_walk": 0.03}, {"dopplers": [2e-3, -2e-3, 5e-4]}])
def test_phase_noise_and_doppler_within_long_frames(changes, rng):
    sent = [tx.mac_frame(1500, rng) for _ in tx.RATES]
    assert receive(send(sent, list(tx.RATES), rng, channel=ECHOES, **changes)).frames == sent


def test_eight_bit_samples_with_a_dc_spur(rng):
    sent = [tx.mac_frame(300, rng) for _ in tx.RATES]
    samples = send(sent, list(tx.RATES), rng, cfo=0.15) * 25 + (4 - 3j)
    rounded = np.round(samples.astype(complex).view(float)).clip(-128, 127).view(complex)
    assert receive(rounded).frames == sent


@pytest.mark.parametrize("mbps, backoff_db", [(6, -20), (12, -6), (24, 1), (54, 6)])
def test_an_overdriven_amplifier(mbps, backoff_db, rng):
    sent = [tx.mac_frame(300, rng) for _ in range(5)]
    samples = send(sent, mbps, rng, snr_db=50, cfo=0.1)
    limit = 10 ** (backoff_db / 20)
    assert receive(samples * limit / np.maximum(abs(samples), limit)).frames == sent


def test_gain_control_that_settles_in_the_short_training_field(rng):
    sent = [tx.mac_frame(100, rng)]
    samples = send(sent, 36, rng)
    samples[: 200 + 110] *= 30
    assert receive(samples).frames == sent


def later(rng, count):
    return np.arange(count) > rng.integers(700, 1100)


# What happens to a frame's samples x once its data has begun.
MISHAPS = {
    "gain falls": (54, lambda x, rng: np.where(later(rng, len(x)), 0.7 * x, x)),
    "gain doubles": (54, lambda x, rng: np.where(later(rng, len(x)), 2 * x, x)),
    "phase jumps": (24, lambda x, rng: np.where(later(rng, len(x)), 1j * x, x)),
    "an impulse": (54, lambda x, rng: x + 20 * (np.arange(len(x)) == rng.integers(700, 1100))),
    "a weaker sender": (24, lambda x, rng: x + 0.2 * later(rng, len(x)) * sim.noise(rng, len(x))),
    "an echo after the prefix": (24, lambda x, rng: x + 0.4 * np.roll(x, 20)),
}


@pytest.mark.parametrize("name", MISHAPS)
def test_frames_outlive_what_happens_inside_them(name, rng):
    mbps, spoil = MISHAPS[name]
    sent = [tx.mac_frame(300, rng) for _ in range(10)]
    rows = [spoil(send([frame], mbps, rng, channel=ECHOES, cfo=0.2), rng) for frame in sent]
    assert receive(np.concatenate(rows)).frames == sent


def test_802_11p_reports_its_own_rates_and_offsets(rng):
    got = receive(send([tx.mac_frame(100, rng)], 9, rng, cfo=0.5), samp_rate=10e6)
    assert got.estimates[0]["rate_mbps"] == 4.5
    assert got.estimates[0]["cfo_hz"] == pytest.approx(78125, abs=100)


@pytest.mark.parametrize("standard", ["ht", "vht", "he", "eht"])
@pytest.mark.parametrize("snr_db", [6, 30])
def test_a_newer_frame_is_estimated_from_its_legacy_preamble(standard, snr_db, rng):
    ack = tx.with_fcs(b"\xd4\0\0\0" + rng.bytes(6))
    newer = tx.on_air(tx.newer_cells(standard, 30, rng), rng, snr_db, ECHOES)
    got = receive(np.r_[newer, send([ack], 6, rng, snr_db=snr_db)])
    assert got.frames == [ack]
    first, second = got.estimates
    assert (first["standard"], first["n_symbols"], first["crc_ok"]) == (standard, 3, False)
    assert first["valid"] and not {"rate_mbps", "length", "sender"} & set(first)
    assert error_db(first, ECHOES, start=200 + 160) < -snr_db - 8
    assert second["standard"] == "legacy" and "sender" not in second


def test_data_that_reads_as_its_own_signal_field_is_no_newer_frame(rng):
    """The scrambler's seed and the frame's first byte can spell SIGNAL, tail and all."""
    sent, cells = [], []
    for seed in range(1, 128):
        mask = tx.scrambler(seed, 24)
        if np.array_equal(mask[:4], tx.bits_of("1101")) and not mask[4]:
            for top_bit in (0, 2048):
                length = int(mask[5:16] @ (1 << np.arange(11))) + top_bit
                first = np.packbits(tx.signal_bits(6, length)[16:].astype(bool) ^ mask[16:] > 0,
                                    bitorder="little").tobytes()
                sent.append(tx.with_fcs(first + rng.bytes(length - 5)))
                cells.append(tx.legacy_cells(sent[-1], 6, seed))
                assert np.allclose(cells[-1][4, tx.DATA], cells[-1][5, tx.DATA])
    got = receive(np.concatenate([tx.on_air(each, rng) for each in cells]))
    assert got.frames == sent != []
    assert {each["standard"] for each in got.estimates} == {"legacy"}


def test_a_wrong_fcs_gives_an_estimate_but_no_frame_and_no_sender(rng):
    got = receive(send([tx.mac_frame(100, rng)[:-1] + b"?"], 24, rng))
    (estimate,) = got.estimates
    assert estimate["valid"] and not estimate["crc_ok"] and "sender" not in estimate
    assert got.frames == [] and got.block.bad_crcs() == 1


def with_signal(bits, frame):
    cells = tx.legacy_cells(frame, 6)
    cells[4] = tx.with_preamble(tx.modulate(bits))[4]
    return cells


@pytest.mark.parametrize("flipped", [[17], [3, 17], [6, 10]], ids=["parity", "rate", "length"])
def test_an_implausible_signal_field_is_counted(flipped, rng):
    sent = tx.mac_frame(34, rng)
    bits = tx.signal_bits(6, len(sent))
    bits[flipped] ^= 1
    got = receive(np.r_[tx.on_air(with_signal(bits, sent), rng), send([sent], 6, rng)])
    assert got.frames == [sent] and len(got.estimates) == 1
    assert got.block.bad_headers() == 1


def test_the_reserved_bit_is_ignored(rng):
    sent = tx.mac_frame(34, rng)
    cells = with_signal(tx.signal_bits(6, len(sent), reserved=1), sent)
    assert receive(tx.on_air(cells, rng)).frames == [sent]


def test_frames_inside_one_that_claims_4095_bytes(rng):
    sent = [tx.mac_frame(60, rng) for _ in range(3)]
    liar = tx.on_air(with_signal(tx.signal_bits(6, 4095), sent[0]), rng)
    assert receive(np.r_[liar, send(sent, 18, rng)]).frames == sent


def test_frames_with_no_gap_from_the_first_sample_to_the_last(rng):
    sent = [tx.mac_frame(int(length), rng) for length in rng.integers(14, 200, 64)]
    cells = [tx.legacy_cells(frame, mbps) for frame, mbps in zip(sent, 8 * list(tx.RATES))]
    assert receive(tx.samples(np.vstack(cells))).frames == sent


@pytest.mark.parametrize("level", [1e-12, 1e12])
def test_the_level_does_not_matter(level, rng):
    sent = [tx.mac_frame(100, rng)]
    assert receive(level * send(sent, 54, rng)).frames == sent


@pytest.mark.parametrize("value", [np.nan, np.inf, 0, 1e-42, 1e30])
@pytest.mark.parametrize("at", [400, 540, 900], ids=["training", "signal", "data"])
def test_bad_samples_cost_only_their_own_frame(value, at, rng):
    sent = [tx.mac_frame(200, rng) for _ in range(2)]
    samples = send(sent, 36, rng)
    samples[at:][:100] = value
    got = receive(samples)
    assert got.frames[-1:] == sent[1:]
    for estimate in got.estimates:
        assert np.isfinite(np.r_[estimate["response"], estimate["cfo"], estimate["snr_db"]]).all()


def test_a_stream_cut_in_mid_frame(rng):
    sent = [tx.mac_frame(200, rng) for _ in range(2)]
    got = receive(send(sent, 6, rng)[:-2000])
    assert got.frames == sent[:1]
    assert [e["crc_ok"] for e in got.estimates] == [True, False]
    assert got.block.frames_truncated() == 1


def test_a_gap_marked_by_a_fresh_rx_time(rng):
    sent = [tx.mac_frame(200, rng) for _ in range(2)]
    samples = np.r_[send(sent[:1], 6, rng)[:2000], send(sent[1:], 6, rng)]
    got = receive(samples, [streams.rx_time(2000, 50, 0.25)])
    assert got.frames == sent[1:] and got.block.frames_truncated() == 1
    seconds, fraction = got.frame_dicts[0]["rx_time"]
    assert seconds + fraction == pytest.approx(50.25 + 360 / 20e6, abs=16 / 20e6)


@pytest.mark.parametrize("kind", ["noise", "zeros", "dc", "tone"])
def test_no_frame_from_nothing(kind, rng):
    size = 500_000
    tone = np.exp(0.3j * np.arange(size))
    got = receive(dict(noise=sim.noise(rng, size), zeros=0 * tone, dc=abs(tone), tone=tone)[kind])
    assert got.frames == [] and not any(e["valid"] for e in got.estimates)


@pytest.mark.parametrize("chunk, threads", [(1, 1), (77, 1), (4096, 2)])
def test_chunks_and_threads_change_nothing(chunk, threads, rng):
    sent = [tx.mac_frame(60, rng) for _ in tx.RATES]
    samples = send(sent, list(tx.RATES), rng, snr_db=15, channel=ECHOES)
    plain = receive(samples)
    other = receive(samples, chunk=chunk, opt=sparsechan.options(threads=threads))
    assert 0 < len(plain.frames) < len(plain.estimates) == len(sent)
    assert other.frames == plain.frames
    np.testing.assert_equal(other.estimates, plain.estimates)


def test_frame_sync_cuts_frames_to_the_length_in_their_signal_field(rng):
    samples = send([tx.mac_frame(100, rng)] * 2, [6, 54], rng)
    cut = sample_streams.receive(samples, sparsechan.frame_sync(sparsechan.wifi_waveform()))
    assert cut.values("frame_len") == [3 + 35, 3 + 4]


@pytest.mark.parametrize("samp_rate", [0, -20e6, np.nan])
def test_a_wrong_sample_rate_is_refused(samp_rate):
    with pytest.raises(ValueError, match="samp_rate"):
        sparsechan.wifi_rx(samp_rate)
