# SPDX-License-Identifier: GPL-3.0-or-later
"""Files as SDR programs, NumPy and GNU Radio write them, and the block that plays them."""

import gc
import gzip
import os
import struct
from datetime import datetime
from pathlib import Path

import numpy as np
import pmt
import pytest
import soundfile
from gnuradio import blocks, gr, sparsechan
from gnuradio.sparsechan.recordings.opening import open_recording
from gnuradio.sparsechan.recordings.signal import Signal
from recording_files import DATA, NOON, PARTS, RADIO_TAGS, SAMPLES, contents, write_with_meta_sink

PCM = np.round(PARTS * 2**15).astype("<i2").tobytes()


def chunk(name, data, size=None):
    return name + struct.pack("<I", len(data) if size is None else size) + data


def wav_header(size, before=b""):
    fmt = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 2, 10**6, 4 * 10**6, 4, 16))
    return chunk(b"RIFF", b"WAVE" + fmt + before + chunk(b"data", b"", size), size)


@pytest.mark.parametrize("kind", ["WAV", "WAVEX", "RF64", "W64"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT"])
def test_wav_whether_its_recorder_closed_it_or_not(kind, subtype):
    with soundfile.SoundFile("a.WAV", "w", 48000, 2, subtype, format=kind) as file:
        file.write(PARTS.reshape(-1, 2))
        file.flush()
        Path("crashed.bin").write_bytes(Path("a.WAV").read_bytes())
    for name in ("a.WAV", "crashed.bin"):
        recording = open_recording(name)
        assert recording.samp_rate == 48000
        assert contents(recording) == pytest.approx(SAMPLES, abs=0.012)
    assert open_recording("a.WAV").warnings == []


@pytest.mark.parametrize("size", [0, 400, 10**6, 2**32 - 1])
def test_a_wav_with_a_wrong_size_is_read_to_its_end(size):
    Path("a.wav").write_bytes(wav_header(size) + PCM)
    recording = open_recording("a.wav")
    assert contents(recording) == pytest.approx(SAMPLES, abs=1e-4)
    assert "it holds 800" in recording.warnings[0]


@pytest.mark.parametrize("wraps", [0, 1, 2])
@pytest.mark.parametrize("after", [b"", chunk(b"LIST", b"INFO odd")])
def test_a_wav_size_may_wrap_and_chunks_may_follow(wraps, after):
    with open("a.wav", "wb") as file:
        file.write(wav_header(len(PCM)))
        file.seek(wraps << 32, os.SEEK_CUR)  # a hole, which takes no room
        file.write(PCM + after)
    recording = open_recording("a.wav")
    os.unlink("a.wav")
    assert recording.samples.length == (wraps << 30) + 200
    assert Signal(recording).read(wraps << 30, 999) == pytest.approx(SAMPLES, abs=1e-4)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_wav_header_with_an_absurd_size_raises_nothing_inside_the_library():
    soundfile.write("a.wav", PARTS.reshape(-1, 2), 48000, "FLOAT", format="RF64")
    data = bytearray(Path("a.wav").read_bytes())
    data[35] = 0xF0  # the top byte of the data's size
    Path("a.wav").write_bytes(data)
    assert contents(open_recording("a.wav")) == pytest.approx(SAMPLES)


BINARY_AUXI = struct.pack("<8H16xI128x", 2024, 5, 5, 17, 12, 0, 0, 250, 7_100_000)
XML_AUXI = f'<SDR-XML-Root><Definition RadioCenterFreq="5180000000" UTCSeconds="{NOON}"/>'


@pytest.mark.parametrize("name, auxi, time, frequency", [
    ("a.wav", BINARY_AUXI, (NOON, 0.25), 7.1e6),
    ("a.wav", XML_AUXI.encode("utf-16-le"), (NOON, 0), 5180e6),
    ("HDSDR_20240517_120000Z_7100kHz_RF.wav", bytes(164), (NOON, 0), 7.1e6),
    ("SDRSharp_20240517_120000Z_5180000000Hz_IQ.wav", BINARY_AUXI, (NOON, 0.25), 5180e6),
    ("baseband_433920000Hz_12-00-00_17-05-2024.wav", b"",
     (datetime(2024, 5, 17, 12).timestamp(), 0), 433.92e6),
    ("wifi_20MHz.wav", b"", None, None),
    ("a_20249999_999999Z_1kHz.wav", b"cut.", None, None),
], ids=lambda value: value if isinstance(value, str) else "")
def test_time_and_frequency_come_from_auxi_or_the_name(name, auxi, time, frequency):
    Path(name).write_bytes(wav_header(len(PCM), auxi and chunk(b"auxi", auxi)) + PCM)
    recording = open_recording(name)
    assert (recording.time_at(0), recording.stretch_at(0).frequency) == (time, frequency)
    assert recording.samp_rate == 1e6 and recording.samples.length == 200


@pytest.mark.parametrize("name, samp_rate, frequency, time", [
    ("gqrx_20240517_120000_2437000000_20000000_fc.raw", 20e6, 2437e6, (NOON, 0)),
    ("g001_433.92M_250k.cf32", 250e3, 433.92e6, None),
    ("office_2.4Msps.cf32", 2.4e6, None, None),
    ("from_10Msps_to_5Msps.cf32", None, None, None),
])
def test_the_name_of_a_raw_file_may_tell_its_rate(name, samp_rate, frequency, time):
    Path(name).write_bytes(DATA)
    recording = open_recording(name)
    assert (recording.samp_rate, recording.stretch_at(0).frequency) == (samp_rate, frequency)
    assert recording.time_at(0) == time and contents(recording) == pytest.approx(SAMPLES)
    assert open_recording(name, samp_rate=5).samp_rate == 5


@pytest.mark.parametrize("array", [
    SAMPLES,
    SAMPLES.astype(">c8")[None],
    PARTS.reshape(-1, 2),
    PARTS.reshape(-1, 2).T,
    np.asfortranarray(PARTS.reshape(-1, 2)),
    np.array([SAMPLES.real, SAMPLES.imag]),
    np.frombuffer(PCM, "<i2").reshape(-1, 2),
])
def test_npy(array):
    np.save("a.npy", array)
    recording = open_recording("a.npy")
    assert contents(recording) == pytest.approx(SAMPLES, abs=1e-4)
    assert Signal(recording).read(190, 50) == pytest.approx(SAMPLES[190:], abs=1e-4)


def test_a_file_that_is_cut_while_it_is_read_says_so():
    Path("a.cf32").write_bytes(DATA * 1000)
    recording = open_recording("a.cf32")
    os.truncate("a.cf32", 80_000)
    with pytest.raises(ValueError, match="ends after 10,000 of its 200,000 samples"):
        contents(recording)


@pytest.mark.parametrize("array, n_cut, message", [
    (SAMPLES, 8, "cut short"),
    (np.zeros((3, 12, 64), complex), 0, "arrays of symbols"),
    (np.array([{}]), 0, "Python objects"),
    (np.array(["a"]), 0, "not plain numbers"),
])
def test_an_npy_file_that_is_no_recording(array, n_cut, message):
    np.save("a.npy", array)
    os.truncate("a.npy", os.path.getsize("a.npy") - n_cut)
    with pytest.raises(ValueError, match=message):
        open_recording("a.npy")


@pytest.mark.parametrize("data, message", [
    (gzip.compress(DATA), "compressed with gzip"),
    (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    (b"<!DOCTYPE html><title>404", "web page"),
    (b"0.25, -0.5\n" * 100, "is text"),
    (b"MATLAB 5.0 MAT-file" + DATA, "MATLAB"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_another_kind_of_file_is_named(data, message):
    Path("a.cf32").write_bytes(data)
    with pytest.raises(ValueError, match=message):
        open_recording("a.cf32")


@pytest.mark.parametrize("detached, name", [(False, "a.cf32"), (True, "a.cf32.hdr")])
def test_the_source_plays_a_file_meta_sink_with_the_radios_tags(detached, name):
    write_with_meta_sink(RADIO_TAGS, detached)
    graph, sink = gr.top_block(), blocks.vector_sink_c()
    graph.connect(sparsechan.recording_source(name, repeat=True), blocks.head(8, 300), sink)
    gc.collect()  # the flowgraph alone keeps the source alive
    graph.run()
    assert sink.data() == pytest.approx(np.resize(SAMPLES, 300))
    tags = {(tag.offset, str(tag.key)): pmt.to_python(tag.value) for tag in sink.tags()}
    times = {0: (NOON, 0.5), 125: (NOON + 1, 0.25), 200: (NOON, 0.5)}
    assert tags == {
        (at, key): value
        for at, time in times.items()
        for key, value in (("rx_time", time), ("rx_rate", 1e6), ("rx_freq", 2.4e9))
    }


def test_a_file_meta_sink_that_was_not_closed_or_is_damaged():
    write_with_meta_sink([])
    data = Path("a.cf32").read_bytes()
    head, key, rest = data.rpartition(b"\5bytes\x0b")
    Path("a.cf32").write_bytes(head + key + bytes(8) + rest[8:])
    assert contents(open_recording("a.cf32")) == pytest.approx(SAMPLES)
    Path("a.cf32").write_bytes(data[:-43])
    assert contents(open_recording("a.cf32")) == pytest.approx(SAMPLES[:-6])
    Path("a.cf32").write_bytes(data[:200] + data[208:])
    with pytest.raises(ValueError, match="header at byte 390 .* damaged"):
        open_recording("a.cf32")
    write_with_meta_sink([(100, "rx_rate", 2e6)])
    with pytest.raises(ValueError, match="rate changes at sample 100"):
        open_recording("a.cf32")
