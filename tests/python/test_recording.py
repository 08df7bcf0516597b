# SPDX-License-Identifier: GPL-3.0-or-later
"""SigMF and raw recordings."""

import io
import json
import tarfile
import zipfile

import numpy as np
import pytest
from gnuradio.sparsechan.recordings.datatype import Datatype
from gnuradio.sparsechan.recordings.opening import open_recording
from gnuradio.sparsechan.recordings.samples import RawFile
from gnuradio.sparsechan.recordings.signal import Signal
from recording_files import DATA, PARTS, SAMPLES, contents


def metadata(head=(), **sections):
    head = {"core:datatype": "cf32_le", "core:sample_rate": 1e6, **dict(head)}
    return json.dumps({"global": head, **sections})


@pytest.fixture
def sigmf(tmp_path):
    def write(meta=metadata(), data=DATA):
        (tmp_path / "a.b.sigmf-meta").write_bytes(meta.encode())
        (tmp_path / "a.b.sigmf-data").write_bytes(data)
        return str(tmp_path / "a.b")

    return write


@pytest.mark.parametrize("order", ["le", "be"])
@pytest.mark.parametrize("kind", ["f32", "f64", "i8", "i16", "i32", "u8", "u16", "u32"])
def test_every_datatype_has_the_same_scale(sigmf, kind, order):
    bits = int(kind[1:])
    parts = {"f": PARTS, "i": PARTS * 2.0 ** (bits - 1), "u": (PARTS + 1) * 2.0 ** (bits - 1)}
    dtype = f"{'<' if order == 'le' else '>'}{kind[0]}{bits // 8}"
    data = parts[kind[0]].astype(dtype).tobytes() + b"\1"  # and a sample that is cut
    recording = open_recording(sigmf(metadata({"core:datatype": f"c{kind}_{order}"}), data))
    assert contents(recording) == pytest.approx(SAMPLES, abs=max(1e-6, 3 * 2.0**-bits))


@pytest.mark.parametrize(
    "ending", ["", ".", ".sigmf-meta", ".sigmf-data", ".sigmf", ".sigmf.gz", ".sigmf.zip"]
)
def test_sigmf_by_any_of_its_names(sigmf, ending):
    base = sigmf()
    for name, mode in ((".sigmf", "w"), (".sigmf.gz", "w:gz")):
        with tarfile.open(base + name, mode) as archive:
            archive.add(f"{base}.sigmf-data", "a/a.sigmf-data")
            archive.add(f"{base}.sigmf-meta", "a/a.sigmf-meta")
            archive.add(f"{base}.sigmf-data", "a/._a.sigmf-meta")
    with zipfile.ZipFile(f"{base}.sigmf.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for end in (".sigmf-data", ".sigmf-meta"):
            archive.write(base + end, f"a/a{end}")
    recording = open_recording(base + ending)
    assert recording.samp_rate == 1e6
    assert Signal(recording).read(190, 50) == pytest.approx(SAMPLES[190:])


def test_captures_have_their_own_headers_and_times(sigmf):
    captures = [
        {
            "core:sample_start": 1100,
            "core:header_bytes": 5,
            "core:datetime": "1970-01-02T00:00:00Z",
        },
        {
            "core:sample_start": 1000,
            "core:header_bytes": 3,
            "core:datetime": "1970-01-01T01:00:07.999999001+01:00",
        },
    ]
    annotations = [{"core:sample_start": 1050}, {"core:sample_start": 1010, "core:label": "\ud800"}]
    head = {"core:trailing_bytes": 16, "core:offset": 1000}
    data = b"abc" + DATA[:800] + b"defgh" + DATA[800:] + bytes(16)
    recording = open_recording(
        sigmf(metadata(head, captures=captures, annotations=annotations), data)
    )
    assert contents(recording) == pytest.approx(SAMPLES)
    assert recording.annotations == [(10, None, "?"), (50, None, None)]
    assert recording.time_at(1) == (8, pytest.approx(1e-9, abs=1e-13))
    assert recording.time_at(110) == (86400, pytest.approx(1e-5))


def test_overlapping_frames_never_step_back_in_the_file():
    class Compressed(io.BytesIO):
        reached = 0

        def read(self, count):
            assert self.tell() >= self.reached
            self.reached = self.tell() + count
            return super().read(count)

    samples = RawFile(Compressed(DATA), Datatype("cf32"), len(DATA))
    for start, count in [(0, 50), (0, 20), (10, 20), (40, 60), (150, 99), (160, 99), (300, 5)]:
        assert samples.read(start, count)[:, 0] == pytest.approx(SAMPLES[start:start + count])


def test_metadata_as_people_save_it(sigmf):
    text = metadata({"core:sample_rate": "20e6", "core:sample_rte": 1, "antenna:gain": 3,
                     "core:extensions": [{"name": "antenna", "optional": "true"}]})
    recording = open_recording(sigmf("\ufeff" + text.upper().replace(", ", ",\r\n")))
    assert recording.samp_rate == 20e6
    assert recording.warnings == [
        "unknown key 'core:sample_rte' (is it core:sample_rate?) in global"
    ]
    assert contents(recording) == pytest.approx(SAMPLES)


def test_lost_samples_and_retunes_break_the_recording_and_its_clock_runs_on(sigmf):
    captures = [
        {"core:sample_start": 0, "core:global_index": 7000, "core:frequency": 1e9,
         "core:datetime": "2016-12-31T23:59:60.5Z"},
        {"core:sample_start": 20, "core:global_index": 7020},
        {"core:sample_start": 50, "core:global_index": 8050},
        {"core:sample_start": 70},
        {"core:sample_start": 90, "core:frequency": 2e9},
        {"core:sample_start": 150, "core:global_index": 0},
    ]
    recording = open_recording(sigmf(metadata(captures=captures)))
    assert [(each.start, each.frequency) for each in recording.stretches] == [
        (0, 1e9), (50, 1e9), (90, 2e9), (150, 2e9)
    ]
    for sample, microseconds in {0: 0, 30: 30, 60: 1060, 100: 1100}.items():
        fraction = pytest.approx(0.5 + microseconds / 1e6, abs=1e-12)
        assert recording.time_at(sample) == (1483228800, fraction)
        assert recording.elapsed(sample) == pytest.approx(microseconds / 1e6)
    assert recording.time_at(160) is None  # the counter began anew


def test_an_absurd_count_of_lost_samples_leaves_the_time_unknown(sigmf):
    captures = [{"core:datetime": "2020-01-01T00:00:00Z"},
                {"core:sample_start": 20, "core:global_index": 2**63 - 1}]
    recording = open_recording(sigmf(metadata({"core:sample_rate": 0.1}, captures=captures)))
    assert (recording.time_at(10), recording.time_at(30)) == ((1577836900, 0), None)


def test_two_real_channels_are_i_and_q_and_others_are_chosen(sigmf):
    pair = open_recording(sigmf(metadata({"core:datatype": "rf32_le", "core:num_channels": 2})))
    assert contents(pair) == pytest.approx(SAMPLES)
    assert contents(pair, swap_iq=True) == pytest.approx(1j * SAMPLES.conj())
    assert contents(pair, channel=1) == pytest.approx(SAMPLES.imag)
    array = open_recording(sigmf(metadata({"core:num_channels": 4})))
    assert contents(array, channel=2) == pytest.approx(SAMPLES[2::4])
    assert contents(array) == pytest.approx(SAMPLES.reshape(-1, 4))
    assert contents(array, channel=[3, 0]) == pytest.approx(SAMPLES.reshape(-1, 4)[:, [3, 0]])
    with pytest.raises(ValueError, match="20 channels are more than the 16 antennas"):
        Signal(open_recording(sigmf(metadata({"core:num_channels": 20}))))
    with pytest.raises(ValueError, match="twice"):
        Signal(array, [1, 1])
    with pytest.raises(ValueError, match="from 0 to 3"):
        Signal(array, 4)


def test_a_file_that_ends_before_its_later_headers_keeps_every_sample(sigmf):
    captures = [{"core:sample_start": at, "core:header_bytes": 16} for at in (0, 500, 900)]
    recording = open_recording(sigmf(metadata(captures=captures), bytes(16) + DATA))
    assert contents(recording) == pytest.approx(SAMPLES)


def test_a_zip_archive_that_is_damaged_inside_says_so(tmp_path):
    path = tmp_path / "a.sigmf.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.sigmf-meta", metadata())
        archive.writestr("a.sigmf-data", DATA * 10 + b"the last")
    path.write_bytes(path.read_bytes().replace(b"the last", b"12345678"))
    with pytest.raises(ValueError, match="damaged"):
        contents(open_recording(path))


def test_the_full_scale_of_a_bladerf_is_2048(tmp_path):
    np.round(PARTS * 2048).astype("<i2").tofile(tmp_path / "a.sc16q11")
    assert contents(open_recording(tmp_path / "a.sc16q11")) == pytest.approx(SAMPLES, abs=1e-3)


def test_a_raw_format_is_never_guessed(tmp_path):
    for name in ("a.CFILE", "a.bin", "a.sigmf-data", "a.wav", "a.sigmf"):
        (tmp_path / name).write_bytes(DATA)
    assert contents(open_recording(str(tmp_path / "a.CFILE"))) == pytest.approx(SAMPLES)
    assert contents(open_recording(str(tmp_path / "a.bin"), "cf32")) == pytest.approx(SAMPLES)
    for name, message in {
        "a.bin": "--format",
        "a.sigmf-data": "sigmf-meta file is missing",
        "a.wav": "cannot be read as a WAV",
        "a.sigmf": "not a SigMF archive",
    }.items():
        with pytest.raises(ValueError, match=f"{name}: .*{message}"):
            open_recording(str(tmp_path / name))


@pytest.mark.parametrize(
    "meta, message",
    [
        ("{", "not valid JSON"),
        pytest.param("[" * 10**5, "not valid JSON", id="deep"),
        ("[]", "not SigMF"),
        ('{"global": {"core:data_type": "ci8"}}', "core:datatype is missing.*'core:data_type'"),
        ('{"global": {"core:datatype": "ci8", "Core:Datatype": "cu8"}}', "twice"),
        (metadata({"core:extensions": [{"name": "packed", "optional": False}]}), "'packed'"),
        (metadata({"core:metadata_only": True, "core:dataset": "b"}), "core:metadata_only"),
        (metadata({"core:datatype": "cf16_le"}), "not a sample format"),
        (metadata({"core:sample_rate": -1}), "core:sample_rate in global"),
        (metadata({"core:num_channels": 0}), "core:num_channels"),
        (metadata({"core:dataset": "../other"}), "same folder"),
        (metadata({"core:dataset": "other.bin"}), "other.bin, is missing"),
        pytest.param(metadata({"core:dataset": "a" * 5000}), "is missing", id="long name"),
        (metadata(annotations=[3]), "list of objects"),
        (metadata(annotations=[{"core:sample_start": -4}]), r"annotations\[0\]: -4 is negative"),
        (metadata(annotations=[{"core:sample_start": float("nan")}]), "not a whole number"),
        (metadata(captures=[{"core:datetime": "01/02/2024"}]), "core:datetime"),
    ],
)
def test_a_fault_in_the_metadata_is_named(sigmf, meta, message):
    with pytest.raises(ValueError, match=message):
        open_recording(sigmf(meta))
