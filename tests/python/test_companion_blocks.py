# SPDX-License-Identifier: GPL-3.0-or-later
"""The format, options, estimator, equalizer and tagger as Companion checks and generates them."""

import numpy as np
import pytest
from gnuradio import sparsechan

import streams
from antenna_streams import TWO_PORTS, frames_on_air
from companion_graphs import generated, make_graph


def chain(fft_len, tagger=(), estimator=(), equalizer=()):
    vector = {"type": "complex", "vlen": str(fft_len)}
    blocks = {
        "source": ("blocks_null_source", vector),
        "head": ("blocks_head", {**vector, "num_items": "36"}),
        "tagger": ("sparsechan_pilot_tagger", dict(tagger)),
        "estimator": ("sparsechan_estimator", {"passthrough": "True", **dict(estimator)}),
        "equalizer": ("sparsechan_equalizer", {"llr_output": "True", **dict(equalizer)}),
        "sink": ("blocks_null_sink", vector),
    }
    names = list(blocks)
    blocks["llrs"] = ("blocks_null_sink", {"type": "float"})
    connections = [[a, "0", b, "0"] for a, b in zip(names, names[1:])]
    return blocks, connections + [["equalizer", "1", "llrs", "0"]]


def test_the_defaults_run(platform, tmp_path):
    blocks, connections = chain(64)
    blocks.update(fmt=("sparsechan_frame_format", {}), opt=("sparsechan_options", {}))
    top = generated(platform, make_graph(platform, blocks, connections), tmp_path)
    assert (top.fmt, top.opt) == (sparsechan.frame_format(), sparsechan.options())
    top.start()
    streams.finish(top)
    assert top.estimator.frames() == top.equalizer.frames() == 3


def test_typed_lists_and_callbacks(platform, tmp_path):
    settings = {"fmt": "fmt", "opt": "opt", "samp_rate": "tau * 1e6"}
    blocks, connections = chain(32, {"fft_len": "fft_len", "frame_len": "3 * tau"}, settings,
                                {**settings, "domain": "time"})
    blocks.update(
        fft_len=("variable", {"value": "32"}),
        tau=("variable", {"value": "2"}),
        prior=("variable", {"value": "sparsechan.prior.ridge"}),
        qpsk=("variable_constellation", {"type": "qpsk"}),
        fmt=("sparsechan_frame_format", {
            "fft_len": "fft_len", "cp_len": "fft_len / 4, tau", "occupied_carriers": "range(1, 5)",
            "pilot_carriers": "0,5,20", "pilot_symbols": "1, -1, 1j", "sync_words": "",
            "constellation": "qpsk"}),
        opt=("sparsechan_options", {
            "prior": "prior", "tau": "tau", "delay_range": "0, 4", "track": "False"}),
    )
    top = generated(platform, make_graph(platform, blocks, connections), tmp_path)
    assert top.fmt.pilot_carriers == [[0, 5, -12]] and top.fmt.n_sync_words == 2
    top.set_tau(4)
    top.set_prior(sparsechan.prior.laplace)
    assert top.fmt.cp_len == [8, 4]
    assert top.opt == sparsechan.options(sparsechan.prior.laplace, 4, delay_range=(0, 4), track=0)
    top.start()
    streams.finish(top)
    assert top.equalizer.frames() == 3


def test_a_recording_and_a_layout_file(platform, tmp_path):
    (layout := tmp_path / "it's a layout.yml").write_text("cp_len: 7")
    (recording := tmp_path / "a.bin").write_bytes(bytes(200))
    source = {"path": str(recording), "sample_format": "cu8", "samp_rate": "rate"}
    blocks = {
        "rate": ("variable", {"value": "2e6"}),
        "fmt": ("sparsechan_frame_format", {"layout_file": str(layout), "cp_len": "int(rate)"}),
        "prefix": ("variable", {"value": "fmt.cp_len[0]"}),
        "source": ("sparsechan_recording_source", source),
        "sink": ("blocks_vector_sink_x", {"type": "complex"}),
    }
    graph = make_graph(platform, blocks, [["source", "0", "sink", "0"]])
    top = generated(platform, graph, tmp_path)
    top.set_rate(1e6)
    top.run()
    assert (top.prefix, top.fmt.cp_len) == (7, [7])
    assert (top.source.samp_rate(), len(top.sink.data())) == (2e6, 100)


@pytest.mark.parametrize("kind, parameters, reason", [
    ("frame_format", {"layout_file": "/nowhere.yml"}, "No such file"),
    ("recording_source", {}, "choose a File"),
    ("frame_format", {"pilot_carriers": "1, 99"}, "carrier 99 is outside"),
    ("frame_format", {"cp_len": "'long'"}, "cp_len: expected a whole number"),
    ("antenna_array", {"positions": "1, 1"}, "are all the same"),
    ("estimator", {"antennas": "17"}, "Antennas is a count up to 16"),
    ("options", {"tau": "1"}, "only the ridge and laplace priors"),
    ("estimator", {"fmt": "64"}, "the ID of a Frame Format block"),
    ("estimator", {"pilot_tag_key": "frame_len"}, "a key of its own"),
    ("equalizer", {"length_tag_key": ""}, "give a Length Tag Key or"),
    ("pilot_tagger", {"pilots": "[[1, 2]]"}, "rows of FFT Length cells"),
    ("pilot_tagger", {"pilots": "[[1, 2]] * 64"}, "rows of FFT Length cells"),
])
def test_a_bad_value_turns_red_with_a_reason(platform, kind, parameters, reason):
    graph = make_graph(platform, {"tested": (f"sparsechan_{kind}", parameters)})
    assert reason in "".join(graph.get_block("tested").get_error_messages())


def test_antennas_and_ports_multiply_the_streams(platform, tmp_path):
    recording = tmp_path / "a.npy"
    np.save(recording, frames_on_air(TWO_PORTS, np.random.default_rng(0), 3, 30, 2)[0])
    words = str(np.real(TWO_PORTS.sync_words).tolist())
    both = {"fmt": "fmt", "antennas": "array"}
    blocks = {
        "array": ("sparsechan_antenna_array", {"positions": "0, 0.5, 1", "gains": "1, 1j, 1"}),
        "fmt": ("sparsechan_frame_format", {
            "ports": "2", "sync_words": words, "pilot_carriers": "()", "constellation": "1, -1"}),
        "source": ("sparsechan_recording_source", {"path": str(recording), "antennas": "3"}),
        "sync": ("sparsechan_frame_sync", {"fmt": "fmt", "frame_len": "6", "antennas": "3"}),
        "estimator": ("sparsechan_estimator", {**both, "passthrough": "True"}),
        "equalizer": ("sparsechan_equalizer", {**both, "llr_output": "True"}),
        "cells": ("blocks_null_sink", {"type": "complex", "vlen": "64", "num_inputs": "2"}),
        "llrs": ("blocks_null_sink", {"type": "float", "num_inputs": "2"}),
        "packets": ("sparsechan_ofdm_rx", {"antennas": "array"}),
        "wifi": ("sparsechan_wifi_rx", {"antennas": "3"}),
    }
    links = [("source", "sync"), ("sync", "estimator"), ("estimator", "equalizer"),
             ("source", "packets"), ("source", "wifi")]
    connections = [[a, n, b, n] for a, b in links for n in "012"]
    connections += [["equalizer", str(n), ["cells", "llrs"][n // 2], str(n % 2)] for n in range(4)]
    top = generated(platform, make_graph(platform, blocks, connections), tmp_path)
    top.start()
    streams.finish(top)
    assert top.estimator.frames() == top.equalizer.frames() == 2
