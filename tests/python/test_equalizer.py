# SPDX-License-Identifier: GPL-3.0-or-later
"""The equalizer's symbols, tags and soft bits, and its place among the stock blocks."""

import numpy as np
import pytest
from gnuradio import analog, blocks, digital, fec, fft, gr, sparsechan
from gnuradio.sparsechan import simulation

import streams
from streams import PACKET, QPSK, joined, nearest, run, tag

MILD = simulation.Channel([0.5, 3.3], [1, 0.4j])
DATA_BINS = np.add(PACKET.occupied_carriers[0], 32)


def bits_of(cells, points):
    """The bits of each cell's nearest point, the highest first."""
    places = np.arange(len(points).bit_length() - 1)[::-1]
    return (nearest(np.ravel(cells), points)[:, None] >> places & 1).ravel()


def test_the_output_is_unsliced_and_at_the_scale_sent():
    fmt = sparsechan.frame_format(constellation=3 * QPSK)
    frames = simulation.simulate(fmt, 12, 5, snr_db=20, paths=MILD, max_cfo=0.4)
    result = run(sparsechan.equalizer(fmt), *joined(50 * frames.symbols))
    error = result.symbols[:, DATA_BINS] - frames.sent[:, 2:, DATA_BINS].reshape(50, -1)
    noise = np.mean(0.01 / abs(frames.responses[0, DATA_BINS]) ** 2)
    assert np.mean(abs(error) ** 2) == pytest.approx(noise, rel=0.15)
    direct = sparsechan.estimate(50 * frames.symbols, fmt).equalized
    np.testing.assert_array_equal(result.symbols, direct.reshape(50, 64))


def test_each_tag_comes_out_once_on_its_symbol():
    symbols, tags = joined(simulation.simulate(PACKET, 5, 2).symbols)
    none = np.zeros(64, complex)
    tags += [tag(0, "a", 1), tag(1, "b", 2), tag(2, "c", 3), tag(4, "d", 4), tag(5, "e", 5),
             tag(6, "pilots", none), tag(8, "pilots", none), tag(6, "constellation", QPSK)]
    result = run(sparsechan.equalizer(PACKET), symbols, tags)
    assert [entry[:2] for entry in result.tags] == [
        (0, "a"), (0, "b"), (0, "c"), (0, "frame_len"), (2, "d"),
        (3, "constellation"), (3, "e"), (3, "frame_len"), (4, "pilots"),
    ]
    assert [value for _, key, value in result.tags if key == "frame_len"] == [3, 3]


@pytest.mark.parametrize("threads", [1, 2])
def test_the_last_frame_comes_out_whole_at_any_length(threads):
    lengths = [3, 2, 1, 700, 12, 2500]
    frames = [simulation.simulate(PACKET, n, snr_db=30, paths=MILD, seed=n) for n in lengths]
    block = sparsechan.equalizer(PACKET, sparsechan.options(threads=threads))
    result = run(block, *joined([frame.symbols[0] for frame in frames]), outputs=2)
    sent = bits_of(np.concatenate([frame.sent[0, 2:, DATA_BINS].T for frame in frames]), QPSK)
    assert result.column("n_symbols") == lengths
    np.testing.assert_array_equal(bits_of(result.symbols[:, DATA_BINS], QPSK), sent)
    np.testing.assert_array_equal(result.llrs > 0, sent)
    assert [length for _, _, length in result.llr_tags] == [96, 698 * 96, 960, 2498 * 96]


@pytest.mark.parametrize("fft_len", [8, 75, 32768])
def test_small_odd_and_large_symbols_need_no_buffer_settings(fft_len):
    carriers = range(1 - fft_len // 2, fft_len // 2)
    fmt = sparsechan.frame_format(fft_len, fft_len // 4, carriers, (), constellation=QPSK)
    frames = simulation.simulate(fmt, 6, 2, snr_db=40, paths=1)
    result = run(sparsechan.equalizer(fmt), *joined(frames.symbols))
    bins = np.add(carriers, fft_len // 2)
    np.testing.assert_allclose(result.symbols.reshape(2, 4, -1)[..., bins],
                               frames.sent[:, 2:, bins], atol=0.1)


def test_llrs_are_as_sure_as_their_carrier_allows():
    deep = simulation.Channel([0, 4], [0.75, 0.65])
    frames = simulation.simulate(PACKET, 50, 10, snr_db=8, paths=deep)
    llrs = run(sparsechan.equalizer(PACKET), *joined(frames.symbols), outputs=2).llrs
    wrong = (llrs > 0) != bits_of(frames.sent[:, 2:, DATA_BINS], QPSK)
    promised = 1 / (1 + np.exp(abs(llrs)))
    for group in (abs(llrs) < 1, abs(llrs) >= 1):
        assert np.mean(wrong[group]) == pytest.approx(np.mean(promised[group]), rel=0.15)


def test_llrs_follow_the_tags_and_the_bit_order():
    qam = simulation.qam(16)
    rng = np.random.default_rng(0)
    sent = simulation.draw_cells(PACKET, 5, rng)[0]
    sent[3:, DATA_BINS] = rng.choice(qam, (2, 48))
    pilots = np.zeros(64, complex)
    pilots[DATA_BINS[:8]] = sent[2, DATA_BINS[:8]]
    channel = simulation.Channel(noise_var=1e-3)
    symbols, tags = joined([simulation.receive_symbols(PACKET, sent, channel, rng)])
    tags += [tag(2, "pilots", pilots), tag(3, "constellation", qam)]
    block = sparsechan.equalizer(PACKET, lsb_first=True)
    result = run(block, symbols, tags, outputs=2)
    expected = [bits_of(sent[2, DATA_BINS[8:]], QPSK).reshape(-1, 2)[:, ::-1],
                bits_of(sent[3:, DATA_BINS], qam).reshape(-1, 4)[:, ::-1]]
    np.testing.assert_array_equal(result.llrs > 0, np.concatenate(expected, axis=None))


def test_a_packet_length_tag_leaves_out_the_empty_cells():
    rng = np.random.default_rng(0)
    sent = simulation.draw_cells(PACKET, 5, rng)[0]
    sent[-1, DATA_BINS[4:]] = 0
    channel = simulation.Channel(noise_var=1e-3)
    symbols, tags = joined([simulation.receive_symbols(PACKET, sent, channel, rng)])
    block = sparsechan.equalizer(PACKET, packet_len_tag_key="cells")
    result = run(block, symbols, tags + [tag(0, "cells", 100)], outputs=2)
    np.testing.assert_array_equal(result.llrs > 0, bits_of(sent[2:, DATA_BINS], QPSK)[:200])
    assert result.llr_tags == [(0, "cells", 100), (0, "frame_len", 200)]


def test_gr_fec_decodes_the_llrs():
    n_bits, n_frames, rng = 474, 10, np.random.default_rng(0)
    code = dict(k=7, rate=2, polys=[79, 109], mode=fec.CC_TERMINATED)
    message = rng.integers(0, 2, n_bits * n_frames).tolist()
    graph, coded = gr.top_block(), blocks.vector_sink_b()
    encoder = fec.encoder(fec.cc_encoder_make(n_bits, **code), 1, 1)
    graph.connect(blocks.vector_source_b(message), encoder, coded)
    graph.run()

    sent = simulation.draw_cells(PACKET, 12, rng, n_frames)
    sent[:, 2:, DATA_BINS] = QPSK[np.reshape(coded.data(), (n_frames, 10, 48, 2)) @ [2, 1]]
    channel = simulation.Channel([0, 4.5], [0.8, 0.6], cfo=0.2, noise_var=0.1)
    received = [simulation.receive_symbols(PACKET, cells, channel, rng) for cells in sent]

    graph, block = gr.top_block(), sparsechan.equalizer(PACKET)
    decoded, llrs = blocks.vector_sink_b(), blocks.vector_sink_f()
    decoder = fec.extended_tagged_decoder(
        fec.cc_decoder.make(n_bits, **code), lentagname="frame_len", mtu=60)
    graph.connect(streams.source(*joined(received)), block, blocks.null_sink(512))
    graph.connect((block, 1), decoder, decoded)
    graph.connect((block, 1), llrs)
    graph.start()
    streams.finish(graph)
    assert np.mean((np.array(llrs.data()) > 0) != coded.data()) > 0.02
    assert decoded.data() == message


def stock_packets(payloads, cfo, noise_var):
    """What digital.ofdm_tx sends, through a channel, with gaps between the packets."""
    graph, sink = gr.top_block(), blocks.vector_sink_c()
    graph.connect(
        blocks.vector_source_b(payloads.ravel().tolist()),
        blocks.stream_to_tagged_stream(1, 1, payloads.shape[1], "packet_length"),
        digital.ofdm_tx(bps_payload=2), sink,
    )
    graph.run()
    samples = np.pad(np.reshape(sink.data(), (len(payloads), -1)), ((0, 0), (400, 800))).ravel()
    samples = np.convolve(samples, [1, 0, 0.4j, 0.2]) / 64
    samples *= np.exp(2j * np.pi * cfo / 64 * np.arange(len(samples)))
    return samples + simulation.noise(np.random.default_rng(0), len(samples)) * noise_var**0.5 / 8


def connect_stock_front(graph, samples):
    """The stock receiver, up to the FFT of the payload. Returns that FFT."""
    occupied = PACKET.occupied_carriers
    bpsk = digital.constellation_bpsk().base()
    header_format = digital.packet_header_ofdm(occupied, 1, "packet_len", "frame_len", "n", 1, 2)
    header_equalizer = digital.ofdm_equalizer_simpledfe(
        64, bpsk, occupied, PACKET.pilot_carriers, PACKET.pilot_symbols)
    source, mixer = blocks.vector_source_c(samples), blocks.multiply_cc()
    sync = digital.ofdm_sync_sc_cfb(64, 16)
    demux = digital.header_payload_demux(3, 64, 16, "frame_len", "", True)
    parser = digital.packet_headerparser_b(header_format.formatter())
    header_fft, payload_fft = (fft.fft_vcc(64, True, (), True) for _ in range(2))
    graph.connect(source, sync, analog.frequency_modulator_fc(-2 / 64), mixer, demux)
    graph.connect(source, blocks.delay(8, 80), (mixer, 1))
    graph.connect((sync, 1), (demux, 1))
    graph.connect(
        demux, header_fft, digital.ofdm_chanest_vcvc(*PACKET.sync_words, 1),
        digital.ofdm_frame_equalizer_vcvc(header_equalizer.base(), 16, "frame_len", True, 1),
        digital.ofdm_serializer_vcc(64, occupied, "frame_len"),
        digital.constellation_decoder_cb(bpsk), parser,
    )
    graph.msg_connect(parser, "header_data", demux, "header_data")
    graph.connect((demux, 1), payload_fft)
    return payload_fft


def stock_back(qpsk):
    """The stock receiver, from equalized symbols to each packet's bytes and CRC."""
    return (
        digital.ofdm_serializer_vcc(64, PACKET.occupied_carriers, "frame_len", "packet_len", 1),
        digital.constellation_decoder_cb(qpsk.base()),
        blocks.repack_bits_bb(2, 8, "packet_len", True),
    )


@pytest.mark.parametrize("cfo", [0.1, 2.3, -3.8])
@pytest.mark.parametrize("packet_len_tag_key", ["", "packet_len"])
def test_it_replaces_the_stock_payload_equalizer(cfo, packet_len_tag_key):
    payloads = np.random.default_rng(1).integers(0, 256, (8, 100))
    qpsk = digital.constellation_qpsk()
    fmt = sparsechan.frame_format(sync_words=(), constellation=qpsk)
    block = sparsechan.equalizer(fmt, symbols_skipped=1, packet_len_tag_key=packet_len_tag_key)
    graph, sink, store = gr.top_block(), blocks.vector_sink_b(), blocks.message_debug()
    graph.connect(connect_stock_front(graph, stock_packets(payloads, cfo, 0.003)), block,
                  *stock_back(qpsk), sink)
    graph.msg_connect(block, "estimate", store, "store")
    graph.start()
    streams.wait_until(lambda: len(sink.data()) >= 8 * 104 and store.num_messages() == 8)
    graph.stop()
    graph.wait()
    np.testing.assert_array_equal(np.reshape(sink.data(), (8, 104))[:, :100], payloads)
    for estimate in streams.stored(store):
        assert estimate["valid"]
        assert estimate["cfo"] == pytest.approx(2 * round(cfo / 2), abs=0.05)


def test_it_replaces_the_stock_estimator_and_equalizer_with_fewer_errors():
    qpsk = digital.constellation_qpsk()
    fmt = sparsechan.frame_format(constellation=qpsk)
    frames = simulation.simulate(fmt, 12, 30, snr_db=6, max_cfo=0.01)
    sent = nearest(frames.sent[:, 2:, DATA_BINS].ravel(), qpsk.points())

    def errors(*middle):
        graph, sink = gr.top_block(), blocks.vector_sink_b()
        graph.connect(
            streams.source(frames.symbols), *middle,
            digital.ofdm_serializer_vcc(64, fmt.occupied_carriers),
            digital.constellation_decoder_cb(qpsk.base()), sink,
        )
        graph.start()
        streams.finish(graph)
        return np.count_nonzero(sink.data() != sent)

    feedback = digital.ofdm_equalizer_simpledfe(
        64, qpsk.base(), fmt.occupied_carriers, fmt.pilot_carriers, fmt.pilot_symbols)
    stock = errors(digital.ofdm_chanest_vcvc(*fmt.sync_words, 10, 0, 0),
                   digital.ofdm_frame_equalizer_vcvc(feedback.base(), 16, "", False, 10),
                   blocks.stream_to_tagged_stream(8, 64, 10, "frame_len"))
    assert 0 < errors(sparsechan.equalizer(fmt, frame_len=12)) < stock / 2
