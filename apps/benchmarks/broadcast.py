# SPDX-License-Identifier: GPL-3.0-or-later
"""dab_rx, dvbt_rx and layout_rx on sound: their speed, and the SNR that television needs."""

from typing import Any, Callable, Sequence

import numpy as np
import pmt
from gnuradio import blocks, dtv, fft, gr, sparsechan
from gnuradio.sparsechan import simulation

import continuous_signals as air
from receiving import lowest_snr, run
from workloads import print_head, print_row

SECONDS, PPM = 3, 50
FEW = ((0, 0), (3.3, -8), (20.7, -15), (50, -6))
TELEVISION = {
    "One path": ((0, 0),),
    "-6 dB at 40 µs": ((0, 0), (365.7, -6)),
    "-3 dB, 30 µs early": ((0, -3), (274.3, 0)),
}
TELEVISION_FRAMES, TELEVISION_SNRS = 12, (5.0, 30.0)

Paths = Sequence[tuple[float, float]]


def town(rng: np.random.Generator) -> Paths:
    """Thirty paths that fall by 30 dB over 60 samples."""
    return [(delay, -delay / 2 + 3 * rng.normal()) for delay in rng.uniform(0, 60, 30)]


def loads(sent: np.ndarray, rng: np.random.Generator) -> list[tuple[np.ndarray, Paths, float]]:
    """What is sent, the paths and the SNR. The last has echoes that turn once over all frames."""
    turning = np.roll(sent, 9) * np.exp(2j * np.pi * np.arange(len(sent)) / len(sent))
    return [(sent, FEW, 25), (sent, FEW, 8), (sent, town(rng), 25), (sent + turning / 4, FEW, 25)]


def times_real_time(make: Callable[[], Any], samples: np.ndarray, rate: float) -> float:
    count = max(round(SECONDS * rate), 4 * len(samples))
    spent = min(run(samples, count, make()) for _ in range(2))
    return count / rate / (spent - run(samples, count, blocks.null_sink(8)))


def speed_row(name: str, block: Any, sent: np.ndarray, own_rate: float, rate: float = 0) -> None:
    rng, rate = np.random.default_rng(1), rate or own_rate
    heard = [
        air.through(own, rng, paths, db, 0.003, PPM, rate / own_rate, True)[0]
        for own, paths, db in loads(sent, rng)
    ]
    heard.append(simulation.noise(rng, len(sent)))
    print_row(name, *(times_real_time(lambda: block(samp_rate=rate), own, rate) for own in heard))


def sound_row() -> None:
    rng = np.random.default_rng(1)
    fmt = air.comb_format(rng, 1024, 256, 896, 3)
    sent = air.frames_of(fmt, rng, 4, 20, zero_padded=True)
    heard = [
        air.as_sound(own, rng, 1.5, 6, 1200, db, paths=paths, loops=True)
        for own, paths, db in loads(sent, rng)
    ]

    def make() -> Any:
        return sparsechan.layout_rx(fmt, 4, True, 48e3, None, 12e3, 8e3, real_valued=True)

    heard.append(rng.normal(size=len(heard[0])))
    print_row("Sound", *(times_real_time(make, samples, 48e3) for samples in heard))


def stock_front_end() -> list[Any]:
    signal = (dtv.MOD_16QAM, dtv.NH, dtv.C1_2, dtv.C1_2, dtv.GI_1_4, dtv.T2k, 1, 0)
    return [
        dtv.dvbt_ofdm_sym_acquisition(1, 2048, 1705, 512, 30),
        fft.fft_vcc(2048, True, [], True, 1),
        dtv.dvbt_demod_reference_signals(8, 2048, 1512, *signal),
    ]


def genie(sent: np.ndarray, paths: Paths, snr_db: float) -> Any:
    """A source of the data cells, equalized with the true channel and with no offsets."""

    def cells_of(samples: np.ndarray) -> np.ndarray:
        symbols = samples[: len(sent)].reshape(-1, 2560)[:, 512:]
        return np.fft.fftshift(np.fft.fft(symbols), axes=1)

    clean, noisy = (
        cells_of(air.through(sent, np.random.default_rng(1), paths, db)[0]) for db in (200, snr_db)
    )
    truth = cells_of(sent)
    is_data = abs(truth.imag) > 0.1 * abs(truth).max()  # pilots and signalling are real
    data = truth[is_data] / truth[is_data].std() * noisy[is_data] / clean[is_data]
    marks = [(0, "superframe_start", 0xAA)]
    marks += [(symbol, "symbol_index", symbol % 68) for symbol in range(len(truth))]
    tags = [
        gr.tag_utils.python_to_tag((at, pmt.intern(key), pmt.from_long(value), pmt.PMT_F))
        for at, key, value in marks
    ]
    return blocks.vector_source_c(data, False, 1512, tags)


def least_snr(front_end: Callable[[float], list[Any]], packets: set[bytes]) -> Any:
    """Per carrier, to 0.1 dB: where nine packets of ten arrive, of those that do at the best."""

    def count(snr_db: float) -> int:
        return len(air.dvbt_packets(front_end(snr_db - 10 * np.log10(2048 / 1705))) & packets)

    low, high = TELEVISION_SNRS
    most = count(high)
    if most < len(packets) / 4:
        return "none"
    return lowest_snr(lambda snr_db: count(snr_db) >= 0.9 * most, low, high, 0.1)


def television_row(name: str, paths: Paths, sent: np.ndarray, packets: set[bytes]) -> None:
    def source(snr_db: float) -> Any:
        samples, _ = air.through(sent, np.random.default_rng(1), paths, snr_db, 1.35e-4, 10)
        return blocks.vector_source_c(samples)

    print_row(
        name,
        least_snr(lambda db: [genie(sent, paths, db)], packets),
        least_snr(lambda db: [source(db), sparsechan.dvbt_rx(2048)], packets),
        least_snr(lambda db: [source(db), *stock_front_end()], packets),
    )


def main() -> None:
    gr.logging().set_default_level(gr.log_levels.err)
    rng = np.random.default_rng(1)
    print(f"Times real time on one core, with a clock off by {PPM} ppm, or 1,200 for sound.\n")
    print_head("Signal", "4 paths", "4, 8 dB", "30 paths", "Moving", "Noise")
    speed_row("DAB", sparsechan.dab_rx, air.dab(rng, 4), air.DAB_RATE)
    for fft_len, guard, bits in ((2048, 32, 4), (8192, 4, 6), (8192, 32, 6)):
        sent = air.dvbt(rng, 4, fft_len, guard, bits)[0][: 4 * 68 * (fft_len + fft_len // guard)]
        name = f"DVB-T {fft_len // 1024}K, 1/{guard}, {1 << bits}-QAM"
        speed_row(name, sparsechan.dvbt_rx, sent, air.DVBT_RATE)
    speed_row("The last, from 10 Msamples/s", sparsechan.dvbt_rx, sent, air.DVBT_RATE, 10e6)
    sound_row()

    print("\nThe SNR in dB at which gr-dtv decodes 2K, 16-QAM, rate 1/2 behind each front end.\n")
    print_head("Channel", "Genie", "dvbt_rx", "Stock")
    sent, packets = air.dvbt(rng, TELEVISION_FRAMES)
    for name, paths in TELEVISION.items():
        television_row(name, paths, sent, packets)
