# SPDX-License-Identifier: GPL-3.0-or-later
"""gr_sparsechan on recordings of 802.11n and ac."""

import io
import subprocess

import numpy as np
import pytest
import wifi_n_transmitter as tx
import wifi_transmitter as legacy
from command import frames, run
from gnuradio.sparsechan.recordings.opening import open_recording
from gnuradio.sparsechan.views.plot import Figure, Picture
from wifi_n_transmitter import Air, Mode
from wifi_receiver import receive

WIDE = ["0.cf32", "1.cf32", "--waveform", "wifi", "--samp-rate", "80e6", "--bandwidth", "80e6"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(modes, airs, rng):
    """Two MPDUs in each frame, at the foot of an 80 MHz channel, to two antennas."""
    rows, sent = [], []
    for mode in modes:
        sent += [legacy.mac_frame(100, rng) for _ in range(2)]
        samples = tx.in_channel(tx.frame(mode, tx.aggregate(sent[-2:]), True), mode.width, 4, 0)
        rows.append(airs[mode.ports].carry(samples, rng, 40, 4))
    for antenna, row in enumerate(np.hstack(rows)):
        row.astype(np.complex64).tofile(f"{antenna}.cf32")
    return sent


def test_tshark_shows_the_rate_of_each_mpdu():
    rng = np.random.default_rng(0)
    modes = [
        Mode("ht", 7),
        Mode("ht", 4, 2, 2, ldpc=True, short_guard=True),
        Mode("ht", 1, stbc=1),
        Mode("vht", 8, 1, 2),
        Mode("vht", 3, 2, stbc=1),
        Mode("vht", 9, 4, 2, ldpc=True, short_guard=True),
    ]
    sent = record(modes, {ports: Air.draw(rng, 2, ports) for ports in (1, 2)}, rng)
    got = frames(*WIDE, "--pcap", "a.pcap", "--bytes")
    assert [bytes.fromhex(each) for frame in got for each in frame["bytes"].split()] == sent
    fields = ["wlan_radio.data_rate", "wlan.fcs.status", "radiotap.ampdu.reference"]
    tshark = ["tshark", "-r", "a.pcap", "-o", "wlan.check_checksum:TRUE", "-T", "fields"]
    rows = subprocess.check_output(
        ["env", "-u", "LD_PRELOAD", *tshark, *(f"-e{field}" for field in fields)], text=True
    )
    wanted = [(mode.mbps, 1, frame["offset"]) for mode, frame in zip(modes, got, strict=True)]
    shown = np.array(rows.split(), float).reshape(-1, 3)
    assert shown == pytest.approx(np.repeat(wanted, 2, axis=0), abs=0.3)

    table, summary = run(*WIDE, "--plot", "a.png", "--output", "a.npz")
    assert "6 of 6 CRCs right" in summary and np.load("a.npz")["mcs"].tolist()[:2] == [7, 12]


def test_frames_of_any_shape_are_tracked_with_one_calibration():
    rng = np.random.default_rng(0)
    cable = Air(np.zeros(1), np.ones((2, 1, 1)))
    record([Mode("vht", 3, 4)] * 3, {1: cable}, rng)
    run(*WIDE, "--output", "cable.npz")
    modes = [Mode("vht", 3, 4), Mode("vht", 3, 4, 2), Mode("ht", 3)] * 2
    record(modes, {ports: Air.draw(rng, 2, ports) for ports in (1, 2)}, rng)
    got = frames(*WIDE, "--calibration", "cable.npz", "--track", "--delay-range=-20,80")
    assert [len(frame["path_ids"]) for frame in got] == [3] * 6


def test_the_picture_draws_each_frame_on_its_own_carriers(monkeypatch):
    rng, figures = np.random.default_rng(0), []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    older = legacy.samples(legacy.legacy_cells(legacy.mac_frame(100, rng), 6))[None]
    newer, air = tx.frame(Mode("ht", 3), legacy.mac_frame(100, rng)), Air.draw(rng, 1, 1)
    samples = np.hstack([air.carry(each, rng, 30) for each in (older, newer)])
    samples.astype(np.complex64).tofile("a.cf32")
    picture = Picture("a", None, open_recording("a.cf32"))
    picture.add(receive(samples).estimates, [])
    picture.save(io.BytesIO())
    (panel,) = (each for each in figures[0].axes if each.get_title("left") == "Frequency response")
    assert [len(line.get_xdata()) for line in panel.lines[:2]] == [53, 57]
