# SPDX-License-Identifier: GPL-3.0-or-later
"""An 802.11n and ac transmitter, written plainly from the standard, and the air behind it."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import wifi_ldpc
import wifi_transmitter as legacy
from gnuradio.sparsechan import simulation as sim

# By MCS: bits in a cell, and the code's rate.
SCHEMES = [(1, 1), (2, 1), (2, 3), (4, 1), (4, 3), (6, 2), (6, 3), (6, 5), (8, 3), (8, 5)]
KEPT = {1: "11", 2: "1110", 3: "111001", 5: "1110011001"}
# These are by width, in subchannels of 20 MHz.
PILOTS = {1: (7, 21), 2: (11, 25, 53), 4: (11, 39, 75, 103)}
INTERLEAVER = {1: (13, 11, 4), 2: (18, 29, 6), 4: (26, 58, 9)}  # columns, rotation, tone distance
ROTATIONS = {1: [1], 2: [1, 1j], 4: [1, -1, -1, -1]}
_ONE = "++--++-+-++++++--++-+-++++" + "+" + "+--++-+-+-----++--+-+-++++"
_TWO = _ONE + "---++-+-++-" + _ONE
TRAINING = {
    1: "++" + _ONE[:26] + "0" + _ONE[27:] + "--",
    2: _ONE + "---+000-++-" + _ONE,
    4: _TWO + "+-+-000+--+" + _TWO,
}
# By width and space-time streams. 802.11ac has those of one stream on all.
PILOT_SIGNS = {
    (1, 1): "+++-",
    (1, 2): "++-- +--+",
    (1, 3): "++-- +-+- -++-",
    (1, 4): "+++- ++-+ +-++ -+++",
    (2, 1): "+++--+",
    **{(2, n): "++---- +++-++ +-+--+ -+++-+" for n in (2, 3, 4)},
    (4, 1): "+++--+++",
}
P = np.array([[1, -1, 1, 1], [1, 1, -1, 1], [1, 1, 1, -1], [-1, 1, 1, 1]])
SHIFTS_NS = [0, -400, -200, -600]
LEGACY_SHIFTS_NS = {1: [0], 2: [0, -200], 3: [0, -100, -200], 4: [0, -50, -100, -150]}
POLARITY = 1 - 2.0 * legacy.scrambler(127, 127)


def signs_of(text):
    return np.array(["-0+".index(sign) - 1 for sign in text])


@dataclass(frozen=True)
class Mode:
    standard: str = "ht"
    mcs: int = 0  # of each stream
    width: int = 1
    streams: int = 1
    stbc: int = 0  # further space-time streams
    ldpc: bool = False
    short_guard: bool = False
    extension_fields: int = 0
    beamformed: bool = False

    def __str__(self):
        marks = ["STBC"] * bool(self.stbc) + ["LDPC"] * self.ldpc + ["SGI"] * self.short_guard
        name = f"{self.standard.upper()}{20 * self.width} MCS {self.mcs} x{self.streams}"
        return " ".join([name, *marks])

    @property
    def ports(self):
        return self.streams + self.stbc

    @property
    def cell_bits(self):
        return SCHEMES[self.mcs][0]

    @property
    def rate(self):
        return Fraction(SCHEMES[self.mcs][1], SCHEMES[self.mcs][1] + 1)

    @property
    def carriers(self):
        return np.arange(-32 * self.width, 32 * self.width)

    @property
    def training(self):
        signs = signs_of(TRAINING[self.width])
        return np.pad(signs, 32 * self.width - len(signs) // 2)[:-1]

    @property
    def is_pilot(self):
        return np.isin(abs(self.carriers), PILOTS[self.width])

    @property
    def is_data(self):
        return (self.training != 0) & ~self.is_pilot

    @property
    def coded_bits(self):
        return int(self.is_data.sum()) * self.cell_bits * self.streams

    @property
    def data_bits(self):
        return int(self.coded_bits * self.rate)

    @property
    def encoders(self):
        most_mbps = {"ht": 300, "vht": 600}[self.standard]
        return 1 if self.ldpc else math.ceil(self.data_bits / Fraction(36, 10) / most_mbps)

    @property
    def mbps(self):
        return self.data_bits / (3.6 if self.short_guard else 4)


def number(value, count):
    return int(value) >> np.arange(count) & 1


def crc8(bits):
    register = [1] * 8
    for bit in bits:
        fed = register[7] ^ bit
        register = [fed, register[0] ^ fed, register[1] ^ fed, *register[2:7]]
    return 1 - np.array(register[::-1])


def delimiter(length, is_last=False):
    bits = np.r_[int(is_last), 0, number(length >> 12, 2), number(length, 12)]
    return np.packbits(with_crc(bits), bitorder="little").tobytes() + b"N"


def aggregate(mpdus):
    return b"".join(delimiter(len(each)) + each + bytes(-len(each) % 4) for each in mpdus)


def bit_order(mode):
    """Streams x cells x bits: which of a symbol's code bits, one encoder's after another's."""
    step, n_bits = max(mode.cell_bits // 2, 1), mode.coded_bits // mode.streams
    columns, rotation, distance = INTERLEAVER[mode.width]
    parsed = np.arange(mode.coded_bits).reshape(mode.encoders, -1, mode.streams, step)
    order = parsed.transpose(2, 1, 0, 3).reshape(mode.streams, n_bits)
    k = np.arange(n_bits)
    i = n_bits // columns * (k % columns) + k // columns
    j = step * (i // step) + (i + n_bits - columns * i // n_bits) % step
    for stream in range(0 if mode.ldpc else mode.streams):
        turns = 2 * stream % 3 + 3 * (stream // 3)
        order[stream] = order[stream, np.argsort((j - turns * rotation * mode.cell_bits) % n_bits)]
    order = order.reshape(mode.streams, -1, mode.cell_bits)
    if mode.ldpc and mode.standard == "vht":
        order = order[:, np.arange(order.shape[1]).reshape(distance, -1).T.ravel()]
    return order


def points_of(cell_bits):
    """By label, with a cell's first bit highest."""
    if cell_bits == 1:
        return np.array([-1, 1], complex)
    ranks = np.arange(2 ** (cell_bits // 2))
    levels = (2 * ranks - ranks[-1])[np.argsort(ranks ^ ranks >> 1)]
    points = np.add.outer(levels, 1j * levels).ravel()
    return points / np.sqrt(np.mean(abs(points) ** 2))


class Data(NamedTuple):
    bits: np.ndarray  # as they enter the encoders
    coded: np.ndarray  # symbols x bits
    words: Any  # the plan of LDPC


def encode(mode, psdu, seed):
    step, n_tail = 2 if mode.stbc else 1, 0 if mode.ldpc else 6 * mode.encoders
    n_symbols = step * math.ceil((16 + 8 * len(psdu) + n_tail) / (step * mode.data_bits))
    n_bits = n_symbols * mode.data_bits
    if mode.standard == "vht":
        psdu += delimiter(0, True) * (((n_bits - 16 - n_tail) // 8 - len(psdu)) // 4)
    bits = np.unpackbits(np.frombuffer(bytes(2) + psdu, np.uint8), bitorder="little")
    tail = n_bits - n_tail if mode.standard == "vht" else len(bits)
    bits = np.pad(bits, (0, n_bits - len(bits))) ^ legacy.scrambler(seed, n_bits)
    if mode.ldpc:
        words = wifi_ldpc.plan(tail, n_symbols * mode.coded_bits, mode.rate, step * mode.coded_bits)
        coded = wifi_ldpc.encode(bits[:tail], words, mode.rate)
        return Data(bits[:tail], coded.reshape(-1, mode.coded_bits), words)
    bits[tail:][:n_tail] = 0
    kept = KEPT[mode.rate.numerator]
    coded = [legacy.convolve(own, kept) for own in bits.reshape(-1, mode.encoders).T]
    return Data(bits[:tail + n_tail], np.hstack([c.reshape(n_symbols, -1) for c in coded]), None)


def port_cells(mode, coded):
    """Ports x symbols x data cells."""
    labels = coded[:, bit_order(mode)] @ 2 ** np.arange(mode.cell_bits)[::-1]
    ports = []
    for stream, cells in enumerate(points_of(mode.cell_bits)[labels].swapaxes(0, 1)):
        ports.append(cells)
        if stream < mode.stbc:
            ports.append(np.stack([-cells[1::2], cells[::2]], 1).conj().reshape(cells.shape))
    return np.array(ports)


def with_pilots(mode, cells, first_polarity):
    rows = np.zeros((*cells.shape[:2], 64 * mode.width), complex)
    rows[..., mode.is_data] = cells
    patterns = PILOT_SIGNS[mode.width, mode.ports if mode.standard == "ht" else 1].split()
    symbols = np.arange(cells.shape[1])[:, None]
    for port, row in enumerate(rows):
        signs = signs_of(patterns[port % len(patterns)])
        moved = signs[(symbols + np.arange(len(signs))) % len(signs)]
        row[:, mode.is_pilot] = moved * POLARITY[(symbols + first_polarity) % 127]
    return rows


def announcement(mode, psdu, is_aggregate, n_symbols, has_extra_symbol):
    """HT-SIG or VHT-SIG-A, before the CRC."""
    if mode.standard == "ht":
        mcs, n_extension = mode.mcs + 8 * (mode.streams - 1), min(mode.extension_fields, 3)
        fields = [(mcs, 7), (mode.width - 1, 1), (len(psdu), 16)]
        fields += [(not mode.beamformed, 1), (3, 2), (is_aggregate, 1)]
        fields += [(mode.stbc, 2), (mode.ldpc, 1), (mode.short_guard, 1), (n_extension, 2)]
    else:
        fields = [(mode.width // 2, 2), (1, 1), (mode.stbc > 0, 1), (63, 6), (mode.ports - 1, 3)]
        fields += [(0, 10), (1, 1), (mode.short_guard, 1)]
        fields += [(mode.short_guard and n_symbols % 10 == 9, 1), (mode.ldpc, 1)]
        fields += [(has_extra_symbol, 1), (mode.mcs, 4), (mode.beamformed, 1), (1, 1)]
    return np.concatenate([number(*field) for field in fields])


def turns_of(mode, shifts_ns):
    """Ports x carriers: the cyclic shifts, and the rotations of the subchannels."""
    shifts = np.exp(-2j * np.pi * 312.5e-6 * np.outer(shifts_ns, mode.carriers))
    return shifts * np.repeat(ROTATIONS[mode.width], 64)


def field_samples(mode, cells, shifts_ns, guard=16):
    """From ports x symbols x carriers. All ports together have about unit power."""
    turned = cells * turns_of(mode, shifts_ns)[:, None]
    symbols = np.fft.ifft(np.fft.ifftshift(turned, axes=-1)) * gain_of(mode)
    return np.concatenate([symbols[..., -guard * mode.width:], symbols], -1).reshape(len(cells), -1)


def gain_of(mode):
    return 64 * mode.width / np.sqrt(np.count_nonzero(mode.training) * mode.ports)


def with_crc(bits):
    return np.r_[bits, crc8(bits)]


def frame(mode, psdu, is_aggregate=False, seed=93, spoil=with_crc, beam=1):
    """Ports x samples. An empty `psdu` only sounds the channel.

    `spoil` adds the announcement's CRC. `beam` multiplies each carrier after the preamble.
    """
    is_vht, shifts = mode.standard == "vht", SHIFTS_NS[: mode.ports]
    data = encode(mode, psdu, seed) if psdu else Data(np.zeros(0), np.zeros(0), None)
    n_symbols = len(data.coded)

    n_fields = [1, 2, 4, 4][mode.ports - 1]
    training = np.multiply.outer(P[: mode.ports, :n_fields], mode.training).astype(complex)
    if is_vht:
        training[..., mode.is_pilot] = training[0][:, mode.is_pilot]
        # VHT-SIG-B tells a single user nothing new, so any bits stand for it.
        filler = 1 - 2.0 * legacy.scrambler(seed, mode.is_data.sum())
        further = with_pilots(mode, np.multiply.outer(P[: mode.ports, :1], filler), 3)
    else:
        further = 1j * training[:, [0] * mode.extension_fields]
    n_preamble = 3 + n_fields + further.shape[1]
    duration = n_preamble + math.ceil(n_symbols * Fraction(9 if mode.short_guard else 10, 10))

    has_extra = mode.ldpc and len(data.bits) < n_symbols * mode.data_bits
    said = spoil(announcement(mode, psdu, is_aggregate, n_symbols, has_extra))
    signalling = legacy.modulate(np.r_[legacy.signal_bits(6, 3 * duration - 3), said, [0] * 6])
    signalling = signalling * np.array([[1], [1 if is_vht else 1j], [1j]])
    preamble = np.tile(legacy.with_preamble(signalling), (mode.ports, 1, mode.width))
    fields = [
        field_samples(mode, preamble, LEGACY_SHIFTS_NS[mode.ports]),
        field_samples(mode, beam * np.hstack([preamble[:, :1], training, further]), shifts),
    ]
    if n_symbols:
        cells = beam * with_pilots(mode, port_cells(mode, data.coded), 3 + is_vht)
        fields.append(field_samples(mode, cells, shifts, 8 if mode.short_guard else 16))
    return np.hstack(fields)


def in_channel(samples, width, n_subchannels, lowest):
    """A frame of this width at the rate of a wider channel, from its subchannel `lowest` up."""
    spectrum = np.fft.fftshift(np.fft.fft(np.pad(samples, ((0, 0), (64, 64)))), -1)
    size = spectrum.shape[1] // width
    wide = np.pad(spectrum, ((0, 0), (lowest * size, (n_subchannels - width - lowest) * size)))
    return np.fft.ifft(np.fft.ifftshift(wide, -1)) * n_subchannels / width


class Air(NamedTuple):
    delays_ns: np.ndarray
    gains: np.ndarray  # antennas x ports x paths

    @classmethod
    def draw(cls, rng, antennas, ports, delays_ns=(20, 110, 240), sizes=(0.9, 0.36, 0.24)):
        """Each path keeps the ports apart as well as the antennas allow."""
        side = max(antennas, ports)
        mixings = [np.linalg.qr(sim.noise(rng, side, side))[0][:antennas, :ports] for _ in sizes]
        return cls(np.array(delays_ns), np.stack(mixings, -1) * sizes * np.sqrt(side))

    def response(self, hertz):
        return self.gains @ np.exp(-2e-9j * np.pi * np.outer(self.delays_ns, hertz))

    def carry(self, samples, rng, snr_db, width=1, cfo_hz=0.0, gap=200):
        """Antennas x samples, between gaps. The SNR is that of the samples of a unit power."""
        padded = np.pad(samples, ((0, 0), (gap * width, gap * width)))
        size, rate = padded.shape[1], 20e6 * width
        response = self.response(np.fft.fftfreq(size, 1 / rate))
        heard = np.fft.ifft((response * np.fft.fft(padded)).sum(1))
        heard *= np.exp(2j * np.pi * cfo_hz / rate * np.arange(size))
        return heard + sim.noise(rng, *heard.shape) * 10 ** (-snr_db / 20)
