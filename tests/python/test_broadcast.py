# SPDX-License-Identifier: GPL-3.0-or-later
"""dab_rx and dvbt_rx, and through them what all continuous receivers share."""

import functools

import numpy as np
import pytest
from gnuradio import blocks, dtv, sparsechan
from gnuradio.sparsechan import simulation as sim

import continuous_signals as air
from continuous_signals import DAB_NULL, DAB_PERIOD, DAB_RATE, DVBT_RATE
from continuous_signals import has_paths, receive, through
from streams import rx_time, tag

PATHS = ((0, -4), (60.3, 0), (300.7, -12))


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@functools.cache
def ensemble():
    return air.dab(np.random.default_rng(1), 4)


@functools.cache
def multiplex(n_frames, *arguments):
    return air.dvbt(np.random.default_rng(1), n_frames, *arguments)


def dab_numbers(frames):
    """Of those that are right."""
    return [f["cif_count"] // 4 for f in frames if f["crc_ok"] and has_paths(f, PATHS)]


@pytest.mark.parametrize("ppm, cfo_hz", [(0, 0), (100, 23_456.7), (-120, -88_000)])
def test_dab_is_followed_with_its_clocks(rng, ppm, cfo_hz):
    samples, ppm = through(ensemble(), rng, PATHS, 15, cfo_hz / DAB_RATE, ppm)
    frames = receive(sparsechan.dab_rx(), samples)
    assert dab_numbers(frames) == [0, 1, 2, 3]
    for number, frame in enumerate(frames):
        assert (frame["ensemble_id"], frame["n_symbols"]) == (0x4FA3, 76)
        assert frame["cfo_hz"] == pytest.approx(cfo_hz, abs=0.2)
        assert frame["sfo_ppm"] == pytest.approx(ppm, abs=0.1)
        assert frame["snr_db"] == pytest.approx(15 + 10 * np.log10(2048 / 1536), abs=0.4)
        first_path = frame["offset"] + frame["delays"][0]
        sent_at = DAB_NULL + number * DAB_PERIOD
        assert first_path == pytest.approx(sent_at / (1 + ppm * 1e-6), abs=0.2)


def test_dab_is_measured_below_the_noise(rng):
    frames = receive(sparsechan.dab_rx(), through(ensemble(), rng, PATHS[:2], -6, 0.003, 40)[0])
    assert [has_paths(frame, PATHS[:2], 0.3, -15) for frame in frames] == [True] * 4
    assert not any(frame["crc_ok"] for frame in frames)


def test_dab_off_centre_at_another_rate_beside_a_dc_offset(rng):
    samples, _ = through(ensemble(), rng, PATHS, 20, 300e3 / DAB_RATE, ratio=2.4e6 / DAB_RATE)
    tags = [rx_time(0, 100), tag(0, "rx_freq", 227e6)]
    frames = receive(sparsechan.dab_rx(2.4e6, freq_offset=295e3), samples + 0.3, tags=tags)
    assert dab_numbers(frames) == [0, 1, 2, 3]
    last = frames[-1]
    assert (last["samp_rate"], last["rx_freq"]) == (DAB_RATE, 227.295e6)
    assert last["cfo_hz"] == pytest.approx(5e3, abs=1)
    assert sum(last["rx_time"]) == pytest.approx(100 + last["offset"] / 2.4e6)
    assert last["offset"] / 2.4e6 == pytest.approx((DAB_NULL + 3 * DAB_PERIOD) / DAB_RATE, abs=1e-4)


def test_a_strong_dc_offset_is_taken_out(rng):
    samples, _ = through(ensemble(), rng, PATHS, 20, 0.0013)
    frames = receive(sparsechan.dab_rx(), samples + 3)
    assert dab_numbers(frames) == [0, 1, 2, 3] and min(f["snr_db"] for f in frames) > 20.5


@pytest.mark.parametrize("fault", ["lost", "lost and tagged", "faded", "not finite"])
def test_the_frames_after_a_fault_are_found_again(rng, fault):
    samples, _ = through(ensemble(), rng, PATHS, 20, 0.01, 30)
    at, tags = DAB_PERIOD + 1000, []
    if fault.startswith("lost"):
        samples = np.delete(samples, np.s_[at:at + 54_321])
        tags = [rx_time(0, 5), rx_time(at, 6)] * (fault != "lost")
    else:
        noise = sim.noise(rng, DAB_PERIOD) / 10
        samples[at:at + DAB_PERIOD] = noise if fault == "faded" else np.nan
    frames = receive(sparsechan.dab_rx(), samples, tags=tags)
    assert dab_numbers(frames) == [0, 2, 3] and sum(frame["valid"] for frame in frames) == 3


def test_threads_change_no_result(rng):
    samples, _ = through(ensemble(), rng, PATHS, 10, 0.01, 30)
    one, two = (
        receive(sparsechan.dab_rx(opt=sparsechan.options(threads=n)), samples) for n in (1, 2)
    )
    assert len(one) == 4
    np.testing.assert_equal(one, two)


def test_a_dead_antenna_is_weighed_out(rng):
    heard = [through(ensemble()[:2 * DAB_PERIOD], rng, PATHS, 10, 0.01, 30)[0] for _ in range(2)]
    dead = 30 * sim.noise(rng, len(heard[0]))
    frames = receive(sparsechan.dab_rx(antennas=3), dead, *heard)
    assert dab_numbers(frames) == [0, 1]
    assert frames[0]["response"].shape == (3, 1, 2048)


@pytest.mark.parametrize("fft_len, guard, bits, ppm, paths", [
    (2048, 4, 6, 20, ((0, 0), (11.9, -12), (439, -3))),
    (2048, 4, 4, -40, ((0, -8), (470.2, 0))),
    (2048, 32, 2, 100, ((0, 0), (40.5, -6))),
    (8192, 16, 6, -110, ((0, -5), (390.4, 0))),
])
def test_dvbt_finds_its_mode_and_its_paths(rng, fft_len, guard, bits, ppm, paths):
    sent, _ = multiplex(3, fft_len, guard, bits)
    samples, ppm = through(sent, rng, paths, 25, 51_234 / DVBT_RATE, ppm)
    frames = receive(sparsechan.dvbt_rx(), samples[12_345:])
    assert [frame["frame_number"] for frame in frames][:2] == [1, 2]
    for frame in frames:
        assert has_paths(frame, paths) and frame["crc_ok"] and frame["snr_db"] > 25
        said = [frame[key] for key in ("fft_len", "guard", "modulation", "code_rate", "hierarchy")]
        assert said == [fft_len, f"1/{guard}", {2: "qpsk", 4: "16qam", 6: "64qam"}[bits], "1/2", 0]
        assert frame["cfo_hz"] == pytest.approx(51_234, abs=1)
        assert frame["sfo_ppm"] == pytest.approx(ppm, abs=0.2)
    assert frames[-1]["tps_cell_id"] == 0x1234


def test_dvbt_at_10_msps_is_as_at_its_own_rate():
    sent, paths = multiplex(3, 2048, 32, 2)[0], ((0, 0), (40.5, -6))
    own, faster = (
        receive(sparsechan.dvbt_rx(samp_rate=rate, freq_offset=3e5), through(
            sent, np.random.default_rng(1), paths, 25, 0.035, 60, rate / DVBT_RATE
        )[0])[1]
        for rate in (DVBT_RATE, 10e6)
    )
    assert has_paths(faster, paths) and faster["crc_ok"]
    for key, within in dict(samp_rate=1e-3, snr_db=0.2, cfo_hz=1, sfo_ppm=2).items():
        assert faster[key] == pytest.approx(own[key], abs=within)
    assert abs(faster["gains"]) == pytest.approx(abs(own["gains"]), rel=0.01)
    arrivals = [f["offset"] / at + f["delays"][0] for f, at in ((own, 1), (faster, 70 / 64))]
    assert arrivals[0] == pytest.approx(arrivals[1], abs=0.3)


def test_dvbt_is_found_when_both_edges_of_its_band_have_faded(rng):
    sent = multiplex(3, 2048, 32, 2)[0]
    faded = np.convolve(sent, [1, 1.9, 1])
    frames = receive(sparsechan.dvbt_rx(), through(faded, rng, snr_db=6, cfo=0.02)[0])
    assert [round(frame["cfo"], 2) for frame in frames if frame["valid"]][:3] == [40.96] * 3


def test_dvbt_with_a_hierarchy_in_a_narrower_channel(rng):
    samples, _ = through(multiplex(2, 2048, 8, 6, dtv.ALPHA2)[0], rng, snr_db=25, ratio=7 / 6)
    frame = receive(sparsechan.dvbt_rx(2048, 8e6, bandwidth=6e6), samples)[0]
    assert (frame["hierarchy"], frame["code_rate_lp"], frame["frame_number"]) == (2, "3/4", 0)
    assert frame["samp_rate"] == pytest.approx(48e6 / 7) and frame["snr_db"] > 25


@pytest.mark.parametrize("n_lost", [0, 4 * 2560])
def test_television_decodes_through_a_long_echo_and_lost_samples(rng, n_lost):
    sent, packets = multiplex(10)
    samples, _ = through(sent, rng, ((0, 0), (365.7, -6)), 13, 0.001, 10)
    at = 4 * 68 * 2560 + 50_000
    source = blocks.vector_source_c(np.delete(samples, np.s_[at:at + n_lost]))
    got = air.dvbt_packets([source, sparsechan.dvbt_rx(2048)])
    # A frame has 126. The decoder's buffers keep the last, and take some to fill at each start.
    assert len(got & packets) > 126 * (6 if n_lost else 8)


@pytest.mark.parametrize("make, other", [
    (sparsechan.dab_rx, lambda: multiplex(3, 2048, 4, 6)[0]),
    (sparsechan.dab_rx, lambda: ensemble().conj()),
    (sparsechan.dvbt_rx, ensemble),
])
def test_noise_tones_and_other_standards_give_nothing(rng, make, other):
    noise = sim.noise(rng, 600_000)
    for samples in (noise, noise + 5 * np.exp(0.3j * np.arange(len(noise))), 0 * noise, other()):
        block = make()
        assert receive(block, samples) == [] and block.frames_detected() == 0


@pytest.mark.parametrize("make, reason", [
    (lambda: sparsechan.dvbt_rx(4096), "fft_len: must be 2048 or 8192"),
    (lambda: sparsechan.dvbt_rx(samp_rate=-1), "samp_rate: must be positive"),
    (lambda: sparsechan.dvbt_rx(samp_rate=6e6, bandwidth=8e6), "samp_rate: .* too low"),
    (lambda: sparsechan.dab_rx(1e6), "samp_rate: .* too low"),
    (lambda: sparsechan.dab_rx(opt=sparsechan.options(delay_range=(0, 3000))), "delay_range"),
])
def test_a_wrong_argument_is_named(make, reason):
    with pytest.raises(ValueError, match=reason):
        make()


def test_dab_below_the_noise_keeps_the_clocks_that_it_was_followed_with(rng):
    samples, ppm = through(ensemble(), rng, ((0, 0), (20, -6)), -5.5, 0.003, 60)
    frames = receive(sparsechan.dab_rx(), samples)
    assert [frame["valid"] for frame in frames] == [True] * 4
    assert [frame["sfo_ppm"] for frame in frames] == pytest.approx([ppm] * 4, abs=1)
    assert [frame["cfo_hz"] for frame in frames] == pytest.approx([6144] * 4, abs=5)


def test_a_slip_that_passes_for_a_clock_error_is_soon_put_right(rng):
    sent = np.insert(np.tile(ensemble(), 2), DAB_PERIOD + 100, np.zeros(20))
    frames = receive(sparsechan.dab_rx(), through(sent, rng, snr_db=15)[0])
    assert [frame["sfo_ppm"] for frame in frames[1:]] == pytest.approx([0] * 7, abs=0.1)
    assert np.diff([frame["offset"] for frame in frames[2:]]).tolist() == [DAB_PERIOD] * 5
