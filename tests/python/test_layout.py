# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
from gnuradio import sparsechan
from gnuradio.sparsechan import layout

CLEAN = """\
fft_len: 8
cp_len: [2, 1]
occupied_carriers:
- [-2, 1, 2]
pilot_carriers: [[-1], [3]]
pilot_symbols: [[1j], [-1-1j]]
sync_words:
- [0, 1, -1, 1j, 0, 1, 1, 0.5]
constellation: 16qam
frame_len: 10
samp_rate: 20000000
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / "layout.yml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return sparsechan.read_layout(path)

    return read


def test_a_layout_gives_the_format(read):
    got = read(CLEAN)
    assert (got.frame_len, got.samp_rate, got.format.cp_len) == (10, 20e6, [2, 1])
    assert got.format.pilot_carriers == [[-1], [3]]
    assert got.format.pilot_symbols == [[1j], [-1 - 1j]]
    assert np.mean(np.abs(got.format.constellation) ** 2) == pytest.approx(1)
    assert read("fft_len: 64\nsync_words: null").format == sparsechan.frame_format()
    assert read("sync_words: []").format.sync_words == []


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        CLEAN.upper(),
        f"---\n{CLEAN}...\n---\n",
        CLEAN.replace("j", "i"),
        CLEAN.replace("-1-1j", "'(-1 - 1j)'"),
        CLEAN.replace("[-2", "[\N{MINUS SIGN}2"),
        CLEAN.replace("20000000", "20e6").replace(": 8", ": 8.0").replace(": 10", ": 010"),
        *(CLEAN.replace("20000000", rate) for rate in ("20M", "20 MHz", "20000 kS/s", "2e7 Hz")),
        CLEAN.replace("16qam", "QAM-16").replace("fft_len", "FFT len"),
        CLEAN.replace("[2, 1]", "2, 1").replace("\n- [-2, 1, 2]", " [-2, 1, 2]"),
        CLEAN.replace("[2, 1]", "[&two 2, 1]").replace("1, 2]", "1, *two]"),
    ],
    ids=lambda text: "",
)
def test_other_spellings_read_the_same(read, text):
    assert read(text) == read(CLEAN)


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "a layout holds"),
        ("- 1", "a layout holds"),
        ("fft_len:\xa064", "ordinary space"),
        ("fft_len: 64\ncplen: 4", r"line 2: unknown key 'cplen' \(is it cp_len"),
        ("fft_len: 64\nFFT_LEN: 32", "fft_len is given twice"),
        ("fft_len: 64.5", "fft_len: '64.5' is not a whole number"),
        ("fft_len: 1e99999999", "fft_len: .* is not a whole number"),
        ("fft_len: 1e12", "fft_len: .* too large"),
        ("fft_len: 65536", "fft_len: must be from"),
        ("fft_len: [64", "not valid YAML: .* line 2"),
        ("fft_len: 64\n---\nfft_len: 32", "second document"),
        ("sync_words:", r"write \[\] for none"),
        ("pilot_symbols: [nan]", "pilot_symbols: 'nan' is not a finite"),
        ("pilot_carriers: [1 2]", "pilot_carriers: '1 2' is not"),
        ("constellation: [[1, 0], [-1, 0]]", "write complex ones as"),
        ("constellation: 32qam", "constellation: '32qam' is not"),
        ("samp_rate: 20,5 MHz", "samp_rate: '20,5 MHz' is not"),
        ("cp_len: *nothing", "no earlier value"),
        (b"fft_len: \xff", "not valid YAML"),
        pytest.param("cp_len: " + "[" * 10**6, "a list of such lists", id="deep"),
        pytest.param(f"sync_words: [&a [{'1,' * 9999}], {'*a,' * 9999}]", "at most", id="aliases"),
        pytest.param(f"sync_words: [&a '{'1,' * 9999}', {'*a,' * 9999}]", "at most", id="in text"),
        pytest.param(b"#" * (layout.MAX_BYTES + 1), "at most 32 MiB", id="large"),
    ],
)
def test_a_fault_is_named(read, text, message):
    with pytest.raises(ValueError, match=f"layout.yml: .*{message}"):
        read(text)
