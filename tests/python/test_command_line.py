# SPDX-License-Identifier: GPL-3.0-or-later
import csv
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import wifi_transmitter as wifi
from gnuradio import blocks, digital, gr, sparsechan
from gnuradio.sparsechan import simulation
from gnuradio.sparsechan.layout import Layout
from gnuradio.sparsechan.recordings.recording import open_recording
from gnuradio.sparsechan.cli.replay import Replay

APPS = Path(__file__).parents[2] / "apps"
COMMAND = [sys.executable, APPS / "gr_sparsechan"]
FORMAT = sparsechan.frame_format(cp_len=[20, 16], constellation=simulation.qam(4))
CHANNEL = simulation.Channel([2, 7.5], [1, 0.5j], cfo=0.2, noise_var=1e-3)
N_FRAMES, GAP, LENGTH = 5, 301, 6 * 82
STARTS = [GAP + frame * (GAP + LENGTH) for frame in range(N_FRAMES)]
ANNOTATED = ["a.sigmf-meta", "--layout", "a.yml"]
PIPED = ["-", "--format", "cf32", "--layout", "a.yml", "--frame-len", "6"]


def write_meta(spans, samp_rate=64e3, **capture):
    annotations = [
        {"core:sample_start": start, "core:sample_count": count, "core:label": "=$\\x{$\x1b[2J"}
        for start, count in spans
    ]
    head = {"core:datatype": "cf32_le", "core:sample_rate": samp_rate}
    captures = [{"core:sample_start": 0, "core:datetime": "2020-01-01T00:00:00Z", **capture}]
    meta = {"global": head, "captures": captures, "annotations": annotations}
    Path("a.sigmf-meta").write_text(json.dumps(meta))


@pytest.fixture(autouse=True)
def samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(1)
    sent = simulation.draw_cells(FORMAT, 6, rng, N_FRAMES)
    samples = np.concatenate(
        [simulation.receive_samples(FORMAT, x, CHANNEL, rng, GAP) for x in sent]
    )
    samples.tofile("a.sigmf-data")
    write_meta([(start, LENGTH) for start in reversed(STARTS)])
    Path("a.yml").write_text("cp_len: [20, 16]\nconstellation: qpsk\n")
    return samples


def run(*arguments, status=0, **options):
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, timeout=120, **options)
    assert done.returncode == status and b"Traceback" not in done.stderr, done.stderr.decode()
    return done.stdout.decode(), done.stderr.decode()


def frames(*arguments, **options):
    return [json.loads(line) for line in run(*arguments, "--json", **options)[0].splitlines()]


def test_annotations_place_the_windows():
    got = frames(*ANNOTATED, "--output", "a.npz")
    assert [frame["offset"] for frame in got] == STARTS
    for frame in got:
        response = np.array(frame["response"]) @ [1, 1j]
        assert response[6:59] == pytest.approx(CHANNEL.response(64)[6:59], abs=0.05)
        assert (frame["n_symbols"], frame["cfo_hz"]) == (6, pytest.approx(200, abs=2))
        assert frame["rx_time"] == [1577836800, pytest.approx(frame["offset"] / 64e3)]
    assert np.load("a.npz")["cfo"].tolist() == [frame["cfo"] for frame in got]


def test_table_picture_and_annotations_that_are_no_frames():
    end = STARTS[-1] + LENGTH
    write_meta(
        [(STARTS[0], LENGTH), (5, 10), (900, 10**15), (STARTS[-1], 2 * LENGTH), (end, 800)]
    )
    Path("a.sigmf-meta").rename("$\\x{$.sigmf-meta")
    Path("a.sigmf-data").rename("$\\x{$.sigmf-data")
    out, err = run("$\\x{$", "--layout", "a.yml", "--plot", "a.png")
    heading, good, too_long, cut = out.splitlines()
    assert "CFO Hz" in heading and good.split()[:2] == ["301", "6"] and "\x1b" not in out
    assert "too_long" in too_long and "truncated" in cut
    assert "1 annotation(s) shorter" in err and "1 annotation(s) outside" in err
    assert "3 frames" in err and "1 valid" in err
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_frames_are_found_in_a_pipe(samples):
    got = frames(*PIPED, input=samples.tobytes() + b"cut")
    assert [frame["offset"] for frame in got] == pytest.approx(STARTS, abs=8)
    assert [frame["cfo"] for frame in got] == pytest.approx([0.2] * N_FRAMES, abs=0.002)


def write_packets(**settings):
    graph, sink = gr.top_block(), blocks.file_sink(8, "packets.cfile")
    transmitter = digital.ofdm_tx(packet_length_tag_key="n", **settings)
    packets = blocks.stream_to_tagged_stream(1, 1, 50, "n")
    graph.connect(blocks.vector_source_b(list(range(200))), packets, transmitter, sink)
    graph.run()
    sink.close()
    return Path("packets.cfile").read_bytes()


def test_packets_of_the_stock_transmitter():
    sent = write_packets(bps_payload=2, scramble_bits=True)
    piped = ["-", "--format", "fc32", "--payload", "qpsk"]
    assert run(*piped, "--scrambled", "-o", "a.csv", input=sent)[0] == ""
    with open("a.csv", newline="") as file:
        assert [row["crc_ok"] for row in csv.DictReader(file)] == ["True"] * 4
    err = run(*piped, input=sent)[1]
    assert "4 more with a header that could not be read" in err and "--scrambled" in err
    assert "--payload is wrong" in run(*piped, input=write_packets())[1]


@pytest.mark.parametrize("settings, found", [
    ({"bps_payload": 2}, "--header bpsk --payload qpsk\n"),
    ({"bps_header": 2, "bps_payload": 3, "scramble_bits": True}, "qpsk --payload 8psk --scrambled"),
])
def test_the_settings_of_packets_in_a_file_are_found(settings, found):
    Path("late.cf32").write_bytes(bytes(8 * 200_000) + write_packets(**settings))
    err = run("late.cf32")[1]
    assert found in err and "4 of 4 CRCs right" in err


def test_tshark_reads_the_wifi_frames():
    rng = np.random.default_rng(0)
    bursts = [wifi.legacy_cells(wifi.mac_frame(100, rng), mbps) for mbps in (6, 54)]
    signal = np.concatenate([wifi.samples(cells, gap=400) for cells in bursts])
    signal += 0.01 * signal.std() * simulation.noise(rng, len(signal))
    signal.astype("<c8").tofile("a.sigmf-data")
    write_meta([], 20e6, **{"core:frequency": 5180e6})
    got = frames("a", "--waveform", "wifi", "--pcap", "a.pcap", "--plot", "a.svg")
    fields = ["radiotap.datarate", "radiotap.channel.freq", "wlan.fcs.status", "frame.time_epoch"]
    tshark = ["tshark", "-r", "a.pcap", "-o", "wlan.check_checksum:TRUE", "-T", "fields"]
    rows = subprocess.check_output(
        ["env", "-u", "LD_PRELOAD", *tshark, *(f"-e{field}" for field in fields)], text=True
    )
    times = [f"1577836800.{frame['offset'] * 50:09}" for frame in got]
    assert rows.split() == ["6", "5180", "1", times[0], "54", "5180", "1", times[1]]


def test_the_layout_in_the_help_finds_its_frames():
    Path("help.yml").write_text(run("--help")[0].partition("frame_format:")[2])
    layout, rng = sparsechan.read_layout("help.yml"), np.random.default_rng(0)
    sent = simulation.draw_cells(layout.format, layout.frame_len, rng)[0]
    channel = simulation.Channel(noise_var=1e-3)
    simulation.receive_samples(layout.format, sent, channel, rng, 500, 500).tofile("a.cf32")
    assert [frame["valid"] for frame in frames("a.cf32", "--layout", "help.yml")] == [True]


def test_no_frames_is_said_with_what_to_check():
    simulation.noise(np.random.default_rng(0), 20000).astype("<c8").tofile("noise.cf32")
    out, err = run("noise.cf32", "--waveform", "wifi", "--json")
    assert out == "" and "No frames found" in err and "--format" in err


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["missing.cf32"], "missing.cf32: No such file"),
        (["a", "--waveform", "wifi"], "not 64000 Hz"),
        ([*ANNOTATED, "--search"], "--frame-len"),
        ([*ANNOTATED, "--output", "link.csv"], "would overwrite an input"),
        ([*ANNOTATED, "--output", "new.csv", "--plot", "nowhere/a.png"], "No such file"),
    ],
)
def test_a_refusal_names_the_cause_and_touches_no_file(arguments, message):
    Path("link.csv").hardlink_to("a.sigmf-data")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(*arguments, status=1)[1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_ctrl_c_keeps_old_and_new_results(samples):
    Path("a.npz").write_text("earlier")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, *PIPED, "--json", "-o", "a.npz"], **pipes) as process:
        process.stdin.write(samples.tobytes() + bytes(8 * 50_000))
        process.stdin.flush()
        for _ in range(N_FRAMES):  # they come while the pipe is open
            json.loads(process.stdout.readline())
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        err = process.stderr.read()
        assert b"a.partial-1.npz" in err and b"Stopped early, after 5 frames" in err
    assert Path("a.npz").read_text() == "earlier"
    assert np.load("a.partial-1.npz")["valid"].tolist() == [True] * N_FRAMES


def test_a_closed_pipe_ends_the_run_quietly():
    write_meta([(GAP, LENGTH)] * 3000)
    pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, *ANNOTATED, "--json", "--quiet"], **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_a_slow_consumer_holds_the_reading_thread_up_and_loses_nothing():
    write_meta([(GAP, LENGTH)] * 3000)
    replay = Replay.of_layout(open_recording("a"), Layout(FORMAT), sparsechan.options())
    sizes = []
    for batch in replay.batches():
        time.sleep(0 if sizes else 0.5)
        sizes.append(len(batch.estimates))
    assert sum(sizes) == 3000 and max(sizes) <= 512


def test_the_demo_finds_its_channel():
    out = subprocess.check_output([sys.executable, APPS / "demo.py", "demo"], text=True)
    rows = [line.split()[-3:] for line in out.splitlines() if "delay (samples)" in line]
    assert "40 of 40" in out and len(rows) == 4
    assert all(float(error) < 0.1 for _, _, error in rows)
    assert Path("demo/demo.png").stat().st_size > 10_000
