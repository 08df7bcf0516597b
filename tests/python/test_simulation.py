# SPDX-License-Identifier: GPL-3.0-or-later
from types import SimpleNamespace

import numpy as np
import pytest
from gnuradio.sparsechan import simulation as sim

FORMAT = SimpleNamespace(
    fft_len=15,
    cp_len=[5, 4],
    occupied_carriers=[[-4, -2, 1, 3]],
    pilot_carriers=[[2], [14]],
    pilot_symbols=[[1j], [-1], [2]],
    sync_words=[np.arange(15)],
    constellation=sim.qam(16),
)
MOVING = sim.Channel([0.6, 3.3], [1, 0.5j], cfo=1.3, sfo_ppm=900, dopplers=[0.01, -0.02])


def test_lists_cycle_on_their_own_lengths():
    known, is_data = sim.cell_map(FORMAT, 5)
    assert known[1, 9] == known[4, 6] == 1j and known[2, 6] == -1 and known[3, 9] == 2
    assert is_data.sum(1).tolist() == [0, 4, 4, 4, 4]


def test_symbols_are_the_sum_of_their_tones():
    rng = np.random.default_rng(0)
    sent = sim.draw_cells(FORMAT, 3, rng)[0]
    time = 39 + np.arange(15)  # the third window: prefixes of 4 and 5 lie before it
    expected = sum(
        gain * cell / 15 * np.exp(2j * np.pi / 15 * (k * (time * 1.0009 - 39 - delay) + f * time))
        for delay, gain, f in [(0.6, 1, 1.31), (3.3, 0.5j, 1.28)]
        for k, cell in enumerate(sent[2], -7)
    )
    got = sim.receive_symbols(FORMAT, sent, MOVING, rng)[2]
    assert got == pytest.approx(np.fft.fftshift(np.fft.fft(expected)), abs=1e-5)


@pytest.mark.parametrize("channel", [MOVING, sim.Channel([0, 4], [1, -1j], cfo=-0.2)])
def test_the_stream_holds_the_same_symbols(channel):
    rng = np.random.default_rng(0)
    sent = sim.draw_cells(FORMAT, 6, rng)[0]
    samples = sim.receive_samples(FORMAT, sent, channel, rng, before=7, after=3)
    windows = samples[7 + sim.window_starts(FORMAT, 6)[:, None] + np.arange(15)]
    expected = sim.receive_symbols(FORMAT, sent, channel, rng)
    assert np.fft.fftshift(np.fft.fft(windows), axes=1) == pytest.approx(expected, abs=1e-4)


def test_noise_and_phase_walk_have_their_stated_size():
    frames = sim.simulate(FORMAT, 8, 200, snr_db=10)
    residue = frames.symbols - frames.sent * frames.responses[:, None]
    assert np.var(residue) == pytest.approx(0.1, rel=0.05)

    frames = sim.simulate(FORMAT, 101, 200, snr_db=99, paths=sim.Channel(), phase_walk=0.02)
    phases = np.angle(np.sum(frames.symbols[:, -1] * frames.sent[:, -1].conj(), axis=1))
    assert phases.std() == pytest.approx(0.2, rel=0.15)
