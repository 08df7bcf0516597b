# SPDX-License-Identifier: GPL-3.0-or-later
"""The tracker, on rooms whose truth is known."""

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, sparsechan
from gnuradio.sparsechan import simulation

from rooms import FORMAT, USED, errors, estimates_of, gain_db, path_near
from rooms import path, steering, still_paths

TIMES = np.arange(500) / 400
LATE = np.s_[250:]


def tracked(truth, snr_db, times=TIMES, **more):
    alone = estimates_of(truth, snr_db)
    return alone, sparsechan.track(alone, times, **more)


def dopplers_at(frames, delay):
    """NaN where no path is listed there."""
    places = ((path_near(frame, delay), frame["doppler_hz"]) for frame in frames)
    return np.array([np.nan if at is None else shifts[at] for at, shifts in places])


def ids_in(frames):
    return {int(name) for frame in frames for name in frame["path_ids"]}


def uneven(kind):
    rng, index = np.random.default_rng(2), np.arange(len(TIMES))
    return np.cumsum(
        {
            "even": np.full(len(index), 1 / 400),
            "random": rng.exponential(1 / 400, len(index)),
            "bursts": 3e-4 + rng.uniform(0.02, 0.06, len(index)) * (index % 8 == 0),
            "gaps": 1 / 400 + 7.3 * (index % 150 == 149),
        }[kind]
    )


@pytest.mark.parametrize("kind", ["even", "random", "bursts", "gaps"])
def test_it_learns_a_room_with_a_mover_from_frames_at_any_times(kind):
    times = uneven(kind)
    truth = still_paths(times) + path(times, 5.6, -20, -8)
    alone, frames = tracked(truth, 15, times)
    assert gain_db(alone, frames, truth, LATE) > 10
    assert np.all(abs(dopplers_at(frames[LATE], 5.6) + 8) < 0.5)
    assert np.all(dopplers_at(frames[LATE], 3.3) == 0)
    assert len(ids_in(frames[LATE])) == 4


def test_it_finds_a_mover_that_no_frame_shows_and_invents_none():
    truth = still_paths(TIMES) + path(TIMES, 5.6, -35, 11)
    alone, frames = tracked(truth, 10)
    assert np.mean([len(delays) > 3 for delays in alone.delays]) < 0.02
    assert np.all(abs(dopplers_at(frames[LATE], 5.6) - 11) < 0.5)
    _, frames = tracked(still_paths(TIMES), 10)
    assert not any(frame["doppler_hz"].any() for frame in frames)


def test_paths_under_a_sample_apart_come_out_steady():
    still = path(TIMES, 0, 0) + path(TIMES, 0.5, -2) + path(TIMES, 1.2, -5)
    truth = still + path(TIMES, 0.8, -20, -11)
    alone, frames = tracked(truth, 25)

    def scatter(rows):
        return np.var(rows[:, USED], axis=0).sum() / np.mean(abs(rows[:, USED]) ** 2)

    assert gain_db(alone, frames, truth, LATE) > 8
    assert scatter(np.array([f["response"] for f in frames[LATE]])) < 1.3 * scatter(truth)


def test_two_movers_at_one_delay_and_a_walker_who_turns():
    truth = still_paths(TIMES) + path(TIMES, 5.6, -15, 18) + path(TIMES, 5.7, -18, -9)
    shifts = tracked(truth, 20)[1][-1]["doppler_hz"]
    assert np.allclose(sorted(shifts[shifts != 0]), [-9, 18], atol=0.5)

    pace = 16 * np.cos(2 * np.pi * TIMES / 3.5)
    _, frames = tracked(still_paths(TIMES) + path(TIMES, 5.6, -15, pace), 20)
    assert np.all(abs(dopplers_at(frames, 5.6) - pace)[100:] < 2)
    assert len(ids_in(frames[100:])) == 4


@pytest.mark.parametrize("delay", [0.1, 3.3])
def test_a_mover_on_a_still_path_leaves_no_ghosts_on_the_others(delay):
    truth = still_paths(TIMES) + path(TIMES, delay, -20, 15)
    alone, frames = tracked(truth, 20)
    delays, shifts = frames[-1]["delays"], frames[-1]["doppler_hz"]
    assert shifts[shifts != 0] == pytest.approx([15], abs=0.5)
    assert delays[shifts != 0] - delays[shifts == 0][0] == pytest.approx([delay], abs=0.05)
    assert gain_db(alone, frames, truth, LATE) > 10


def test_the_paths_of_a_crowd_have_error_bars():
    rng = np.random.default_rng(1)
    crowd = simulation.noise(rng, 30) @ steering(rng.uniform(0, 8, 30)) / np.sqrt(30)
    for frame in tracked(np.tile(crowd, (40, 1)), 20, TIMES[:40])[1]:
        assert len(frame["delays"]) > 4 and np.all(frame["delay_std"] > 0)


def test_paths_are_born_and_die():
    present = (TIMES > 0.3) & (TIMES < 0.9)
    _, frames = tracked(still_paths(TIMES) + path(TIMES, 5.6, -15, 30, present), 20)
    shifts = dopplers_at(frames, 5.6)
    assert np.all(np.isnan(shifts[TIMES <= 0.3])) and np.all(np.isnan(shifts[TIMES > 0.91]))
    assert np.all(abs(shifts[present & (TIMES > 0.5)] - 30) < 1)


def test_a_door_is_followed_at_once_and_leaves_the_other_paths_as_they_were():
    is_open = TIMES >= TIMES[300]
    truth = path(TIMES, 0, 0) + path(TIMES, 8.1, -10) + path(TIMES, 5.6, -20, 18)
    truth += path(TIMES, 3.3, -5, 0, ~is_open) + path(TIMES, 12, -8, 0, is_open)
    alone, frames = tracked(truth, 20)
    worst = errors([frame["response"] for frame in frames], truth).max()
    assert worst < 6 * errors(alone.response, truth).mean()
    assert gain_db(alone, frames, truth, np.s_[340:]) > 10
    before, after = frames[299], frames[300]
    assert path_near(after, 3.3) is None and path_near(after, 12) is not None
    for delay in (0, 5.6, 8.1):
        old, new = path_near(before, delay), path_near(after, delay)
        assert before["path_ids"][old] == after["path_ids"][new]
    assert abs(frames[-1]["gains"][0] / before["gains"][0] - 1) < 0.05
    assert abs(frames[-1]["delays"][0] - before["delays"][0]) < 0.03


def test_a_channel_that_is_new_in_each_frame_is_no_worse_for_it():
    rng = np.random.default_rng(3)
    truth = simulation.noise(rng, 200, 3) @ steering(np.array([0, 3.3, 8.1]))
    alone, frames = tracked(truth, 20, TIMES[:200])
    assert gain_db(alone, frames, truth) > -0.5
    assert np.median([frame["diffuse_power"] for frame in frames]) < 0.01


def test_it_is_causal_and_says_what_it_took_out():
    alone, frames = tracked(still_paths(TIMES[:80]), 30, TIMES[:80])
    early = sparsechan.track(list(alone)[:50], TIMES[:50])
    assert all(np.array_equal(a["response"], b["response"]) for a, b in zip(early, frames))
    last = frames[-1]
    restored = last["frame_gain"] * steering(last["frame_delay"][0]) * last["response"]
    assert np.allclose(restored[USED], alone.response[-1][USED], atol=0.02)
    assert last["frames_tracked"] == 80


def test_senders_are_kept_apart_and_the_longest_silent_is_dropped():
    rooms = {"a": still_paths(TIMES[:1]), "b": path(TIMES[:1], 0, 0), "c": path(TIMES[:1], 2, 0)}
    senders = list("ababab" "ac" "ab")
    alone = estimates_of(np.concatenate([rooms[name] for name in senders]), 20)
    frames = sparsechan.track(alone, TIMES[:10], senders=senders, max_senders=2)
    assert [frame["frames_tracked"] for frame in frames] == [1, 1, 2, 2, 3, 3, 4, 1, 5, 1]
    assert not ids_in(frames[0:6:2]) & ids_in(frames[1:6:2])


def test_time_may_stand_still_or_go_back():
    truth = still_paths(TIMES) + path(TIMES, 5.6, -20, 18)
    alone, frames = tracked(truth, 15, TIMES % 0.4)
    assert gain_db(alone, frames, truth, LATE) > 8
    alone, frames = tracked(truth[:100], 15, np.zeros(100))
    assert gain_db(alone, frames, truth[:100]) > -0.5


def test_a_bad_frame_passes_and_bad_input_is_named():
    cells = simulation.simulate(FORMAT, 6, 3, paths=simulation.Channel()).symbols
    cells[1] = 0
    alone = sparsechan.estimate(cells, FORMAT)
    frames = sparsechan.track(alone, [0, 1, 2])
    assert [frame["frames_tracked"] for frame in frames] == [1, 0, 2]
    assert {"doppler", "doppler_hz"} & set(sparsechan.track(alone)[0]) == {"doppler"}

    good = frames[0]
    for reason, arguments in {
        "times: has 2": (alone, [0, 1]),
        "time": (alone, [0, 1, np.nan]),
        "no `measured`": ([{**good, "measured": None}],),
        "shaped as the response": ([{**good, "measured": good["measured"][:5]}],),
        "not finite": ([{**good, "measured": good["measured"] * np.nan}],),
        "another format": (alone, None, sparsechan.options(calibration=np.ones(32))),
    }.items():
        with pytest.raises(ValueError, match=reason):
            sparsechan.track(*arguments)
    with pytest.raises(ValueError, match="max_senders"):
        sparsechan.tracker(max_senders=0)


def test_the_block_on_its_thread_loses_nothing_and_tells_time_by_the_symbols():
    rng, rate = np.random.default_rng(1), 400 * 12 * 80
    truth = still_paths(TIMES) + path(TIMES, 5.6, -20, 18)
    cells = simulation.draw_cells(FORMAT, 12, rng, len(truth)) * truth[:, None]
    cells += 0.1 * simulation.noise(rng, *cells.shape)
    estimator = sparsechan.estimator(FORMAT, frame_len=12, samp_rate=rate)
    graph, tracker, store = gr.top_block(), sparsechan.tracker(), blocks.message_debug()
    graph.connect(blocks.vector_source_c(cells.ravel(), False, 64), estimator)
    graph.msg_connect(estimator, "estimate", tracker, "estimate")
    queue = sparsechan.sparsechan_python._pdu_queue(1000, lossless=True)
    graph.msg_connect(tracker, "estimate", queue, "in")
    graph.msg_connect(tracker, "estimate", store, "store")
    tracker.to_basic_block()._post(pmt.intern("estimate"), pmt.intern("no estimate"))
    graph.run()

    frames = queue.take()
    assert pmt.eq(store.get_message(0), pmt.intern("no estimate"))
    assert [frame["offset"] for frame in frames] == list(range(0, 12 * len(truth), 12))
    assert np.all(abs(dopplers_at(frames[LATE], 5.6) - 18) < 0.5)
    assert tracker.n_senders() == 1
    keys = [str(pmt.car(pmt.nth(at, fields))) for fields in [pmt.car(store.get_message(1))]
            for at in range(pmt.length(fields))]
    assert len(keys) == len(set(keys))


def test_ports_with_phases_of_their_own_and_an_antenna_that_fails():
    rng, count = np.random.default_rng(1), 150
    word = np.array(FORMAT.sync_words[1])
    fmt = sparsechan.frame_format(
        ports=2, sync_words=[[word, word] * 2, [word, -word] * 2], pilot_carriers=[]
    )
    paths = np.stack([path(TIMES[:count], *each) for each in ((0, 0), (4.4, -5), (7, -15, 25))], 1)
    truth = np.einsum("apl,flk->fapk", simulation.noise(rng, 3, 2, 3), paths)
    heard = truth * np.exp(2j * np.pi * rng.random((count, 1, 2, 1)))
    cells = np.einsum("fapk,psk->fask", heard * steering(3), np.array(fmt.sync_words))
    cells += 0.05 * simulation.noise(rng, *cells.shape)
    cells[100:110, 2] = np.nan
    frames = sparsechan.track(sparsechan.estimate(cells, fmt, antennas=3), TIMES[:count])

    assert frames[-1]["frames_tracked"] == count and frames[-1]["gains"].shape == (3, 2, 3)
    assert np.allclose([frame["doppler_hz"] for frame in frames[80:]], [0, 0, 25], atol=0.5)
    still_gains = np.array([frame["gains"][:2, :, :2] for frame in frames[80:]])
    assert abs(still_gains - still_gains[0]).max() < 0.03


def test_wild_levels_and_times_give_nothing_that_is_not_finite():
    rng, count = np.random.default_rng(4), 300
    times = TIMES[:count]
    alone = estimates_of(still_paths(times) + path(times, 5.6, -15, 30), 30)
    frames = sparsechan.track(alone, times)
    for frame in frames[60::7]:
        level = np.float32(10.0 ** rng.uniform(-15, 15))
        frame.update({key: frame[key] * level for key in ("response", "measured")})
        frame["measured_precision"] *= np.float32(10.0 ** rng.uniform(-30, 15))
    wild = np.where(np.arange(count) % 53 == 52, 10.0 ** rng.uniform(-300, 300, count), times)
    for frame in sparsechan.track(frames, wild):
        arrays = (value for value in frame.values() if isinstance(value, (np.ndarray, float)))
        assert all(np.isfinite(each).all() for each in arrays)
