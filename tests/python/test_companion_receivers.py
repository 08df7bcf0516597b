# SPDX-License-Identifier: GPL-3.0-or-later
"""frame_sync and ofdm_rx as Companion checks and generates them, behind the stock transmitter."""

import pytest

import streams
from companion_graphs import generated, make_graph

# The stock block does not run on the empty fields that it starts with.
STOCK_LAYOUT = {
    **{name: f"digital.ofdm_txrx._def_{name}"
       for name in ("occupied_carriers", "pilot_carriers", "pilot_symbols")},
    "sync_word1": "None", "sync_word2": "None",
}
CLEARED = dict.fromkeys(STOCK_LAYOUT, "")
NO_PILOTS = {"pilot_carriers": "((),)", "pilot_symbols": "((),)"}
ONE_WORD = {"sync_word1": "[0, 0] * 3 + [x for k in range(26) for x in (0, (-1) ** (k ** 3 % 11))]"
                          " + [0] * 6", "sync_word2": "()"}


def run_link(platform, folder, kind, parameters, sink, sent=(), **others):
    """Sends three packets of 50 bytes to the block, and returns the flowgraph when it has ended."""
    blocks = {
        "source": ("blocks_vector_source_x",
                   {"type": "byte", "vector": "list(range(150))", "repeat": "False"}),
        "framer": ("blocks_stream_to_tagged_stream",
                   {"type": "byte", "packet_len": "50", "len_tag_key": '"length"'}),
        "tx": ("digital_ofdm_tx", {**STOCK_LAYOUT, **dict(sent)}),
        "rx": (kind, parameters),
        "sink": ("blocks_vector_sink_x", sink),
    }
    connections = [[a, "0", b, "0"] for a, b in zip(blocks, list(blocks)[1:])]
    blocks.update(others, rate=("variable", {"value": "1e6"}))
    top = generated(platform, make_graph(platform, blocks, connections), folder)
    top.set_rate(2e6)
    top.start()
    streams.finish(top)
    return top


@pytest.mark.parametrize("sent, received", [
    ({}, {}),
    ({"payload_mod": '"8-PSK"', "scramble_bits": "True"},) * 2,
    ({"occupied_carriers": "(list(range(-20, 21)),)", **NO_PILOTS},
     {"occupied_carriers": "range(-20, 21)"}),
    (NO_PILOTS, NO_PILOTS),
    (ONE_WORD, ONE_WORD),
    (CLEARED, CLEARED),
    ({**CLEARED, "occupied_carriers": "([*range(-20, -7), *range(8, 21)],)"},) * 2,
    ({"pilot_carriers": "((-28, -27, 27, 28),)"},
     {**CLEARED, "pilot_carriers": "((-28, -27, 27, 28),)"}),
    ({**CLEARED, "sync_word1": ONE_WORD["sync_word1"]},) * 2,
    ({**CLEARED, "sync_word2": "()"},) * 2,
    ({}, {"samp_rate": "rate", "bandwidth": "rate", "freq_offset": "rate / 1e3"}),
    ({"payload_mod": '"BPSK"'},
     {"payload_mod": '"other"', "constellation": "-1, 1", "samp_rate": "rate", "opt": "opt"}),
])
def test_ofdm_rx_takes_the_stock_settings(platform, tmp_path, sent, received):
    top = run_link(platform, tmp_path, "sparsechan_ofdm_rx", received, {"type": "byte"}, sent,
                   opt=("sparsechan_options", {"max_cfo": "rate / 1e6"}))
    assert top.sink.data() == list(range(150))


@pytest.mark.parametrize("parameters, lengths", [
    ({}, [12] * 3),
    ({"fmt": "fmt", "frame_len": "5", "max_cfo": "rate / 1e6", "samp_rate": "rate"}, [5] * 3),
    ({"length_from": "packet"}, [12] * 3),
    ({"length_from": "wifi"}, []),
])
def test_frame_sync_finds_the_length(platform, tmp_path, parameters, lengths):
    top = run_link(platform, tmp_path, "sparsechan_frame_sync", parameters,
                   {"type": "complex", "vlen": "64"}, fmt=("sparsechan_frame_format", {}))
    assert [value for _, key, value in streams.tags_of(top.sink) if key == "frame_len"] == lengths


@pytest.mark.parametrize("kind, parameters, reason", [
    ("frame_sync", {"frame_len": "1"}, "includes the sync words"),
    ("frame_sync", {"max_cfo": "-1"}, "without a sign"),
    ("frame_sync", {"bandwidth": "0"}, "Bandwidth is in Hz"),
    ("wifi_rx", {"freq_offset": "2.412e9"}, "within half the Sample Rate"),
    ("ofdm_rx", {"sync_word1": "[1, 2]"}, "FFT Length cells"),
    ("ofdm_rx", {"payload_mod": '"other"'}, "Other needs a Constellation"),
    ("ofdm_rx", {"payload_mod": '"other"', "constellation": "1, 2, 3"}, "2, 4, 8"),
    ("ofdm_rx", {"pilot_carriers": "1, 99", "pilot_symbols": "1, 1"}, "within the FFT"),
    ("ofdm_rx", {"pilot_carriers": "0, 5, 20"}, "needs one pilot symbol"),
    ("ofdm_rx", {"fft_len": "32"}, "the default ones reach 26"),
])
def test_a_bad_value_turns_red_with_a_reason(platform, kind, parameters, reason):
    graph = make_graph(platform, {"tested": (f"sparsechan_{kind}", parameters)})
    assert reason in "".join(graph.get_block("tested").get_error_messages())
