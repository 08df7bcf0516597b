# SPDX-License-Identifier: GPL-3.0-or-later
"""Compiles example flowgraphs with grcc, and runs them under Xvfb."""

import contextlib
import os
import subprocess
import sys

import numpy as np
import wifi_transmitter as wifi
import yaml
from gnuradio.sparsechan import simulation

# What must come true of the running flowgraph, `top`.
WORKS = {
    "pilot_tags": "echo_lag(top) and abs(echo_lag(top) - 6.4 / 200e3) < 1e-6",
    "stock_comparison": "100 < top.loss.arrived[0].sum() < top.loss.arrived[1].sum()",
    "coded_link": "echo_lag(top) and 0 <= bit_errors(top) < 0.02",
    "file_replay": "echo_lag(top) and open('estimates.csv').read().count(',ok,') > 10",
    "wifi_live": "'from: ' in top.display.qwidget().caption.text()",
    "walker_doppler": "(view := top.display.qwidget()).maps and len(view.heads.getData()[0]) > 3",
    "packets_live": "echo_lag(top)",
    "lte_dab_live": "echo_lag(top) and abs(echo_lag(top) - 2.1e-6) < 1e-7",
    "antenna_array": "echo_lag(top) and has_angles(top, [-50, 20])",
}

DRIVER = """
import gc, importlib, sys, time
import numpy as np
from PyQt5 import Qt
from gnuradio import blocks, sparsechan

def echo_lag(top):
    delays, levels = top.display.qwidget().heads.getData()
    return len(delays) > 1 and np.ptp(delays[np.argsort(levels)[-2:]])

def has_angles(top, wanted):
    found = sparsechan.to_dict(estimates.get_message(0))
    strongest = abs(found["gains"][0, 0]).argsort()[-2:]
    return np.allclose(found["angles"][strongest], wanted, atol=1)

def bit_errors(top):
    return np.mean(errors.data()) if errors.nitems_read(0) > 50_000 else -1

name, condition = sys.argv[1:]
application = Qt.QApplication([])
top = getattr(importlib.import_module(name), name)()
if hasattr(top, "errors"):
    errors = blocks.vector_sink_b()
    top.connect(top.errors, errors)
if name == "antenna_array":
    top.set_echo_angle(-50)
    estimates = blocks.message_debug()
    top.msg_connect(top.receiver, "estimate", estimates, "store")
top.start()
top.show()
deadline = time.monotonic() + 60
while not (works := eval(condition)) and time.monotonic() < deadline:
    application.processEvents()
    time.sleep(0.05)
application.processEvents()
if hasattr(top, "display"):
    assert top.top_scroll.horizontalScrollBar().maximum() == 0, "the window hides some plots"
top.close()
# Qt needs the widgets to go before their application, which Python does not see to at exit.
del top
gc.collect()
sys.exit(not works)
"""


def live_example(path):
    """The flowgraph, and its radio."""
    flowgraph = yaml.safe_load(path.read_text())
    return flowgraph, next(block for block in flowgraph["blocks"] if "soapy" in block["id"])


@contextlib.contextmanager
def _display():
    read_end, write_end = os.pipe()
    xvfb = subprocess.Popen(
        ["env", "-u", "LD_PRELOAD", "Xvfb", "-displayfd", str(write_end), "-nolisten", "tcp"],
        pass_fds=[write_end],
    )
    os.close(write_end)
    try:
        with open(read_end) as pipe:
            yield f":{int(pipe.readline())}"
    finally:
        xvfb.terminate()
        xvfb.wait()


@contextlib.contextmanager
def compiled(examples, folder):
    """Gives a function that runs one by its name. In place of a radio, it reads NAME.cf32."""
    with _display() as display:
        environment = {**os.environ, "DISPLAY": display, "XDG_CONFIG_HOME": str(folder)}

        def run(*command):
            done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                  cwd=folder, env=environment, text=True, timeout=180)
            assert done.returncode == 0 and "Traceback" not in done.stdout, done.stdout

        live = list(examples.glob("*_live.grc"))
        for path in live:
            flowgraph, radio = live_example(path)
            radio.update(id="blocks_file_source", parameters={"file": f"{path.stem}.cf32"})
            (folder / path.name).write_text(yaml.safe_dump(flowgraph))
        run("grcc", "-o", folder, *examples.glob("*.grc"), *(path.name for path in live))

        rng = np.random.default_rng(0)
        air = wifi.samples(wifi.legacy_cells(wifi.mac_frame(100, rng), 24), gap=400)
        air += 0.01 * air.std() * simulation.noise(rng, len(air))
        air.astype("<c8").tofile(folder / "wifi_live.cf32")
        run(sys.executable, "record_packets.py")
        yield lambda name: run(sys.executable, "-c", DRIVER, name, WORKS[name])
