# SPDX-License-Identifier: GPL-3.0-or-later
"""The LDPC encoder of 802.11n and ac. It takes only the standard's tables from the library."""

import functools
import math
import re
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

RATES = [Fraction(n, n + 1) for n in (1, 2, 3, 5)]
_SOURCE = Path(__file__).resolve().parents[2] / "lib/standards/wifi/ldpc_matrices.cc"


@functools.cache
def tables():
    """The shifts in the data's columns, for each length and rate; -1 is a block of zeros."""
    rows = re.findall(r"^((?: +[\d_]+,){12,})$", _SOURCE.read_text(), re.MULTILINE)
    shifts = iter([[int(x) for x in row.replace("_", "-1").split(",")[:-1]] for row in rows])
    return {
        (length, rate): np.array([next(shifts) for _ in range(int(24 * (1 - rate)))])
        for length in (648, 1296, 1944)
        for rate in RATES
    }


def checks(length, rate):
    """For each row of blocks, which bits each of its checks joins: checks x bits."""
    data, size = tables()[length, rate], length // 24
    parity = np.eye(len(data), dtype=int) + np.eye(len(data), k=1, dtype=int) - 1
    parity[[0, len(data) // 2, -1], 0] = 1, 0, 1
    rows = [(np.flatnonzero(row >= 0), row[row >= 0]) for row in np.c_[data, parity]]
    return [size * at + (np.arange(size)[:, None] + shifts) % size for at, shifts in rows]


def codeword(data, length, rate):
    word = np.r_[data, np.zeros(length - len(data), np.uint8)]
    sums = np.array([word[row].sum(1) for row in checks(length, rate)])
    first = sums.sum(0)
    sums[0] += np.roll(first, -1)
    sums[len(sums) // 2] += first
    word[int(length * rate):] = np.r_[first, sums.cumsum(0)[:-1].ravel()] % 2
    return word


class Plan(NamedTuple):
    length: int
    n_data: list  # in each codeword
    sent: list  # for each codeword, the places in it that are sent


def plan(n_payload, n_available, rate, step):
    """`step` is the number of bits that the frame may grow by."""
    spare = (n_available - n_payload) / (1 - rate)
    if n_available <= 648:
        count, length = 1, 1296 if spare >= 912 else 648
    elif n_available <= 1296:
        count, length = 1, 1944 if spare >= 1464 else 1296
    elif 1944 < n_available <= 2592:
        count, length = 2, 1944 if spare >= 2916 else 1296
    else:
        count, length = math.ceil(n_payload / (1944 * rate)), 1944
    k = int(length * rate)
    n_short, n_parity = count * k - n_payload, count * (length - k)
    n_cut = max(0, count * length - n_available - n_short)
    is_little_shortened = n_short < Fraction(6, 5) * n_cut * rate / (1 - rate)
    if (10 * n_cut > n_parity and is_little_shortened) or 10 * n_cut > 3 * n_parity:
        n_available += step
    n_spare = n_available - n_parity - n_payload

    def shares(total):
        return [total // count + (index < total % count) for index in range(count)]

    n_data = [k - share for share in shares(n_short)]
    wholes = [np.r_[:size, k:length] for size in n_data]
    changes = np.sign(n_spare) * np.array(shares(abs(n_spare)))
    return Plan(length, n_data, [np.resize(w, len(w) + c) for w, c in zip(wholes, changes)])


def encode(bits, own, rate):
    parts = np.split(bits, np.cumsum(own.n_data)[:-1])
    return np.concatenate([codeword(p, own.length, rate)[at] for p, at in zip(parts, own.sent)])
