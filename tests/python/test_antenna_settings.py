# SPDX-License-Identifier: GPL-3.0-or-later
"""Ports and antennas as arguments: their shapes, and what is refused."""

import pickle

import numpy as np
import pytest
from gnuradio import sparsechan

WORD = np.array(sparsechan.frame_format().sync_words[1])
CODED = np.multiply.outer([[1, -1], [1, 1]], WORD)


def two_ports(**given):
    defaults = {"ports": 2, "pilot_carriers": (), "sync_words": CODED}
    return sparsechan.frame_format(**defaults | given)


@pytest.mark.parametrize("words", [CODED, np.multiply.outer(np.eye(2), WORD), np.zeros((2, 0))])
def test_ports_differ_by_codes_by_turns_or_by_pilots_to_come(words):
    fmt = two_ports(sync_words=words)
    assert (fmt.ports, fmt.n_sync_words, fmt.sync_words) == (2, words.shape[1], words.tolist())
    assert pickle.loads(pickle.dumps(fmt)) == fmt


def test_pilots_have_a_leading_axis_of_ports():
    values = [[[1, 0], [0, 1j]], [[0, 1], [-1, 0]]]
    fmt = two_ports(sync_words=(), pilot_carriers=(-7, 7), pilot_symbols=values)
    assert fmt.pilot_symbols == values


@pytest.mark.parametrize("given, message", [
    ({"ports": 0, "sync_words": ()}, "ports: must be from 1 to 4"),
    ({"ports": 5, "sync_words": ()}, "ports: must be from 1 to 4"),
    ({"sync_words": [[WORD], [2j * WORD]]}, "ports: .* cannot tell port 1"),
    ({"ports": 3, "sync_words": [*CODED, CODED.sum(0)]}, "ports: .* cannot tell port 2"),
    ({"sync_words": [[WORD], [0 * WORD]]}, "ports: port 1 is silent"),
    ({"sync_words": None}, "sync_words: has no default"),
    ({"sync_words": CODED[:1]}, "sync_words: must have an entry for each of 2 ports"),
    ({"sync_words": [[WORD], [WORD, WORD]]}, "sync_words: has another shape for port 1"),
    ({"sync_words": CODED[..., 1:]}, "sync_words: word 0 has"),
    ({"pilot_carriers": (7,)}, "pilot_symbols: has no default"),
    ({"pilot_carriers": (7,), "pilot_symbols": [[1, 1], [1, -1]]}, "pilot_symbols: set 0 has"),
])
def test_wrong_ports_are_named(given, message):
    with pytest.raises(ValueError, match=f"^{message}"):
        two_ports(**given)


@pytest.mark.parametrize("positions", [3, np.arange(3) / 2, [(0, 0), (0.5, 0), (0, 0.5)]])
def test_an_array_is_a_value(positions):
    array = sparsechan.antenna_array(positions, None if np.isscalar(positions) else (1, 1j, -2))
    assert len(array) == 3
    assert pickle.loads(pickle.dumps(array)) == array != sparsechan.antenna_array(2)


@pytest.mark.parametrize("arguments, message", [
    ((17,), "antennas: must be from 1 to 16"),
    (([],), "antennas: must be from 1 to 16"),
    (([0, np.nan],), "positions: .* not finite"),
    (([1, 1],), "positions: are all the same"),
    (([0, 1e6],), "positions: must lie within"),
    (([(0, 0, 0), *np.eye(3)],), "positions: must lie in one line or one plane"),
    (([(0, 0, 0, 0)],), "positions: each must be"),
    (([0, 1], [1]), "gains: has 1 values for 2 antennas"),
    (([0, 1], [1, 0]), "gains: must have magnitudes"),
    ((2, [1, 1]), "gains: .* need positions"),
])
def test_a_wrong_array_is_named(arguments, message):
    with pytest.raises(ValueError, match=f"^{message}"):
        sparsechan.antenna_array(*arguments)


@pytest.mark.parametrize("name, shape, given", [
    ("symbols", (5, 64), {}),
    ("symbols", (3, 5, 64), {}),
    ("symbols", (2, 3, 5, 64), {}),
    ("pilots", (2, 5, 64), {"pilots": np.ones((2, 5, 64))}),
    ("pilots", (2, 5, 64), {"fmt": two_ports(), "pilots": np.ones((5, 64))}),
    ("calibration", (2, 5, 64), {"calibration": np.ones(64)}),
])
def test_a_shape_that_does_not_suit_the_antennas_is_named(name, shape, given):
    with pytest.raises(ValueError, match=f"^{name}: has shape"):
        sparsechan.estimate(np.ones(shape), antennas=2, **given)
