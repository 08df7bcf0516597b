# SPDX-License-Identifier: GPL-3.0-or-later
"""Programs, flowgraphs and files of release 0.1.0 work today, and today's files serve its users."""

import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pmt
import pytest
import release_outputs as made
from command import frames, run
from example_runs import compiled
from gnuradio import sparsechan
from log_files import logged
from rooms import USED, errors, steering

ROOT = Path(__file__).parents[2]
RELEASE = ROOT / "tests" / "release-0.1.0"
OLD = RELEASE / "outputs"
PROGRAMS = re.findall(r"(?ms)^```python\n(.*?)^```", (RELEASE / "programs.md").read_text())
LOGS = [f"{name}.{ending}" for name, endings in made.LOGS.items() for ending in endings.split()]
# These tell how the fit went, and not what was sent.
OF_THE_FIT = {"iterations", "converged", "n_paths", "delays", "gains", "diffuse_power", "sfo_ppm"}
# Two estimators of one frame agree to well within these. Other fields agree exactly.
TOLERANCES = {
    "cfo": dict(abs=2e-3), "cfo_hz": dict(abs=600), "snr_db": dict(abs=1.5),
    "noise_var": dict(rel=0.4), "cfo_std": dict(rel=0.5),
    "offset": dict(abs=4), "sample_offset": dict(abs=4), "rx_time": dict(abs=1e-6),
}


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def csv_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def pdu_in(path):
    return pmt.deserialize_str(path.read_bytes())


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    made.write_logs(folder, RELEASE / "layouts")
    made.write_pdus(folder)
    return folder


@pytest.fixture(scope="module")
def run_flowgraph(tmp_path_factory):
    with compiled(RELEASE / "flowgraphs", tmp_path_factory.mktemp("flowgraphs")) as run_one:
        yield run_one


def test_the_module_the_command_and_the_changelog_name_one_version():
    newest = re.search(r"^## ([\d.]+)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1]
    assert sparsechan.__version__ == newest and run("--version")[0] == f"gr_sparsechan {newest}\n"


@pytest.mark.parametrize("number", range(len(PROGRAMS)))
def test_a_program_of_the_manual_runs(number):
    subprocess.run([sys.executable, "-c", PROGRAMS[number]], check=True, timeout=120)


@pytest.mark.parametrize(
    "name", ["pilot_tags", "stock_comparison", "coded_link", "file_replay", "wifi_live"]
)
def test_a_flowgraph_runs(run_flowgraph, name):
    run_flowgraph(name)


def test_each_parameter_of_each_block_reaches_the_same_argument(platform):
    for kind, parameters, old in json_lines(OLD / "blocks.jsonl"):
        use = made.block_use(platform, kind, parameters)
        assert {key: use.get(key, "is missing") for key in old} == old, (kind, parameters)


def test_a_layout_means_the_same():
    for name, old in json_lines(OLD / "layouts.jsonl"):
        assert made.layout_fields(RELEASE / "layouts" / name) == old


def assert_alike(old, new):
    """Of two dicts of one frame. Only the number of paths may differ in a shape."""
    assert set(old) <= set(new)
    for key, value in old.items():
        assert type(new[key]) is type(value), key
        before, now = np.asarray(value), np.asarray(new[key])
        first_axis = int(key in ("delays", "gains"))
        assert (now.ndim, now.shape[first_axis:]) == (before.ndim, before.shape[first_axis:]), key
        assert now.dtype == before.dtype, key
        if key == "response":
            # A window that starts later takes as much from each delay, and has its own phase.
            before, now = (each @ [1, 1j] if each.ndim > 1 else each for each in (before, now))
            now = now * steering(int(new["offset"]) - int(old["offset"]))
            now *= np.exp(1j * np.angle(np.vdot(now[USED], before[USED])))
            assert np.linalg.norm((now - before)[USED]) < 0.03 * np.linalg.norm(before[USED])
        elif key in TOLERANCES:
            assert now == pytest.approx(before, **TOLERANCES[key]), key
        elif key not in OF_THE_FIT:
            assert now.tolist() == before.tolist(), key


def rows_of(path):
    """As the manual tells a user to read each format."""
    if path.suffix == ".npz":
        with np.load(path) as log:
            return [dict(zip(log, row)) for row in zip(*log.values())]
    if path.suffix == ".jsonl":
        return json_lines(path)
    return [
        {key: json.loads(text) if key != "sender" and re.match(r"[-[\d]", text) else text
         for key, text in row.items()}
        for row in csv_rows(path)
    ]


@pytest.mark.parametrize("name", LOGS)
def test_todays_log_has_every_key_with_its_type_shape_and_meaning(new, name):
    old_rows = rows_of(OLD / name)
    assert len(old_rows) >= 2
    for old, row in zip(old_rows, rows_of(new / name), strict=True):
        assert_alike(old, row)
        assert not name.endswith(".csv") or list(row)[: len(old)] == list(old)


@pytest.mark.parametrize("name", ["estimator", "equalizer", "ofdm_rx", "wifi_rx", "wifi_frame"])
def test_todays_pdu_has_every_key_with_its_type_shape_and_meaning(new, name):
    def type_marks(pdu):
        items = pmt.dict_items(pmt.car(pdu))
        pairs = (pmt.nth(at, items) for at in range(pmt.length(items)))
        return {str(pmt.car(pair)): pmt.serialize_str(pmt.cdr(pair))[0] for pair in pairs}

    old, now = (pdu_in(folder / f"{name}.pdu") for folder in (OLD, new))
    vector_key = "bytes" if name == "wifi_frame" else "response"
    assert set(sparsechan.to_dict(old, vector_key)) == {*type_marks(old), vector_key}
    assert type_marks(old).items() <= type_marks(now).items()
    assert_alike(sparsechan.to_dict(old, vector_key), sparsechan.to_dict(now, vector_key))


@pytest.mark.parametrize("name", [name for name in LOGS if not name.endswith(".csv")])
def test_an_old_log_opens_whole(name):
    for frame, row in zip(sparsechan.read_log(OLD / name), rows_of(OLD / name), strict=True):
        assert set(frame) == set(row) - {"n_paths"}
        for key, value in frame.items():
            stored = np.asarray(row[key])
            if key in ("gains", "response") and name.endswith(".jsonl"):
                stored = (stored @ [1, 1j]).astype(np.complex64)
            count = row.get("n_paths") if key in ("delays", "gains") else None
            assert np.array_equal(value, stored[:count] if stored.ndim else stored), key


@pytest.mark.parametrize("name", ["cable.csv", "cable.jsonl"])
def test_an_old_log_is_added_to(name):
    path, old = Path(shutil.copy(OLD / name, name)), rows_of(OLD / name)
    logged(path, [sparsechan.to_dict(pdu_in(OLD / "wifi_rx.pdu"))], append=True)
    *kept, added = rows_of(path)
    assert kept == old and (added["sender"], added["length"]) == (old[0]["sender"], 60)


@pytest.mark.parametrize("name", ["cable.npz", "cable.jsonl"])
def test_an_old_log_calibrates_a_receiver_and_its_tracker(name):
    assert errors(sparsechan.read_calibration(OLD / name), made.RADIOS[None]) < 1e-4
    made.write_sigmf("cable", made.cable_samples(4))
    for more in ((), ("--track",)):
        found = frames("cable", "--waveform", "wifi", "--calibration", OLD / name, *more)
        assert [len(frame["delays"]) for frame in found] == [1] * 4


def test_an_old_log_is_tracked():
    times = np.arange(48) / made.ROOM_FRAME_RATE
    last = sparsechan.track(sparsechan.read_log(OLD / "room.npz"), times)[-1]
    assert np.diff(last["delays"]) == pytest.approx([made.ECHO_DELAY], abs=0.05)
    assert last["doppler_hz"] == pytest.approx([0, made.ECHO_HZ], abs=0.5)
