# SPDX-License-Identifier: GPL-3.0-or-later
"""wifi_rx on 802.11n and ac, against the transmitter in wifi_n_transmitter.py."""

import zlib
from dataclasses import replace

import numpy as np
import pytest
import wifi_ldpc
import wifi_n_transmitter as tx
import wifi_transmitter as legacy
from gnuradio import sparsechan
from scipy import signal
from wifi_n_transmitter import Air, Mode
from wifi_receiver import receive


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def send(mode, mpdus, rng, air=None, snr_db=40, **changes):
    """One frame as it is received. Several MPDUs, and those of 802.11ac, are an aggregate."""
    is_aggregate = len(mpdus) > 1 or mode.standard == "vht"
    psdu = tx.aggregate(mpdus) if is_aggregate else b"".join(mpdus)
    samples = tx.frame(mode, psdu, is_aggregate, rng.integers(1, 128), **changes)
    air = air or Air.draw(rng, mode.ports, mode.ports)
    return air.carry(samples, rng, snr_db, mode.width, cfo_hz=-93e3)


def receive_in(width, rows, **arguments):
    return receive(np.hstack(rows), samp_rate=20e6 * width, bandwidth=20e6 * width, **arguments)


def error_db(estimate, mode, air):
    """Against the air's response, up to a common delay and phase."""
    used = mode.training != 0
    got = estimate["response"].reshape(-1, len(used))[:, used]
    truth = tx.gain_of(mode) * air.response(312.5e3 * mode.carriers[used]).reshape(got.shape)
    delay, products = 8.0, (got * truth.conj()).sum(0)
    for step in (0.1, 1e-3):
        delays = delay + step * np.arange(-160, 160)
        matches = abs(np.exp(2j * np.pi * np.outer(delays, mode.carriers[used]) / 64) @ products)
        delay, match = delays[matches.argmax()], matches.max()
    power = np.sum(abs(truth) ** 2)
    return 10 * np.log10((np.sum(abs(got) ** 2) + power - 2 * match) / power)


def test_the_ldpc_tables_are_unchanged():
    """With these, the frames of the IEEE's own generator for 802.11n meet every parity check."""
    shifts = np.concatenate([each.ravel() for each in wifi_ldpc.tables().values()])
    assert zlib.crc32(shifts.astype(np.int8)) == 1926265914


@pytest.mark.parametrize("streams", [1, 2])
@pytest.mark.parametrize(
    "standard, width", [("ht", 1), ("ht", 2), ("vht", 1), ("vht", 2), ("vht", 4)]
)
def test_each_rate_code_and_guard(standard, width, streams, rng):
    n_schemes = 8 if standard == "ht" else 9 if width == 1 else 10
    modes = [
        Mode(standard, mcs, width, streams, ldpc=ldpc, short_guard=bool(rng.integers(2)))
        for mcs in range(n_schemes)
        for ldpc in (False, True)
    ]
    sent = [legacy.mac_frame(rng.integers(30, 150 * (1 + m.mcs)), rng) for m in modes]
    got = receive_in(width, [send(mode, [mpdu], rng) for mode, mpdu in zip(modes, sent)])
    assert got.frames == sent
    for mode, found in zip(modes, got.estimates, strict=True):
        assert found["valid"] and found["crc_ok"] and found["sender"] == legacy.SENDER
        assert found["mcs"] == mode.mcs + (8 * (streams - 1) if standard == "ht" else 0)
        wanted = dict(standard=standard, n_ports=streams, n_streams=streams, n_mpdus=1, stbc=False)
        wanted |= dict(ldpc=mode.ldpc, short_guard=mode.short_guard, bandwidth=20e6 * width)
        assert {key: found[key] for key in wanted} == wanted
        assert found["rate_mbps"] == pytest.approx(mode.mbps)
        assert found["cfo_hz"] == pytest.approx(-93e3, abs=300)


@pytest.mark.parametrize("mcs", [0, 5, 6, 7])
def test_ldpc_at_the_lengths_that_shorten_puncture_and_repeat(mcs, rng):
    sent = [legacy.mac_frame(length, rng) for length in range(14, 330, 7)]
    rows = [send(Mode(mcs=mcs, ldpc=True), [each], rng, snr_db=8 + 2.7 * mcs) for each in sent]
    assert receive_in(1, rows).frames == sent


@pytest.mark.parametrize("antennas", [1, 2])
@pytest.mark.parametrize("standard, width", [("ht", 1), ("vht", 1), ("vht", 2)])
def test_stbc_needs_only_one_antenna(standard, width, antennas, rng):
    modes = [Mode(standard, mcs, width, stbc=1, ldpc=mcs % 2 == 1) for mcs in range(8)]
    sent = [legacy.mac_frame(400, rng) for _ in modes]
    air = Air.draw(rng, antennas, 2)
    got = receive_in(width, [send(m, [mpdu], rng, air, 28) for m, mpdu in zip(modes, sent)])
    assert got.frames == sent
    for mode, found in zip(modes, got.estimates, strict=True):
        assert found["valid"] and found["stbc"] and (found["n_ports"], found["n_streams"]) == (2, 1)
        assert error_db(found, mode, air) < -40


@pytest.mark.parametrize(
    "mode",
    [
        Mode("ht", 7, 2, 3),
        Mode("ht", 4, 1, 4, ldpc=True),
        Mode("ht", 3, 1, 2, stbc=1),
        Mode("ht", 3, 1, 1, extension_fields=2),
        Mode("vht", 9, 4, 3, short_guard=True),
        Mode("vht", 4, 1, 2, stbc=2),
    ],
    ids=str,
)
def test_further_streams_and_training_fields(mode, rng):
    sent = [legacy.mac_frame(900, rng)]
    got = receive_in(mode.width, [send(mode, sent, rng, snr_db=45)])
    assert got.frames == sent and got.estimates[0]["n_ports"] == mode.ports


@pytest.mark.parametrize("antennas", [1, 2])
@pytest.mark.parametrize(
    "mode", [Mode("ht", 1, 1, 2), Mode("ht", 3, 2, 2), Mode("vht", 1, 4, 2)], ids=str
)
def test_each_streams_channel_has_the_airs_paths_alone(mode, antennas, rng):
    """Least squares on the training fields would be at the noise."""
    air = Air.draw(rng, antennas, 2)
    got = receive_in(mode.width, [send(mode, [legacy.mac_frame(1000, rng)], rng, air, 25)])
    (found,) = got.estimates
    assert found["valid"] and found["response"].shape == (antennas, 2, 64 * mode.width)
    assert found["crc_ok"] == ("n_mpdus" in found) == (antennas == 2) == bool(got.frames)
    lags_ns = np.diff(found["delays"]) * 50 / mode.width
    assert lags_ns == pytest.approx(np.diff(air.delays_ns), abs=3)
    assert error_db(found, mode, air) < -25 - 14
    turns = np.exp(-2j * np.pi * np.outer(found["delays"], mode.carriers) / len(mode.carriers))
    assert found["gains"] @ turns == pytest.approx(found["response"], abs=0.05 * tx.gain_of(mode))


@pytest.mark.parametrize(
    "mode", [Mode(streams=2), Mode("vht"), Mode("vht", 0, 2, 2), Mode("vht", 0, 4, 4)], ids=str
)
def test_a_sounding_frame_has_an_estimate_and_no_payload(mode, rng):
    air = Air.draw(rng, 1, mode.ports)
    got = receive_in(mode.width, [send(mode, [], rng, air, 25) for _ in range(5)])
    assert len(got.estimates) == 5 and not got.frames
    for found in got.estimates:
        assert found["valid"] and not found["crc_ok"] and found["length"] == 0
        assert error_db(found, mode, air) < -25 - 5


def test_decoded_data_serves_as_pilots_in_a_weak_frame(rng):
    sent = [legacy.mac_frame(600, rng) for _ in range(20)]
    mode, air = Mode(mcs=3, streams=2, ldpc=True), Air.draw(rng, 2, 2)

    def mean_error_db(mpdus):
        own = np.random.default_rng(1)
        got = receive_in(1, [send(mode, [each], own, air, 12) for each in mpdus])
        return np.mean([error_db(found, mode, air) for found in got.estimates])

    assert mean_error_db(sent) < mean_error_db([each[:-4] + bytes(4) for each in sent]) - 1


@pytest.mark.parametrize("standard", ["ht", "vht"])
@pytest.mark.parametrize("spoilt", [None, 60, 108], ids=["whole", "mpdu", "delimiter"])
def test_an_aggregate_gives_each_right_mpdu(standard, spoilt, rng):
    sent = [legacy.mac_frame(length, rng) for length in (101, 62, 83, 4000)]
    psdu = bytearray(tx.aggregate(sent[:2]) + 3 * tx.delimiter(0) + tx.aggregate(sent[2:]))
    if spoilt:
        psdu[spoilt] ^= 0x10
    samples = tx.frame(Mode(standard, 7), bytes(psdu), is_aggregate=True)
    got = receive(Air.draw(rng, 1, 1).carry(samples, rng, 35))
    lost = {60: sent[0], 108: sent[1]}.get(spoilt)
    assert got.frames == [each for each in sent if each != lost]
    assert all(each["crc_ok"] for each in got.frame_dicts)
    (found,) = got.estimates
    assert found["crc_ok"] == (not spoilt) and found["sender"] == legacy.SENDER
    assert got.verdicts.count(False) == (spoilt == 60)


def test_an_aggregate_that_is_cut_short_gives_what_had_come(rng):
    sent = [legacy.mac_frame(500, rng) for _ in range(4)]
    samples = send(Mode(mcs=3), sent, rng)
    got = receive(samples[:, : samples.shape[1] * 2 // 3])
    assert got.frames == sent[:2] and got.estimates[0]["status"] == "truncated"


def flipping(flipped):
    def spoil(bits):
        bits[flipped] ^= 1
        return tx.with_crc(bits)

    return spoil


FAULTS = {
    "wrong CRC": ("ht", lambda bits: np.r_[bits, 1 - tx.crc8(bits)]),
    "longer than SIGNAL says": ("ht", flipping([22, 23])),
    "MCS 32": ("ht", flipping([5])),
    "STBC of three for one stream": ("ht", flipping([28, 29])),
    "wrong CRC in 802.11ac": ("vht", lambda bits: np.r_[bits, 1 - tx.crc8(bits)]),
    "several users": ("vht", flipping([4])),
    "160 MHz": ("vht", flipping([0, 1])),
    "eight streams": ("vht", flipping([10, 11, 12])),
    "MCS 9 in 20 MHz": ("vht", flipping([28, 31])),
    "MCS 15": ("vht", flipping([28, 29, 30, 31])),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_wrong_field_leaves_the_preambles_estimate_and_the_next_frame(name, rng):
    standard, spoil = FAULTS[name]
    sent = [legacy.mac_frame(60, rng)]
    mode = Mode(standard)
    got = receive_in(1, [send(mode, sent, rng, spoil=spoil), send(mode, sent, rng)])
    assert got.frames == sent
    first, _ = got.estimates
    assert first["valid"] and (first["standard"], first["n_symbols"]) == (standard, 3)
    assert "mcs" not in first


def test_a_frame_that_is_wider_than_the_channel_has_the_preambles_estimate(rng):
    wide = send(Mode(mcs=3, width=2), [legacy.mac_frame(300, rng)], rng)
    (found,) = receive(wide, samp_rate=40e6, freq_offset=10e6).estimates
    assert found["valid"] and (found["n_symbols"], found["bandwidth"]) == (3, 40e6)


@pytest.mark.parametrize(
    "mode, ppm", [(Mode(mcs=1, short_guard=True), 60), (Mode("vht", 2, 2, ldpc=True), -60)], ids=str
)
def test_a_long_aggregate_with_a_clock_offset(mode, ppm, rng):
    sent = [legacy.mac_frame(1500, rng) for _ in range(4 * mode.width**2)]
    samples = send(mode, sent, rng, snr_db=30)
    count = round(samples.shape[1] / (1 + ppm * 1e-6))
    got = receive_in(mode.width, [signal.resample(samples, count, axis=1)])
    assert got.frames == sent
    assert got.estimates[0]["sfo_ppm"] == pytest.approx(1e6 * (samples.shape[1] / count - 1), abs=1)


def test_the_short_guard_holds_echoes_behind_another_beam(rng):
    """The preamble has a path 250 ns before the body's first."""
    mode, sent, rows = Mode(mcs=7, short_guard=True), [legacy.mac_frame(200, rng)] * 10, []
    for mpdu in sent:
        samples = tx.frame(mode, mpdu)
        is_body = np.arange(samples.shape[1]) >= 560
        early = Air.draw(rng, 1, 1, [0], [1]).carry(samples * ~is_body, rng, 38)
        late = Air.draw(rng, 1, 1, [250, 550], [0.9, 0.4]).carry(samples * is_body, rng, 38)
        rows.append(early + late)
    assert receive_in(1, rows).frames == sent


@pytest.mark.parametrize(
    "mode", [Mode("ht", 7, 1, 2, beamformed=True), Mode("vht", 8, beamformed=True)], ids=str
)
def test_a_beamformer_may_give_each_carrier_its_own_channel(mode, rng):
    sent = [legacy.mac_frame(500, rng) for _ in range(10)]
    beams = 1 + 0.15 * tx.sim.noise(rng, len(sent), mode.ports, 1, 64)
    rows = [send(mode, [mpdu], rng, beam=beam) for mpdu, beam in zip(sent, beams)]
    assert len(receive_in(1, rows).frames) >= 9


@pytest.mark.parametrize("gain_db, snr_db", [(-15, 40), (8, 4)])
def test_a_body_of_another_level_is_not_taken_for_a_new_frame(gain_db, snr_db, rng):
    sent = [legacy.mac_frame(60, rng) for _ in range(100)]
    gain = 10 ** (gain_db / 20)
    rows = [send(Mode(mcs=1), [each], rng, snr_db=snr_db, beam=gain) for each in sent]
    assert receive_in(1, rows).frames == sent


def test_one_stream_with_a_shifted_copy_and_the_short_guard(rng):
    """The copy is 400 ns early, which is all of the guard, but it does not interfere."""
    mode, sent = Mode(mcs=7, short_guard=True), [legacy.mac_frame(300, rng) for _ in range(10)]
    beam = 1 + 0.7 * tx.turns_of(mode, [-400])
    assert receive_in(1, [send(mode, [each], rng, beam=beam) for each in sent]).frames == sent


def test_data_that_fit_nothing_leave_the_estimate_of_the_training_fields(rng):
    mode, air = Mode(mcs=7, streams=2), Air.draw(rng, 1, 2)
    samples = send(mode, [legacy.mac_frame(600, rng)], rng, air, 30)
    (found,) = receive(np.c_[samples[:, :1150], samples[:, 1187:]]).estimates
    assert found["valid"] and (found["n_symbols"], found["n_ports"]) == (2, 2)
    assert error_db(found, mode, air) < -35


@pytest.mark.parametrize("value", [np.nan, 0, 1e30])
@pytest.mark.parametrize("at", [620, 850, 1200], ids=["signalling", "training", "data"])
def test_bad_samples_cost_only_their_own_frame(value, at, rng):
    mode, sent = Mode("vht", 3, 2, ldpc=True), [legacy.mac_frame(500, rng)]
    first = send(mode, sent, rng)
    first[:, 2 * at:][:, :150] = value
    got = receive_in(2, [first, send(mode, sent, rng)])
    assert got.frames and got.estimates[-1]["crc_ok"]
    assert all(np.isfinite(each["response"]).all() for each in got.estimates)


def narrow_frames(n_subchannels, rng):
    """Frames of each width in each place, as (width, lowest subchannel, MPDU, samples)."""
    for width, mode in ((1, None), (1, Mode("vht", 8, short_guard=True)), (2, Mode("ht", 7, 2))):
        for lowest in range(0, n_subchannels, width):
            mpdu = legacy.mac_frame(300, rng)
            if mode:
                own = tx.frame(mode, tx.aggregate([mpdu]), is_aggregate=True)
            else:
                own = legacy.samples(legacy.legacy_cells(mpdu, 54))[None]
            yield width, lowest, mpdu, tx.in_channel(own, width, n_subchannels, lowest)


@pytest.mark.parametrize("n_subchannels", [2, 4])
def test_narrower_frames_anywhere_in_a_wide_channel_with_a_dc_offset(n_subchannels, rng):
    sent, air = list(narrow_frames(n_subchannels, rng)), Air.draw(rng, 1, 1)
    rows = [air.carry(each[-1], rng, 35, n_subchannels, 70e3) + 0.3 for each in sent]
    got = receive_in(n_subchannels, rows)
    assert got.frames == [each[2] for each in sent]
    assert got.block.frames_detected() - got.block.bad_headers() == len(sent)
    starts = np.cumsum([0] + [each.shape[1] for each in rows])
    for (width, lowest, *_), found, start in zip(sent, got.estimates, starts):
        assert found["valid"] and found["response"].shape == (64 * width,)
        assert found["samp_rate"] == 20e6 * width
        assert found["channel_offset"] == 10e6 * (2 * lowest + width - n_subchannels)
        assert found["cfo_hz"] == pytest.approx(70e3, abs=300)
        assert (found["offset"] - start) / n_subchannels == pytest.approx(360 + 64 / width, abs=10)


def test_a_legacy_frame_that_fills_a_wide_channel_comes_once(rng):
    sent = [legacy.mac_frame(20, rng) for _ in range(5)]
    cells = [np.tile(legacy.legacy_cells(each, 24), (1, 1, 4)) for each in sent]
    rows = [tx.field_samples(Mode("vht", width=4), each, [0]) for each in cells]
    got = receive_in(4, [Air.draw(rng, 1, 1, [0], [1]).carry(row, rng, 25, 4) for row in rows])
    assert got.frames == sent
    assert [each["channel_offset"] for each in got.estimates] == [-30e6] * 5


@pytest.mark.parametrize("subchannel", range(4))
@pytest.mark.parametrize("length", [5, 900])
def test_a_misread_copy_of_signal_is_no_second_frame(subchannel, length, rng):
    sent = legacy.mac_frame(100, rng)
    copies = [legacy.legacy_cells(sent, 24) for _ in range(4)]
    copies[subchannel][4] = legacy.legacy_cells(bytes(length), 24)[4]
    row = tx.field_samples(Mode("vht", width=4), np.hstack(copies)[None], [0])
    got = receive_in(4, [Air.draw(rng, 1, 1, [0], [1]).carry(row, rng, 25, 4)])
    assert got.frames == [sent] and len(got.estimates) == 1
    assert (got.block.frames_detected(), got.block.bad_headers()) == (2, 1)


@pytest.mark.parametrize("chunk, threads", [(1 << 20, 1), (77, 1), (4096, 2)])
def test_frames_at_one_time_in_two_subchannels_with_any_chunks_and_threads(chunk, threads, rng):
    sent = [legacy.mac_frame(length, rng) for length in (1000, 50, 60)]
    long, *short = (tx.frame(Mode(mcs=3), each) for each in sent)
    upper = np.hstack([np.pad(each, ((0, 0), (500, 0))) for each in short])
    upper = np.pad(upper, ((0, 0), (0, long.shape[1] - upper.shape[1])))
    both = tx.in_channel(long, 1, 2, 0) + 0.3 * tx.in_channel(upper, 1, 2, 1)
    rows = [Air.draw(rng, 1, 1).carry(both, rng, 30, 2)]
    got = receive_in(2, rows, chunk=chunk, opt=sparsechan.options(threads=threads))
    assert got.frames == sent
    np.testing.assert_equal(got.estimates, receive_in(2, rows).estimates)


def test_a_calibration_of_one_port_serves_all(rng):
    """The radios' own echo is not listed."""
    mode, air = Mode(mcs=3, streams=2), Air.draw(rng, 2, 2, [0], [1])
    echoed = Air(np.array([0, 150]), air.gains * [1, 0.3])
    radios = np.tile(1 + 0.3 * np.exp(-2j * np.pi * 3 * mode.carriers / 64), (2, 1, 1))
    rows = [send(mode, [legacy.mac_frame(300, rng)], rng, echoed, 30)]
    (plain,) = receive_in(1, rows).estimates
    (found,) = receive_in(1, rows, opt=sparsechan.options(calibration=radios)).estimates
    assert (len(plain["delays"]), len(found["delays"])) == (2, 1)
    assert error_db(found, mode, echoed) < -40
    with pytest.raises(ValueError, match="calibration"):
        sparsechan.wifi_rx(40e6, sparsechan.options(calibration=radios[0]), bandwidth=40e6)


def test_the_symbols_are_those_that_were_sent(rng):
    mode, mpdu = Mode(mcs=3, streams=2), legacy.mac_frame(200, rng)
    for own in (mode, replace(mode, streams=1, stbc=1)):
        (cells,) = receive(Air.draw(rng, 2, 2).carry(tx.frame(own, mpdu), rng, 40)).symbols
        sent = tx.port_cells(own, tx.encode(own, mpdu, 93).coded)[: own.streams]
        assert cells == pytest.approx(sent.swapaxes(0, 1).ravel(), abs=0.1)
