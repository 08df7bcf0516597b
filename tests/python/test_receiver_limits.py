# SPDX-License-Identifier: GPL-3.0-or-later
"""The limits of the continuous receivers and the tracker, under a cap on memory and time."""

import os
import resource
import subprocess
import sys

import numpy as np
from gnuradio import sparsechan

import cell_transmitter as tx
from continuous_signals import receive
from streams import TIMEOUT


def tracked(n_antennas, n_ports, fft_len, **settings):
    ones = np.ones((n_antennas, n_ports, fft_len), np.complex64)
    frame = dict(valid=True, response=ones, measured=ones, measured_precision=ones.real)
    frame.update(n_antennas=n_antennas, n_ports=n_ports)
    return sparsechan.channel_tracker(**settings).update(frame)


PAST_A_LIMIT = [
    ("samp_rate", lambda: sparsechan.lte_rx(501e6)),
    ("samp_rate", lambda: sparsechan.lte_rx(61.44e6, antennas=9)),
    ("samp_rate", lambda: sparsechan.nr_rx(1e300)),
    ("samp_rate", lambda: sparsechan.nr_rx(251e6, antennas=2)),
    ("bandwidth", lambda: sparsechan.dab_rx(1e12)),
    ("bandwidth", lambda: sparsechan.dvbt_rx(samp_rate=1e300)),
    ("antennas", lambda: sparsechan.dvbt_rx(antennas=2**30)),
    ("frame_len", lambda: sparsechan.layout_rx(sparsechan.frame_format(), 2**31 - 1)),
    ("calibration", lambda: sparsechan.options(calibration=range(2**40))),
    ("max_senders", lambda: sparsechan.tracker(max_senders=4097)),
    ("estimate", lambda: tracked(17, 1, 64)),
    ("estimate", lambda: tracked(16, 4, 16384)),
    ("response", lambda: tracked(1, 1, 65536)),
    ("delay_range", lambda: tracked(1, 1, 64, opt=sparsechan.options(delay_range=(-1e15, 1e15)))),
]


def main():
    mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**30,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
    for _, make in PAST_A_LIMIT:
        try:
            make()
        except ValueError as error:
            print(str(error).split(":")[0])

    largest = sparsechan.options(calibration=np.ones((16, 1, 8192)))
    sparsechan.dvbt_rx(8192, opt=largest, antennas=16)

    # An offset without bounds is no more than all of the input.
    block = sparsechan.nr_rx(opt=sparsechan.options(max_cfo=1e12), center_freq=3501.12e6)
    (frame,) = receive(block, tx.nr_cell(np.random.default_rng(1), 1, range(1), 256)[0])
    assert frame["crc_ok"]


def test_what_is_past_a_limit_is_refused_by_name():
    done = subprocess.run(
        [sys.executable, __file__], capture_output=True, text=True, timeout=TIMEOUT,
        env={**os.environ, "GR_CONF_LOG_LOG_LEVEL": "off"},
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == [name for name, _ in PAST_A_LIMIT]


if __name__ == "__main__":
    main()
