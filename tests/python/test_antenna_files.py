# SPDX-License-Identifier: GPL-3.0-or-later
"""Recordings, layouts, logs and the command, on several antennas and ports."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from gnuradio import blocks, gr, sparsechan
from gnuradio.sparsechan import simulation as sim

import command
from antenna_streams import LINE, TWO_PORTS, frames_on_air
from sample_streams import own_burst
from streams import finish

CHANNEL = sim.Channel([2, 7.5], [[1, 0.5j], [-1j, 0.5]]).at_array(LINE, [20, -45])


def write_sigmf(name, antennas, starts=(), capture=(), **head):
    np.asarray(antennas, np.complex64).T.tofile(f"{name}.sigmf-data")
    head = {"datatype": "cf32_le", "sample_rate": 1e6, "num_channels": len(antennas), **head}
    Path(f"{name}.sigmf-meta").write_text(json.dumps({
        "global": {f"core:{key}": value for key, value in head.items()},
        "captures": [{"core:sample_start": 0, **dict(capture)}],
        "annotations": [{"core:sample_start": int(at), "core:sample_count": 480} for at in starts],
    }))


def write_two_ports():
    rng = np.random.default_rng(1)
    stream, starts, *_ = frames_on_air(
        TWO_PORTS, rng, 4, 30, 3, delays=CHANNEL.delays, gains=CHANNEL.gains, cfo=0.1
    )
    words = np.real(TWO_PORTS.sync_words).tolist()
    Path("a.yml").write_text(
        f"ports: 2\nsync_words: {words}\npilot_carriers: []\nconstellation: qpsk\nframe_len: 6\n"
    )
    write_sigmf("a", stream, starts)
    return stream, starts


def test_a_layout_has_an_entry_for_each_port():
    write_two_ports()
    assert sparsechan.read_layout("a.yml").format == TWO_PORTS
    Path("b.yml").write_text(
        "ports: 2\nsync_words: []\npilot_carriers: -7, 7\npilot_symbols:\n- 1, 0\n- [0, 1j]"
    )
    assert sparsechan.read_layout("b.yml").format.pilot_symbols == [[[1, 0]], [[0, 1j]]]
    Path("c.yml").write_text("ports: 2\npilot_carriers: []\nsync_words: 1, 0")
    with pytest.raises(ValueError, match="sync_words: with several ports, it is a list"):
        sparsechan.read_layout("c.yml")


@pytest.mark.parametrize("how", [[], ["--search"], ["--freq-offset", "100"]])
def test_the_channels_of_a_recording_are_an_array(how):
    write_two_ports()
    arguments = "a", "--layout", "a.yml", "--positions", "-1,-0.5,0,0.5", "--plot", "a.png"
    found = command.frames(*arguments, *how)
    assert len(found) == 3
    for frame in found:
        assert (frame["valid"], frame["n_antennas"], frame["n_ports"]) == (True, 4, 2)
        assert np.shape(frame["response"]) == (4, 2, 64, 2) and frame["antenna_used"] == [True] * 4
        strongest = np.sum(np.square(frame["gains"]), (0, 1, 3)).argsort()[:-3:-1]
        assert np.take(frame["angles"], strongest) == pytest.approx([20, -45], abs=0.3)


def test_files_side_by_side_give_the_same_logs_as_one():
    stream, starts = write_two_ports()
    write_sigmf("b", stream[:1])
    write_sigmf("c", stream[1:], starts)
    options = "--layout", "a.yml", "--channel", "0,1,3", "--positions", "0,.5,1.5", "-o"
    command.run("a", *options, "a.npz")
    command.run("b", "c", *options, "b.csv")
    whole, rows = np.load("a.npz"), list(csv.DictReader(Path("b.csv").read_text().splitlines()))
    assert whole["response"].shape == (3, 3, 2, 64) and whole["antenna_used"].all()
    for row, n_paths, gains, angles in zip(rows, whole["n_paths"], whole["gains"], whole["angles"]):
        assert np.dot(json.loads(row["gains"]), [1, 1j]) == pytest.approx(gains[..., :n_paths])
        assert json.loads(row["angles"]) == pytest.approx(angles[:n_paths])
    assert len(rows) == 3


def test_packets_are_received_and_advised_on_beside_a_dead_antenna():
    rng = np.random.default_rng(2)
    air = np.pad(own_burst(b"two antennas"), 300)
    for name, samples in (("dead", np.nan * air), ("live", air + sim.noise(rng, len(air)) / 9)):
        samples.astype(np.complex64).tofile(f"{name}.cf32")
    (frame,) = command.frames("dead.cf32", "live.cf32", "--bytes")
    assert bytes.fromhex(frame["bytes"]) == b"two antennas"
    assert frame["antenna_used"] == [False, True]
    summary = command.run("dead.cf32", "live.cf32")[1]
    assert "Antenna 0 was dead" in summary and "Antenna 1" not in summary
    advice = command.run("dead.cf32", "live.cf32", "--waveform", "wifi")[1]
    assert "received with --waveform packet" in advice


@pytest.mark.parametrize("other, reason", [
    ({"antennas": np.ones((1, 99))}, "a and b .* length in samples, 100 and 99"),
    ({"sample_rate": 2e6}, "sample rate"),
    ({"capture": {"core:frequency": 2e9}}, "frequency"),
    ({"capture": {"core:datetime": "2020-01-01T00:01:00Z"}}, "begin 60 s apart"),
    ({"datatype": "rf64_le"}, "kind of samples"),
])
def test_files_of_different_receivers_are_refused(other, reason):
    capture = {"core:frequency": 1e9, "core:datetime": "2020-01-01T00:00:00Z"}
    write_sigmf("a", np.ones((1, 100)), capture=capture)
    write_sigmf("b", **{"antennas": np.ones((1, 100)), **other})
    with pytest.raises(ValueError, match=reason):
        sparsechan.recording_source(["a", "b"])


def test_wrong_counts_are_named():
    write_sigmf("a", np.ones((2, 100)))
    assert "has 3 places for 2 channel" in command.run("a", "--positions", "0,1,2", status=1)[1]
    with pytest.raises(ValueError, match="the same recording"):
        sparsechan.recording_source(["a.sigmf-meta", "a.sigmf-data"])
    with pytest.raises(ValueError, match="5,000 files are more than the 64 channels"):
        sparsechan.recording_source(["a"] * 5000)
    with pytest.raises(ValueError, match="^antennas: a gives 2, not 1"):
        sparsechan.recording_source("a", antennas=1)


def test_the_source_has_an_output_for_each_channel():
    samples = sim.noise(np.random.default_rng(3), 3, 100).astype(np.complex64)
    write_sigmf("a", samples[:2])
    write_sigmf("b", samples[2:])
    graph, source = gr.top_block(), sparsechan.recording_source(["a", "b"])
    sinks = [blocks.vector_sink_c() for _ in samples]
    for antenna, sink in enumerate(sinks):
        graph.connect((source, antenna), sink)
    graph.start()
    finish(graph)
    np.testing.assert_array_equal([sink.data() for sink in sinks], samples)
    assert [str(each.key) for each in sinks[0].tags()] == ["rx_rate"]
