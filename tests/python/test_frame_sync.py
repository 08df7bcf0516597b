# SPDX-License-Identifier: GPL-3.0-or-later
"""frame_sync: any sync words, no false frames, and tags that carry the truth to the estimate."""

import numpy as np
import pytest
from gnuradio import sparsechan
from gnuradio.sparsechan import simulation as sim

from sample_streams import on_air, own_burst, receive
from streams import rx_time

FRAME_LEN = 8


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def make_format(fft_len, cp_len, combs):
    """Each comb (step, first) is a sync word on every step-th carrier."""
    rng, half = np.random.default_rng(1), fft_len * 13 // 32
    active = np.r_[-half:0, 1:half + 1]
    words = np.zeros((len(combs), fft_len), complex)
    for word, (step, first) in zip(words, combs):
        carriers = active[active % step == first]
        word[carriers + fft_len // 2] = np.sqrt(step) * rng.choice(sim.qam(4), len(carriers))
    is_pilot = active % 6 == 3
    return sparsechan.frame_format(
        fft_len, cp_len, [active[~is_pilot]], [active[is_pilot]], [np.ones(is_pilot.sum())], words,
        sim.qam(4),
    )


def frames_on_air(fmt, rng, count, snr_db, max_cfo=0.0):
    """A stream, and each frame's start and channel."""
    parts, starts, channels = [], [], []
    for sent in sim.draw_cells(fmt, FRAME_LEN, rng, count):
        paths = sim.draw_paths(rng, 3, 0.6 * min(fmt.cp_len))
        # Close paths can cancel: the SNR is that of what arrives.
        gains = paths.gains / np.sqrt(np.mean(abs(paths.response(fmt.fft_len)) ** 2))
        channels.append(sim.Channel(paths.delays, gains, cfo=rng.uniform(-1, 1) * max_cfo))
        before = int(rng.integers(100))
        starts.append(sum(map(len, parts)) + before)
        parts.append(sim.receive_samples(fmt, sent, channels[-1], rng, before, min(fmt.cp_len)))
    stream = np.concatenate(parts)
    stream += sim.noise(rng, len(stream)) * np.sqrt(10 ** (-snr_db / 10) / fmt.fft_len)
    return stream, np.array(starts), channels


FORMATS = {
    "one full word": (64, 16, [(1, 0)]),
    "one even word": (64, 16, [(2, 0)]),
    "one odd word": (128, 16, [(2, 1)]),
    "two full words": (64, 16, [(1, 0), (1, 0)]),
    "quarters and a full word": (64, 16, [(4, 0), (1, 0)]),
    "four words": (32, 8, [(1, 0)] * 4),
    "odd fft": (75, 12, [(2, 1), (1, 0)]),
    "cycling prefix": (128, [20, 18, 18], [(1, 0), (1, 0)]),
    "fft 1200": (1200, 100, [(1, 0)]),
}


@pytest.mark.parametrize("name", FORMATS)
def test_the_estimate_has_the_total_offset_and_the_position(name, rng):
    fmt = make_format(*FORMATS[name])
    stream, starts, channels = frames_on_air(fmt, rng, 10, 20, max_cfo=fmt.fft_len / 16)
    got = receive(stream, sparsechan.frame_sync(fmt, FRAME_LEN), sparsechan.estimator(fmt))
    assert len(got.estimates) == len(starts)
    for estimate, start, channel in zip(got.estimates, starts, channels):
        assert estimate["valid"]
        assert estimate["cfo"] == pytest.approx(channel.cfo, abs=0.01)
        delays = start + channel.delays - estimate["sample_offset"]
        heard = delays[abs(channel.gains) > 0.2]
        assert heard.min() > -1 and heard.max() < min(fmt.cp_len) + 1
        listed = estimate["delays"][abs(estimate["gains"]) > 0.2]
        assert abs(heard[:, None] - estimate["delays"]).min(axis=1).max() < 1
        assert abs(listed[:, None] - delays).min(axis=1).max() < 1


@pytest.mark.parametrize("n_words", [1, 2])
def test_pilots_that_repeat_a_sync_word_start_no_frame(n_words, rng):
    words = make_format(64, 16, [(1, 0)] * n_words).sync_words
    carriers = np.flatnonzero(words[-1]) - 32
    fmt = sparsechan.frame_format(
        64, 16, [carriers, carriers, []], [[], [], carriers],
        [[], [], np.take(words[-1], carriers + 32)], words, sim.qam(4),
    )
    stream, starts, _ = frames_on_air(fmt, rng, 10, 20)
    assert found_starts(stream, fmt) == pytest.approx(starts, abs=16)


def chirp_format(fft_len, cp_len, half, root, n_words, has_pilots=True):
    """Zadoff-Chu sync words. With root 1 they are a plain sweep."""
    active, count = np.arange(-half, half + 1), 2 * half + 1
    word = np.zeros(fft_len, complex)
    word[active + fft_len // 2] = np.exp(-2j * np.pi * root * np.cumsum(np.arange(count)) / count)
    is_pilot = (active % 6 == 3) & has_pilots
    return sparsechan.frame_format(
        fft_len, cp_len, [active[~is_pilot]], [active[is_pilot]], [np.ones(is_pilot.sum())],
        [word] * n_words, sim.qam(4),
    )


def assert_hints_hold(got, offsets):
    """Each offset is found, or in one frame at most is left to the estimator."""
    errors, reaches = abs(np.subtract(got.values("cfo_hint"), offsets)), got.values("cfo_reach")
    assert (errors <= reaches).all() and sum(errors > 0.1) <= 1


@pytest.mark.parametrize(
    "shape",
    [(64, 16, 26, 1, 1), (64, 16, 26, 25, 1), (75, 12, 30, 1, 2), (256, 32, 100, 34, 1),
     (128, 32, 50, 1, 1, False)],
)
def test_a_chirp_does_not_pass_an_offset_for_a_delay(shape, rng):
    fmt = chirp_format(*shape)
    stream, starts, channels = frames_on_air(fmt, rng, 30, 20, max_cfo=shape[0] / 2 - shape[2] - 1)
    got = receive(stream, sparsechan.frame_sync(fmt, FRAME_LEN))
    assert_hints_hold(got, [each.cfo for each in channels])
    assert got.values("sample_offset") == pytest.approx(starts, abs=shape[1])


@pytest.mark.parametrize("over_signal_db", [0, 20])
def test_a_tone_does_not_mislead_the_offset_of_a_chirp(over_signal_db, rng):
    fmt = chirp_format(64, 16, 26, 1, 2)
    stream, _, channels = frames_on_air(fmt, rng, 30, 20, max_cfo=4)
    tone = stream.std() * 10 ** (over_signal_db / 20) * np.exp(0.77j * np.arange(len(stream)))
    got = receive(stream + tone, sparsechan.frame_sync(fmt, FRAME_LEN))
    assert_hints_hold(got, [each.cfo for each in channels])


def test_chirps_with_no_gap_from_the_first_sample_to_the_last_in_any_chunks(rng):
    fmt, channel = chirp_format(64, 16, 26, 1, 1), sim.Channel([0], [1], cfo=2.4)
    frames = [
        sim.receive_samples(fmt, sent, channel, rng, 0, 0)
        for sent in sim.draw_cells(fmt, FRAME_LEN, rng, 5)
    ]
    whole, piecemeal = (
        receive(np.concatenate(frames), sparsechan.frame_sync(fmt, FRAME_LEN), chunk=chunk)
        for chunk in (None, 1)
    )
    assert_hints_hold(whole, [2.4] * 5)
    assert whole.tags == piecemeal.tags and np.array_equal(whole.items, piecemeal.items)


def test_a_weak_lone_chirp_gives_no_valid_estimate_at_a_wrong_offset(rng):
    fmt = chirp_format(256, 32, 100, 1, 1)
    channel = sim.Channel([2, 11], [0.8, 0.6j], cfo=3.3, noise_var=1.2)
    sent = sim.draw_cells(fmt, 1, rng, 40)
    stream = np.concatenate([sim.receive_samples(fmt, one, channel, rng, 300, 300) for one in sent])
    got = receive(stream, sparsechan.frame_sync(fmt, 1), sparsechan.estimator(fmt)).estimates
    assert len(got) == 40
    assert sum(each["valid"] and abs(each["cfo"] - 3.3) > 0.5 for each in got) <= 1


def test_a_narrow_sync_word_in_a_wide_fft(rng):
    word = np.zeros(512, complex)
    word[225:287] = rng.choice(sim.qam(4), 62)
    fmt = sparsechan.frame_format(512, 36, [range(-150, 150)], [], [], [word], sim.qam(4))
    stream, starts, _ = frames_on_air(fmt, rng, 10, 15, max_cfo=20)
    assert found_starts(stream, fmt) == pytest.approx(starts, abs=36)


def found_starts(stream, fmt=None):
    return np.array(receive(stream, sparsechan.frame_sync(fmt, FRAME_LEN)).values("sample_offset"))


def test_finds_frames_at_zero_decibels(rng):
    stream, starts, _ = frames_on_air(sparsechan.frame_format(), rng, 100, 0.9, max_cfo=5)
    found = found_starts(stream)
    assert len(found) >= 90
    assert (abs(found[:, None] - starts).min(axis=1) <= 16).all()


@pytest.mark.parametrize("level", [1e-30, 1e-6, 1e25])
def test_the_level_does_not_matter(level, rng):
    stream, _, _ = frames_on_air(sparsechan.frame_format(), rng, 10, 10)
    assert found_starts(level * stream).tolist() == found_starts(stream).tolist() != []


@pytest.mark.parametrize(
    "frequency, over_signal_db", [(0, 40), (0.123, 10), (-0.25, 0), (0.123, 30), (0.002, 20)]
)
def test_frames_are_found_under_a_tone(frequency, over_signal_db, rng):
    stream, starts, _ = frames_on_air(sparsechan.frame_format(), rng, 20, 20, max_cfo=2)
    tone = np.exp(2j * np.pi * frequency * np.arange(len(stream)))
    found = found_starts(stream + stream.std() * 10 ** (over_signal_db / 20) * tone)
    assert found == pytest.approx(starts, abs=16)


def not_frames(rng, count):
    hiss, tone = sim.noise(rng, count), np.exp(0.7j * np.arange(count))
    return {
        "noise": hiss,
        "zeros": 0 * hiss,
        "dc": 0 * hiss + 3 - 1j,
        "tone": tone + 0.01 * hiss,
        "pure tone": tone,
        "narrow noise": np.convolve(hiss, np.hanning(40), "same"),
        "bursts": hiss * np.repeat(rng.random(count // 50) < 0.1, 50),
        "denormals": 1e-41 * hiss,
        "not finite": np.where(rng.random(count) < 0.01, rng.choice([np.nan, np.inf], count), hiss),
    }


@pytest.mark.parametrize("name", ["two full words", "one even word"])
def test_nothing_else_is_a_frame(name, rng, capfd):
    for kind, stream in not_frames(rng, 100_000).items():
        block = sparsechan.frame_sync(make_format(*FORMATS[name]), FRAME_LEN)
        receive(stream, block)
        assert block.frames_detected() == 0, kind
    assert capfd.readouterr() == ("", "")


def test_the_output_is_the_fft_of_the_windows_however_it_is_chunked(rng):
    fmt = make_format(*FORMATS["odd fft"])
    stream, _, _ = frames_on_air(fmt, rng, 4, 10)
    whole = receive(stream, sparsechan.frame_sync(fmt, FRAME_LEN))
    piecemeal = receive(stream, sparsechan.frame_sync(fmt, FRAME_LEN), chunk=1)
    assert whole.tags == piecemeal.tags and np.array_equal(whole.items, piecemeal.items)
    windows = np.add.outer(whole.values("sample_offset"), sim.window_starts(fmt, FRAME_LEN))
    cells = np.fft.fftshift(np.fft.fft(stream[windows[..., None] + np.arange(75)]), axes=-1)
    assert len(windows) == 4 and np.allclose(whole.items, cells.ravel(), atol=1e-4)


def test_a_header_gives_the_length_and_rx_time_reaches_the_equalizer(rng):
    stream = on_air([own_burst(rng.bytes(size)) for size in (2, 20, 200)], rng, cfo=-2.2)
    waveform = sparsechan.packet_waveform()
    chain = sparsechan.frame_sync(waveform, samp_rate=1e3), sparsechan.equalizer(waveform.format)
    got = receive(stream, *chain, tags=[rx_time(0, 100, 0.25)])
    assert [each["n_symbols"] for each in got.estimates] == [4, 7, 37]
    for estimate in got.estimates:
        assert estimate["cfo_hz"] == pytest.approx(-2.2e3 / 64, abs=0.2)
        assert sum(estimate["rx_time"]) == pytest.approx(100.25 + estimate["sample_offset"] / 1e3)


def test_a_cut_frame_is_counted_and_dropped(rng):
    stream, starts, _ = frames_on_air(sparsechan.frame_format(), rng, 2, 20)
    block = sparsechan.frame_sync(None, FRAME_LEN)
    assert receive(stream[:starts[1] + 400], block).values("frame_len") == [FRAME_LEN]
    assert (block.frames_detected(), block.frames_truncated()) == (2, 1)


def test_max_cfo_bounds_the_search(rng):
    stream = on_air([own_burst(rng.bytes(20))], rng, cfo=3)
    for max_cfo, count in [(1, 0), (3, 1)]:
        block = sparsechan.frame_sync(None, 4)
        block.set_max_cfo(max_cfo)
        assert len(receive(stream, block).values("frame_len")) == count


@pytest.mark.parametrize(
    "arguments, name",
    [
        ((sparsechan.frame_format(sync_words=[]), 5), "sync_words"),
        ((sparsechan.frame_format(sync_words=[[0] * 30 + [1, 1] + [0] * 32]), 5), "sync_words"),
        ((None, 1), "frame_len"),
        ((None, 10**6), "frame_len"),
        ((None, 5, -1), "max_cfo"),
        ((sparsechan.packet_waveform(), 5), "frame_len"),
    ],
)
def test_wrong_arguments_are_named(arguments, name):
    with pytest.raises(ValueError, match=f"^{name}: "):
        sparsechan.frame_sync(*arguments)
