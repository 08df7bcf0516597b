# SPDX-License-Identifier: GPL-3.0-or-later
"""Random tags on random streams. To fuzz for longer, run this file with a number of seconds."""

import itertools
import sys
import time

import numpy as np
import pmt
import pytest
from gnuradio import gr, sparsechan
from gnuradio.sparsechan import simulation

from streams import QPSK, run, tag

FORMAT = sparsechan.frame_format(
    16, (4, 2), [[-5, -4, -2, 2, 4, 5], [-5, 3]], (-3, 1), (1, -1), constellation=QPSK)
KEYS = ["frame_len", "pilots", "constellation", "rx_time", "rx_rate", "cfo_hint", "cfo_reach",
        "ofdm_sync_chan_taps", "ofdm_sync_carr_offset", "packet_len", "offset", "other"]


def any_value(rng):
    def pick(*values):
        return values[rng.integers(len(values))]

    real = pick(0.0, -1.0, 0.3, 7.0, 1e-300, 1e300, np.nan, np.inf)
    whole = pick(0, -1, 1, 2, 5, 30, 65536, 65537, 2**31, 2**32 + 5, 2**63 - 1, -(2**63))
    cells = simulation.noise(rng, pick(0, 1, 2, 3, 4, 15, 16, 16, 16, 16, 17)).astype(np.complex64)
    cells *= pick(1, 1, 1, 0, 1e-42, 1e-20, 1e18, np.nan) * (rng.random(len(cells)) < pick(1, 0.2))
    return pick(
        real, whole, cells, cells, cells, cells.real.copy(), "text", True, 1j, pmt.PMT_NIL,
        pmt.from_uint64(whole % 2**64), (whole, real), (real,), {"a": whole}, [whole, real],
    )


def spans(n_symbols, tags, fixed):
    """Where each frame starts and how many symbols it gets, by the rules of the manual."""
    lengths = {t.offset: pmt.to_python(t.value) for t in tags if str(t.key) == "frame_len"}
    found, missing = [], 0
    for at in range(n_symbols):
        if at in lengths or (fixed and not missing):
            length = lengths.get(at)
            missing = length if type(length) is int and 0 < length <= 65536 else fixed
            found.append([at, 0])
        if missing:
            found[-1][1] += 1
            missing -= 1
    return found


@pytest.mark.parametrize("seed", range(40))
def test_random_tags(seed):
    rng = np.random.default_rng(seed)
    frames = [simulation.simulate(FORMAT, n, seed=rng).symbols[0] for n in rng.integers(1, 12, 12)]
    starts = np.cumsum([0] + [len(frame) for frame in frames])
    tags = [tag(at, "frame_len", len(f)) for at, f in zip(starts, frames) if rng.random() < 0.9]
    for key in rng.choice(KEYS, rng.integers(40)):
        at = rng.choice(starts[:-1]) if rng.random() < 0.6 else rng.integers(starts[-1])
        tags.append(tag(at, str(key), any_value(rng)))
    tags.sort(key=lambda entry: entry.offset)
    symbols, fixed = np.concatenate(frames), int(rng.choice([0, 0, 5]))

    def through_equalizer(threads, chunk):
        block = sparsechan.equalizer(FORMAT, sparsechan.options(threads=threads), frame_len=fixed,
                                     packet_len_tag_key="packet_len", symbols_skipped=seed % 3)
        result = run(block, symbols, tags, 2, chunk)
        assert sum(result.column("n_symbols")) + block.stray_symbols() == len(symbols)
        return result

    result = through_equalizer(1, None)
    np.testing.assert_equal(vars(through_equalizer(2, int(rng.integers(1, 9)))), vars(result))
    if not any(str(entry.key) == "rx_time" for entry in tags):
        found = [[estimate["offset"], estimate["n_symbols"]] for estimate in result.estimates]
        assert found == spans(len(symbols), tags, fixed)
    for values, out_tags in ((result.symbols, result.tags), (result.llrs, result.llr_tags)):
        assert np.isfinite(values).all()
        assert len(values) == sum(length for _, key, length in out_tags if key == "frame_len")
    for estimate in result.estimates:
        for key in estimate.keys() - {"status", *KEYS}:
            assert np.isfinite(estimate[key]).all(), key


if __name__ == "__main__":
    gr.logging().set_default_level(gr.log_levels.err)
    end = time.monotonic() + float(sys.argv[1])
    for seed in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(1000)):
        print(f"\rseed {seed}", end="", flush=True)
        test_random_tags(seed)
    print(": all passed")
