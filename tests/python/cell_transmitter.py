# SPDX-License-Identifier: GPL-3.0-or-later
"""LTE and NR cells, written from TS 36.211/212 and 38.211/212 apart from the receivers."""

import itertools
from functools import cache

import numpy as np
from gnuradio.sparsechan.simulation import noise
from scipy import fft, signal

BLOCKS = (6, 15, 25, 50, 75, 100)
# Downlink, special and uplink subframes.
TDD_CONFIGURATIONS = ("DSUUUDSUUU", "DSUUDDSUUD", "DSUDDDSUDD")


def bits_of(value, count):
    return [value >> place & 1 for place in reversed(range(count))]


def register(start, taps, count):
    x = list(start)
    while len(x) < count:
        x.append(sum(x[tap - len(start)] for tap in taps) % 2)
    return np.array(x)


@cache
def _gold_parts():
    """The first register's output, and the second's for each bit of its seed."""
    units = np.eye(31, dtype=int)
    second = [register(unit, (0, 1, 2, 3), 9000) for unit in units]
    return register(units[0], (0, 3), 9000)[1600:], np.array(second)[:, 1600:]


def gold(seed, count):
    first, second = _gold_parts()
    return (first[:count] + bits_of(seed, 31)[::-1] @ second[:, :count]) % 2


def qpsk(bits):
    return (1 - 2 * np.reshape(bits, (-1, 2))) @ [1, 1j] / 2**0.5


def crc(bits, powers):
    """The remainder by the polynomial with these powers."""
    rest = np.r_[bits, np.zeros(powers[0], int)]
    for at in range(len(bits)):
        if rest[at]:
            rest[at + powers[0] - np.array(powers)] ^= 1
    return rest[len(bits):]


def traffic(rng, *shape):
    return qpsk(rng.integers(0, 2, 2 * np.prod(shape))).reshape(shape)


def modulate(cells, carriers, fft_len, prefixes):
    """The transform keeps power, so noise in the samples is as strong in the cells."""
    spectrum = np.zeros((*cells.shape[:-1], fft_len), np.complex64)
    spectrum[..., carriers] = cells
    symbols = np.moveaxis(fft.ifft(spectrum, norm="ortho"), -2, 0)
    pairs = zip(symbols, itertools.cycle(prefixes))
    return np.concatenate([part for x, cp in pairs for part in (x[..., -cp:], x)], axis=-1)


def lte_sync(cell_id, subframe):
    group, sector = divmod(cell_id, 3)
    n = np.delete(np.arange(63), 31)
    primary = np.exp(-1j * np.pi * (25, 29, 34)[sector] * n * (n + 1) / 63)
    # Table 6.11.2.1-1 lists the pairs by their difference.
    m0, m1 = [(m, m + gap) for gap in range(1, 8) for m in range(31 - gap)][group]
    s, c, z = (1 - 2 * register((0, 0, 0, 0, 1), t, 31) for t in ((0, 2), (0, 3), (0, 1, 2, 4)))
    even, odd = (m0, m1) if subframe == 0 else (m1, m0)
    halves = np.roll(s, -even) * np.roll(c, -sector), np.roll(s, -odd) * np.roll(c, -sector - 3)
    return primary, np.c_[halves[0], halves[1] * np.roll(z, -(even % 8))].ravel()


def lte_mib(n_rb, frame_number):
    return bits_of(BLOCKS.index(n_rb), 3) + [0, 0, 1] + bits_of(frame_number // 4, 8) + [0] * 10


def lte_broadcast(cell_id, n_rb, n_ports, frame_number, n_cells):
    """Each port's cells."""
    mib = lte_mib(n_rb, frame_number)
    mask = {1: [0, 0], 2: [1, 1], 4: [0, 1]}[n_ports] * 8
    block = np.r_[mib, crc(mib, (16, 12, 5, 0)) ^ mask]
    columns = [int(f"{column:05b}"[::-1], 2) ^ 1 for column in range(32)]
    order = np.arange(-24, 40).reshape(2, 32)[:, columns].T.ravel()
    streams = [
        sum(tap * np.roll(block, age) for age, tap in enumerate(bits_of(generator, 7))) % 2
        for generator in (0o133, 0o171, 0o165)
    ]
    coded = np.resize(np.array(streams)[:, order[order >= 0]], 8 * n_cells)
    points = qpsk(coded ^ gold(cell_id, 8 * n_cells)).reshape(4, -1)[frame_number % 4]
    if n_ports == 1:
        return points[None]
    partner = np.c_[-points[1::2], points[::2]].conj().ravel()
    turns = [np.arange(n_cells) // 2 % (n_ports // 2) == turn for turn in range(n_ports // 2)]
    return np.array([row * turn for row in (points, partner) for turn in turns]) / 2**0.5


def lte_frame(rng, cell_id, number, n_rb, n_ports, extended, subframes):
    """Ports x symbols x carriers. A subframe is D, S, U, or M for multicast."""
    per_slot, width, is_tdd = 6 if extended else 7, 12 * n_rb, "S" in subframes
    grid = traffic(rng, n_ports, 20 * per_slot, width) / n_ports**0.5
    middle, first = slice(width // 2 - 36, width // 2 + 36), per_slot
    is_free = np.ones((4, 72), bool)
    is_free[[0, 1, 3] if extended else [0, 1], cell_id % 3::3] = False
    cells = lte_broadcast(cell_id, n_rb, n_ports, number, is_free.sum())
    grid[:, first:first + 4, middle][:, is_free] = cells

    for slot, port in itertools.product(range(20), range(n_ports)):
        shifts = {0: 0, per_slot - 3: 3}, {0: 3, per_slot - 3: 0}, {1: 3 * slot}, {1: 3 + 3 * slot}
        for symbol, shift in shifts[port].items():
            if subframes[slot // 2] == "M" and (slot % 2 or symbol > 1):
                continue
            seed = 1024 * (7 * (slot + 1) + symbol + 1) * (2 * cell_id + 1) + 2 * cell_id
            row = grid[:, slot * per_slot + symbol, (shift + cell_id) % 6::6]
            row[:] = 0
            row[port] = qpsk(gold(seed + (not extended), 440))[110 - n_rb:110 + n_rb]

    for subframe, kind in enumerate(subframes):
        start = 2 * per_slot * subframe
        if kind in "SU":
            silent = start + (3 if kind == "S" else 0)
            grid[:, silent:start + 2 * per_slot] = 0
        if kind == "U":
            grid[0, start:start + 2 * per_slot] = 2 * noise(rng, 2 * per_slot, width)
    for subframe in (0, 5):
        places = (2 * per_slot + 2, 2 * per_slot - 1) if is_tdd else (per_slot - 1, per_slot - 2)
        for symbol, values in zip(places, lte_sync(cell_id, subframe)):
            grid[:, 2 * per_slot * subframe + symbol, middle] = 0
            grid[-1, 2 * per_slot * subframe + symbol, middle] = np.pad(values, 5)
    return grid


def lte_cell(
    rng, cell_id, numbers, fft_len=128, n_rb=6, n_ports=2, extended=False, subframes="D" * 10
):
    """Each port's samples of the frames with these numbers, as far as the FFT holds the band."""
    settings = (n_rb, n_ports, extended, subframes)
    grid = np.hstack([lte_frame(rng, cell_id, number % 1024, *settings) for number in numbers])
    carriers = np.delete(np.arange(-6 * n_rb, 6 * n_rb + 1), 6 * n_rb)
    held = abs(carriers) < fft_len // 2
    prefixes = np.array([512] if extended else [160] + 6 * [144]) * fft_len // 2048
    return modulate(grid[..., held], carriers[held], fft_len, prefixes)


def nr_payload(frame_number, half_frame):
    """Its MIB has 30 kHz, a k_SSB of 22 and a pdcch-ConfigSIB1 of 160. The cell is not barred."""
    others = [0, 1, *bits_of(6, 4), 0, *bits_of(160, 8), 1, 0, 0]
    return bits_of(frame_number, 10) + [half_frame, 1, 0, 0] + others


def nr_broadcast(cell_id, ssb_index, frame_number, half_frame):
    places = [16, 23, 18, 17, 8, 30, 10, 6, 24, 7, 0, 5, 3, 2, 1, 4, 9, 11, 12, 13, 14, 15]
    places += [19, 20, 21, 22, 25, 26, 27, 28, 29, 31]
    payload = np.zeros(32, int)
    payload[places] = nr_payload(frame_number, half_frame)
    scrambled = np.setdiff1d(range(32), [places[7], places[8], places[10]])
    payload[scrambled] ^= gold(cell_id, 4 * 29).reshape(4, 29)[payload[places[7:9]] @ [2, 1]]
    block = np.r_[payload, crc(payload, (24, 23, 21, 20, 17, 15, 13, 12, 8, 4, 2, 1, 0))]

    order = [0, 2, 3, 5, 7, 10, 11, 12, 14, 15, 18, 19, 21, 24, 26, 30, 31, 32, 1, 4, 6, 8, 13]
    order += [16, 20, 22, 25, 27, 33, 9, 17, 23, 28, 34, 29, *range(35, 56)]
    reliable = [247, 253, 254, 255, 367, 375, 379, 381, 382, 383, 415, 431, 439, 441]
    reliable += [*range(443, 448), 463, 469, 470, 471, *range(473, 480), 483, 485, 486, 487]
    reliable += [*range(489, 496), *range(497, 512)]
    kernel = np.ones((1, 1), np.uint8)
    for _ in range(9):
        kernel = np.kron(kernel, np.array([[1, 0], [1, 1]], np.uint8))
    word = block[order] @ kernel[reliable] % 2
    groups = [0, 1, 2, 4, 3, 5, 6, 7, 8, 16, 9, 17, 10, 18, 11, 19, 12, 20, 13, 21, 14, 22, 15, 23]
    groups += [24, 25, 26, 28, 27, 29, 30, 31]
    coded = np.resize(word.reshape(32, 16)[groups], 864)
    return qpsk(coded ^ gold(cell_id, 864 * (ssb_index + 1))[-864:])


def nr_block(cell_id, ssb_index, frame_number, half_frame, most_beams):
    group, sector = divmod(cell_id, 3)
    grid, is_broadcast = np.zeros((4, 240), complex), np.ones((4, 240), bool)
    grid[0, 56:183] = np.roll(1 - 2 * register((0, 1, 1, 0, 1, 1, 1), (0, 4), 127), -43 * sector)
    x0, x1 = (1 - 2 * register((1, 0, 0, 0, 0, 0, 0), (0, tap), 127) for tap in (4, 1))
    grid[2, 56:183] = np.roll(x0, -15 * (group // 112) - 5 * sector) * np.roll(x1, -(group % 112))
    is_broadcast[0] = is_broadcast[2, 48:192] = False
    is_dmrs = is_broadcast & (np.arange(240) % 4 == cell_id % 4)
    number = 1 + ssb_index + (4 * half_frame if most_beams == 4 else 0)
    seed = 2048 * number * (cell_id // 4 + 1) + 64 * number + cell_id % 4
    grid[is_dmrs] = qpsk(gold(seed, 288))
    grid[is_broadcast & ~is_dmrs] = nr_broadcast(cell_id, ssb_index, frame_number, half_frame)
    return grid


def nr_cell(
    rng, cell_id, half_frames, fft_len, spacing=30e3, center_freq=3501.12e6, carrier=0, beams=(0,),
    period=4, most_beams=8,
):  # fmt: skip
    """Each beam's samples, with its blocks `carrier` carriers up, and traffic in the first's."""
    per_half_ms = round(7 * spacing / 15e3)
    carriers = np.arange(-fft_len * 15 // 32, fft_len * 15 // 32)
    grid = np.zeros((len(beams), len(half_frames), 10 * per_half_ms, len(carriers)), np.complex64)
    grid[0] = traffic(rng, *grid.shape[1:])
    lowest = carrier - 120 - carriers[0]
    for (row, index), (at, count) in itertools.product(enumerate(beams), enumerate(half_frames)):
        if count % period == 0:
            first = 14 * (index // 2) + (2, 8)[index % 2]
            cells = grid[:, at, first:first + 4, lowest:lowest + 240]
            cells[:] = 0
            cells[row] = nr_block(cell_id, index, count // 2 % 1024, count % 2, most_beams)
    grid = grid.reshape(len(beams), -1, len(carriers))
    prefixes = np.full(per_half_ms, 144 * fft_len // 2048)
    prefixes[0] += round(16 * spacing / 15e3) * fft_len // 2048
    # Each symbol's carrier has no phase at the end of its prefix.
    ends = np.cumsum(np.resize(prefixes, grid.shape[1]) + fft_len) - fft_len
    turns = np.exp(-2j * np.pi * center_freq / (spacing * fft_len) * ends)
    return modulate(grid * turns[:, None], carriers, fft_len, prefixes)


def through(sent, rate, paths, rng):
    """What an antenna gets of all rows of `sent`. A path is a delay in us and a level in dB."""
    frequencies, heard = fft.fftfreq(sent.shape[-1], 1 / rate), 0
    for delay, level in paths:
        gains = 10 ** (level / 20) * np.exp(2j * np.pi * rng.random(len(sent)))
        heard = heard + fft.fft(gains @ sent) * np.exp(-2e-6j * np.pi * frequencies * delay)
    return fft.ifft(heard)


def record(air, rate, rng, snr_db, cfo_hz=0, ppm=0, samp_rate=None):
    """A radio's samples, and the exact ppm by which the cell's clock is the faster."""
    samp_rate = samp_rate or rate
    count = round(len(air) * samp_rate / rate / (1 + ppm * 1e-6))
    samples = signal.resample(air, count) if count != len(air) else air
    samples = samples * np.exp(2j * np.pi * cfo_hz / samp_rate * np.arange(count))
    samples += noise(rng, count) * np.sqrt(samp_rate / rate * 10 ** (-snr_db / 10))
    return samples.astype(np.complex64), 1e6 * (len(air) * samp_rate / rate / count - 1)
