# SPDX-License-Identifier: GPL-3.0-or-later
"""An 802.11a transmitter, written plainly from the standard. It shares nothing with wifi_rx."""

import zlib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from gnuradio.sparsechan import simulation as sim

# Mb/s: the RATE bits, bits in a cell, and which bits of the rate-1/2 code are sent.
RATES = {
    6: ("1101", 1, "11"),
    9: ("1111", 1, "111001"),
    12: ("0101", 2, "11"),
    18: ("0111", 2, "111001"),
    24: ("1001", 4, "11"),
    36: ("1011", 4, "111001"),
    48: ("0001", 6, "1110"),
    54: ("0011", 6, "111001"),
}
# An axis's level for each value of its bits.
LEVELS = {1: [-1, 1], 2: [-3, -1, 3, 1], 3: [-7, -5, -1, -3, 7, 5, 1, 3]}
CARRIERS = np.arange(-32, 32)
PILOTS = np.isin(abs(CARRIERS), (7, 21))
ACTIVE = (abs(CARRIERS) <= 26) & (CARRIERS != 0)
DATA = ACTIVE & ~PILOTS
GAIN = 64 / np.sqrt(52)  # gives the samples unit power
SENDER = "02:00:5e:10:00:01"


def bits_of(text):
    return np.array([int(digit) for digit in text], np.uint8)


def scrambler(seed, count):
    state = [seed >> bit & 1 for bit in range(7)]
    for _ in range(127):
        state.append(state[-7] ^ state[-4])
    return np.resize(np.array(state[7:], np.uint8), count)


def convolve(bits, kept):
    outputs = [np.convolve(bits, bits_of(taps))[: len(bits)] % 2 for taps in ("1011011", "1111001")]
    coded = np.column_stack(outputs).ravel()
    return coded[np.resize(bits_of(kept), len(coded)) == 1]


def encode(bits, mbps):
    """Bits to interleaved code bits, a row for each symbol."""
    _, cell_bits, kept = RATES[mbps]
    coded = convolve(bits, kept).reshape(-1, 48 * cell_bits)
    size, step = coded.shape[1], max(cell_bits // 2, 1)
    k = np.arange(size)
    i = size // 16 * (k % 16) + k // 16
    j = step * (i // step) + (i + size - 16 * i // size) % step
    return coded[:, np.argsort(j)]


def modulate(bits, mbps=6):
    """Bits to data cells, a row for each symbol."""
    cell_bits = RATES[mbps][1]
    axis_bits = max(cell_bits // 2, 1)
    groups = encode(bits, mbps).reshape(-1, 48, cell_bits // axis_bits, axis_bits)
    levels = np.array(LEVELS[axis_bits])[groups @ 2 ** np.arange(axis_bits)[::-1]]
    power = {1: 1, 2: 2, 4: 10, 6: 42}[cell_bits]
    return levels @ np.array([1, 1j])[: levels.shape[-1]] / np.sqrt(power)


def signal_bits(mbps, length, reserved=0):
    field = np.r_[bits_of(RATES[mbps][0]), reserved, length >> np.arange(12) & 1]
    return np.r_[field, field.sum() % 2, [0] * 6]


def data_bits(frame, mbps, seed):
    per_symbol = 4 * mbps
    bits = np.unpackbits(np.frombuffer(b"\0\0" + frame, np.uint8), bitorder="little")
    tail = len(bits)
    bits = np.r_[bits, np.zeros(6 + -(tail + 6) % per_symbol, np.uint8)]
    bits ^= scrambler(seed, len(bits))
    bits[tail:][:6] = 0
    return bits


def with_preamble(data_cells):
    """Training fields, then these rows of 48 cells with their pilots: symbols x 64."""
    short, long = np.zeros((2, 64), complex)
    short[8:57:4] = np.array([1, -1, 1, -1, -1, 1, 0, -1, -1, 1, 1, 1, 1]) * (1 + 1j)
    short *= np.sqrt(13 / 6)
    long[ACTIVE] = 2.0 * bits_of("1100110101111110011010111110011010100000110010101111") - 1
    # The long field has one double prefix, so the windows of its first half fall 16 samples early.
    early = long * np.exp(-2j * np.pi * CARRIERS * 16 / 64)
    rows = np.zeros((len(data_cells), 64), complex)
    rows[:, DATA] = data_cells
    rows[:, PILOTS] = np.outer(1 - 2.0 * scrambler(127, len(rows)), [1, 1, 1, -1])
    return np.vstack([short, short, early, long, rows])


def legacy_cells(frame, mbps, seed=93):
    """The symbols of an 802.11a frame that carries these bytes."""
    signal = modulate(signal_bits(mbps, len(frame)))
    return with_preamble(np.vstack([signal, modulate(data_bits(frame, mbps, seed), mbps)]))


def newer_cells(standard, n_symbols, rng):
    """A frame of a later standard in outline: the marks in its preamble, then other symbols."""
    length = 3 * (n_symbols - 1) - (2 if standard == "he" else 0)
    signal = modulate(signal_bits(6, length))[0]
    first, second = modulate(np.r_[rng.integers(2, size=42), [0] * 6])
    rotated = {"ht": [1j * first, 1j * second], "vht": [first, 1j * second]}
    preamble = with_preamble([signal, *rotated.get(standard, [signal, first])])
    training = preamble[[0, 3]]
    data = modulate(rng.integers(2, size=96 * (n_symbols - 4)), 24)
    # From here on, a beamformer may send through quite another channel.
    beam = np.exp(2j * np.pi * (CARRIERS * 3 / 64 + rng.uniform()))
    return np.vstack([preamble, beam * training, beam * with_preamble(data)[4:]])


def with_fcs(body):
    return body + zlib.crc32(body).to_bytes(4, "little")


def mac_frame(length, rng):
    """A data frame from SENDER with a random body, `length` bytes long with its FCS."""
    sender = bytes.fromhex(SENDER.replace(":", ""))
    header = b"\x08\0\0\0" + b"\xff" * 6 + 2 * sender + b"\0\0"
    return with_fcs((header + rng.bytes(length))[: length - 4])


def samples(cells, gap=0):
    """Symbols as a clean stream of unit power, followed by `gap` zeros."""
    symbols = np.fft.ifft(np.fft.ifftshift(cells, axes=1)) * GAIN
    return np.r_[np.c_[symbols[:, 48:], symbols].ravel(), np.zeros(gap)].astype(np.complex64)


def on_air(cells, rng, snr_db=35, channel=sim.Channel(), gap=200, **changes):
    """One frame at unit power as it is received, between gaps. The SNR is that of the samples."""
    channel = replace(channel, noise_var=64 * 10 ** (-snr_db / 10), **changes)
    grid = SimpleNamespace(fft_len=64, cp_len=[16])
    return sim.receive_samples(grid, GAIN * cells, channel, rng, gap, gap)
