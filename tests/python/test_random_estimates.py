# SPDX-License-Identifier: GPL-3.0-or-later
"""Malformed estimates and calibrations, after which a good frame must be tracked."""

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, sparsechan
from gnuradio.sparsechan import simulation

import cell_transmitter as tx
from continuous_signals import receive
from rooms import estimates_of, path_near, still_paths
from streams import wait_until

KEYS = (
    "response", "measured", "measured_precision", "delays", "valid", "n_antennas", "n_ports",
    "noise_var", "antenna_used", "antenna_noise_var", "antenna_snr_db", "offset", "sample_offset",
    "rx_time", "rx_rate", "samp_rate", "sender",
)
ODD_VALUES = (
    None, True, 0, -1, 2, 3, 16, 2**62, 1e-320, 1e300, np.nan, "text", (2**62, 1e300), (1, 0.5),
    np.zeros(0, np.float32), np.ones(3, np.complex64), np.ones(70, bool), np.arange(64.0),
    np.array([-6e4, 6e4]), np.array([-127.0, 127]), np.zeros(40), np.linspace(0, 1e-3, 60),
)
PAIR = sparsechan.antenna_array([0, 0.5])


# The last three once left a track that listed no path again.
@pytest.fixture(params=[0, 6, 12, 33])
def rng(request):
    return np.random.default_rng(request.param)


def good_frames():
    truth = still_paths(np.zeros(8))[:, None] * np.array([[1], [1j]])
    return sparsechan.track(estimates_of(truth, 20, antennas=2))


def spoiled_array(values, rng):
    with np.errstate(all="ignore"):
        choices = (
            values * 10.0 ** rng.uniform(-40, 40),
            values * 10.0 ** rng.uniform(-20, 20, values.shape),
            values * (rng.random(values.shape) < rng.choice([0, 0.04, 0.5])),
            np.where(rng.random(values.shape) < 0.02, np.inf, values),
            np.resize(values, rng.integers(0, 3 * values.size + 1)),
            rng.permutation(values.ravel()),
            -1.0 * values,
        )
        return choices[rng.integers(len(choices))].astype(values.dtype)


def spoiled(frame, rng):
    frame = dict(frame)
    for key in rng.choice(KEYS[:4] if rng.random() < 0.5 else KEYS, rng.integers(1, 3)):
        if isinstance(frame.get(key), np.ndarray) and rng.random() < 0.7:
            frame[key] = spoiled_array(frame[key], rng)
        else:
            frame[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
    return frame


def lists_the_room(frame):
    return frame["frames_tracked"] > 0 and None not in [path_near(frame, at) for at in (3.3, 8.1)]


def test_spoiled_estimates_are_refused_or_give_finite_results(rng):
    tracker, good, n_refused = sparsechan.channel_tracker(antennas=PAIR), good_frames(), 0
    for index in range(600):
        try:
            frame = tracker.update(spoiled(good[index % 8], rng))
        except ValueError:
            n_refused += 1
            continue
        if frame["frames_tracked"] > 0:
            keys = ("response", "delays", "gains", "angles", "frame_gain", "diffuse_power")
            assert all(np.isfinite(frame[key]).all() for key in keys)
    assert 100 < n_refused < 500
    assert lists_the_room([tracker.update(frame) for frame in 10 * good][-1])


def as_pmt(value):
    if not isinstance(value, np.ndarray):
        return pmt.to_pmt(value if isinstance(value, (int, float, str, tuple)) else None)
    kinds = {"c": (pmt.init_c32vector, complex), "b": (pmt.init_u8vector, int)}
    make, kind = kinds.get(value.dtype.kind, (pmt.init_f64vector, float))
    return make(value.size, value.astype(kind).ravel().tolist())


def as_message(frame):
    fields = pmt.make_dict()
    for key in set(KEYS[1:]) & set(frame):
        fields = pmt.dict_add(fields, pmt.intern(key), as_pmt(frame[key]))
    return pmt.cons(fields, as_pmt(frame["response"]))


def test_the_block_answers_each_message(rng):
    good, one = good_frames(), pmt.from_long(1)
    fields, vector = pmt.car(as_message(good[0])), pmt.cdr(as_message(good[0]))
    messages = [pmt.PMT_NIL, one, vector, fields, pmt.cons(fields, one)]
    for odd in (pmt.PMT_NIL, one, pmt.cons(one, one), pmt.cons(one, fields), pmt.list1(fields)):
        messages.append(pmt.cons(odd, vector))
    messages += [as_message(spoiled(good[index % 8], rng)) for index in range(100)]
    messages += map(as_message, 10 * good)

    graph, store = gr.top_block(), blocks.message_debug()
    tracker = sparsechan.tracker(antennas=PAIR)
    graph.msg_connect(tracker, "estimate", store, "store")
    graph.start()
    for message in messages:
        tracker.to_basic_block()._post(pmt.intern("estimate"), message)
    wait_until(lambda: store.num_messages() == len(messages))
    graph.stop()
    graph.wait()
    assert lists_the_room(sparsechan.to_dict(store.get_message(len(messages) - 1)))


def test_spoiled_calibrations_are_refused_or_give_finite_results(rng):
    sent = tx.lte_cell(rng, 9, range(1))
    samples = tx.record(tx.through(sent, 1.92e6, ((0, 0),), rng), 1.92e6, rng, 20)[0]
    block, good, n_tracked = sparsechan.lte_rx(), good_frames(), 0
    for _ in range(12):
        radios = [spoiled_array(1 + simulation.noise(rng, size) / 9, rng) for size in (256, 128)]
        try:
            block.set_options(sparsechan.options(max_cfo=1, calibration=radios[0]))
            frames = receive(block, samples)
            assert len(frames) == 1 or "calibration" in block.last_refusal()
            tracked = sparsechan.track(good, opt=sparsechan.options(calibration=radios[1]))
        except ValueError as error:
            assert "calibration" in str(error)
            continue
        n_tracked += 1
        assert all(np.isfinite(frame["response"]).all() for frame in frames + tracked)
    block.set_options(sparsechan.options(max_cfo=1))
    assert n_tracked > 0 and receive(block, samples)[0]["crc_ok"]
