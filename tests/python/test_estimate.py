# SPDX-License-Identifier: GPL-3.0-or-later
"""The NumPy function."""

import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gnuradio import sparsechan
from gnuradio.sparsechan import simulation

from streams import PACKET, QPSK, error_db

FRAMES = simulation.simulate(PACKET, 12, 40, snr_db=25, max_cfo=0.3, seed=4)
BARE = sparsechan.frame_format(64, 16, [k for k in range(-26, 27) if k], (), (), (), QPSK)
FIELDS = (
    "valid status n_symbols response delays gains delay_std delay_spread "
    "diffuse_power cfo cfo_std cfo_hz sfo_ppm "
    "noise_var snr_db iterations converged equalized"
).split()


def fields(result):
    return {name: getattr(result, name) for name in FIELDS}


def test_one_frame():
    result = sparsechan.estimate(FRAMES.symbols[0], PACKET, samp_rate=6400)
    assert (result.valid, result.status, result.n_symbols) == (True, "ok", 12)
    assert error_db(result.response, FRAMES.responses[0]) < -30
    assert result.cfo_hz == pytest.approx(100 * FRAMES.channels[0].cfo, abs=0.1)
    assert result.equalized.shape == (10, 64) and result.equalized.dtype == np.complex64
    assert "ok" in repr(result)


def test_a_batch_is_a_sequence_of_frames_and_a_table_of_columns():
    batch = sparsechan.estimate(FRAMES.symbols[:3], PACKET, samp_rate=1e6)
    assert len(batch) == len(list(batch)) == 3 and batch[-1].offset == 24
    assert batch.response.shape == (3, 64) and batch.valid.dtype == bool
    for index, frame in enumerate(batch):
        alone = sparsechan.estimate(FRAMES.symbols[index], PACKET, samp_rate=1e6)
        np.testing.assert_equal(fields(frame), fields(alone))
        np.testing.assert_equal({k: column[index] for k, column in fields(batch).items()},
                                fields(alone))


def test_an_empty_batch():
    batch = sparsechan.estimate(FRAMES.symbols[:0])
    assert (len(batch), batch.cfo.shape, batch.equalized.shape) == (0, (0,), (0, 10, 64))


def test_what_was_not_asked_for_is_none():
    for symbols in (FRAMES.symbols[0], FRAMES.symbols[:2]):
        result = sparsechan.estimate(symbols, equalize=False)
        assert result.equalized is None and result.cfo_hz is None


def test_any_array_layout_gives_the_same_result():
    frame = FRAMES.symbols[0]
    expected = fields(sparsechan.estimate(frame))
    for given in (frame.astype(complex), np.asfortranarray(frame), frame.tolist(),
                  frame.astype(">c8"), np.repeat(frame, 2, axis=1)[:, ::2]):
        np.testing.assert_equal(fields(sparsechan.estimate(given)), expected)


def test_pilots_for_all_frames_or_for_each():
    known, _ = simulation.cell_map(PACKET, 12)
    assert not sparsechan.estimate(FRAMES.symbols, BARE).valid.any()
    for pilots in (known, FRAMES.sent):
        result = sparsechan.estimate(FRAMES.symbols, BARE, pilots=pilots)
        assert error_db(result.response, FRAMES.responses) < -33


def test_a_single_row_is_a_frame_of_one_symbol():
    result = sparsechan.estimate(FRAMES.symbols[0, 0], BARE, pilots=FRAMES.sent[0, 0])
    assert result.n_symbols == 1 and result.equalized.shape == (1, 64)


def test_threads_change_nothing():
    symbols = FRAMES.symbols.copy()
    symbols[5] = np.nan
    expected = fields(sparsechan.estimate(symbols, PACKET))
    assert expected["status"][4:7] == ["ok", "not_finite", "ok"]

    def with_threads(count):
        return fields(sparsechan.estimate(symbols, PACKET, sparsechan.options(threads=count)))

    with ThreadPoolExecutor(3) as callers:
        for result in callers.map(with_threads, [1, 2, 2, 3, 1, 2]):
            np.testing.assert_equal(result, expected)


def test_other_settings_never_get_an_earlier_calls_estimator():
    frame, opt = FRAMES.symbols[0], sparsechan.options()
    first = sparsechan.estimate(frame, PACKET, opt)
    opt.noise_var = 0.01
    assert sparsechan.estimate(frame, PACKET, opt).noise_var == pytest.approx(0.01)
    assert sparsechan.estimate(frame).cfo != first.cfo == sparsechan.estimate(frame, PACKET).cfo


@pytest.mark.parametrize("name, value", [
    ("symbols", np.ones((12, 63))), ("symbols", np.ones((1, 1, 12, 64))), ("symbols", "text"),
    ("symbols", np.ones((0, 64))), ("symbols", None), ("symbols", np.zeros((65537, 64), "c8")),
    ("pilots", np.ones((11, 64))), ("pilots", np.ones(64)), ("pilots", np.ones((2, 12, 64))),
    ("pilots", np.full((12, 64), np.nan)), ("samp_rate", 0), ("fmt", "packet"),
])
def test_a_wrong_argument_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=f"^{name}: "):
        sparsechan.estimate(**{"symbols": FRAMES.symbols[0], name: value})


def test_results_can_be_pickled():
    fmt = sparsechan.frame_format()
    batch = sparsechan.estimate(simulation.simulate(fmt, 6, 3).symbols, fmt, samp_rate=1e6)
    bare = sparsechan.estimate(np.zeros((6, 64)), fmt, equalize=False)
    fit = sparsechan.fit_linear(np.eye(4), [3, 0, 0.1, 0])

    def copied(result):
        return pickle.loads(pickle.dumps(result))

    pairs = [(each, copied(each)) for each in (batch, batch[2], bare, fit)]
    for result, copy in [*pairs, (batch[1], copied(batch)[1]), (bare, copied(copied(bare)))]:
        assert type(copy) is type(result) and repr(copy) == repr(result)
        for name in (name for name in dir(result) if not name.startswith("_")):
            assert isinstance(getattr(copy, name), type(getattr(result, name))), name
            np.testing.assert_equal(getattr(copy, name), getattr(result, name))
    assert len(pickle.dumps(batch[2])) < len(pickle.dumps(batch)) / 2


@pytest.mark.parametrize("n_workers", [1, 2])
def test_ctrl_c_stops_a_batch(n_workers, request):
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    fmt = sparsechan.frame_format()
    opt = sparsechan.options(sparsechan.prior.laplace, threads=n_workers)
    frame = simulation.simulate(fmt, 4).symbols.astype("c8")
    batch, began = np.tile(frame, (100_000, 1, 1)), time.process_time()
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        sparsechan.estimate(batch, fmt, opt, equalize=False)
    assert time.process_time() - began < 2  # the whole batch takes far longer
    assert sparsechan.estimate(frame[0], fmt, opt).valid
