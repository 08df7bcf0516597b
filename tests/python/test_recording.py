# SPDX-License-Identifier: GPL-3.0-or-later
import io
import json
import tarfile

import numpy as np
import pytest
import soundfile
from gnuradio.sparsechan.recordings.recording import open_recording
from gnuradio.sparsechan.recordings.samples import Datatype, RawFile

PARTS = np.random.default_rng(0).uniform(-0.9, 0.9, 400)
SAMPLES = PARTS.view(complex)
DATA = SAMPLES.astype("<c8").tobytes()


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


def contents(recording):
    return np.concatenate(list(recording.samples.chunks()))


@pytest.mark.parametrize("order", ["le", "be"])
@pytest.mark.parametrize("kind", ["f32", "f64", "i8", "i16", "i32", "u8", "u16", "u32"])
def test_every_datatype_has_the_same_scale(sigmf, kind, order):
    bits = int(kind[1:])
    parts = {"f": PARTS, "i": PARTS * 2.0 ** (bits - 1), "u": (PARTS + 1) * 2.0 ** (bits - 1)}
    dtype = f"{'<' if order == 'le' else '>'}{kind[0]}{bits // 8}"
    data = parts[kind[0]].astype(dtype).tobytes() + b"\1"  # and a sample that is cut
    recording = open_recording(sigmf(metadata({"core:datatype": f"c{kind}_{order}"}), data))
    assert contents(recording) == pytest.approx(SAMPLES, abs=max(1e-6, 3 * 2.0**-bits))


@pytest.mark.parametrize("ending", ["", ".", ".sigmf-meta", ".sigmf-data", ".sigmf", ".sigmf.gz"])
def test_sigmf_by_any_of_its_names(sigmf, ending):
    base = sigmf()
    for name, mode in ((".sigmf", "w"), (".sigmf.gz", "w:gz")):
        with tarfile.open(base + name, mode) as archive:
            archive.add(f"{base}.sigmf-data", "a/a.sigmf-data")
            archive.add(f"{base}.sigmf-meta", "a/a.sigmf-meta")
            archive.add(f"{base}.sigmf-data", "a/._a.sigmf-meta")
    recording = open_recording(base + ending)
    assert recording.samp_rate == 1e6
    assert recording.samples.read(190, 50) == pytest.approx(SAMPLES[190:])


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

    samples = RawFile(Compressed(DATA), Datatype("cf32"))
    for start, count in [(0, 50), (0, 20), (10, 20), (40, 60), (150, 99), (160, 99), (300, 5)]:
        assert samples.read(start, count) == pytest.approx(SAMPLES[start:start + count])


def test_metadata_as_people_save_it(sigmf):
    text = metadata({"core:sample_rate": "20e6", "core:sample_rte": 1, "antenna:gain": 3})
    recording = open_recording(sigmf("\ufeff" + text.upper().replace(", ", ",\r\n")))
    assert recording.samp_rate == 20e6
    assert recording.warnings == [
        "unknown key 'core:sample_rte' (is it core:sample_rate?) in global"
    ]
    assert contents(recording) == pytest.approx(SAMPLES)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_wav(tmp_path, subtype):
    soundfile.write(tmp_path / "a.WAV", PARTS.reshape(-1, 2), 48000, subtype)
    recording = open_recording(str(tmp_path / "a.WAV"))
    assert recording.samp_rate == 48000
    assert contents(recording) == pytest.approx(SAMPLES, abs=1e-4)


def test_a_raw_format_is_never_guessed(tmp_path):
    for name in ("a.CFILE", "a.bin", "a.sigmf-data", "a.wav", "a.sigmf"):
        (tmp_path / name).write_bytes(DATA)
    soundfile.write(tmp_path / "mono.wav", PARTS, 48000)
    assert contents(open_recording(str(tmp_path / "a.CFILE"))) == pytest.approx(SAMPLES)
    assert contents(open_recording(str(tmp_path / "a.bin"), "cf32")) == pytest.approx(SAMPLES)
    for name, message in {
        "a.bin": "--format",
        "a.sigmf-data": "sigmf-meta file is missing",
        "a.wav": "cannot be read as a WAV",
        "mono.wav": "1 channel",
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
        (metadata({"core:datatype": "ri16_le"}), "are real"),
        (metadata({"core:datatype": "cf16_le"}), "not a sample format"),
        (metadata({"core:sample_rate": -1}), "core:sample_rate in global"),
        (metadata({"core:num_channels": 2}), "core:num_channels"),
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


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_wav_header_with_an_absurd_size_raises_nothing_inside_the_library(tmp_path):
    path = tmp_path / "a.wav"
    soundfile.write(path, PARTS.reshape(-1, 2), 48000, "FLOAT", format="RF64")
    data = bytearray(path.read_bytes())
    data[35] = 0xF0  # the top byte of the data's size
    path.write_bytes(data)
    assert contents(open_recording(str(path))) == pytest.approx(SAMPLES)
