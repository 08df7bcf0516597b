# SPDX-License-Identifier: GPL-3.0-or-later
"""Receivers whose input is wider than the signal, off its centre, or real-valued."""

import numpy as np
import pytest
from gnuradio import sparsechan
from scipy import signal

import test_wifi_rx as wifi
import wifi_transmitter
from sample_streams import Bench, on_air, own_burst, random_payloads, receive
from streams import PACKET, rx_time, tag, wait_until

RATE = 1e6
GAP, BURST = 400, 11 * 80  # samples before and in each frame


def recorded(samples, samp_rate, freq_offset=0.0, own_rate=RATE):
    """As an ideal radio would take them, and its exact rate."""
    wide = signal.resample(samples, round(len(samples) * samp_rate / own_rate))
    samp_rate = own_rate * len(wide) / len(samples)
    return wide * np.exp(2j * np.pi * freq_offset / samp_rate * np.arange(len(wide))), samp_rate


def link(n_frames=4, snr_db=45, **channel):
    rng = np.random.default_rng(3)
    payloads = random_payloads(rng, [40] * n_frames)
    bursts = [own_burst(each) for each in payloads] + [np.zeros(0)]
    return payloads, on_air(bursts, rng, snr_db, GAP, **{"cfo": 0.3, **channel})


def strong_paths(estimate, floor_db=-45):
    levels = 20 * np.log10(abs(estimate["gains"]) / abs(estimate["gains"]).max())
    return estimate["delays"][levels > floor_db]


@pytest.mark.parametrize("samp_rate, freq_offset", [
    (1e6, 2e5), (1.25e6, 1e5), (2e6, -4.5e5), (1.37e6, 0), (0.95e6, 0), (40.1e6, 1.3e7),
])
def test_results_are_those_at_the_formats_own_rate(samp_rate, freq_offset):
    payloads, stream = link(taps=[1, 0, 0, 0.5j])
    wide, samp_rate = recorded(stream, samp_rate, freq_offset)
    receiver = sparsechan.ofdm_rx(samp_rate=samp_rate, freq_offset=freq_offset, bandwidth=RATE)
    got = receive(wide, receiver, tags=[rx_time(0, 5), tag(0, "rx_freq", 433e6)])
    assert got.packets() == payloads
    for index, estimate in enumerate(got.estimates):
        assert (estimate["samp_rate"], estimate["rx_rate"]) == (RATE, samp_rate)
        assert estimate["rx_freq"] == 433e6 + freq_offset
        assert estimate["cfo_hz"] == pytest.approx(0.3 * RATE / 64, abs=10)
        assert estimate["rx_time"] == (5, pytest.approx(estimate["offset"] / samp_rate))
        arrivals = estimate["offset"] * RATE / samp_rate + strong_paths(estimate)
        sent = GAP + index * (GAP + BURST)
        assert arrivals - sent == pytest.approx([0, 3], abs=0.5 * RATE / samp_rate + 0.02)
        assert np.diff(arrivals) == pytest.approx([3], abs=0.02)


@pytest.mark.parametrize("cfo", [0, -2.5])
def test_the_filter_adds_no_paths(cfo):
    wide, samp_rate = recorded(link(snr_db=60, cfo=cfo)[1], 1.7e6, 3e5)
    got = receive(wide, sparsechan.ofdm_rx(samp_rate=samp_rate, freq_offset=3e5, bandwidth=RATE))
    assert [len(strong_paths(each)) for each in got.estimates] == [1] * 4
    assert min(each["snr_db"] for each in got.estimates) > 35


@pytest.mark.parametrize("samp_rate", [2.5e6, np.pi * 1e6])
def test_tones_pass_unchanged_or_not_at_all(samp_rate):
    tuner = sparsechan.burst_tuner(PACKET, samp_rate, 2e5, RATE)
    for carrier, gain in [(-29, 1), (0.3, 1), (17, 1), (29, 1), (35, 0), (-40, 0), (60, 0)]:
        hertz = carrier * RATE / 64
        out = tuner.tune(np.exp(2j * np.pi * (hertz + 2e5) / samp_rate * np.arange(100_000)))
        assert len(out) == np.ceil(100_000 * RATE / samp_rate)
        error = out - gain * np.exp(2j * np.pi * hertz / RATE * np.arange(len(out)))
        assert np.mean(abs(error[100:-100]) ** 2) < 10 ** -6.5


def test_a_strong_neighbour_and_the_dc_spur_are_kept_out():
    payloads, stream = link()
    wide, samp_rate = recorded(stream, 4e6, 7e5)
    neighbour, _ = recorded(np.roll(stream, 300), 4e6, -5e5)
    receiver = sparsechan.ofdm_rx(samp_rate=samp_rate, freq_offset=7e5, bandwidth=RATE)
    assert receive(wide + 300 * neighbour + 1000, receiver).packets() == payloads


def test_a_real_valued_input_is_mixed_down_at_its_own_scale():
    payloads, stream = link()
    wide, samp_rate = recorded(stream, 48e3, 4e3, own_rate=8e3)
    receiver = sparsechan.ofdm_rx(
        samp_rate=samp_rate, freq_offset=4e3, bandwidth=8e3, real_valued=True)
    got = receive(wide.real, receiver)
    assert got.packets() == payloads
    assert [abs(each["gains"]).max() for each in got.estimates] == pytest.approx([64] * 4, 0.02)


@pytest.mark.parametrize("carriers, freq_offset", [(range(-8, 9), 0.2), (range(2, 19), 0.07)])
def test_the_image_of_a_real_input_goes_even_at_the_formats_rate(carriers, freq_offset):
    fmt = sparsechan.frame_format(64, 16, carriers, (), (), ())
    tone = np.exp(2j * np.pi * carriers[0] / 64 * np.arange(2000))
    real = (tone * np.exp(2j * np.pi * freq_offset * np.arange(2000))).real
    out = sparsechan.burst_tuner(fmt, 1.0, freq_offset, real_valued=True).tune(real)
    assert abs(out - tone)[200:-200].max() < 1e-3


@pytest.mark.parametrize("width, samp_rate, arguments", [
    (20e6, 25e6, {"freq_offset": 2e6}), (20e6, 61.44e6, {"freq_offset": -19e6}), (20e6, 18e6, {}),
    (10e6, 12.5e6, {}), (5e6, 5e6, {}), (10e6, 20e6, {"bandwidth": 10e6}), (2e5, 2e5, {}),
    (2e5, 1e6, {"bandwidth": 2e5}),
])
def test_wifi_takes_the_widest_channel_that_fits_unless_told(width, samp_rate, arguments):
    rng = np.random.default_rng(4)
    sent = [wifi_transmitter.mac_frame(100, rng) for _ in range(3)]
    stream = wifi.send(sent, 54, rng, channel=wifi.ECHOES)
    wide, samp_rate = recorded(stream, samp_rate, arguments.get("freq_offset", 0), width)
    got = wifi.receive(wide, samp_rate=samp_rate, **arguments)
    assert got.frames == sent
    for estimate in got.estimates:
        assert estimate["samp_rate"] == width
        assert estimate["rate_mbps"] == pytest.approx(54 * width / 20e6)


def test_frame_sync_tells_the_estimator_the_formats_rate():
    wide, samp_rate = recorded(link()[1], 2.4e6, -6e5)
    sync = sparsechan.frame_sync(PACKET, 11, freq_offset=-6e5, bandwidth=RATE)
    tags = [tag(0, "rx_rate", samp_rate), tag(round(2.4 * (2 * GAP + BURST)), "label", "second")]
    got = receive(wide, sync, sparsechan.estimator(), tags=tags).estimates
    assert [each.get("label") for each in got] == [None, "second", None, None]
    for each in got:
        assert (each["samp_rate"], each["rx_rate"]) == (RATE, samp_rate)
        assert each["cfo_hz"] == pytest.approx(0.3 * RATE / 64, abs=10)


def test_neither_chunks_nor_threads_change_the_output():
    wide, samp_rate = recorded(link()[1][GAP:-GAP], 1.37e6, 1e5)

    def run(chunk, threads):
        receiver = sparsechan.ofdm_rx(opt=sparsechan.options(threads=threads), samp_rate=samp_rate,
                                      freq_offset=1e5, bandwidth=RATE)
        return receive(wide, receiver, chunk=chunk)

    expected = run(None, 1)
    assert len(expected.packets()) == 4  # The first and the last touch the stream's ends.
    for chunk, threads in [(1, 1), (333, 2)]:
        np.testing.assert_equal(vars(run(chunk, threads)), vars(expected))


def test_the_tuner_follows_the_tagged_rate_and_skips_what_cannot_hold_the_signal():
    payloads, stream = link()
    parts = [recorded(stream, rate) for rate in (2e6, 0.5e6, 1.25e6)]
    starts = np.cumsum([0] + [len(samples) for samples, _ in parts])
    tags = [tag(start, "rx_rate", rate) for start, (_, rate) in zip(starts, parts)]
    got = receive(np.concatenate([samples for samples, _ in parts]),
                  sparsechan.ofdm_rx(bandwidth=RATE), tags=tags)
    assert got.packets() == payloads * 2
    assert got.estimates[4]["offset"] == pytest.approx(starts[2] + 1.25 * GAP, abs=20)


def test_another_thread_can_tune_to_another_sender():
    wide, samp_rate = recorded(link()[1], 4e6, 1e6)
    receiver = sparsechan.ofdm_rx(samp_rate=samp_rate, freq_offset=-1e6)
    bench = Bench(wide, receiver, repeat=True)
    bench.graph.start()
    wait_until(lambda: receiver.nitems_read(0) > len(wide))
    heard_before = len(bench.sink.data())
    receiver.set_freq_offset(1e6)
    receiver.set_bandwidth(RATE)
    wait_until(lambda: len(bench.sink.data()) > 400)
    bench.graph.stop()
    bench.graph.wait()
    assert heard_before == 0


@pytest.mark.parametrize("arguments, reason", [
    ({"freq_offset": np.nan}, "freq_offset: must be finite"),
    ({"bandwidth": 0}, "bandwidth: must be positive"),
    ({"samp_rate": 1e6, "freq_offset": 433e6}, "freq_offset: .* is outside"),
    ({"samp_rate": 1e6, "bandwidth": 2e6}, "samp_rate: .* too low"),
    ({"samp_rate": 1e6, "bandwidth": 1}, "bandwidth: .* decimate first"),
    ({"samp_rate": 48e3, "bandwidth": 8e3, "freq_offset": 2e3, "real_valued": True},
     "freq_offset: .* real-valued"),
])
def test_what_cannot_fit_is_refused_by_name(arguments, reason):
    with pytest.raises(ValueError, match="^" + reason):
        sparsechan.ofdm_rx(**arguments)
