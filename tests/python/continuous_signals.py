# SPDX-License-Identifier: GPL-3.0-or-later
"""Transmitters that never pause, the air or the water, and a test bench for their receivers."""

import binascii

import numpy as np
import scipy.fft
from gnuradio import blocks, digital, dtv, gr, sparsechan
from gnuradio.sparsechan import simulation as sim

from streams import finish, stored

DAB_RATE, DAB_PERIOD, DAB_NULL = 2.048e6, 196_608, 2656
DVBT_RATE = 64e6 / 7
GUARDS = {32: dtv.GI_1_32, 16: dtv.GI_1_16, 8: dtv.GI_1_8, 4: dtv.GI_1_4}
MODULATIONS = {2: dtv.MOD_QPSK, 4: dtv.MOD_16QAM, 6: dtv.MOD_64QAM}


def with_guards(cells, guard, zero_padded=False):
    """Rows of cells, DC in the middle, as samples of unit gain."""
    symbols = scipy.fft.ifft(np.fft.ifftshift(cells, axes=1))
    parts = (symbols, 0 * symbols[:, :guard]) if zero_padded else (symbols[:, -guard:], symbols)
    return np.hstack(parts).ravel()


def _dab_reference():
    digits = ("0200001120002211", "0323013021232330", "0002021322022013", "0121033223212132")
    order = [0, 1, 2, 3] * 6 + [0, 3, 2, 1] * 6
    rows = np.tile([list(map(int, each)) for each in digits], 2)[order]
    return 1j ** (rows.T + list(map(int, "120132232123123322211312311122102233021333303011"))).T


def dab_blocks(ensemble_id, count):
    """The data of three blocks of the Fast Information Channel."""
    group = bytes([5, 0, *ensemble_id.to_bytes(2, "big"), *divmod(count, 250)])
    return [data.ljust(30, b"\0") for data in (group + b"\xff", b"\xff", b"\xff")]


def _dab_information(ensemble_id, count):
    """Those, coded and punctured."""
    parts = dab_blocks(ensemble_id, count)
    checked = [own + (binascii.crc_hqx(own, 0xFFFF) ^ 0xFFFF).to_bytes(2, "big") for own in parts]
    dispersal = [1] * 9
    for _ in range(768):
        dispersal.append(dispersal[-9] ^ dispersal[-5])
    bits = np.unpackbits(np.frombuffer(b"".join(checked), np.uint8)) ^ dispersal[9:]
    taps = [list(map(int, f"{each:b}")) for each in (0o133, 0o171, 0o145, 0o133)]
    coded = np.transpose([np.convolve(bits, each) % 2 for each in taps]).ravel()
    kept = [1, 1, 1, 0] * 8 * 84 + ([1, 1, 1, 0] * 7 + [1, 1, 0, 0]) * 12 + [1, 1, 0, 0] * 6
    return coded[np.array(kept, bool)]


def dab(rng, n_frames, ensemble_id=0x4FA3):
    """Mode I, from a null symbol on."""
    order = [0]
    for _ in range(2047):
        order.append((13 * order[-1] + 511) % 2048)
    bins = [each for each in order if 256 <= each <= 1792 and each != 1024]
    frames = []
    for frame in range(n_frames):
        bits = rng.integers(0, 2, 75 * 3072)
        bits[:9216] = np.ravel([_dab_information(ensemble_id, 4 * frame + n) for n in range(4)])
        levels = (1 - 2 * bits.reshape(75, 2, 1536)) / np.sqrt(2)
        cells = np.zeros((76, 2048), np.complex64)
        cells[0, sorted(bins)] = _dab_reference().ravel()
        cells[1:, bins] = levels[:, 0] + 1j * levels[:, 1]
        frames += [np.zeros(DAB_NULL, np.complex64), with_guards(np.cumprod(cells, axis=0), 504)]
    return np.concatenate(frames)


def _run_chain(*chain):
    graph = gr.top_block()
    graph.connect(*chain)
    graph.start()
    finish(graph)
    return chain[-1]


def _dvbt_mode(fft_len):
    return (dtv.T2k, 1512) if fft_len == 2048 else (dtv.T8k, 6048)


def dvbt(rng, n_frames, fft_len=2048, guard=4, bits=4, hierarchy=dtv.NH, cell_id=0x1234):
    """gr-dtv's transmitter at rate 1/2: its samples, and the packets that they carry."""
    (mode, n_cells), points, rate = _dvbt_mode(fft_len), MODULATIONS[bits], dtv.C1_2
    count = n_frames * 68 * n_cells * bits // (2 * 8 * 204) + 64
    packets = np.c_[np.full(count, 0x47), rng.integers(0, 256, (count, 187))].astype(np.uint8)
    sink = _run_chain(
        blocks.vector_source_b(packets.ravel()),
        dtv.dvbt_energy_dispersal(1),
        dtv.dvbt_reed_solomon_enc(2, 8, 0x11D, 255, 239, 8, 51, 8),
        dtv.dvbt_convolutional_interleaver(136, 12, 17),
        dtv.dvbt_inner_coder(1, n_cells, points, dtv.NH, rate),
        dtv.dvbt_bit_inner_interleaver(n_cells, points, dtv.NH, mode),
        dtv.dvbt_symbol_inner_interleaver(n_cells, mode, 1),
        dtv.dvbt_map(n_cells, points, hierarchy, mode, 1),
        dtv.dvbt_reference_signals(
            8, n_cells, fft_len, points, hierarchy, rate, dtv.C3_4, GUARDS[guard], mode, 1, cell_id
        ),
        digital.ofdm_cyclic_prefixer(fft_len, fft_len + fft_len // guard, 0, ""),
        blocks.vector_sink_c(),
    )
    return np.array(sink.data(), np.complex64), {each.tobytes() for each in packets}


def dvbt_packets(front_end, fft_len=2048, bits=4):
    """What gr-dtv's decoder makes of the cells that the chain of blocks `front_end` gives."""
    (mode, n_cells), points = _dvbt_mode(fft_len), MODULATIONS[bits]
    sink = _run_chain(
        *front_end,
        dtv.dvbt_demap(n_cells, points, dtv.NH, mode, 1),
        dtv.dvbt_symbol_inner_interleaver(n_cells, mode, 0),
        dtv.dvbt_bit_inner_deinterleaver(n_cells, points, dtv.NH, mode),
        blocks.vector_to_stream(1, n_cells),
        dtv.dvbt_viterbi_decoder(points, dtv.NH, dtv.C1_2, 768),
        dtv.dvbt_convolutional_deinterleaver(136, 12, 17),
        dtv.dvbt_reed_solomon_dec(2, 8, 0x11D, 255, 239, 8, 51, 8),
        dtv.dvbt_energy_descramble(8),
        blocks.vector_sink_b(),
    )
    data = bytes(sink.data())
    return {data[at:at + 188] for at in range(0, len(data), 188)}


def comb_format(rng, fft_len, guard, n_carriers, spacing, stagger=1, sync_words=0):
    """QPSK about a comb of pilots that takes `stagger` symbols to visit all its places."""
    carriers = np.arange(n_carriers) - n_carriers // 2
    pilots = [carriers[at * spacing // stagger::spacing] for at in range(stagger)]
    words = np.zeros((sync_words, fft_len), complex)
    words[:, carriers + fft_len // 2] = rng.choice(sim.qam(4), (sync_words, n_carriers))
    return sparsechan.frame_format(
        fft_len,
        guard,
        [np.setdiff1d(carriers, each) for each in pilots],
        pilots,
        [rng.choice(sim.qam(4), len(each)) for each in pilots],
        sync_words=list(words),
        constellation=sim.qam(4),
    )


def frames_of(fmt, rng, frame_len, n_frames, zero_padded=False):
    cells = sim.draw_cells(fmt, frame_len, rng, n_frames).reshape(-1, fmt.fft_len)
    return with_guards(cells, fmt.cp_len[0], zero_padded)


def through(samples, rng, paths=((0, 0),), snr_db=30, cfo=0, ppm=0, ratio=1, loops=False):
    """Paths are (samples, dB), `cfo` is in cycles a sample sent, and there are `ratio` samples for
    each that was. The SNR is over the sender's whole rate. With `loops`, the result can be played
    again and again. Returns the exact ppm too."""
    sent_power = np.mean(abs(samples[samples != 0]) ** 2)
    delays, levels = np.transpose(paths)
    size = len(samples) if loops else scipy.fft.next_fast_len(len(samples) + int(delays.max()) + 64)
    count = round(size * ratio / (1 + ppm * 1e-6))
    gains = 10 ** (levels / 20) * 1j ** rng.uniform(0, 4, len(paths))
    gains /= np.linalg.norm(gains) * np.sqrt(sent_power)
    turns = np.fft.fftfreq(size)
    response = sum(gain * _phasor(-turns * delay) for gain, delay in zip(gains, delays))
    spectrum, half = scipy.fft.fft(samples, size) * response, min(size, count) // 2
    resized = np.zeros(count, np.complex64)
    resized[:half], resized[-half:] = spectrum[:half], spectrum[-half:]
    step = round(cfo / ratio * count) / count if loops else cfo / ratio
    heard = scipy.fft.ifft(resized) * (count / size) * _phasor(step * np.arange(count))
    heard += sim.noise(rng, count) * np.sqrt(ratio * 10 ** (-snr_db / 10))
    return heard.astype(np.complex64), 1e6 * (size * ratio / count - 1)


def _phasor(turns):
    angles = (2 * np.pi * (turns - np.round(turns))).astype(np.float32)
    return np.cos(angles) + 1j * np.sin(angles)


def as_sound(samples, rng, carrier, ratio, ppm=0, snr_db=20, **channel):
    """A real signal, whose `carrier`, in cycles a sample sent, moves with the time scale."""
    cfo = carrier * (1 + ppm * 1e-6)
    heard, _ = through(samples, rng, snr_db=snr_db + 3, cfo=cfo, ppm=ppm, ratio=ratio, **channel)
    return heard.real


def receive(block, *antennas, tags=()):
    graph, store = gr.top_block(), blocks.message_debug()
    for port, samples in enumerate(antennas):
        graph.connect(blocks.vector_source_c(samples, False, 1, list(tags)), (block, port))
    graph.msg_connect(block, "estimate", store, "store")
    graph.start()
    finish(graph)
    return stored(store)


def has_paths(frame, paths, within=0.1, floor_db=-30):
    """The frame is valid, and lists just these paths above the floor, at their levels."""
    if not frame["valid"]:
        return False
    powers = np.sum(abs(np.reshape(frame["gains"], (-1, len(frame["delays"])))) ** 2, axis=0)
    levels = 10 * np.log10(powers / powers.max())
    got = np.c_[frame["delays"] - frame["delays"][powers.argmax()], levels][levels > floor_db]
    wanted = np.subtract(paths, max(paths, key=lambda path: path[1]))
    return got.shape == wanted.shape and bool(np.all(abs(got - wanted) < (within, 1)))
