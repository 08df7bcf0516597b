# SPDX-License-Identifier: GPL-3.0-or-later
"""What a build makes of fixed inputs. It uses only what release 0.1.0 has.

To keep a release's, from its tree: ./run exec python3 THIS_FILE LAYOUTS NEW_FOLDER
"""

import ast
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pmt
import wifi_transmitter as wifi
import yaml
from companion_graphs import make_graph, make_platform
from gnuradio import blocks, gr, sparsechan
from gnuradio.sparsechan import companion, simulation
from sample_streams import own_burst

FORMAT = sparsechan.frame_format(constellation=simulation.qam(4))
CARRIERS = np.arange(64) - 32
SAMP_RATE, N_SYMBOLS = 20e6, 6
RADIOS = np.exp(-((CARRIERS / 27) ** 6) + 1j * (CARRIERS / 30) ** 3)
ECHO_DELAY, ECHO_HZ, ROOM_FRAME_RATE = 5.5, 40, 400
# Each recording's formats of log. The room is long enough to track, and so is kept only once.
LOGS = {"cable": "csv jsonl npz", "packets": "csv jsonl npz", "marked": "csv jsonl npz",
        "room": "npz"}


def noisy(samples, seed=1):
    noise = simulation.noise(np.random.default_rng(seed), len(samples))
    return (samples + 0.01 * np.std(samples) * noise).astype(np.complex64)


def cable_samples(n_frames):
    """Wi-Fi through the radios' filters alone."""
    rng = np.random.default_rng(1)
    cells = [wifi.legacy_cells(wifi.mac_frame(60, rng), 12) * RADIOS for _ in range(n_frames)]
    return noisy(np.concatenate([wifi.samples(each, gap=300) for each in cells]))


def packet_samples(n_frames):
    burst = np.convolve(np.pad(own_burst(b"a packet"), 200), [1, 0, 0, 0, 0.5j])
    return noisy(np.tile(burst, n_frames))


def room_frames(n_frames):
    """Frames with a still path and one that moves: their symbols, and their samples."""
    rng = np.random.default_rng(1)
    turns = np.exp(2j * np.pi * ECHO_HZ * np.arange(n_frames) / ROOM_FRAME_RATE)
    channels = [simulation.Channel([2, 2 + ECHO_DELAY], [1, 0.2 * each], cfo=0.1, noise_var=1e-3)
                for each in turns]
    pairs = list(zip(simulation.draw_cells(FORMAT, N_SYMBOLS, rng, n_frames), channels))
    receivers = simulation.receive_symbols, simulation.receive_samples
    return [np.array([receive(FORMAT, *pair, rng) for pair in pairs]) for receive in receivers]


def write_sigmf(base, samples):
    """The rows of `samples`, if it has any, are annotated."""
    samples.tofile(f"{base}.sigmf-data")
    starts = range(0, samples.size, samples.shape[-1]) if samples.ndim > 1 else ()
    Path(f"{base}.sigmf-meta").write_text(json.dumps({
        "global": {"core:datatype": "cf32_le", "core:sample_rate": SAMP_RATE},
        "captures": [{"core:sample_start": 0, "core:frequency": 5180e6,
                      "core:datetime": "2020-01-01T00:00:00.25Z"}],
        "annotations": [{"core:sample_start": at, "core:sample_count": samples.shape[-1],
                         "core:label": "a frame"} for at in starts],
    }))


def write_logs(folder, layouts):
    layout = ["--layout", layouts / "defaults.yml"]
    recordings = {
        "cable": (cable_samples(4), ["--waveform", "wifi"]),
        "packets": (packet_samples(2), ["--waveform", "packet"]),
        "marked": (room_frames(2)[1], layout),
        "room": (room_frames(48)[1], layout),
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, (samples, options) in recordings.items():
            write_sigmf(base := Path(scratch, name), samples)
            for ending in LOGS[name].split():
                output = ["--quiet", "--output", folder / f"{name}.{ending}"]
                subprocess.run(["gr_sparsechan", base, *options, *output], check=True, timeout=120)


def write_pdus(folder):
    """The first of each port, as the ZeroMQ blocks send it."""
    symbols, frames = room_frames(1)[0].ravel(), dict(frame_len=N_SYMBOLS, samp_rate=SAMP_RATE)
    for name, block, port, items in (
        ("estimator", sparsechan.estimator(FORMAT, **frames), "estimate", symbols),
        ("equalizer", sparsechan.equalizer(FORMAT, **frames), "estimate", symbols),
        ("ofdm_rx", sparsechan.ofdm_rx(samp_rate=SAMP_RATE), "estimate", packet_samples(1)),
        ("wifi_rx", sparsechan.wifi_rx(SAMP_RATE), "estimate", cable_samples(1)),
        ("wifi_frame", sparsechan.wifi_rx(SAMP_RATE), "frames", cable_samples(1)),
    ):
        graph, store = gr.top_block(), blocks.message_debug()
        vlen = block.input_signature().sizeof_stream_item(0) // gr.sizeof_gr_complex
        graph.connect(blocks.vector_source_c(items, False, vlen), block)
        if (outputs := block.output_signature()).min_streams():
            graph.connect(block, blocks.null_sink(outputs.sizeof_stream_item(0)))
        graph.msg_connect(block, port, store, "store")
        graph.run()
        (folder / f"{name}.pdu").write_bytes(pmt.serialize_str(store.get_message(0)))


def layout_fields(path):
    layout = sparsechan.read_layout(path)
    keys = "fft_len cp_len occupied_carriers pilot_carriers pilot_symbols sync_words constellation"
    fields = {key: getattr(layout.format, key) for key in keys.split()}
    fields |= {"frame_len": layout.frame_len, "samp_rate": layout.samp_rate}
    return json.loads(json.dumps(fields, default=lambda number: f"{number:.5g}"))


class _Spelling(str):
    """Stands in for the module, and gives each call's name and arguments."""

    def __getattr__(self, name):
        return _Spelling(name)

    def __call__(self, *places, **keywords):
        return {"call": self, **{str(at): each for at, each in enumerate(places)}, **keywords}


def block_use(platform, kind, parameters):
    """The call that Companion generates for a block, and its ports."""
    block = make_graph(platform, {"tested": (kind, parameters)}).get_block("tested")
    code = block.templates.render("make") or block.templates.render("var_make")
    call = next(node for node in ast.walk(ast.parse(code.strip())) if isinstance(node, ast.Call))
    use = eval(ast.unparse(call), {"sparsechan": _Spelling(), "companion": companion})
    for side, ports in (("input", block.active_sinks), ("output", block.active_sources)):
        use |= {f"{side} {each.key}": each.dtype for each in ports}
    return json.loads(json.dumps(use))


def block_uses(folder):
    """Of each block at its defaults; then with a mark in each field, and each choice in turn."""
    platform = make_platform(folder)
    for path in sorted(folder.glob("*.block.yml")):
        block = yaml.safe_load(path.read_text())
        fields = [each for each in block["parameters"] if each["dtype"] != "gui_hint"]
        marks = {each["id"]: each["options"][1] if each["dtype"] == "enum" else str(101 + at)
                 for at, each in enumerate(fields)}
        choices = [{each["id"]: option} for each in fields if each["dtype"] == "enum"
                   for option in each["options"]]
        for parameters in ({}, *(marks | choice for choice in choices or [{}])):
            yield [block["id"], parameters, block_use(platform, block["id"], parameters)]


if __name__ == "__main__":
    layouts, folder = map(Path, sys.argv[1:])
    folder.mkdir()
    write_logs(folder, layouts)
    write_pdus(folder)
    fields = ([path.name, layout_fields(path)] for path in sorted(layouts.iterdir()))
    for name, rows in (("layouts", fields), ("blocks", block_uses(Path("grc")))):
        (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
