# SPDX-License-Identifier: GPL-3.0-or-later
"""lte_rx and nr_rx, on cells that cell_transmitter makes."""

import numpy as np
import pytest
from gnuradio import sparsechan
from gnuradio.sparsechan.simulation import noise

import cell_transmitter as tx
import command
from continuous_signals import receive
from streams import finish, tag
from companion_graphs import generated, make_graph

RATE, NR_RATE, N78 = 1.92e6, 7.68e6, 3501.12e6
PATHS = ((0, 0), (2.1, -8))


def values(frames, key):
    return [frame[key] for frame in frames]


def assert_lists(frame, paths):
    powers = np.mean(abs(frame["gains"].reshape(-1, len(frame["delays"]))) ** 2, axis=0)
    levels = 10 * np.log10(powers / powers.max())
    delays = (frame["delays"] - frame["delays"][powers.argmax()]) / frame["samp_rate"] * 1e6
    np.testing.assert_allclose(delays[levels > -22], [us for us, _ in paths], atol=0.06)
    np.testing.assert_allclose(levels[levels > -22], [db for _, db in paths], atol=0.7)


def lte_air(rng, cell_id=77, numbers=range(3), fft_len=128, paths=PATHS, **cell):
    sent = tx.lte_cell(rng, cell_id, numbers, fft_len, **cell)
    return tx.through(sent, 15e3 * fft_len, paths, rng)


def near_lte(samp_rate=RATE, **settings):
    """A receiver that wastes no time on large offsets."""
    return sparsechan.lte_rx(samp_rate, sparsechan.options(max_cfo=1), **settings)


@pytest.mark.parametrize("cell_id, n_ports, extended, subframes, paths", [
    (0, 1, False, "D" * 10, PATHS),
    (503, 4, True, "D" * 10, ((0, 0), (12, -5))),
    (250, 4, False, tx.TDD_CONFIGURATIONS[1], PATHS),
    (97, 2, True, tx.TDD_CONFIGURATIONS[0], ((-3, -4), (0, 0))),
    (301, 2, False, "DMMMDDMMMD", PATHS),
])
def test_each_kind_of_lte_cell(cell_id, n_ports, extended, subframes, paths):
    rng = np.random.default_rng(cell_id)
    cell = dict(n_rb=15, n_ports=n_ports, extended=extended, subframes=subframes)
    air = lte_air(rng, cell_id, range(1021, 1025), 256, paths, **cell)
    samples, _ = tx.record(air, 2 * RATE, rng, 25, cfo_hz=2300)
    frames = receive(near_lte(2 * RATE), samples[9000:])
    assert values(frames, "frame_number") == [1022, 1023, 0]
    said = dict(
        valid=True, crc_ok=True, cell_id=cell_id, sender=str(cell_id), n_ports=n_ports, n_rb=15,
        duplex="tdd" if "U" in subframes else "fdd", phich_duration="normal", phich_resource="1/2",
        cyclic_prefix="extended" if extended else "normal", samp_rate=2 * RATE,
    )
    for index, frame in enumerate(frames):
        assert {key: frame[key] for key in said} == said
        assert abs(frame["cfo_hz"] - 2300) < 3 and frame["snr_db"] > 24.5
        assert_lists(frame, paths)
        arrival = frame["offset"] + frame["delays"][0] - paths[0][0] * 2e-6 * RATE
        assert arrival == pytest.approx(38400 * (index + 1) - 9000, abs=0.2)


@pytest.mark.parametrize("samp_rate, cfo_hz, ppm, carriers", [
    (2.048e6, -250e3, -95, (-42, 58)),
    (1.4e6, 20e3, 30, (-41, 38)),
    (5e6, 120e3, 100, (-150, 150)),
])
def test_a_cheap_radio_at_any_rate_gives_the_band_that_it_holds(samp_rate, cfo_hz, ppm, carriers):
    rng = np.random.default_rng(1)
    air = lte_air(rng, numbers=range(4), fft_len=512, n_rb=25)
    air = air * np.exp(2j * np.pi * cfo_hz / (4 * RATE) * np.arange(len(air)))
    samples, ppm = tx.record(air, 4 * RATE, rng, 25, 0, ppm, samp_rate)
    frames = receive(sparsechan.lte_rx(samp_rate), samples[1000:] + 0.1)
    assert values(frames, "crc_ok") == values(frames, "valid") == [True] * 3
    for frame in frames:
        assert frame["cfo_hz"] == pytest.approx(cfo_hz * (1 + ppm * 1e-6), abs=3)
        assert frame["sfo_ppm"] == pytest.approx(ppm, abs=1.5)
        assert (frame["lowest_carrier"], frame["highest_carrier"]) == carriers
        assert_lists(frame, PATHS)


def test_the_cells_of_one_mast_and_a_neighbour_are_all_found():
    rng = np.random.default_rng(2)
    levels_and_lags = {30: (0, 0), 33: (-5, 0), 31: (-5, 1), 200: (-4, 7777)}
    air = sum(
        np.roll(lte_air(rng, cell_id, range(cell_id, cell_id + 8), paths=((0, level),)), lag)
        for cell_id, (level, lag) in levels_and_lags.items()
    )
    frames = receive(near_lte(), tx.record(air, RATE, rng, 20)[0])
    for cell_id in levels_and_lags:
        own = [frame for frame in frames if frame["cell_id"] == cell_id and frame["crc_ok"]]
        assert values(own, "frame_number") == list(range(cell_id, cell_id + 8))
    assert len(frames) == 32


def test_the_tracker_takes_another_cells_pilots_for_no_echoes():
    rng = np.random.default_rng(18)
    cells = (lte_air(rng, cell_id, range(4), paths=PATHS[:1]) for cell_id in (86, 143))
    air = np.tile(sum(cells), 8)
    frames = sparsechan.track(receive(near_lte(), tx.record(air, RATE, rng, 20)[0]))
    assert [(f["frames_tracked"], len(f["delays"])) for f in frames[-2:]] == [(32, 1)] * 2


def test_an_lte_cell_far_below_the_noise_is_read_across_a_carry_of_its_count():
    rng = np.random.default_rng(3)
    air = lte_air(rng, numbers=range(509, 517), paths=((0, 0),))
    frames = receive(near_lte(), tx.record(air, RATE, rng, -9, 1000, 40)[0])
    assert len(frames) >= 6 and sum(values(frames, "crc_ok")) >= 4
    assert all(f["frame_number"] == 509 + round(f["offset"] / 19200) for f in frames)


def test_bursts_of_another_sender_cost_lte_only_their_share_of_the_snr():
    rng = np.random.default_rng(16)
    samples, _ = tx.record(lte_air(rng, numbers=range(4), paths=((0, 0),)), RATE, rng, 0)
    for start in range(3840, len(samples), 3840):
        samples[start:start + 137] += 7 * noise(rng, 137)
    frames = receive(near_lte(), samples)
    assert len(frames) == 4 and min(values(frames, "snr_db")) > -10


def test_lte_is_found_again_after_samples_are_lost_and_threads_change_nothing():
    rng = np.random.default_rng(4)
    air = np.tile(lte_air(rng, numbers=range(4)), 8)
    samples = np.delete(tx.record(air, RATE, rng, 15)[0], slice(170_000, 175_555))
    samples[50_000:50_010] = np.nan
    frames = receive(near_lte(), samples)
    assert frames[-1]["offset"] > len(samples) - 19300 and len(frames) >= 20
    assert all(values(frames, "crc_ok"))
    threaded = receive(sparsechan.lte_rx(RATE, sparsechan.options(max_cfo=1, threads=2)), samples)
    np.testing.assert_array_equal(values(threaded, "response"), values(frames, "response"))


@pytest.mark.parametrize("n_ports, subframes", [(4, "DSUUUDDDDD"), (2, "DSUUUDSUUU")])
def test_paths_that_fade_across_the_uplink_leave_the_noise_as_it_is(n_ports, subframes):
    rng = np.random.default_rng(17)
    sent = tx.lte_cell(rng, 123, range(10), 256, 15, n_ports, subframes=subframes)
    turns = np.exp(2j * np.pi * np.outer([-70, -25, 40, 65], np.arange(sent.shape[-1]) / 2 / RATE))
    paths = ((0, -4), (0.4, -6), (1.1, -9), (2.5, -14))
    air = sum(turn * tx.through(sent, 2 * RATE, [path], rng) for turn, path in zip(turns, paths))
    frames = receive(near_lte(2 * RATE), tx.record(air, 2 * RATE, rng, 20)[0])
    assert values(frames, "valid") == [True] * 10
    assert 10 * np.log10(np.divide(values(frames, "noise_var"), 2.56)) == pytest.approx(0, abs=2)


def test_a_dead_first_antenna_loses_no_cell():
    rng = np.random.default_rng(5)
    sent = tx.lte_cell(rng, 5, range(2))
    live = [tx.record(tx.through(sent, RATE, PATHS, rng), RATE, rng, 25)[0] for _ in range(2)]
    frames = receive(near_lte(antennas=3), np.zeros(sent.shape[-1]), *live)
    assert values(frames, "crc_ok") == values(frames, "valid") == [True] * 2
    assert frames[0]["response"].shape == (3, 2, 128)
    assert_lists(frames[0], PATHS)


def nr_air(rng, half_frames, fft_len=256, spacing=30e3, cell_id=1007, paths=PATHS[:1], **cell):
    sent = tx.nr_cell(rng, cell_id, half_frames, fft_len, spacing, **cell)
    return tx.through(sent, spacing * fft_len, paths, rng)


def test_each_nr_beam_is_followed_apart():
    rng, paths = np.random.default_rng(6), ((0, 0), (1.1, -8))
    air = nr_air(rng, range(2044, 2050), beams=(0, 3, 7), paths=paths)
    samples, _ = tx.record(air, NR_RATE, rng, 25, cfo_hz=1234)
    frames = receive(sparsechan.nr_rx(NR_RATE), samples, tags=[tag(0, "rx_freq", N78)])
    assert values(frames, "ssb_index") == [0, 3, 7] * 2
    assert values(frames, "frame_number") == [1022] * 3 + [0] * 3
    assert len(set(values(frames, "sender"))) == 3
    said = dict(
        valid=True, crc_ok=True, cell_id=1007, half_frame=0, spacing_hz=30e3, ssb_freq_hz=N78,
        ssb_offset_hz=0, common_spacing_hz=30e3, k_ssb=22, pdcch_config_sib1=160, cell_barred=False,
    )
    for frame in frames:
        assert {key: frame[key] for key in said} == said
        assert abs(frame["cfo_hz"] - 1234) < 30
        assert_lists(frame, paths)
        # 703 cells are known once the MIB is, and 271 before.
        rms_carriers = 77
        bound = 256 / (2 * np.pi * rms_carriers * np.sqrt(2 * 703 * 10**2.5))
        assert frame["delay_std"][0] < 1.25 * bound


def test_nr_at_15_khz_with_four_beams_in_every_half_frame():
    rng, block_freq = np.random.default_rng(7), 806.45e6
    center_freq = block_freq - 60 * 15e3
    cell = dict(center_freq=center_freq, carrier=60, beams=(2,), period=1, most_beams=4)
    samples, _ = tx.record(nr_air(rng, range(6), 512, 15e3, **cell), NR_RATE, rng, 20, -70e3)
    frames = receive(sparsechan.nr_rx(NR_RATE, center_freq=center_freq), samples)
    assert values(frames, "half_frame") == [0, 1] * 3 and all(values(frames, "crc_ok"))
    assert set(values(frames, "ssb_index")) == {2}
    assert set(values(frames, "ssb_freq_hz")) == {block_freq}
    np.testing.assert_allclose(values(frames, "cfo_hz"), -70e3, atol=30)


@pytest.mark.parametrize("carrier", [0, -7, 40])
def test_nr_off_the_raster(carrier):
    rng = np.random.default_rng(15)
    air = nr_air(rng, range(1), 512, center_freq=3500e6, carrier=carrier)
    samples, _ = tx.record(air, 2 * NR_RATE, rng, 25, 900)
    (frame,) = receive(sparsechan.nr_rx(2 * NR_RATE, center_freq=3500e6), samples)
    assert frame["ssb_freq_hz"] == 3500e6 + 30e3 * carrier and abs(frame["cfo_hz"] - 900) < 30


def test_nr_off_centre_with_no_known_frequency_at_an_odd_rate():
    rng = np.random.default_rng(8)
    air = nr_air(rng, range(5), 512, carrier=-96, center_freq=3333.33e6)
    samples, _ = tx.record(air, 2 * NR_RATE, rng, 15, 2000, samp_rate=12.5e6)
    frames = receive(sparsechan.nr_rx(12.5e6), samples)
    assert values(frames, "crc_ok") == values(frames, "valid") == [True] * 2
    for frame in frames:
        assert frame["ssb_offset_hz"] == -96 * 30e3 and "ssb_freq_hz" not in frame
        assert abs(frame["cfo_hz"] - 2000) < 3 * frame["cfo_std"] * 30e3 < 600


def test_two_weak_nr_cells_at_once_on_two_antennas():
    rng = np.random.default_rng(9)
    sent = np.vstack([tx.nr_cell(rng, cell_id, range(1), 256) for cell_id in (12, 15)])
    airs = [tx.through(sent, NR_RATE, PATHS[:1], rng) for _ in range(2)]
    antennas = [tx.record(air, NR_RATE, rng, 3)[0] for air in airs]
    frames = receive(sparsechan.nr_rx(NR_RATE, antennas=2), *antennas)
    assert sorted(values(frames, "cell_id")) == [12, 15] and all(values(frames, "crc_ok"))
    assert values(frames, "n_antennas") == [2, 2]


def test_a_spur_as_strong_as_the_cell_hides_neither_standard():
    rng = np.random.default_rng(12)
    lte, nr = lte_air(rng, numbers=range(2)), nr_air(rng, range(1), 512, carrier=40)
    cases = (near_lte(), lte, 1), (near_lte(), lte, 4), (sparsechan.nr_rx(2 * NR_RATE), nr, 1)
    for block, air, size in cases:
        samples, _ = tx.record(air, RATE, rng, 15)
        frames = receive(block, samples + size * air.std() * np.exp(0.7j * np.arange(len(samples))))
        assert frames and all(values(frames, "crc_ok"))


def test_nr_is_found_whatever_the_phases_of_its_echoes():
    paths = ((0, 0), (0.15, 0), (0.9, -8))
    sent = tx.nr_cell(np.random.default_rng(13), 500, range(1), 256)[:, :2500]
    for rng in map(np.random.default_rng, range(20)):
        samples, _ = tx.record(tx.through(sent, NR_RATE, paths, rng), NR_RATE, rng, 15)
        assert values(receive(sparsechan.nr_rx(NR_RATE), samples), "crc_ok") == [True]


def test_noise_silence_and_the_other_standard_give_nothing():
    rng = np.random.default_rng(10)
    lte, nr = lte_air(rng, numbers=range(1), fft_len=256), nr_air(rng, range(2), 256, 15e3)
    for block, other in ((near_lte, nr), (sparsechan.nr_rx, lte)):
        for samples in (other, noise(rng, 40_000), np.zeros(20_000), np.ones(3)):
            assert receive(block(2 * RATE), samples) == []


@pytest.mark.parametrize("block, settings, message", [
    (sparsechan.lte_rx, dict(samp_rate=1e6), "samp_rate: must be from 1.095e"),
    (sparsechan.nr_rx, dict(samp_rate=2.4e6), "samp_rate: must be from 3.6e"),
    (sparsechan.nr_rx, dict(samp_rate=np.nan), "samp_rate"),
    (sparsechan.lte_rx, dict(center_freq=-1), "center_freq"),
    (sparsechan.lte_rx, dict(freq_offset=1e6), "freq_offset"),
])
def test_wrong_arguments_are_named(block, settings, message):
    with pytest.raises(ValueError, match=message):
        block(**settings)


def test_the_command_lists_cells_and_says_what_it_searched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(11)
    tx.record(nr_air(rng, range(1)), NR_RATE, rng, 25, 500)[0].tofile("a.sigmf-data")
    command.write_meta([], NR_RATE, **{"core:frequency": N78})
    (frame,) = command.frames("a.sigmf-meta", "--waveform", "nr")
    assert frame["ssb_freq_hz"] == N78 and abs(frame["cfo_hz"] - 500) < 30

    tx.record(lte_air(rng), RATE, rng, 25, 400e3)[0].tofile("lte.cf32")
    lte = ["lte.cf32", "--samp-rate", "1.92e6", "--waveform", "lte", "--max-cfo", "1"]
    noise(rng, 20_000).astype(np.complex64).tofile("noise.cf32")
    assert "all 504 LTE cells" in command.run("noise.cf32", *lte[1:])[1]
    head, row, *_ = command.run(*lte, "--freq-offset", "400e3")[0].splitlines()
    assert head.split()[1:4] == ["cell", "duplex", "ports"]
    assert row.split()[1:4] == ["77", "fdd", "2"]
    assert row.split()[-1] in ("+2.09(-8)", "+2.10(-8)", "+2.11(-8)")


@pytest.mark.parametrize("kind", ["lte", "nr"])
def test_the_companion_block_receives(platform, tmp_path, kind):
    rng = np.random.default_rng(14)
    air = lte_air(rng, numbers=range(1), fft_len=512) if kind == "lte" else nr_air(rng, range(1))
    tx.record(air, NR_RATE, rng, 20, cfo_hz=-2e5)[0].tofile(tmp_path / "air.cf32")
    settings = {"samp_rate": "7.68e6", "freq_offset": "-2e5", "center_freq": "700e6"}
    blocks = {
        "file": ("blocks_file_source", {"file": str(tmp_path / "air.cf32"), "repeat": "False"}),
        "rx": (f"sparsechan_{kind}_rx", settings),
    }
    top = generated(platform, make_graph(platform, blocks, [["file", "0", "rx", "0"]]), tmp_path)
    top.start()
    finish(top)
    assert (top.rx.frames_detected(), top.rx.bad_crcs()) == (1, 0)
