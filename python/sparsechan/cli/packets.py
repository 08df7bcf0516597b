# SPDX-License-Identifier: GPL-3.0-or-later
"""The settings of GNU Radio's OFDM Transmitter. No header states them, but the CRCs tell."""

import itertools
import math
from typing import Any, NamedTuple, Optional

import numpy as np
from gnuradio import blocks, gr

from .. import sparsechan_python as native
from ..recordings.pieces import Piece, Player, play
from ..recordings.signal import Signal
from .arguments import HEADER_MODULATIONS, PAYLOAD_MODULATIONS
from .tuning import Tuning

_EXCERPT = 1 << 17  # samples at the format's rate: twice the longest packet
_MOST_SAMPLES = 1 << 24  # to look through for packets
_MOST_EXCERPTS, _MOST_PACKETS = 4, 64  # on which all choices fail, before the search gives up


class Settings(NamedTuple):
    header: str
    payload: str
    scrambled: bool

    def receiver(self, opt: Any, tuning: Tuning) -> Any:
        return native.ofdm_rx(
            bps_header=HEADER_MODULATIONS[self.header],
            bps_payload=PAYLOAD_MODULATIONS[self.payload],
            scramble_bits=self.scrambled,
            opt=opt,
            **tuning._asdict(),
        )

    def __str__(self) -> str:
        return f"--header {self.header} --payload {self.payload}" + " --scrambled" * self.scrambled


def candidates(header: Optional[str], payload: Optional[str], scrambled: bool) -> list[Settings]:
    """All that agree with what the user gave. The first has the transmitter's defaults."""
    choices = itertools.product(
        [header] if header else HEADER_MODULATIONS,
        [payload] if payload else PAYLOAD_MODULATIONS,
        [True] if scrambled else [False, True],
    )
    return [Settings(*each) for each in choices]


def find_settings(signal: Signal, choices: list[Settings], opt: Any, tuning: Tuning) -> Settings:
    """The first choice that gives a right CRC early in a file; else, and for a pipe, the first."""
    n_excerpts, n_packets, length = 0, 0, signal.recording.samples.length or 0
    size = min(_EXCERPT * math.ceil(tuning.ratio), _MOST_SAMPLES)
    for start in range(0, min(length, _MOST_SAMPLES), size // 2):
        excerpt, n_found = signal.read(start, size), 0
        for settings in choices:
            receiver = settings.receiver(opt, tuning)
            if _count_bytes(receiver, excerpt, signal.n_antennas):
                return settings
            if not (n_found := receiver.frames_detected()):  # the sync words are the same for all
                break
        n_excerpts, n_packets = n_excerpts + bool(n_found), n_packets + n_found
        if n_excerpts == _MOST_EXCERPTS or n_packets >= _MOST_PACKETS:
            break
    return choices[0]


def _count_bytes(receiver: Any, samples: np.ndarray, n_antennas: int) -> int:
    graph, sink = gr.top_block(), blocks.vector_sink_b()
    play(graph, Player(iter([Piece(samples, {}, len(samples))])), receiver, n_antennas)
    graph.connect(receiver, sink)
    graph.run()
    return len(sink.data())
