# SPDX-License-Identifier: GPL-3.0-or-later
"""Each reader gives a right result or names the fault, in little time and memory."""

import io
import json
import struct
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
import yaml
from gnuradio import sparsechan
from gnuradio.sparsechan.cli.annotated import annotated_frames
from gnuradio.sparsechan.cli.tuning import Tuning
from gnuradio.sparsechan.layout import Layout
from gnuradio.sparsechan.logs import reading
from gnuradio.sparsechan.recordings import sigmf_metadata
from gnuradio.sparsechan.recordings.opening import open_recording
from gnuradio.sparsechan.recordings.pieces import all_samples
from gnuradio.sparsechan.recordings.signal import Signal
from log_files import logged
from mutations import capped, cut, overwritten, results, retyped
from recording_files import DATA, PARTS, RADIO_TAGS, SAMPLES, write_with_meta_sink
from rooms import CARRIERS, estimates_of

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "error::pytest.PytestUnraisableExceptionWarning"
)

METADATA = {
    "global": {
        "core:datatype": "cf32_le", "core:sample_rate": 1e6, "core:num_channels": 1,
        "core:offset": 0, "core:trailing_bytes": 0, "core:dataset": "a.sigmf-data",
        "core:extensions": [{"name": "antenna", "optional": True}],
    },
    "captures": [
        {"core:sample_start": 90, "core:global_index": 500, "core:header_bytes": 0,
         "core:frequency": 2e9},
        {"core:sample_start": 0, "core:datetime": "2020-01-01T00:00:00.5Z"},
    ],
    "annotations": [{"core:sample_start": 100, "core:sample_count": 80, "core:label": "a"}],
}
MEMBERS = {"a.sigmf-meta": json.dumps(METADATA).encode(), "a.sigmf-data": DATA}
LAYOUT = {
    "fft_len": 8, "cp_len": [2, 1], "occupied_carriers": [[-2, 1, 2]], "pilot_carriers": [[-1]],
    "ports": 2, "pilot_symbols": [[[1]], [[0]]], "sync_words": [[[1, -1] * 4], [[1, 1] * 4]],
    "constellation": [1, -1], "frame_len": 10, "samp_rate": 8e3, "center_freq": 12e3,
    "zero_padded": True,
}


def write_sigmf(name):
    for member, data in MEMBERS.items():
        Path(member).write_bytes(data)
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, data in MEMBERS.items():
                archive.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED)
    elif name not in MEMBERS:
        with tarfile.open(name, "w:" + name.partition(".sigmf.")[2]) as archive:
            for member, data in MEMBERS.items():
                (entry := tarfile.TarInfo(member)).size = len(data)
                archive.addfile(entry, io.BytesIO(data))


def write_sound(name):
    soundfile.write(name, PARTS.reshape(-1, 2), 48000, "PCM_16")
    if name.endswith(".wav"):
        auxi = b"auxi" + struct.pack("<I8H16xI", 36, 2024, 5, 5, 17, 12, 0, 0, 250, 7_100_000)
        data = Path(name).read_bytes()
        Path(name).write_bytes(data.replace(b"data", auxi + b"data", 1))


WRITERS = {
    **dict.fromkeys([*MEMBERS, "a.sigmf", "a.sigmf.gz", "a.sigmf.xz", "a.sigmf.zip"], write_sigmf),
    **dict.fromkeys(["a.wav", "a.rf64", "a.w64", "a.flac"], write_sound),
    "a.npy": lambda name: np.save(name, SAMPLES),
    "a.cf32": lambda name: write_with_meta_sink(RADIO_TAGS),
    "a.cf32.hdr": lambda name: write_with_meta_sink(RADIO_TAGS, detached=True),
}
WITH_CHECKSUMS = ("a.sigmf.gz", "a.sigmf.xz", "a.sigmf.zip")


def played(path):
    """All samples, with their tags made and their annotations followed."""
    recording = open_recording(path)
    try:
        signal = Signal(recording)
        pieces = [piece.items for piece in all_samples(signal)]
        list(annotated_frames(signal, Layout(sparsechan.frame_format()), Tuning()))
        return np.concatenate(pieces or [[]])
    finally:
        recording.close()


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_recording(name):
    WRITERS[name](name)
    data, whole = Path(name).read_bytes(), played(name)
    assert whole == pytest.approx(SAMPLES, abs=1e-4)
    cuts = (each for each in cut(data) if name != "a.cf32" or len(each) > 16)  # or it may be raw
    for samples in results(played, name, cuts):
        assert np.array_equal(samples, whole[: len(samples)])
    for samples in results(played, name, overwritten(data)):
        assert samples.size <= 2 * len(DATA)
        assert name not in WITH_CHECKSUMS or np.array_equal(samples, whole)


def test_sigmf_metadata_with_absurd_values():
    write_sigmf("a.sigmf-meta")
    texts = (json.dumps(each).encode() for each in retyped(METADATA))
    for samples in results(played, "a.sigmf-meta", texts):
        assert samples == pytest.approx(SAMPLES[: len(samples)], abs=1e-6)


def test_a_damaged_layout():
    text = yaml.safe_dump(LAYOUT, default_flow_style=None).encode()
    retypings = (json.dumps(each).encode() for each in retyped(LAYOUT))
    (whole,) = results(sparsechan.read_layout, "a.yml", [text])
    assert (whole.format.ports, whole.zero_padded) == (2, True)
    texts = [*cut(text), *overwritten(text), *retypings]
    for layout in results(sparsechan.read_layout, "a.yml", texts):
        values = [*layout.format.constellation, layout.samp_rate or 1, layout.center_freq or 0]
        assert np.isfinite(values).all() and 8 <= layout.format.fft_len <= 32768


def cable_log(name):
    estimates = estimates_of(np.tile(np.exp(-((CARRIERS / 27) ** 6)), (3, 1)), 35)
    keys = "valid snr_db response delays gains delay_std n_ports status".split()
    frames = [{key: getattr(each, key) for key in keys} for each in estimates]
    return logged(Path(name), [frame | {"rx_time": (1, 0.5)} for frame in frames]).read_bytes()


def responses_in(path):
    return [frame["response"].tolist() for frame in sparsechan.read_log(path)]


def assert_calibrates_or_is_refused(name, contents):
    for response in results(sparsechan.read_calibration, name, contents):
        assert np.mean(abs(response[response != 0]) ** 2) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("name", ["a.npz", "a.jsonl"])
def test_a_damaged_log(name):
    data, whole = cable_log(name), responses_in(name)
    assert len(whole) == 3
    for responses in results(responses_in, name, cut(data)):
        assert responses == whole[: len(responses)]
    for responses in results(responses_in, name, overwritten(data)):
        assert responses == whole if name == "a.npz" else len(responses) <= 3
    assert_calibrates_or_is_refused(name, [*cut(data), *overwritten(data)])


def test_a_json_log_with_absurd_values():
    first, rest = cable_log("a.jsonl").split(b"\n", 1)
    lines = (json.dumps(each).encode() + b"\n" for each in retyped(json.loads(first)))
    assert_calibrates_or_is_refused("a.jsonl", (line + rest for line in lines))


def test_an_npz_log_with_absurd_arrays():
    arrays = dict(np.load(io.BytesIO(cable_log("a.npz"))))

    def archives():
        for key, array in arrays.items():
            others = (np.full(array.shape, each) for each in (np.nan, 1e300, -1, 0, 1j, "a", None))
            for other in (*others, array[0], array[:1], array[..., None], array[..., :0], array.T):
                np.savez(file := io.BytesIO(), **{**arrays, key: other})
                yield file.getvalue()

    assert_calibrates_or_is_refused("a.npz", archives())


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_damaged_log_is_added_to_or_left_alone(name):
    def added_to(path):
        before = Path(path).read_bytes()
        frame = {"delays": np.ones(1), "gains": np.ones(1, "c8"), "response": np.ones(8, "c8")}
        return before, logged(Path(path), [frame], append=True).read_bytes()

    for before, after in results(added_to, name, overwritten(cable_log(name))):
        assert after.startswith(before) and after.endswith(b"\n") and len(after) > len(before)


def write_hole(name, size, start=b""):
    """A file of zeros that takes no room."""
    with open(name, "wb") as file:
        file.write(start)
        file.truncate(size)


def npy_header(shape):
    header = {"descr": "<c8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue()


def write_wide_npz(name):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("response.npy", npy_header((1, reading.MAX_FRAME_BYTES)))


@pytest.mark.parametrize("name, write, read, message", [
    ("a.yml", lambda name: write_hole(name, 1 << 36), sparsechan.read_layout, "at most 32 MiB"),
    ("a.sigmf-meta", lambda name: write_hole(name, 1 << 36), open_recording, "at most 256 MiB"),
    ("a.jsonl", lambda name: write_hole(name, 1 << 36), responses_in, "line 1 than the 128 MiB"),
    ("a.npz", write_wide_npz, responses_in, "a row than the 128 MiB"),
    ("a.wav", lambda name: soundfile.write(name, np.zeros((1, 65)), 8000), open_recording, "64"),
    ("a.npy", lambda name: np.save(name, np.zeros((65, 65))), open_recording, "up to 64 channels"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_is_past_a_limit_is_refused_under_the_cap(name, write, read, message):
    write(name)
    with pytest.raises(ValueError, match=message), capped(2 * sigmf_metadata.MAX_BYTES >> 20):
        read(name)
    Path(name).unlink()


@pytest.mark.parametrize("name, start", [("a.cf32", b""), ("a.npy", npy_header((1 << 33,)))],
                         ids=["raw", "npy"])
def test_a_recording_far_larger_than_the_cap_is_read(name, start):
    write_hole(name, len(start) + (8 << 33), start)
    with capped():
        samples = open_recording(name).samples
        assert samples.length == 1 << 33 and len(samples.read(samples.length - 5, 99)) == 5
    Path(name).unlink()
