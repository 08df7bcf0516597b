# SPDX-License-Identifier: GPL-3.0-or-later
"""After a run with no good frame, the command says what the evidence supports."""

from pathlib import Path

import numpy as np
import pytest
import wifi_transmitter as wifi
from command import ANNOTATED, LENGTH, run, write_meta, write_recording, write_wifi
from gnuradio.sparsechan import simulation
from scipy.signal import resample

NOISE = 0.05 * simulation.noise(np.random.default_rng(0), 20000).astype("<c8")
FRAME = wifi.mac_frame(200, np.random.default_rng(0))
WIFI = ["wifi.cf32", "--waveform", "wifi"]


@pytest.mark.parametrize("name, values, cause", [
    ("a.cf32", NOISE[:0], "is empty"),
    ("a.cf32", NOISE[:20], "too short"),
    ("a.cf32", 0 * NOISE, "all zero"),
    ("a.cf32", NOISE.real.astype("c8"), "real-valued"),
    ("a.cf32", (NOISE.view("f4") * 2**13).astype("i2"), "not of the type"),
    ("a.ci8", (NOISE.view("f4") * 127 + 127.5).astype("u1"), "unsigned"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_samples_that_no_radio_gave_are_named(name, values, cause):
    values.tofile(name)
    err = run(name)[1]
    assert cause in err and "No frames found" not in err


def test_noise_is_said_to_hold_no_signal():
    NOISE.tofile("wifi.cf32")
    out, err = run(*WIFI, "--samp-rate", "2.4e6", "--json")
    assert out == "" and "No frames found" in err and "no band stands out" in err
    assert "ordinary Wi-Fi needs" in err and "full scale" not in err


def test_the_snr_is_blamed_only_when_it_is_low():
    write_wifi([(FRAME[:-4] + b"none", 54)] * 3, noise=0.003)
    err = run(*WIFI)[1]
    assert "No CRC was right" in err and "noise is not the cause" in err and "too low" not in err
    write_wifi([(FRAME, 54)] * 3, noise=0.4)
    assert "too low" in run(*WIFI)[1]


def test_a_remedy_that_works_is_named():
    sent = write_wifi([(FRAME, 24)] * 3)
    assert "received with --waveform wifi." in run("wifi.cf32", "--samp-rate", "20M")[1]
    sent.conj().tofile("wifi.cf32")
    assert "received with --swap-iq." in run(*WIFI)[1]
    assert "3 of 3 CRCs right" in run(*WIFI, "--swap-iq")[1]

    wide = resample(sent, 3 * len(sent)) * np.exp(2j * np.pi * 0.25 * np.arange(3 * len(sent)))
    wide.astype("<c8").tofile("wifi.cf32")
    offset = run(*WIFI, "--samp-rate", "60M")[1].partition("received with --freq-offset ")[2]
    assert float(offset) == pytest.approx(15e6, abs=5e5)


def test_annotations_that_are_not_the_frames():
    write_recording()
    Path("a.yml").write_text(Path("a.yml").read_text() + "frame_len: 6")
    write_meta([(10**6, LENGTH)])
    err = run(*ANNOTATED)[1]
    assert "No annotation holds a frame, but the signal is received with --search." in err
