# SPDX-License-Identifier: GPL-3.0-or-later
"""A receiver of 802.11n and ac data that is told the channel and the noise, and has no offsets.

It separates streams by the linear filter of least error, and decodes in floating point, with
Viterbi's algorithm or exact belief propagation. It shares nothing with wifi_rx.
"""

from typing import Any

import numpy as np
from gnuradio.sparsechan import simulation

import wifi_ldpc
import wifi_n_transmitter as tx

_ITERATIONS = 25  # layered, which is as good as 50 of flooding


def count_right(mode: Any, data: Any, airs: list, snr_db: float, rng: np.random.Generator) -> int:
    """Sends the same data through each of the airs."""
    cells = tx.port_cells(mode, data.coded)
    llrs = np.array([_soft_bits(mode, cells, air, snr_db, rng) for air in airs])
    bits = _ldpc(mode, data.words, llrs) if mode.ldpc else _viterbi(mode, len(data.bits), llrs)
    return int((bits == data.bits).all(1).sum())


def _soft_bits(mode: Any, cells: np.ndarray, air: Any, snr_db: float, rng: Any) -> np.ndarray:
    """ln P(0) / P(1) of the code's bits, symbol after symbol."""
    size = tx.gain_of(mode) * 10 ** (snr_db / 20) / np.sqrt(64 * mode.width)
    links = size * air.response(312.5e3 * mode.carriers[mode.is_data])
    turns = tx.turns_of(mode, tx.SHIFTS_NS[: mode.ports])[:, mode.is_data]
    links = (links * turns).T.swapaxes(1, 2)
    sent = cells.transpose(2, 0, 1)  # carriers x ports x symbols
    if mode.stbc:  # the code leaves one stream, with the power of all links
        links, sent = np.linalg.norm(links, axis=(1, 2), keepdims=True), sent[:, :1]
    heard = links @ sent
    heard += simulation.noise(rng, *heard.shape)
    adjoint = links.conj().swapaxes(1, 2)
    covariance = np.linalg.inv(adjoint @ links + np.eye(mode.streams))
    error = np.einsum("kpp->kp", covariance).real[..., None]
    unbiased = covariance @ adjoint @ heard / (1 - error)

    # Each axis carries its own bits.
    n_bits = max(mode.cell_bits // 2, 1)
    levels = tx.points_of(mode.cell_bits)[:: 2 ** (mode.cell_bits // 2)].real
    axes = np.stack([unbiased.real, unbiased.imag], -1)[..., : mode.cell_bits // n_bits, None]
    costs = (axes - levels) ** 2 * (1 / error - 1)[..., None, None]
    odds = np.exp(costs.min(-1, keepdims=True) - costs) + 1e-40
    is_one = np.arange(len(levels))[:, None] >> np.arange(n_bits)[::-1] & 1
    llrs = np.log(odds @ (1 - is_one) / (odds @ is_one)).transpose(2, 1, 0, 3, 4)
    return llrs.reshape(len(llrs), -1)[:, np.argsort(tx.bit_order(mode).ravel())].ravel()


def _viterbi(mode: Any, n_bits: int, llrs: np.ndarray) -> np.ndarray:
    assert mode.encoders == 1
    kept = tx.legacy.bits_of(tx.KEPT[mode.rate.numerator]) == 1
    pairs = np.zeros((int(2 * llrs.shape[1] * mode.rate), len(llrs)), np.float32)
    pairs[np.resize(kept, len(pairs))] = llrs.T
    registers = np.arange(128)[:, None] >> np.arange(7) & 1  # the newest bit first
    outputs = registers @ np.array([tx.legacy.bits_of(taps) for taps in ("1011011", "1111001")]).T
    outputs = (outputs % 2).astype(np.float32)
    costs = np.where(np.arange(64) == 0, 0, 1e6).astype(np.float32)[:, None]
    choices = []
    for pair in pairs.reshape(-1, 2, len(llrs))[:n_bits]:
        low, high = np.split(np.repeat(costs, 2, 0) + outputs @ pair, 2)
        choices.append(high < low)
        costs = np.minimum(low, high)
    states, bits = np.zeros(len(llrs), int), []
    for choice in reversed(choices):
        bits.append(states & 1)
        states = states >> 1 | choice[states, np.arange(len(llrs))] << 5
    return np.array(bits[::-1]).T


def _ldpc(mode: Any, plan: Any, llrs: np.ndarray) -> np.ndarray:
    rows, parts = wifi_ldpc.checks(plan.length, mode.rate), []
    ends = np.cumsum([len(sent) for sent in plan.sent])
    for n_data, sent, own in zip(plan.n_data, plan.sent, np.split(llrs.T, ends[:-1])):
        beliefs = np.zeros((plan.length, len(llrs)), np.float32)
        beliefs[n_data:int(plan.length * mode.rate)] = 100
        np.add.at(beliefs, sent, own)
        messages: list[Any] = [0] * len(rows)
        for _ in range(_ITERATIONS):
            for index, row in enumerate(rows):
                others = beliefs[row] - messages[index]
                halves = np.tanh(others / 2)
                halves[halves == 0] = 1e-9
                joined = np.clip(halves.prod(1, keepdims=True) / halves, -0.999999, 0.999999)
                messages[index] = 2 * np.arctanh(joined)
                beliefs[row] = others + messages[index]
        parts.append(beliefs[:n_data] < 0)
    return np.vstack(parts).T
