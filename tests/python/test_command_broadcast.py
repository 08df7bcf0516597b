# SPDX-License-Identifier: GPL-3.0-or-later
"""DAB, DVB-T and sound through the command and through Companion."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import yaml
from gnuradio.sparsechan import simulation as sim

import continuous_signals as air
import streams
from command import frames, run
from companion_graphs import generated, make_graph


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_dab():
    rng = np.random.default_rng(1)
    samples, _ = air.through(air.dab(rng, 2), rng, ((0, 0), (20.48, -6)), 20, 0.001)
    samples.tofile("dab.cf32")


def test_the_table_names_the_ensemble_and_its_echoes():
    write_dab()
    table, notes = run("dab.cf32", "--waveform", "dab")
    heading, *rows = table.splitlines()
    assert "ensemble" in heading and "µs" in heading and "taking 2.048e6" in notes
    said = [row.split()[1:3] + row.split()[-1:] for row in rows]
    assert said == [["4FA3", "ok", "+10.00(-6)"]] * 2


def test_a_standard_is_tracked_and_drawn():
    write_dab()
    got = frames("dab.cf32", "--waveform", "dab", "--track", "--plot", "a.png")
    assert got[1]["path_ids"] == got[0]["path_ids"] and len(got[1]["doppler_hz"]) == 2
    assert Path("a.png").stat().st_size > 10_000


def test_a_run_that_finds_nothing_says_what_it_searched():
    sim.noise(np.random.default_rng(1), 300_000).astype("c8").tofile("noise.cf32")
    _, advice = run("noise.cf32", "--waveform", "dvbt", "--samp-rate", "7e6")
    assert "DVB-T (not DVB-T2) in a channel 7 MHz wide, in 2K and 8K with every guard" in advice


def test_another_width_of_channel_is_tried_and_named():
    rng = np.random.default_rng(1)
    air.dvbt(rng, 2, guard=32)[0].tofile("tv.cf32")
    _, advice = run("tv.cf32", "--waveform", "dvbt", "--samp-rate", "8e6")
    assert "received with --bandwidth 7e6" in advice


@pytest.mark.parametrize("zero_padded, sync_words", [(True, 0), (False, 1)])
def test_a_wav_file_gives_its_paths(zero_padded, sync_words):
    rng = np.random.default_rng(1)
    fmt = air.comb_format(rng, 512, 128, 400, 4, sync_words=sync_words)
    sent = np.pad(air.frames_of(fmt, rng, 4, 3, zero_padded), 2000)
    sound = air.as_sound(sent, rng, 1.5, 6, -1500, paths=((0, 0), (30, -6)))
    soundfile.write("sea.wav", sound / 8, 48_000)
    layout = {
        "fft_len": 512, "cp_len": 128, "zero_padded": zero_padded, "frame_len": 4,
        "samp_rate": 8000, "center_freq": 12_000, "constellation": "qpsk",
        "occupied_carriers": list(fmt.occupied_carriers[0]),
        "pilot_carriers": list(fmt.pilot_carriers[0]),
        "pilot_symbols": list(map(str, fmt.pilot_symbols[0])),
        "sync_words": [list(map(str, word)) for word in fmt.sync_words],
    }
    Path("sea.yml").write_text(yaml.safe_dump(layout))
    got = frames("sea.wav", "--layout", "sea.yml")
    assert [np.ptp(frame["delays"]) for frame in got] == pytest.approx([30] * 3, abs=0.1)
    assert [frame["sfo_ppm"] for frame in got] == pytest.approx([-1500] * 3, abs=30)


@pytest.mark.parametrize("kind, parameters, n_frames", [
    ("dab_rx", {}, 2),
    ("dvbt_rx", {"fft_len": "2048"}, 0),
    ("dvbt_rx", {"fft_len": "None"}, 0),
    ("layout_rx", {"zero_padded": "True"}, 0),
])
def test_the_companion_block_runs(platform, tmp_path, kind, parameters, n_frames):
    write_dab()
    blocks = {
        "source": ("blocks_file_source", {"file": "'dab.cf32'", "repeat": "False"}),
        "rx": (f"sparsechan_{kind}", parameters),
        "sink": ("blocks_message_debug", {}),
    }
    connections = [["source", "0", "rx", "0"], ["rx", "estimate", "sink", "store"]]
    top = generated(platform, make_graph(platform, blocks, connections), tmp_path)
    top.start()
    streams.finish(top)
    assert sum(each["valid"] for each in streams.stored(top.sink)) == n_frames
