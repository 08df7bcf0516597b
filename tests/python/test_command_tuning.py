# SPDX-License-Identifier: GPL-3.0-or-later
"""The command on recordings that are wider than the signal, off its centre, or real-valued."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import wifi_transmitter as wifi
from command import (LENGTH, STARTS, frames, write_meta, write_packets, write_recording,
                     write_wifi)
from scipy.signal import resample


def widened(samples, ratio, cycles_per_sample):
    padded = np.pad(samples, (0, 1000 - len(samples) % 100))  # to a whole number at both rates
    wide = resample(padded, round(len(padded) * ratio))
    return (wide * np.exp(2j * np.pi * cycles_per_sample * np.arange(len(wide)))).astype("<c8")


def assert_the_channel_is_found(got, ratio):
    assert [frame["offset"] / ratio for frame in got] == pytest.approx(STARTS, abs=8)
    for frame in got:
        sizes = np.hypot(*np.transpose(frame["gains"]))
        delays = np.array(frame["delays"])[sizes > 0.05 * sizes.max()]
        assert np.diff(delays) == pytest.approx([5.5], abs=0.05)
        assert (frame["samp_rate"], frame["cfo_hz"]) == (64e3, pytest.approx(200, abs=3))


@pytest.mark.parametrize("more", [[], ["--search", "--frame-len", "6"]])
def test_a_layout_at_another_rate_and_centre(more):
    ratio = 2.37
    widened(write_recording(), ratio, -30e3 / (64e3 * ratio)).tofile("a.sigmf-data")
    spans = [(round(start * ratio), int(LENGTH * ratio)) for start in STARTS]
    write_meta(spans, 64e3 * ratio, **{"core:frequency": 1e6})
    Path("a.yml").write_text(Path("a.yml").read_text() + "samp_rate: 64k")
    got = frames("a", "--layout", "a.yml", "--freq-offset", "-30e3", *more)
    assert_the_channel_is_found(got, ratio)
    for frame, (start, _) in zip(got, spans):
        assert (frame["n_symbols"], frame["rx_freq"]) == (6, 970e3)
        assert frame["rx_time"][1] == pytest.approx(frame["offset"] / (64e3 * ratio))
        assert more or frame["offset"] == start


def test_sound_is_mixed_down_from_the_layouts_carrier():
    sound = widened(write_recording(), 3, 45e3 / 192e3).real
    sound /= 2 * abs(sound).max()
    soundfile.write("mono.wav", sound, 192_000)
    soundfile.write("stereo.wav", np.c_[0 * sound, sound], 192_000)
    keys = "samp_rate: 64e3\ncenter_freq: 45 kHz\nframe_len: 6"
    Path("a.yml").write_text(Path("a.yml").read_text() + keys)
    for recording in (["mono.wav"], ["stereo.wav", "--channel", "1"]):
        assert_the_channel_is_found(frames(*recording, "--layout", "a.yml"), 3)


@pytest.mark.parametrize("samp_rate, width, options", [
    (25e6, 20e6, ["--freq-offset", "-2M"]),
    (25e6, 10e6, ["--freq-offset", "-2M", "--bandwidth", "10M"]),
    (200e3, 200e3, []),
])
def test_wifi_at_any_rate(samp_rate, width, options):
    sent = write_wifi([(wifi.mac_frame(100, np.random.default_rng(0)), 54)] * 3)
    widened(sent, samp_rate / width, -2e6 / samp_rate if options else 0).tofile("a.cf32")
    got = frames("a.cf32", "--waveform", "wifi", "--samp-rate", str(samp_rate), *options)
    assert [(frame["crc_ok"], frame["samp_rate"]) for frame in got] == [(True, width)] * 3


def test_packets_beside_the_centre_of_an_rtl_sdr():
    sent = np.pad(np.frombuffer(write_packets(bps_payload=2), "c8"), 500)
    parts = widened(sent, 4.8, 620e3 / 2.4e6).view("f4")
    np.round(127.5 + 100 * parts / abs(parts).max()).astype("u1").tofile("a_2.4Msps.cu8")
    got = frames("a_2.4Msps.cu8", "--freq-offset", "620e3", "--bandwidth", "500e3", "--bytes")
    assert bytes.fromhex("".join(frame["bytes"] for frame in got)) == bytes(range(200))
