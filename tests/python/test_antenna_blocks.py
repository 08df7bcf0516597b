# SPDX-License-Identifier: GPL-3.0-or-later
"""The function and the blocks that take symbols, on several antennas and ports."""

import pickle

import numpy as np
import pytest
from gnuradio import sparsechan
from gnuradio.sparsechan import simulation as sim

from antenna_streams import LINE, TWO_PORTS, hear, spoilers, with_words
from streams import PACKET, QPSK, error_db, nearest, run, tag

FRAMES = sim.simulate(TWO_PORTS, 8, 10, snr_db=25, max_cfo=0.1, antennas=LINE, seed=1)
STREAMS = FRAMES.symbols.swapaxes(0, 1).reshape(4, -1, 64)
LENGTHS = [tag(8 * frame, "frame_len", 8) for frame in range(10)]
DATA_BINS = np.add(TWO_PORTS.occupied_carriers[0], 32)


def test_results_have_axes_of_antennas_and_ports():
    batch = sparsechan.estimate(FRAMES.symbols, TWO_PORTS, antennas=LINE)
    assert batch.valid.all() and error_db(batch.response, FRAMES.responses) < -30
    assert batch.equalized.shape == (10, 2, 6, 64) and batch.port_cfo.shape == (10, 2)
    assert batch.antenna_used.all() and batch.antenna_snr_db.shape == (10, 4)
    alone = sparsechan.estimate(FRAMES.symbols[3], TWO_PORTS, antennas=LINE)
    copied_batch, copied_frame = pickle.loads(pickle.dumps((batch, alone)))
    for frame in (batch[3], copied_batch[3], copied_frame):
        assert (frame.n_antennas, frame.n_ports) == (4, 2)
        assert frame.gains.shape == (4, 2, len(frame.delays)) and not len(frame.elevations)
        for key in ("response", "gains", "angles", "angle_std", "equalized", "antenna_noise_var"):
            np.testing.assert_array_equal(getattr(frame, key), getattr(alone, key))


@pytest.mark.parametrize("array, elevations", [
    (sparsechan.antenna_array([0, 0.5, 1.2, 1.6], [1, 2j, -1, 0.5 + 0.5j]), 0),
    (sparsechan.antenna_array([(0, 0, 0), (0.5, 0, 0), (0, 0, 0.5), (0.5, 0, 0.5)]), [10, -20]),
])
def test_angles_are_as_good_as_their_bars_say(array, elevations):
    channel = sim.Channel([2, 7.4], [1, 0.4j]).at_array(array, [25, -40], elevations)
    frames = sim.simulate(PACKET, 8, 40, snr_db=10, paths=channel, antennas=array)
    errors = []
    for found in sparsechan.estimate(frames.symbols, PACKET, antennas=array):
        paths = abs(np.subtract.outer(found.delays, channel.delays)).argmin(0)
        assert found.angle_std[paths].max() < 1.5
        errors += [*(found.angles[paths] - channel.angles) / found.angle_std[paths]]
        if np.any(elevations):
            errors += [*(found.elevations[paths] - elevations) / found.elevation_std[paths]]
    assert 0.7 < np.sqrt(np.mean(np.square(errors))) < 1.3


@pytest.mark.parametrize("threads, chunk", [(1, 1 << 20), (2, 3)])
def test_the_estimator_agrees_with_the_function_and_passes_antennas_on_with_threads(threads, chunk):
    block = sparsechan.estimator(TWO_PORTS, sparsechan.options(threads=threads), antennas=LINE)
    block.set_options(sparsechan.options())
    got = hear(STREAMS, block, tags=LENGTHS, outputs=4, chunk=chunk)
    np.testing.assert_array_equal(got.outputs, STREAMS.reshape(4, -1))
    assert got.values("frame_len") == [8] * 10
    direct = sparsechan.estimate(FRAMES.symbols, TWO_PORTS, antennas=LINE)
    for key in ("response", "gains", "angles", "antenna_used", "antenna_snr_db", "port_cfo"):
        for message, wanted in zip(got.estimates, getattr(direct, key), strict=True):
            np.testing.assert_array_equal(message[key], wanted, strict=True)


def test_the_equalizer_has_symbols_and_bits_for_each_port():
    got = hear(STREAMS, sparsechan.equalizer(TWO_PORTS, antennas=4), tags=LENGTHS, outputs=4)
    for port in range(2):
        labels = nearest(FRAMES.sent[:, port, 2:][..., DATA_BINS], QPSK)
        cells = got.outputs[port].reshape(10, 6, 64)[..., DATA_BINS]
        np.testing.assert_array_equal(nearest(cells, QPSK), labels)
        np.testing.assert_array_equal((got.outputs[2 + port] > 0).reshape(-1, 2) @ [2, 1],
                                      labels.ravel())
        assert got.values("frame_len", port) == [6] * 10
        assert got.values("frame_len", 2 + port) == [6 * 48 * 2] * 10


def test_each_ports_soft_bits_mean_what_they_say():
    frames = sim.simulate(TWO_PORTS, 12, 40, snr_db=6, antennas=2, seed=2)
    block = sparsechan.equalizer(TWO_PORTS, frame_len=12, antennas=2)
    got = hear(frames.symbols.swapaxes(0, 1).reshape(2, -1, 64), block, outputs=4)
    for port, llrs in enumerate(got.outputs[2:]):
        labels = nearest(frames.sent[:, port, 2:][..., DATA_BINS], QPSK).ravel()
        wrong = (llrs > 0) != np.c_[labels >> 1, labels & 1].ravel()
        assert 0.75 < wrong.sum() / np.sum(1 / (1 + np.exp(np.minimum(abs(llrs), 50)))) < 1.35


def test_pilot_tags_tell_ports_apart():
    known = sim.cell_map(TWO_PORTS, 8)[0]
    tagger = sparsechan.pilot_tagger(64, 8, known, ports=2)
    tagged = hear(STREAMS[:1], tagger, outputs=1, ports=())
    np.testing.assert_array_equal(tagged.values("pilots")[1], known[:, 1].ravel())
    blind = with_words(np.zeros((2, 0)))
    tags = [tag(*each) for each in tagged.tags[0]]
    got = hear(STREAMS, sparsechan.estimator(blind, antennas=4), tags=tags)
    assert error_db([each["response"] for each in got.estimates], FRAMES.responses) < -28
    direct = sparsechan.estimate(FRAMES.symbols, blind, pilots=known, antennas=4)
    np.testing.assert_array_equal([each["response"] for each in got.estimates], direct.response)


def test_a_weak_path_from_another_direction_is_not_taken_for_a_skirt():
    channel = sim.Channel([4.9, 6.9, 7.7], [0.11, 0.73, 0.11j]).at_array(LINE, [-46, 55, -57])
    frames = sim.simulate(PACKET, 20, 5, snr_db=20, paths=channel, antennas=LINE)
    for found in sparsechan.estimate(frames.symbols, PACKET, antennas=LINE):
        assert found.angles == pytest.approx([-46, 55, -57], abs=3)


def test_a_frame_with_no_estimate_keeps_its_shape():
    tags = [*LENGTHS, tag(0, "pilots", np.ones(64, complex))]
    streams = [STREAMS[0], STREAMS[1, :-3]]
    got = hear(streams, sparsechan.equalizer(TWO_PORTS, antennas=2), tags=tags, outputs=2)
    assert [each["status"] for each in got.estimates] == ["bad_tag", *["ok"] * 8, "truncated"]
    first = got.estimates[0]
    assert (first["response"].shape, first["gains"].shape) == ((2, 2, 64), (2, 2, 0))
    assert first["antenna_used"].tolist() == [False, False]
    assert not any(output[:6 * 64].any() for output in got.outputs)
    silent = sparsechan.estimate(np.zeros((3, 2, 8, 64)), TWO_PORTS, antennas=2)
    assert silent.response.shape == (3, 2, 2, 64) and not silent.equalized.any()


@pytest.mark.parametrize("fault", spoilers(None))
def test_a_faulty_antenna_is_reported_and_bends_no_angle(fault):
    channel = sim.Channel([2], [1]).at_array(LINE, [25])
    symbols = sim.simulate(PACKET, 8, paths=channel, antennas=LINE).symbols[0]
    samples = spoilers(np.random.default_rng(3))[fault](np.fft.ifft(symbols[0]))
    symbols[0] = np.fft.fft(samples)
    (found,) = hear(symbols, sparsechan.estimator(PACKET, frame_len=8, antennas=LINE)).estimates
    assert found["valid"] and found["antenna_used"].tolist() == [False, True, True, True]
    assert found["angles"][abs(found["gains"][1, 0]).argmax()] == pytest.approx(25, abs=0.3)


def test_what_does_not_suit_the_block_is_named():
    with pytest.raises(ValueError, match="^ports: cannot change from 1 to 2"):
        sparsechan.equalizer(PACKET).set_format(TWO_PORTS)
    with pytest.raises(TypeError, match="^antennas: expected a count or a .*antenna_array"):
        sparsechan.estimator(antennas=[0, 0.5])
    with pytest.raises(ValueError, match="^pilots: must have an entry for each of 2 ports"):
        sparsechan.pilot_tagger(64, 8, np.ones((3, 64)), ports=2)
    with pytest.raises(ValueError, match="^ports: GNU Radio's packets come from one"):
        sparsechan.packet_waveform(TWO_PORTS)
    with pytest.raises(ValueError, match="none of its outputs or all 2"):
        hear(STREAMS[:2], sparsechan.estimator(antennas=2), outputs=1)
    with pytest.raises(RuntimeError, match=r"estimator.*input"):
        run(sparsechan.estimator(antennas=2), STREAMS[0])
