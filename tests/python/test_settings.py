# SPDX-License-Identifier: GPL-3.0-or-later
"""frame_format and options, as people type them."""

import copy
import pickle

import numpy as np
import pytest
from gnuradio import digital, sparsechan
from gnuradio.digital import ofdm_txrx


def test_the_default_format_is_that_of_ofdm_tx():
    stock, fmt = digital.ofdm_tx(), sparsechan.frame_format()
    assert fmt.occupied_carriers == [list(carriers) for carriers in stock.occupied_carriers]
    assert fmt.pilot_carriers == [list(carriers) for carriers in stock.pilot_carriers]
    assert fmt.pilot_symbols == [list(values) for values in ofdm_txrx._def_pilot_symbols]
    np.testing.assert_allclose(fmt.sync_words, stock.sync_words, atol=1e-6)


@pytest.mark.parametrize("carriers", [
    (0, 5, 10), [[0, 5, 10]], range(0, 11, 5), (range(0, 11, 5),), np.array([0, 5, 10]),
    np.array([[0.0, 5.0, 10.0]]), [np.int8(0), np.uint64(5), np.array(10)], iter([0, 5, 10]),
])
def test_one_set_in_any_spelling(carriers):
    assert sparsechan.frame_format(occupied_carriers=carriers).occupied_carriers == [[0, 5, 10]]


@pytest.mark.parametrize("none", [(), ((),), [], [[]], np.zeros(0), range(0)])
def test_an_empty_list_means_none(none):
    fmt = sparsechan.frame_format(pilot_carriers=none, pilot_symbols=none, sync_words=none)
    assert (fmt.pilot_carriers, fmt.pilot_symbols, fmt.sync_words) == ([[]], [[]], [])


def test_scalars():
    fmt = sparsechan.frame_format(np.int64(64), 64 / 4, None, 7, np.complex64(1j))
    assert (fmt.fft_len, fmt.cp_len) == (64, [16])
    assert (fmt.pilot_carriers, fmt.pilot_symbols) == ([[7]], [[1j]])


def test_a_constellation_keeps_its_scale_in_any_form():
    qpsk = digital.constellation_qpsk()
    for given in (qpsk, qpsk.base(), qpsk.points(), np.array(qpsk.points())):
        assert sparsechan.frame_format(constellation=given).constellation == qpsk.points()


@pytest.mark.parametrize("make, name, value, error", [
    (sparsechan.frame_format, "fft_len", "64", TypeError),
    (sparsechan.frame_format, "fft_len", 64.5, ValueError),
    (sparsechan.frame_format, "fft_len", 10**12, ValueError),
    (sparsechan.frame_format, "fft_len", 65536, ValueError),
    (sparsechan.frame_format, "cp_len", None, TypeError),
    (sparsechan.frame_format, "cp_len", float("nan"), ValueError),
    (sparsechan.frame_format, "occupied_carriers", "1,2", TypeError),
    (sparsechan.frame_format, "occupied_carriers", (1, (2, 3)), ValueError),
    (sparsechan.frame_format, "occupied_carriers", [[[1]]], TypeError),
    (sparsechan.frame_format, "occupied_carriers", range(10**12), ValueError),
    (sparsechan.frame_format, "pilot_symbols", (1, 1), ValueError),
    (sparsechan.frame_format, "sync_words", [1] * 63, ValueError),
    (sparsechan.frame_format, "constellation", "qpsk", TypeError),
    (sparsechan.frame_format, "constellation", np.arange(4097), ValueError),
    (sparsechan.options, "prior", "laplace", TypeError),
    (sparsechan.options, "noise_var", 0, ValueError),
    (sparsechan.options, "max_cfo", 1j, TypeError),
    (sparsechan.options, "delay_range", 3, TypeError),
    (sparsechan.options, "track", "False", TypeError),
    (sparsechan.options, "threads", 0, ValueError),
    (sparsechan.estimator, "fmt", 64, TypeError),
    (sparsechan.estimator, "opt", {}, TypeError),
    (sparsechan.estimator, "frame_len", -1, ValueError),
    (sparsechan.estimator, "frame_len", 10**6, ValueError),
    (sparsechan.estimator, "samp_rate", -1, ValueError),
    (sparsechan.equalizer, "pilot_tag_key", "frame_len", ValueError),
    (sparsechan.equalizer, "length_tag_key", 5, TypeError),
    (sparsechan.equalizer, "symbols_skipped", -1, ValueError),
])
def test_a_wrong_argument_is_named(make, name, value, error):
    with pytest.raises(error, match=f"^{name}: "):
        make(**{name: value})


def test_options_that_were_changed_are_checked_where_they_are_used():
    opt = sparsechan.options()
    opt.threads = -1
    with pytest.raises(ValueError, match="^threads: "):
        sparsechan.estimator(None, opt)


def test_settings_are_values():
    fmt = sparsechan.frame_format(cp_len=(20, 16), pilot_carriers=(), constellation=(1, -1))
    opt = sparsechan.options(sparsechan.prior.laplace, tau=2, delay_range=np.array([0, 9]))
    for value in (fmt, opt):
        assert pickle.loads(pickle.dumps(value)) == copy.copy(value) == value != type(value)()
    assert "prior=prior.laplace, tau=2.0" in repr(opt)
