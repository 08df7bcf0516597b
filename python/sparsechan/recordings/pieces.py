# SPDX-License-Identifier: GPL-3.0-or-later
"""A recording as tagged items, and the playing of those into a flowgraph."""

import functools
from typing import Any, Iterator, NamedTuple, Optional

import numpy as np
import pmt
from gnuradio import blocks, gr

from ..sparsechan_python import _python_source
from .signal import Signal


class Piece(NamedTuple):
    items: np.ndarray  # with several antennas, each item has theirs side by side
    tags: dict[str, Any]  # PMTs, for the first item
    position: int  # how far into the recording it ends, in samples


def _to_pmt(value: Any) -> Any:
    if isinstance(value, tuple):
        return pmt.make_tuple(pmt.from_uint64(value[0]), pmt.from_double(value[1]))
    return pmt.from_double(value)


def all_samples(signal: Signal) -> Iterator[Piece]:
    """Tagged as a radio would: at the start, and after each gap or retune."""
    recording, position = signal.recording, 0
    next_break: Optional[int] = 0
    for chunk in map(signal.of, recording.samples.chunks()):
        while True:
            tags = {}
            if len(chunk) and position == next_break:
                tags = {key: _to_pmt(each) for key, each in recording.tags_at(position).items()}
                next_break = recording.next_break(position)
            count = min(len(chunk), next_break - position) if next_break else len(chunk)
            position += count
            yield Piece(chunk[:count], tags, position)
            chunk = chunk[count:]
            if not len(chunk):
                break


class Player:
    """Fills the output of a `_python_source`. An exception ends it, and waits in `error`."""

    def __init__(self, pieces: Iterator[Piece]) -> None:
        self.position = 0
        self.error: Optional[Exception] = None
        self._pieces = pieces
        self._rest = np.empty(0)
        self._key = functools.lru_cache(pmt.intern)
        self._ended = False

    def end(self) -> None:
        """Ends the stream after the piece in hand."""
        self._ended = True

    def __call__(self, out: np.ndarray) -> tuple[int, list[tuple[int, Any, Any]]]:
        filled = 0
        tags: list[tuple[int, Any, Any]] = []
        while filled < len(out):
            if not len(self._rest):
                piece = self._next_piece()
                if piece is None:
                    return filled or int(gr.WORK_DONE), tags
                self._rest, self.position = piece.items.reshape(-1, out.shape[1]), piece.position
                if not len(self._rest):  # an idle pipe: pass on what there is
                    break
                tags += [(filled, self._key(key), value) for key, value in piece.tags.items()]
            count = min(len(self._rest), len(out) - filled)
            out[filled:filled + count] = self._rest[:count]
            self._rest = self._rest[count:]
            filled += count
        return filled, tags

    def _next_piece(self) -> Optional[Piece]:
        try:
            return None if self._ended else next(self._pieces, None)
        except Exception as error:  # the scheduler would only print it
            self.error, self._ended = error, True
            return None


def play(graph: Any, player: Player, receiver: Any, n_antennas: int, vlen: int = 1) -> None:
    """Connects each antenna's stream, of items of `vlen` samples, to an input of `receiver`."""
    source = _python_source(n_antennas * vlen, player)
    if n_antennas > 1:
        streams = blocks.vector_to_streams(gr.sizeof_gr_complex * vlen, n_antennas)
        graph.connect(source, streams)
        source = streams
    connect_antennas(graph, source, receiver, n_antennas)


def connect_antennas(graph: Any, first: Any, second: Any, n_antennas: int) -> None:
    for antenna in range(n_antennas):
        graph.connect((first, antenna), (second, antenna))
