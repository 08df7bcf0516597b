# SPDX-License-Identifier: GPL-3.0-or-later
"""The continuous receivers whose own tests use one thread. These also run under TSan."""

import cell_transmitter as cell
import continuous_signals as air
import numpy as np
import pytest
from gnuradio import sparsechan

ECHOES = ((0, 0), (20.7, -8))


def nr(rng):
    sent = cell.nr_cell(rng, 500, range(8), 256, beams=(0, 1))
    samples, _ = cell.record(cell.through(sent, 7.68e6, ((0, 0),), rng), 7.68e6, rng, 20)
    return samples, lambda opt: sparsechan.nr_rx(7.68e6, opt)


def dvbt(rng):
    samples, _ = air.through(air.dvbt(rng, 4)[0], rng, ECHOES)
    return samples, lambda opt: sparsechan.dvbt_rx(2048, opt=opt, samp_rate=air.DVBT_RATE)


def layout(rng):
    fmt = air.comb_format(rng, 256, 64, 200, 3)
    samples, _ = air.through(air.frames_of(fmt, rng, 4, 12), rng, ECHOES)
    return samples, lambda opt: sparsechan.layout_rx(fmt, 4, opt=opt)


@pytest.mark.parametrize("signal", [nr, dvbt, layout])
def test_threads_change_no_result(signal):
    samples, make = signal(np.random.default_rng(1))
    one, two = (air.receive(make(sparsechan.options(threads=n)), samples) for n in (1, 2))
    assert sum(frame["valid"] for frame in one) >= 3
    np.testing.assert_equal(one, two)
