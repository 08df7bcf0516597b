# SPDX-License-Identifier: GPL-3.0-or-later
"""From a log of a cable to the air's own paths, and the command's options across frames."""

import numpy as np
import pytest
from gnuradio import sparsechan
from gnuradio.sparsechan import simulation

import cell_transmitter as cell
import wifi_transmitter as wifi
from command import frames, run, write_packets
from log_files import logged
from rooms import CARRIERS, FORMAT, USED, errors, estimates_of, gain_db, path, steering, still_paths

# Filters that droop at the band's edges, with a ripple and a curved phase.
RADIOS = np.exp(-((CARRIERS / 27) ** 6) + 0.1 * np.cos(CARRIERS / 3) + 1j * (CARRIERS / 30) ** 3)
KEYS = "valid status offset response delays gains snr_db noise_var n_symbols".split()


def write_log(file, truth, snr_db=35, **more):
    estimates = estimates_of(truth, snr_db, **more)
    rows = [{key: getattr(each, key) for key in KEYS} for each in estimates]
    return logged(file, rows)


@pytest.mark.parametrize("name", ["cable.npz", "cable.jsonl"])
def test_a_log_gives_the_radios_response_despite_a_stranger(tmp_path, name):
    truth = np.tile(RADIOS, (20, 1))
    truth[0] *= 1 + steering(3)
    found = sparsechan.read_calibration(write_log(tmp_path / name, truth))
    assert errors(found, RADIOS[None]) < 1e-5
    assert np.array_equal(found != 0, abs(CARRIERS) <= 26)
    assert np.mean(abs(found[USED]) ** 2) == pytest.approx(1, abs=0.02)
    assert sparsechan.options(calibration=tmp_path / name) == sparsechan.options(calibration=found)


def test_a_log_that_cannot_serve_is_refused_with_the_reason(tmp_path):
    moving = RADIOS * (1 + 0.3 * np.exp(1j * np.arange(20))[:, None] * steering(4))
    write_log(tmp_path / "room.npz", moving)
    write_log(tmp_path / "cable.csv", moving[:1])
    write_log(tmp_path / "noise.jsonl", 0 * moving)
    write_log(tmp_path / "dead.npz", np.tile(RADIOS * [[1], [0]], (5, 1, 1)), antennas=2)
    np.savez(tmp_path / "empty.npz")
    np.savez(tmp_path / "other.npz", x=[1])
    (tmp_path / "text.npz").write_text("text")
    (tmp_path / "list.jsonl").write_text("[1, 2]\n")
    for name, reason in {
        "room.npz": "frames that disagree",
        "cable.csv": "only those hold responses",
        "noise.jsonl": "no valid frame",
        "dead.npz": "nothing of antenna 1",
        "empty.npz": "no valid frame",
        "other.npz": "not a log",
        "text.npz": "not a log",
        "list.jsonl": "not a log",
    }.items():
        with pytest.raises(ValueError, match=f"calibration: .*{name} .*{reason}"):
            sparsechan.options(calibration=tmp_path / name)


def wifi_recording(file, channels, n_frames):
    """`channels` has each sender's response, as a function of the frequency in carriers."""
    rng, parts = np.random.default_rng(1), []
    for index in range(n_frames):
        sender = index % len(channels)
        frame = bytearray(wifi.mac_frame(60, rng)[:-4])
        frame[:2], frame[10:16] = b"\x08\x00", bytes([2, 0, 0, 0, 0, 0xA0 + sender])
        clean = wifi.samples(wifi.legacy_cells(wifi.with_fcs(bytes(frame)), 12), gap=300)
        carriers = 64 * np.fft.fftfreq(len(clean))
        response = np.interp(carriers, CARRIERS, RADIOS) * channels[sender](carriers)
        response *= np.exp(2j * np.pi * (rng.random() - rng.random() * carriers / 64))
        parts.append(np.fft.ifft(np.fft.fft(clean) * response))
    samples = np.concatenate(parts)
    samples += 0.01 * samples.std() * simulation.noise(rng, len(samples))
    samples.astype("<c8").tofile(file)
    return file, "--waveform", "wifi", "--samp-rate", "20e6"


def with_echo(delay):
    return lambda carriers: 1 + 0.5 * np.exp(-2j * np.pi * carriers * delay / 64)


def test_the_command_keeps_senders_apart(tmp_path):
    air = wifi_recording(tmp_path / "air.cf32", [with_echo(4), with_echo(9)], 13)
    _, summary = run(*air, "--track", "--plot", tmp_path / "a.svg", "-o", tmp_path / "a.npz")
    assert "\n  02:00:00:00:00:a0: 7 frames, SNR" in summary and "a1: 6 frames" in summary
    assert "Delay against Doppler" in (tmp_path / "a.svg").read_text()
    log = np.load(tmp_path / "a.npz")
    assert log["frames_tracked"].tolist() == [1 + at // 2 for at in range(13)]
    assert log["path_ids"].shape == log["doppler_hz"].shape == log["delays"].shape
    assert "measured" not in log.files

    one = frames(*air, "--sender", "02-00-00-00-00-A1")
    assert [frame["sender"][-2:] for frame in one] == ["a1"] * 6 and "measured" not in one[0]
    assert "these were heard: 02:00:00:00:00:a0, " in run(*air, "--sender", "nobody")[1]


def test_the_command_refuses_the_calibration_of_another_format(tmp_path):
    cable = wifi_recording(tmp_path / "cable.cf32", [np.ones_like], 4)
    run(*cable, "-o", "cable.npz")
    write_packets()
    options = "packets.cfile", "--calibration", "cable.npz"
    assert "another format" in run(*options, status=1)[1]
    assert "made at 2e+07 samples/s" in run(*options, "--samp-rate", "1e6", status=1)[1]
    assert "would overwrite an input" in run(*options, "-o", "cable.npz", status=1)[1]

    # A cell tells its format only once it has been found.
    rng = np.random.default_rng(0)
    air = cell.through(cell.lte_cell(rng, 77, range(4)), 1.92e6, ((0, 0),), rng)
    cell.record(air, 1.92e6, rng, 25)[0].tofile("cell.cf32")
    options = "cell.cf32", "--waveform", "lte", "--samp-rate", "1.92e6", "--calibration"
    assert "another format" in run(*options, "cable.npz", status=1)[1]
    run(*options[:-1], "-o", "cell.npz")
    assert all(each["valid"] for each in frames(*options, "cell.npz"))


def test_through_a_calibration_the_paths_are_the_airs_own(tmp_path):
    run(*wifi_recording(tmp_path / "cable.cf32", [np.ones_like], 10), "-o", tmp_path / "cable.npz")
    air = wifi_recording(tmp_path / "air.cf32", [with_echo(0.6)], 6)
    for more in ((), ("--track",)):
        ratios = []
        for frame in frames(*air, "--calibration", tmp_path / "cable.npz", *more):
            sizes = np.hypot(*np.transpose(frame["gains"]))
            delays, strong = np.array(frame["delays"]), sizes > 0.02 * sizes.max()
            assert np.diff(delays[strong]) == pytest.approx([0.6], abs=0.04)
            ratios.append(sizes[strong][1] / sizes[strong][0])
        assert np.median(ratios) == pytest.approx(0.5, abs=0.02)


def test_a_calibration_gives_each_antenna_its_own_response_and_so_true_angles(tmp_path):
    array = sparsechan.antenna_array([0, 0.5, 1])
    radios = RADIOS * steering(np.array([0, 0.3, -0.2])) * np.array([[1], [0.7j], [-1.2]])
    cable = write_log(tmp_path / "cable.npz", np.tile(radios, (10, 1, 1)), antennas=3)
    opt, times = sparsechan.options(calibration=cable), np.arange(120) / 400

    def wave(angle, *settings):
        turns = np.exp(1j * np.pi * np.arange(3) * np.sin(np.radians(angle)))
        return path(times, *settings)[:, None] * turns[:, None]

    truth = radios * (wave(20, 0, 0) + wave(-35, 4.2, -6) + wave(50, 2, -15, 30))
    alone = estimates_of(truth, 20, opt=opt, antennas=array)
    tracked = sparsechan.track(alone, times, opt, antennas=array)
    assert np.allclose(alone.angles[-1], [20, 50, -35], atol=3)
    assert np.allclose(tracked[-1]["angles"], [20, 50, -35], atol=1)
    assert np.allclose(tracked[-1]["doppler_hz"], [0, 30, 0], atol=0.5)
    assert gain_db(alone, tracked, truth, np.s_[80:]) > 10


@pytest.mark.parametrize("n_movers, least_gain_db", [(1, 8), (20, -0.5)])
def test_a_log_is_tracked_to_no_worse_than_its_frames(n_movers, least_gain_db):
    rng, times = np.random.default_rng(3), np.arange(300) / 400
    movers = zip(rng.uniform(4, 7, n_movers), 20 * np.cos(rng.uniform(0, np.pi, n_movers)))
    truth = still_paths(times) + sum(path(times, at, -24, hertz) for at, hertz in movers)
    alone = estimates_of(truth, 15)
    log = logged("a.npz", [{key: getattr(each, key) for key in KEYS} for each in alone])
    tracked = sparsechan.track(sparsechan.read_log(log), times)
    assert gain_db(alone, tracked, truth, np.s_[150:]) > least_gain_db


def test_a_calibration_that_lacks_the_carriers_is_refused():
    with pytest.raises(ValueError, match="calibration: lacks 23% of the carriers"):
        sparsechan.estimator(FORMAT, sparsechan.options(calibration=1.0 * (abs(CARRIERS) <= 20)))
