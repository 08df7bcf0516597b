# SPDX-License-Identifier: GPL-3.0-or-later
"""Whatever a stream or its owner does, each bad frame is flagged and the next good one is right."""

import subprocess
import sys
import time

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, sparsechan
from gnuradio.sparsechan import simulation

import streams
from streams import PACKET, QPSK, joined, run, rx_time, tag

FRAMES = simulation.simulate(PACKET, 12, 3, max_cfo=0.3, seed=3).symbols
STREAM = FRAMES.reshape(-1, 64)
ONES = np.ones(64, complex)

both_blocks = pytest.mark.parametrize("make", [sparsechan.estimator, sparsechan.equalizer])


def assert_is_frame(estimate, index):
    expected = sparsechan.estimate(FRAMES[index], PACKET)
    assert estimate["valid"] and estimate["cfo"] == expected.cfo
    np.testing.assert_array_equal(estimate["response"], expected.response)


def statuses_between_good_frames(block, middle, middle_tags):
    """Runs `middle`, with tags counted from its start, between two frames that must be unharmed."""
    for moved in middle_tags:
        moved.offset += 12
    tags = [tag(0, "frame_len", 12), *middle_tags, tag(12 + len(middle), "frame_len", 12)]
    result = run(block, np.concatenate([FRAMES[0], middle, FRAMES[2]]), tags)
    first, *between, last = result.estimates
    assert_is_frame(first, 0)
    assert_is_frame(last, 2)
    assert last["offset"] == 12 + len(middle)
    for estimate in between:
        numbers = [value for value in estimate.values() if not isinstance(value, str)]
        assert all(np.isfinite(value).all() for value in numbers)
    if result.symbols is not None:
        assert np.isfinite(result.symbols).all()
        assert len(result.symbols) == sum(n for _, key, n in result.tags if key == "frame_len")
        np.testing.assert_array_equal(result.symbols[-10:],
                                      sparsechan.estimate(FRAMES[2], PACKET).equalized)
    assert block.frames() == len(result.estimates)
    assert block.invalid_frames() == result.column("valid").count(False)
    return [estimate["status"] for estimate in between]


@both_blocks
@pytest.mark.parametrize("length, statuses, strays", [
    (None, [], 12), (0, ["bad_tag"], 12), (-12, ["bad_tag"], 12), (12.5, ["bad_tag"], 12),
    ("12", ["bad_tag"], 12), (pmt.PMT_NIL, ["bad_tag"], 12), (2**32 + 12, ["too_long"], 12),
    (pmt.from_uint64(2**64 - 1), ["too_long"], 12), (65536, ["truncated"], 0),
    (13, ["truncated"], 0), (8, ["ok"], 4), (pmt.from_uint64(12), ["ok"], 0),
], ids=str)
def test_length_tags(make, length, statuses, strays):
    block, tags = make(PACKET), [] if length is None else [tag(0, "frame_len", length)]
    assert statuses_between_good_frames(block, FRAMES[1], tags) == statuses
    assert block.stray_symbols() == strays


@both_blocks
@pytest.mark.parametrize("at, key, value", [
    (3, "pilots", ONES[1:]), (3, "pilots", np.ones(64, np.float32)), (0, "pilots", "text"),
    (11, "pilots", ONES * np.nan), (3, "constellation", 4), (3, "constellation", QPSK * np.nan),
    (3, "constellation", np.ones(4097, complex)), (3, "constellation", 0 * QPSK),
    (0, "cfo_hint", np.nan), (0, "cfo_hint", 1e30), (0, "cfo_reach", -1),
    (0, "ofdm_sync_carr_offset", "2"), (0, "ofdm_sync_chan_taps", ONES[1:]),
], ids=lambda value: str(value)[:16])
def test_wrong_tags(make, at, key, value):
    tags = [tag(0, "frame_len", 12), tag(at, key, value)]
    assert statuses_between_good_frames(make(PACKET), FRAMES[1], tags) == ["bad_tag"]


def with_one_cell(value):
    frame = FRAMES[1].copy()
    frame[7, 20] = value
    return frame


@both_blocks
@pytest.mark.parametrize("frame, status", [
    pytest.param(with_one_cell(np.nan), "not_finite", id="nan"),
    pytest.param(with_one_cell(np.inf), "not_finite", id="infinity"),
    pytest.param(0 * FRAMES[1], "silent", id="zeros"),
    pytest.param(simulation.noise(np.random.default_rng(0), 12, 64), "no_signal", id="noise"),
    pytest.param(np.tile(np.eye(64)[32], (12, 1)), None, id="dc"),
    pytest.param(np.full((12, 64), 1e-44), None, id="denormals"),
    pytest.param(np.full((12, 64), 3e38), None, id="huge"),
])
def test_bad_samples(make, frame, status):
    (found,) = statuses_between_good_frames(make(PACKET), frame, [tag(0, "frame_len", 12)])
    assert found == status if status else found != "ok"


@both_blocks
def test_a_frame_with_nothing_known(make):
    bare = sparsechan.frame_format(pilot_carriers=(), sync_words=())
    assert run(make(bare), *joined(FRAMES)).column("status") == ["nothing_known"] * 3


@both_blocks
def test_a_fresh_rx_time_marks_a_gap(make):
    tags = [tag(0, "frame_len", 12), rx_time(0, 1), rx_time(5, 2)]
    assert statuses_between_good_frames(make(PACKET), FRAMES[1], tags) == ["truncated"]


def test_fixed_frames_start_again_at_a_gap():
    result = run(sparsechan.estimator(PACKET, frame_len=12), STREAM[7:], [rx_time(5, 1)])
    assert result.column("status") == ["truncated", "ok", "ok"]
    assert_is_frame(result.estimates[1], 1)


@pytest.mark.parametrize("late_samples, status", [(0, "ok"), (1, "truncated")])
def test_an_rx_time_that_is_on_time_marks_no_gap(late_samples, status):
    tags = [rx_time(0, 1_700_000_000), rx_time(17, 1_700_000_000, (17 * 80 + late_samples) / 2e7)]
    result = run(sparsechan.estimator(PACKET, frame_len=12, samp_rate=2e7), STREAM, tags)
    assert result.column("status")[:2] == ["ok", status]


@both_blocks
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("kept", [1, 7])
def test_a_stream_cut_in_mid_frame_with_any_threads(make, threads, kept):
    symbols, tags = joined(FRAMES)
    result = run(make(PACKET, sparsechan.options(threads=threads)), symbols[: 24 + kept], tags)
    assert result.column("status") == ["ok", "ok", "truncated"]
    assert result.column("n_symbols") == [12, 12, kept]


def rough_stream(rng, n_frames):
    """Frames of many lengths, with stray symbols, wrong lengths and all kinds of tags."""
    sent = [simulation.simulate(PACKET, n, seed=rng) for n in rng.integers(1, 90, n_frames)]
    symbols, tags = joined([frame.symbols[0] for frame in sent])
    known = np.concatenate([frame.sent[0] for frame in sent])
    del tags[3]
    for at in rng.integers(len(symbols), size=3):
        tags += [tag(at, "pilots", known[at]), tag(at, "constellation", QPSK), tag(at, "x", 1)]
    cuts = rng.integers(len(symbols), size=3)
    tags += [rx_time(cuts[0], 1), tag(cuts[1], "frame_len", 0), tag(cuts[2], "pilots", 0)]
    return symbols[:-1], sorted(tags, key=lambda entry: entry.offset)


@pytest.mark.parametrize("make, outputs", [
    (sparsechan.estimator, 0), (sparsechan.estimator, 1), (sparsechan.equalizer, 2),
])
def test_neither_chunks_nor_threads_change_the_output(make, outputs):
    stream = rough_stream(np.random.default_rng(5), 24)
    expected = run(make(PACKET), *stream, outputs)
    assert {"ok", "truncated", "bad_tag"} <= set(expected.column("status"))
    for chunk, threads in [(1, 1), (7, 1), (None, 2), (1, 2), (13, 5)]:
        result = run(make(PACKET, sparsechan.options(threads=threads)), *stream, outputs, chunk)
        np.testing.assert_equal(vars(result), vars(expected))


class Radio(gr.sync_block):
    """Sends the symbols that are `waiting`, and never ends."""

    def __init__(self):
        super().__init__("radio", [], [(np.complex64, 64)])
        self.waiting = None

    def work(self, _, outputs):
        symbols = self.waiting
        if symbols is None or len(symbols) > len(outputs[0]):
            time.sleep(0.002)
            return 0
        outputs[0][: len(symbols)], self.waiting = symbols, None
        return len(symbols)


@both_blocks
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("pause, resume", [(["stop", "wait"], "start"), (["lock"], "unlock")])
def test_a_restart_begins_a_new_stream_with_any_threads(make, threads, pause, resume):
    block = make(PACKET, sparsechan.options(threads=threads), frame_len=12)
    graph, store, radio = gr.top_block(), blocks.message_debug(), Radio()
    graph.connect(radio, block, blocks.null_sink(512))
    graph.msg_connect(block, "estimate", store, "store")
    graph.start()
    radio.waiting = STREAM[:17]
    streams.wait_until(lambda: store.num_messages() == 1 and block.nitems_read(0) >= 16)
    for call in (*pause, resume):
        getattr(graph, call)()
    radio.waiting = FRAMES[2]
    streams.wait_until(lambda: store.num_messages() == 3)
    graph.stop()
    graph.wait()
    first, cut, last = streams.stored(store)
    assert_is_frame(first, 0)
    assert (cut["status"], cut["n_symbols"]) == ("truncated", 5)
    assert_is_frame(last, 2)


@both_blocks
def test_setters_from_another_thread(make):
    block, tagger = make(PACKET, sparsechan.options(threads=2)), sparsechan.pilot_tagger(64, 12)
    graph, store = gr.top_block(), blocks.message_debug()
    graph.connect(streams.source(STREAM, repeat=True), blocks.throttle(512, 24_000), tagger, block,
                  blocks.null_sink(512))
    graph.msg_connect(block, "estimate", store, "store")
    graph.start()
    for turn in range(10):
        block.set_options(sparsechan.options(max_iterations=1 + turn % 2))
        block.set_format(sparsechan.frame_format() if turn % 2 else PACKET)
        block.set_samp_rate(1e6 + turn)
        block.set_frame_len(turn)
        tagger.set_pilots([[]] * turn)
        tagger.set_frame_len(12)
    block.set_options(None)
    block.set_format(PACKET)
    with pytest.raises(ValueError, match="^fft_len: "):
        block.set_format(sparsechan.frame_format(128))
    # No more frames than this can be on their way with older settings.
    settled = block.frames() + 500
    streams.wait_until(lambda: store.num_messages() > settled)
    graph.stop()
    graph.wait()
    estimates = streams.stored(store)
    assert [estimate["offset"] for estimate in estimates] == list(range(0, 12 * len(estimates), 12))
    assert estimates[-1]["samp_rate"] == 1e6 + 9
    assert_is_frame(estimates[-1], (len(estimates) - 1) % 3)


@pytest.mark.parametrize("fmt, n_symbols", [
    (PACKET, 12), (sparsechan.frame_format(), 2), (sparsechan.frame_format(sync_words=()), 8),
], ids=["packet", "sync words alone", "pilots alone"])
def test_noise_is_valid_less_than_once_in_ten_thousand_frames(fmt, n_symbols, n_noise_frames):
    rng, n_valid = np.random.default_rng(6), 0
    for _ in range(6):
        noise = rng.standard_normal((n_noise_frames // 6, n_symbols, 128), np.float32)
        n_valid += sparsechan.estimate(noise.view(np.complex64), fmt, equalize=False).valid.sum()
    assert n_valid < 3


def output_of(script):
    """Runs in a process of its own, for what concerns the whole process."""
    start = "import pmt, resource; from gnuradio import blocks, gr, sparsechan\n"
    done = subprocess.run([sys.executable, "-c", start + script], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, timeout=streams.TIMEOUT)
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_a_flood_of_bad_frames_gives_a_few_warnings():
    log = output_of("""
gr.logging().set_default_level(gr.log_levels.warn)
graph, block = gr.top_block(), sparsechan.estimator(frame_len=3)
graph.connect(blocks.null_source(512), blocks.head(512, 3000), block)
graph.run()
assert block.invalid_frames() == 1000
""")
    assert 1 <= log.count("is not valid: silent") <= 10


def test_what_is_past_a_limit_is_refused_under_a_cap_on_memory_and_time():
    log = output_of("""
mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for name, value in dict(fft_len=2**30, sync_words=range(2**40), constellation=range(2**40)).items():
    try:
        sparsechan.frame_format(**{name: value})
    except ValueError as error:
        print("refused", error)

tag = gr.tag_utils.python_to_tag((0, pmt.intern("frame_len"), pmt.from_long(2**31 - 1), pmt.PMT_F))
graph, block = gr.top_block(), sparsechan.equalizer()
graph.connect(blocks.vector_source_c([1] * 64000, True, 64, [tag]), blocks.head(512, 4_000_000),
              block, blocks.null_sink(512))
graph.run()
assert (block.invalid_frames(), block.stray_symbols()) == (4000, 4_000_000)
""")
    assert all(f"refused {name}: " in log for name in ("fft_len", "sync_words", "constellation"))
