# SPDX-License-Identifier: GPL-3.0-or-later
"""Compiles each example with grcc and runs it under Xvfb, until it shows what it should."""

import os
import re
import subprocess
import sys
from pathlib import Path

import cell_transmitter as cell
import numpy as np
import pytest
import wifi_transmitter as wifi
import yaml
from gnuradio.sparsechan import simulation
from scipy.signal import resample

EXAMPLES = Path(__file__).parents[2] / "apps" / "examples"
LIVE = ("wifi_live", "packets_live", "lte_dab_live")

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


def live_example(name):
    """The flowgraph, and its radio."""
    flowgraph = yaml.safe_load((EXAMPLES / f"{name}.grc").read_text())
    return flowgraph, next(block for block in flowgraph["blocks"] if "soapy" in block["id"])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    read_end, write_end = os.pipe()
    xvfb = subprocess.Popen(
        ["env", "-u", "LD_PRELOAD", "Xvfb", "-displayfd", str(write_end), "-nolisten", "tcp"],
        pass_fds=[write_end],
    )
    os.close(write_end)
    with open(read_end) as pipe:
        display = f":{int(pipe.readline())}"
    environment = {**os.environ, "DISPLAY": display, "XDG_CONFIG_HOME": str(folder)}

    def run(*command):
        options = dict(cwd=folder, env=environment, text=True, timeout=180)
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
        assert done.returncode == 0 and "Traceback" not in done.stdout, done.stdout

    try:
        for name in LIVE:
            flowgraph, radio = live_example(name)
            radio.update(id="blocks_file_source", parameters={"file": f"{name}.cf32"})
            (folder / f"{name}.grc").write_text(yaml.safe_dump(flowgraph))
        run("grcc", "-o", folder, *EXAMPLES.glob("*.grc"), *(f"{name}.grc" for name in LIVE))

        rng = np.random.default_rng(0)
        air = wifi.samples(wifi.legacy_cells(wifi.mac_frame(100, rng), 24), gap=400)
        air += 0.01 * air.std() * simulation.noise(rng, len(air))
        air.astype("<c8").tofile(folder / "wifi_live.cf32")
        run(sys.executable, "record_packets.py")
        wide = resample(np.fromfile(folder / "packets.cf32", "<c8", 10_000), 48_000)
        (wide * 1j ** np.arange(len(wide))).astype("<c8").tofile(folder / "packets_live.cf32")
        air = cell.through(cell.lte_cell(rng, 77, range(4)), 1.92e6, ((0, 0), (2.1, -8)), rng)
        cell.record(air, 1.92e6, rng, 25, samp_rate=2.048e6)[0].tofile(folder / "lte_dab_live.cf32")
        yield run
    finally:
        xvfb.terminate()
        xvfb.wait()


def test_no_example_is_left_out():
    assert {path.stem for path in EXAMPLES.glob("*.grc")} == {*WORKS, "record_packets"}


@pytest.mark.parametrize("name", LIVE)
def test_the_set_up_has_installed_the_radios_driver(name):
    driver = re.fullmatch(r"soapy_(\w+)_source", live_example(name)[1]["id"])[1]
    check = ["env", "-u", "LD_PRELOAD", "SoapySDRUtil", f"--check={driver}"]
    assert "PRESENT" in subprocess.check_output(check, text=True)


@pytest.mark.parametrize("channel, megahertz", [(1, 2412), (13, 2472), (14, 2484), (36, 5180)])
def test_the_wifi_channels_frequency(channel, megahertz):
    formula = live_example("wifi_live")[1]["parameters"]["center_freq"]
    assert eval(formula, {"wifi_channel": channel}) == megahertz * 1e6


@pytest.mark.parametrize("name", WORKS)
def test_example_runs(run, name):
    run(sys.executable, "-c", DRIVER, name, WORKS[name])
