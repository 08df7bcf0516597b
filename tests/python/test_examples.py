# SPDX-License-Identifier: GPL-3.0-or-later
"""Compiles each example with grcc and runs it under Xvfb, until it shows what it should."""

import re
import subprocess
from pathlib import Path

import cell_transmitter as cell
import numpy as np
import pytest
from example_runs import WORKS, compiled, live_example
from scipy.signal import resample

EXAMPLES = Path(__file__).parents[2] / "apps" / "examples"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("examples"), np.random.default_rng(0)
    with compiled(EXAMPLES, folder) as run:
        wide = resample(np.fromfile(folder / "packets.cf32", "<c8", 10_000), 48_000)
        (wide * 1j ** np.arange(len(wide))).astype("<c8").tofile(folder / "packets_live.cf32")
        air = cell.through(cell.lte_cell(rng, 77, range(4)), 1.92e6, ((0, 0), (2.1, -8)), rng)
        cell.record(air, 1.92e6, rng, 25, samp_rate=2.048e6)[0].tofile(folder / "lte_dab_live.cf32")
        yield run


def test_no_example_is_left_out():
    assert {path.stem for path in EXAMPLES.glob("*.grc")} == {*WORKS, "record_packets"}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*_live.grc")), ids=lambda path: path.stem)
def test_the_set_up_has_installed_the_radios_driver(path):
    driver = re.fullmatch(r"soapy_(\w+)_source", live_example(path)[1]["id"])[1]
    check = ["env", "-u", "LD_PRELOAD", "SoapySDRUtil", f"--check={driver}"]
    assert "PRESENT" in subprocess.check_output(check, text=True)


@pytest.mark.parametrize("channel, megahertz", [(1, 2412), (13, 2472), (14, 2484), (36, 5180)])
def test_the_wifi_channels_frequency(channel, megahertz):
    formula = live_example(EXAMPLES / "wifi_live.grc")[1]["parameters"]["center_freq"]
    assert eval(formula, {"wifi_channel": channel}) == megahertz * 1e6


@pytest.mark.parametrize("name", WORKS)
def test_example_runs(run, name):
    run(name)
