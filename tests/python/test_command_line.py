# SPDX-License-Identifier: GPL-3.0-or-later
import csv
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import wifi_transmitter as wifi
from command import (ANNOTATED, APPS, CHANNEL, COMMAND, FORMAT, GAP, LENGTH, N_FRAMES, PIPED,
                     STARTS, frames, run, write_meta, write_packets, write_recording, write_wifi)
from gnuradio import sparsechan
from gnuradio.sparsechan import simulation
from gnuradio.sparsechan.cli.replay import Replay
from gnuradio.sparsechan.cli.tuning import Tuning
from gnuradio.sparsechan.layout import Layout
from gnuradio.sparsechan.recordings.opening import open_recording
from gnuradio.sparsechan.recordings.signal import Signal


@pytest.fixture(autouse=True)
def samples(in_own_folder):
    return write_recording()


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
    assert re.search(r"\(0\) 7\.\d\d\(6, \+8[56][.\d]* µs\)", good)
    assert "too_long" in too_long and "truncated" in cut
    assert "1 annotation(s) shorter" in err and "1 annotation(s) outside" in err
    assert "3 frames" in err and "1 valid" in err
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_frames_are_found_in_a_pipe(samples):
    got = frames(*PIPED, input=samples.tobytes() + b"cut")
    assert [frame["offset"] for frame in got] == pytest.approx(STARTS, abs=8)
    assert [frame["cfo"] for frame in got] == pytest.approx([0.2] * N_FRAMES, abs=0.002)


def test_packets_of_the_stock_transmitter():
    sent = write_packets(bps_payload=2, scramble_bits=True)
    piped = ["-", "--format", "fc32", "--payload", "qpsk"]
    assert run(*piped, "--scrambled", "-o", "a.csv", input=sent)[0] == ""
    with open("a.csv", newline="") as file:
        assert [row["crc_ok"] for row in csv.DictReader(file)] == ["True"] * 4
    err = run(*piped, input=sent)[1]
    assert "4 more with a header that could not be read" in err and "qpsk --scrambled." in err
    assert "with --header bpsk --payload bpsk." in run(*piped, input=write_packets())[1]


@pytest.mark.parametrize("settings, found", [
    ({"bps_payload": 2}, "--header bpsk --payload qpsk\n"),
    ({"bps_header": 2, "bps_payload": 3, "scramble_bits": True}, "qpsk --payload 8psk --scrambled"),
])
def test_the_settings_of_packets_in_a_file_are_found(settings, found):
    Path("late.cf32").write_bytes(bytes(8 * 200_000) + write_packets(**settings))
    err = run("late.cf32")[1]
    assert found in err and "4 of 4 CRCs right" in err


def test_tshark_reads_the_wifi_frames_and_bad_ones_can_be_had():
    rng = np.random.default_rng(0)
    sent = [wifi.mac_frame(100, rng) for _ in range(3)]
    sent[2] = sent[2][:-4] + b"none"
    write_wifi(zip(sent, (6, 54, 12))).tofile("a.sigmf-data")
    write_meta([], 20e6, **{"core:frequency": 5180e6})
    got = frames("a", "--waveform", "wifi", "--pcap", "a.pcap", "--keep-bad", "--bytes")
    assert [bytes.fromhex(frame["bytes"]) for frame in got] == sent
    run("a", "--waveform", "wifi", "--pcap", "good.pcap", "--plot", "a.svg")
    good = Path("good.pcap").read_bytes()
    assert Path("a.pcap").read_bytes().startswith(good) and good.endswith(sent[1])
    fields = ["radiotap.datarate", "radiotap.channel.freq", "wlan.fcs.status", "frame.time_epoch"]
    tshark = ["tshark", "-r", "a.pcap", "-o", "wlan.check_checksum:TRUE", "-T", "fields"]
    rows = subprocess.check_output(
        ["env", "-u", "LD_PRELOAD", *tshark, *(f"-e{field}" for field in fields)], text=True
    )
    times = [f"1577836800.{frame['offset'] * 50:09}" for frame in got]
    assert rows.split() == [
        *("6", "5180", "1", times[0]), *("54", "5180", "1", times[1]), "12", "5180", "0", times[2]
    ]


def test_the_layout_in_the_help_finds_its_frames():
    Path("help.yml").write_text(run("--help")[0].partition("frame_format:")[2])
    layout, rng = sparsechan.read_layout("help.yml"), np.random.default_rng(0)
    sent = simulation.draw_cells(layout.format, layout.frame_len, rng)[0]
    channel = simulation.Channel(noise_var=1e-3)
    simulation.receive_samples(layout.format, sent, channel, rng, 500, 500).tofile("a.cf32")
    assert [frame["valid"] for frame in frames("a.cf32", "--layout", "help.yml")] == [True]


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["missing.cf32"], "missing.cf32: No such file"),
        (["a", "--waveform", "wifi", "--bandwidth", "20M"], "samp_rate: 64000 is too low"),
        ([*ANNOTATED, "--freq-offset", "-1e6"], "freq_offset: .* is outside"),
        ([*ANNOTATED, "--format", "rf32"], "real, not I and Q.*center_freq"),
        ([*ANNOTATED, "--delay-range", "5"], "not two delays"),
        (["-", "--format", "cu8", "--freq-offset", "1e5"], "give --samp-rate"),
        ([*ANNOTATED, "--search"], "--frame-len"),
        ([*ANNOTATED, "--output", "link.csv"], "would overwrite an input"),
        ([*ANNOTATED, "--output", "new.csv", "--plot", "nowhere/a.png"], "No such file"),
    ],
)
def test_a_refusal_names_the_cause_and_touches_no_file(arguments, message):
    Path("link.csv").hardlink_to("a.sigmf-data")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert re.search(message, run(*arguments, status=1)[1])
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_keeps_old_and_new_results(samples, number):
    Path("a.npz").write_text("earlier")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = ["env", "--default-signal", *COMMAND, *PIPED, "--json", "-o", "a.npz"]
    with subprocess.Popen(command, **pipes) as process:
        process.stdin.write(samples.tobytes() + bytes(8 * 50_000))
        process.stdin.flush()
        for _ in range(N_FRAMES):  # they come while the pipe is open
            json.loads(process.stdout.readline())
        process.send_signal(number)
        assert process.wait(60) == 128 + number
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


@pytest.mark.parametrize("redirection", ["2>&1 | true", ">&-", ">&- 2>&- <&-"])
def test_a_closed_output_does_not_cut_the_log_short(redirection):
    write_meta([(GAP, LENGTH)] * 2000)
    Path("a.csv").write_text("earlier")
    command = [*COMMAND, *ANNOTATED, "--json", "-o", "a.csv"]
    shell = ["bash", "-o", "pipefail", "-c", f'"$@" {redirection}', "bash"]
    done = subprocess.run([*shell, *command], capture_output=True, timeout=120)
    assert done.returncode == 0 and b"Error" not in done.stderr
    assert len(Path("a.csv").read_text().splitlines()) == 2001


def test_the_other_standard_streams_may_be_closed():
    def in_shell(redirection, *arguments):
        command = ["sh", "-c", f'exec "$@" {redirection}', "sh", *COMMAND, *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    assert len(in_shell("2>&-", *ANNOTATED, "--json").stdout.splitlines()) == N_FRAMES
    assert "standard input: is closed" in in_shell("<&-", *PIPED).stderr


def test_a_full_disk_is_named_and_spares_the_other_files():
    os.symlink("/dev/full", "a.png")
    assert "a.png: No space left" in run(*ANNOTATED, "--plot", "a.png", "-o", "a.npz", status=1)[1]
    assert np.load("a.npz")["offset"].tolist() == STARTS


def test_a_gap_cuts_a_frame_and_moves_the_clock():
    gap = STARTS[2] + 200
    later = {"core:sample_start": gap, "core:global_index": gap + 64_000}
    write_meta([(start, LENGTH) for start in STARTS], later=[later])
    for more in ([], ["--search", "--frame-len", "6"]):
        got = [frame for frame in frames(*ANNOTATED, *more, "--plot", "a.svg") if frame["valid"]]
        assert [frame["offset"] for frame in got] == pytest.approx(np.delete(STARTS, 2), abs=8)
        assert [frame["rx_time"][0] - 1577836800 for frame in got] == [0, 0, 1, 1]
        assert "time (s) from 2020-01-01 00:00:00.000 UTC" in Path("a.svg").read_text()


def test_the_delay_range_bounds_the_paths():
    for words in (["-1", "4.5"], ["-1,4.5"]):
        delays = np.concatenate([f["delays"] for f in frames("--delay-range", *words, *ANNOTATED)])
        assert len(delays) and delays.max() < 6.5


def test_a_slow_consumer_holds_the_reading_thread_up_and_loses_nothing():
    write_meta([(GAP, LENGTH)] * 3000)
    replay = Replay.of_layout(
        Signal(open_recording("a")), Layout(FORMAT), sparsechan.options(), Tuning()
    )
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
