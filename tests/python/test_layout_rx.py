# SPDX-License-Identifier: GPL-3.0-or-later
"""layout_rx: formats with no sync word, zero padding, and sound."""

import numpy as np
import pytest
import scipy.signal
from gnuradio import sparsechan
from gnuradio.sparsechan import simulation as sim

from continuous_signals import (
    as_sound, comb_format, frames_of, has_paths, receive, through, with_guards,
)

SOUND = {"samp_rate": 48e3, "freq_offset": 12e3, "bandwidth": 8e3, "real_valued": True}


def in_bursts(fmt, rng, frame_len, n_frames, n_bursts, zero_padded):
    gaps = rng.integers(fmt.fft_len, 9 * fmt.fft_len, n_bursts)
    bursts = [frames_of(fmt, rng, frame_len, n_frames, zero_padded) for _ in gaps]
    starts = np.cumsum(gaps) + len(bursts[0]) * np.arange(n_bursts)
    starts = np.add.outer(starts, len(bursts[0]) // n_frames * np.arange(n_frames)).ravel()
    parts = [part for gap, burst in zip(gaps, bursts) for part in (np.zeros(gap), burst)]
    return np.concatenate([*parts, np.zeros(2 * fmt.fft_len)]), starts


@pytest.mark.parametrize("shape, frame_len, zero_padded, cfo", [
    ((256, 32, 200, 4), 10, False, -19.3),
    ((256, 64, 200, 4), 10, True, 7.6),
    ((512, 128, 420, 12, 4), 16, False, 30.5),
    ((64, 16, 52, 4), 20, False, 3.8),
    ((256, 32, 200, 8, 1, 1), 6, True, 0.4),
])
def test_every_frame_of_every_burst_is_found(shape, frame_len, zero_padded, cfo):
    rng = np.random.default_rng(1)
    fmt = comb_format(rng, *shape)
    paths = ((0, -3), (0.55 * fmt.cp_len[0], 0))
    sent, starts = in_bursts(fmt, rng, frame_len, 3, 2, zero_padded)
    samples, ppm = through(sent, rng, paths, 20, cfo / fmt.fft_len, 80)
    frames = receive(sparsechan.layout_rx(fmt, frame_len, zero_padded, 1e6), samples)
    assert [has_paths(frame, paths) for frame in frames] == [True] * 6
    arrivals = [frame["offset"] + frame["delays"][0] for frame in frames]
    assert arrivals == pytest.approx(starts / (1 + ppm * 1e-6), abs=0.3)
    assert [frame["cfo"] for frame in frames] == pytest.approx([cfo] * 6, abs=0.01)


def test_four_pilots_are_put_in_order_by_their_signs():
    rng = np.random.default_rng(1)
    fmt = sparsechan.frame_format(sync_words=[], constellation=sim.qam(4))
    samples, _ = through(frames_of(fmt, rng, 127, 4), rng, snr_db=15, cfo=2.3 / 64)
    frames = receive(sparsechan.layout_rx(fmt, 127), samples[3333:])
    assert [frame["offset"] for frame in frames] == pytest.approx(
        127 * 80 * np.arange(1, 4) - 3333, abs=8
    )
    assert all(frame["valid"] and frame["snr_db"] > 15 for frame in frames)


@pytest.mark.parametrize("ppm, zero_padded, frame_len, n_carriers", [
    (-2000, True, 4, 896), (1950, False, 4, 896), (700, True, 1, 1024),
])
def test_sound_is_found_at_any_time_scale(ppm, zero_padded, frame_len, n_carriers):
    rng = np.random.default_rng(1)
    fmt = comb_format(rng, 1024, 256, n_carriers, 3)
    paths = ((0, 0), (23, -2), (75.4, -13), (190.2, -9))
    sent, starts = in_bursts(fmt, rng, frame_len, 3, 1, zero_padded)
    sound = as_sound(sent, rng, 1.5, 6, ppm, paths=paths)
    frames = receive(sparsechan.layout_rx(fmt, frame_len, zero_padded, **SOUND), sound)
    assert [has_paths(frame, paths, 0.2, -25) for frame in frames] == [True] * 3
    for frame in frames:
        assert frame["sfo_ppm"] == pytest.approx(ppm, abs=30)
        assert frame["cfo_hz"] == pytest.approx(12e3 * ppm * 1e-6, abs=0.1)
        assert frame["samp_rate"] == 8e3 and frame["snr_db"] > 18


@pytest.mark.parametrize("fft_len, frame_len, ppm", [(8192, 3, -1830), (128, 1000, 2000)])
def test_the_widest_bands_and_the_longest_frames_are_found(fft_len, frame_len, ppm):
    rng, paths = np.random.default_rng(1), ((0, 0), (fft_len / 20, -4))
    fmt = comb_format(rng, fft_len, fft_len // 4, fft_len * 3 // 4, 4, sync_words=1)
    sent = np.pad(frames_of(fmt, rng, frame_len, 2, True), fft_len)[3 * fft_len:]
    samples, ppm = through(sent, rng, paths, 20, 0.003, ppm)
    (frame,) = receive(sparsechan.layout_rx(fmt, frame_len, True, 48e3), samples)
    assert has_paths(frame, paths, 0.2, -25) and frame["sfo_ppm"] == pytest.approx(ppm, abs=10)


def test_the_clicks_of_shrimp_are_blanked():
    rng, paths = np.random.default_rng(1), ((0, 0), (23, -2), (75.4, -13))
    fmt = comb_format(rng, 1024, 256, 896, 3)
    sound = as_sound(in_bursts(fmt, rng, 4, 3, 1, True)[0], rng, 1.5, 6, 500, paths=paths)
    clicks = rng.integers(0, len(sound), len(sound) // 1000)
    sound[clicks] += 20 * rng.standard_t(2, len(clicks))
    frames = receive(sparsechan.layout_rx(fmt, 4, True, **SOUND), sound)
    assert [has_paths(frame, paths, 0.2, -25) for frame in frames] == [True] * 3
    assert min(frame["snr_db"] for frame in frames) > 13


@pytest.mark.parametrize("equal", ["pilots", "data"])
def test_the_peaks_of_equal_cells_are_not_taken_for_clicks(equal):
    rng, carriers = np.random.default_rng(1), np.arange(-224, 224)
    pilots, data = carriers[::4], np.delete(carriers, slice(0, None, 4))
    values = np.ones(len(pilots)) if equal == "pilots" else rng.choice([1, -1], len(pilots))
    fmt = sparsechan.frame_format(512, 96, [data], [pilots], [values], [], sim.qam(4))
    cells = sim.draw_cells(fmt, 4, rng, 2).reshape(-1, 512)
    if equal == "data":
        cells[:, 256 + data[::2]] = sim.qam(4)[0]
    sound = as_sound(np.pad(with_guards(cells, 96, True), 900), rng, 1.5, 6, 500)
    frames = receive(sparsechan.layout_rx(fmt, 4, True, **SOUND), sound)
    assert [frame["valid"] and frame["snr_db"] > 18 for frame in frames] == [True] * 2


@pytest.mark.parametrize("paths", [
    tuple((11.3 * at, -at) for at in range(12)),
    ((0, -3), (64, 0), (168, -6), (224, -10)),
])
def test_a_long_silence_leaves_no_path_at_an_alias(paths):
    rng = np.random.default_rng(1)
    fmt = comb_format(rng, 1024, 900, 896, 4)
    sound = as_sound(in_bursts(fmt, rng, 2, 3, 1, True)[0], rng, 1.5, 6, 500, 25, paths=paths)
    frames = receive(sparsechan.layout_rx(fmt, 2, True, **SOUND), sound)
    assert [has_paths(frame, paths, 0.2, -25) for frame in frames] == [True] * 3


def test_a_frame_that_outlasts_its_burst_is_estimated_from_its_beginning():
    rng, paths = np.random.default_rng(1), ((0, 0), (23, -3), (75.4, -6))
    fmt = comb_format(rng, 1024, 256, 896, 4)
    sent = frames_of(fmt, rng, 8, 1, True)
    sent[4 * 1280:] = 0
    sound = as_sound(np.pad(sent, 2000), rng, 1.5, 6, 500, paths=paths)
    (frame,) = receive(sparsechan.layout_rx(fmt, 8, True, **SOUND), sound)
    assert frame["n_symbols"] == 4 and has_paths(frame, paths, 0.2, -25)


@pytest.mark.parametrize("sync_words, spacing", [(0, 4), (1, 4), (1, 8)])
def test_a_swell_within_a_frame_is_taken_out(sync_words, spacing):
    rng = np.random.default_rng(1)
    fmt = comb_format(rng, 1024, 256, 896, spacing, sync_words=sync_words)
    sent = in_bursts(fmt, rng, 24, 1, 1, True)[0]
    fine = scipy.signal.resample(sent / sent.std(), 32 * len(sent))
    time = np.arange(6 * len(sent)) / 48e3
    sent_at = time * 1.0005 + 150e-6 / 1.5 * np.sin(1.5 * time)  # 150 ppm, every 4 s
    sound = 0.05 * rng.normal(size=len(time))
    for delay, gain in ((0, 1), (5e-3, 0.5)):
        wave = np.interp((sent_at - delay) * 32 * 8e3, np.arange(len(fine)), fine, 0, 0)
        sound += gain * (wave * np.exp(2j * np.pi * 12e3 * (sent_at - delay))).real
    (frame,) = receive(sparsechan.layout_rx(fmt, 24, True, **SOUND), sound)
    assert has_paths(frame, ((0, 0), (40, -6)), 0.2, -25) and frame["snr_db"] > 22


@pytest.mark.parametrize("zero_padded", [False, True])
def test_noise_and_symbols_without_the_pilots_give_no_frame(zero_padded):
    rng = np.random.default_rng(1)
    fmt = comb_format(rng, 256, 64, 200, 4)
    other = sparsechan.frame_format(256, 64, [range(-100, 100)], [], [], [], sim.qam(4))
    wrong = through(frames_of(other, rng, 8, 10, zero_padded), rng)[0]
    for samples in (sim.noise(rng, 100_000), wrong):
        assert receive(sparsechan.layout_rx(fmt, 8, zero_padded), samples) == []


@pytest.mark.parametrize("arguments, frame_len, reason", [
    ({}, 1, "frame_len: counts the sync words"),
    ({"cp_len": 0}, 8, "cp_len: must be above 0"),
    ({"cp_len": [20, 16]}, 8, "cp_len: must be one number"),
    ({"sync_words": [], "pilot_carriers": [], "pilot_symbols": []}, 8, "needs pilots or sync"),
])
def test_a_format_that_cannot_be_found_is_refused(arguments, frame_len, reason):
    with pytest.raises(ValueError, match=reason):
        sparsechan.layout_rx(sparsechan.frame_format(**arguments), frame_len, zero_padded=True)
