# SPDX-License-Identifier: GPL-3.0-or-later
"""The three formats of logs: what they hold, what they outlast, and how they are added to."""

import csv
import json
import resource
import zipfile

import numpy as np
import pytest
from gnuradio import sparsechan
from gnuradio.sparsechan.logs import growing_npz
from gnuradio.sparsechan.logs.formats import log_maker
from gnuradio.sparsechan.logs.output_file import OutputFile
from log_files import logged


def estimate(offset, n_paths, **more):
    gains = np.full(n_paths, 0.1 - 1e-20j, np.complex64)
    fields = dict(offset=offset, valid=True, delays=np.arange(n_paths, dtype="f4"), gains=gains)
    return {**fields, "response": np.ones(8, np.complex64), **more}


def test_json_is_exact_and_strict(tmp_path):
    path = logged(tmp_path / "a.jsonl", [estimate(2**60 + 1, 2, gain=float("nan"), iq=1j)])
    got = json.loads(path.read_text(), parse_constant=pytest.fail)
    assert (got["offset"], got["gain"], got["iq"]) == (2**60 + 1, None, [0, 1])
    assert got["gains"] == [[0.1, -1e-20]] * 2


def test_json_starts_with_the_offset(tmp_path):
    path = logged(tmp_path / "a.jsonl", [dict(reversed(estimate(7, 2).items()))])
    assert path.read_text().startswith('{"offset":7,')


def test_text_stays_text_in_csv(tmp_path):
    labels = ["=1+1", " @SUM(A1)", "-2", 'two, "quoted"\nlines']
    rows = [estimate(0, 1, label=text, cfo=-0.5, rx_time=(7, 0.9999999999)) for text in labels]
    with logged(tmp_path / "a.csv", rows).open(newline="") as file:
        got = list(csv.DictReader(file))
    assert [row["label"] for row in got] == ["'=1+1", "' @SUM(A1)", "'-2", labels[3]]
    assert (got[0]["cfo"], got[0]["rx_time"], got[0]["delays"]) == ("-0.5", "8.000000000", "[0.0]")


def test_npz_pads_what_frames_lack(tmp_path):
    batches = (
        [estimate(0, 0)],
        [],
        [estimate(1, 1, sender="a"), estimate(2, 3)],
        [estimate(3, 2, sender="longer")],
        [estimate(4, 1, sender=5)],
    )
    got = np.load(logged(tmp_path / "a.npz", *batches))
    assert got["n_paths"].tolist() == [0, 1, 3, 2, 1]
    assert got["delays"][2:4].tolist() == [[0, 1, 2], [0, 1, 0]]
    assert got["sender"].tolist() == ["", "a", "", "longer", ""]
    assert got["response"].shape == (5, 8) and got["gains"].dtype == np.complex64


@pytest.mark.parametrize("name", ["a.npz", "a.jsonl"])
@pytest.mark.parametrize("batch_size", [1, 4])
def test_frames_of_any_ports_and_width_are_read_back_whole(tmp_path, name, batch_size):
    def frame(links, fft_len, n_paths):
        values = np.arange(1, 1 + np.prod([*links, fft_len]), dtype="c8").reshape(*links, fft_len)
        return estimate(0, n_paths, response=1j * values, gains=values[..., :n_paths], snr_db=1.5,
                        n_ports=links[-1] if links else 1, rx_time=(7, 0.25))

    sent = [frame((), 8, 2), frame((1, 2), 8, 3), frame((), 16, 0), frame((1, 3), 4, 1)]
    batches = (sent[first:first + batch_size] for first in range(0, 4, batch_size))
    path = logged(tmp_path / name, *batches)
    for got, wanted in zip(sparsechan.read_log(path), sent, strict=True):
        assert all(np.array_equal(got[key], value) for key, value in wanted.items())


def test_a_line_that_was_cut_hides_no_other(tmp_path):
    path = logged(tmp_path / "a.jsonl", [estimate(n, 1, snr_db=0) for n in range(2)])
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes()[:-9])
    logged(path, [estimate(2, 1, snr_db=0)], append=True)
    assert [frame["offset"] for frame in sparsechan.read_log(path)] == [0, 2]


def offsets_in(path):
    if path.suffix == ".npz":
        return np.load(path)["offset"].tolist()
    with path.open(newline="", encoding="utf-8-sig") as file:
        rows = csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file)
        return [int(row["offset"]) for row in rows]


def test_an_npz_file_can_be_loaded_after_every_single_write(tmp_path, monkeypatch):
    path, write_at, n_saved = tmp_path / "a.npz", growing_npz._write_at, 0

    def write_and_load(*arguments):
        write_at(*arguments)
        arrays = dict(np.load(path))
        assert all(len(array) >= n_saved for array in arrays.values())
        assert n_saved == 0 or arrays["offset"].tolist() == list(range(len(arrays["offset"])))

    log = log_maker(path)(OutputFile(path))
    log.write([])
    monkeypatch.setattr(growing_npz, "_write_at", write_and_load)
    for first in range(0, 24, 3):
        log.write([estimate(first + n, 1 + first // 10) for n in range(3)])
        n_saved += 3
        assert zipfile.ZipFile(path).testzip() is None
    size = path.stat().st_size
    log.tidy()
    assert zipfile.ZipFile(path).testzip() is None and path.stat().st_size < size / 2
    assert offsets_in(path) == list(range(24)) and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["a.npz", "a.csv", "a.jsonl"])
def test_a_full_disk_leaves_all_that_fitted_and_no_half_row(tmp_path, name):
    path, n_saved = tmp_path / name, 0
    log, limits = log_maker(path)(OutputFile(path)), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OSError, match=name):
            while True:
                log.write([estimate(n_saved + n, 2) for n in range(50)])
                n_saved += 50
        log.tidy()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    offsets = offsets_in(path)
    assert len(offsets) >= n_saved > 0 and offsets == list(range(len(offsets)))
    assert list(tmp_path.iterdir()) == [path]
    assert name == "a.npz" or path.read_bytes().endswith(b"\n")


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_appending_starts_afresh_wherever_the_file_was_cut(tmp_path, name):
    path = logged(tmp_path / name, [estimate(1, 2, label='two\n"lines"')])
    whole = path.read_bytes()
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size])
        logged(path, [estimate(77, 1)], append=True)
        assert path.read_bytes().startswith(whole[:size])
        with path.open(newline="") as file:
            *_, last = csv.DictReader(file) if name == "a.csv" else [json.loads([*file][-1])]
        assert (str(last["offset"]), str(last["delays"])) == ("77", "[0.0]"), size


@pytest.mark.parametrize("earlier, added", [
    (b"offset,valid,cfo\r\n1,True,0.5\r\n", b"2,True,0.25\r\n"),
    (b'\xef\xbb\xbf"CFO", note, offset\n0.5,mine,1', b"\n0.25,,2\n"),
])
def test_appending_follows_the_columns_of_the_file(tmp_path, earlier, added):
    (path := tmp_path / "a.csv").write_bytes(earlier)
    assert logged(path, [estimate(2, 1, cfo=0.25)], append=True).read_bytes() == earlier + added


@pytest.mark.parametrize("name, earlier, message", [
    ("a.csv", b"offset;cfo\n1;0,5\n", "between commas"),
    ("a.csv", "offset,cfo\n".encode("utf-16"), "not UTF-8"),
    ("a.json", b'[\n {"offset": 1}\n]\n', "one JSON object a line"),
    ("a.npz", b"PK", "cannot be added to"),
])
def test_a_file_of_another_kind_is_not_appended_to(tmp_path, name, earlier, message):
    (path := tmp_path / name).write_bytes(earlier)
    with pytest.raises(ValueError, match=message):
        logged(path, [estimate(2, 1)], append=True)
    assert path.read_bytes() == earlier
