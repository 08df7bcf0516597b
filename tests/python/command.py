# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs gr_sparsechan, and writes recordings for it into the current folder."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import wifi_transmitter as wifi
from gnuradio import blocks, digital, gr, sparsechan
from gnuradio.sparsechan import simulation

APPS = Path(__file__).parents[2] / "apps"
COMMAND = [sys.executable, APPS / "gr_sparsechan"]
FORMAT = sparsechan.frame_format(cp_len=[20, 16], constellation=simulation.qam(4))
CHANNEL = simulation.Channel([2, 7.5], [1, 0.5j], cfo=0.2, noise_var=1e-3)
N_FRAMES, GAP, LENGTH = 5, 301, 6 * 82
STARTS = [GAP + frame * (GAP + LENGTH) for frame in range(N_FRAMES)]
ANNOTATED = ["a.sigmf-meta", "--layout", "a.yml"]
PIPED = ["-", "--format", "cf32", "--layout", "a.yml", "--frame-len", "6"]


def write_meta(spans, samp_rate=64e3, later=(), **capture):
    annotations = [
        {"core:sample_start": start, "core:sample_count": count, "core:label": "=$\\x{$\x1b[2J"}
        for start, count in spans
    ]
    head = {"core:datatype": "cf32_le", "core:sample_rate": samp_rate}
    captures = [{"core:sample_start": 0, "core:datetime": "2020-01-01T00:00:00Z", **capture}]
    meta = {"global": head, "captures": [*captures, *later], "annotations": annotations}
    Path("a.sigmf-meta").write_text(json.dumps(meta))


def write_recording():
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


def write_packets(**settings):
    graph, sink = gr.top_block(), blocks.file_sink(8, "packets.cfile")
    transmitter = digital.ofdm_tx(packet_length_tag_key="n", **settings)
    packets = blocks.stream_to_tagged_stream(1, 1, 50, "n")
    graph.connect(blocks.vector_source_b(list(range(200))), packets, transmitter, sink)
    graph.run()
    sink.close()
    return Path("packets.cfile").read_bytes()


def write_wifi(frames_and_rates, noise=0.01):
    cells = [wifi.legacy_cells(*each) for each in frames_and_rates]
    signal = np.concatenate([wifi.samples(each, gap=400) for each in cells])
    signal += noise * signal.std() * simulation.noise(np.random.default_rng(0), len(signal))
    signal.tofile("wifi.cf32")
    return signal
