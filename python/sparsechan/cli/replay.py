# SPDX-License-Identifier: GPL-3.0-or-later
"""Flowgraphs that run a recording through the receiving blocks."""

import threading
from typing import Any, Callable, Generator, Iterator, NamedTuple, Optional

import numpy as np
from gnuradio import gr

from .. import sparsechan_python as native
from ..layout import Layout
from ..logs.log import Estimate
from ..recordings.pieces import Piece, Player, all_samples, connect_antennas, play
from ..recordings.signal import Signal
from .annotated import annotated_frames
from .tuning import Tuning

# Why a frame that was found has no estimate.
CUT_SHORT, BAD_HEADER = "cut short", "with a header that could not be read"

# In frames. Those of a signal that never pauses are large, as are those of many links.
_QUEUED, _QUEUED_CONTINUOUS, _QUEUED_VALUES = 512, 32, 1 << 19
_QUEUED_CELLS, _QUEUED_CELLS_CONTINUOUS = 64, 4  # the picture needs only some
_WAIT_S = 0.1  # for an estimate: the longest that a signal or the progress bar waits
_END_WAIT_S = 0.005  # for the flowgraph's end, once the estimates have stopped


class Batch(NamedTuple):
    """What has come out since the last one. Any part may be empty."""

    estimates: list[Estimate]
    packets: list[Estimate]  # each has its bytes under "bytes"
    cells: list[Estimate]  # some of the equalized cells, under "cells"
    position: int  # samples read so far


class _cell_probe(gr.sync_block):
    """Keeps a few of the equalizer's latest cells: of the data's carriers, if there are any."""

    def __init__(self, fmt: Any) -> None:
        inputs = [(np.complex64, fmt.fft_len)] * fmt.ports
        super().__init__("cell_probe", in_sig=inputs, out_sig=None)
        carriers = set().union(*fmt.occupied_carriers) or set().union(*fmt.pilot_carriers)
        self._bins = np.array(sorted(carriers), int) + fmt.fft_len // 2
        self._latest: list[np.ndarray] = []

    def work(self, input_items: list[np.ndarray], output_items: list[np.ndarray]) -> int:
        cells = np.stack(input_items, 1)[..., self._bins]
        self._latest = self._latest[-31:] + [cells[cells != 0]]
        return len(cells)

    def take(self) -> list[np.ndarray]:
        latest, self._latest = self._latest, []
        return latest


class Replay:
    """A flowgraph from a recording to queues, and the loop that empties them."""

    def __init__(self, signal: Signal, pieces: Iterator[Piece], first: Any, vlen: int = 1) -> None:
        """The block `first` gets the pieces."""
        self._first_index = signal.recording.first_index
        # A block that the scheduler ends for an exception would leave the others waiting.
        self._graph = gr.top_block("gr_sparsechan", catch_exceptions=False)
        self._player = Player(pieces)
        play(self._graph, self._player, first, signal.n_antennas, vlen)
        self._queues: dict[str, Any] = {}
        self._probe: Optional[_cell_probe] = None
        self._unlisted: dict[str, Callable[[], int]] = {}
        self._last_refusal: Callable[[], str] = str
        self._waiting_bytes: dict[int, list[str]] = {}  # by offset, for estimates yet to come
        # What a receiver would have added. As tags, it would cost as much as the estimate.
        self._tags_at: Optional[Callable[[int], dict[str, Any]]] = None

    @classmethod
    def of_layout(
        cls, signal: Signal, layout: Layout, opt: Any, tuning: Tuning, with_cells: bool = False
    ) -> "Replay":
        """Takes the frames from the annotations; with none, it searches for the sync words."""
        fmt, annotated = layout.format, bool(signal.recording.annotations)
        last = (native.equalizer if with_cells else native.estimator)(
            fmt, opt, time_domain=annotated, samp_rate=tuning.own_rate, antennas=tuning.antennas
        )
        if annotated:
            self = cls(signal, annotated_frames(signal, layout, tuning), last, fmt.fft_len)
            self._tags_at = lambda start: signal.recording.tags_at(start, tuning.freq_offset)
        else:
            sync = native.frame_sync(fmt, layout.frame_len, opt.max_cfo, **tuning._asdict())
            self = cls(signal, all_samples(signal), sync)
            self._unlisted[CUT_SHORT] = sync.frames_truncated
            connect_antennas(self._graph, sync, last, signal.n_antennas)
        n_values = signal.n_antennas * fmt.ports * fmt.fft_len
        self._listen(last, "estimate", capacity=min(_QUEUED, 1 + _QUEUED_VALUES // n_values))
        if with_cells:
            self._probe = _cell_probe(fmt)
            connect_antennas(self._graph, last, self._probe, fmt.ports)
        return self

    @classmethod
    def of_receiver(
        cls,
        signal: Signal,
        receiver: Any,
        with_cells: bool = False,
        packet_port: Optional[str] = None,
        with_bytes: bool = False,
        is_continuous: bool = False,
    ) -> "Replay":
        """`packet_port` fills each batch's packets; `with_bytes` gives estimates theirs, in hex."""
        self = cls(signal, all_samples(signal), receiver)
        self._last_refusal = receiver.last_refusal
        self._unlisted[BAD_HEADER] = receiver.bad_headers
        self._unlisted[CUT_SHORT] = receiver.frames_truncated if is_continuous else lambda: 0
        self._listen(receiver, "estimate", _QUEUED_CONTINUOUS if is_continuous else _QUEUED)
        if packet_port:
            self._listen(receiver, packet_port, _QUEUED, name="packets")
        if with_bytes:
            self._listen(receiver, "bytes", _QUEUED)
        if with_cells:
            capacity = _QUEUED_CELLS_CONTINUOUS if is_continuous else _QUEUED_CELLS
            self._listen(receiver, "symbols", capacity, lossless=False)
        return self

    def _listen(
        self, block: Any, port: str, capacity: int, lossless: bool = True, name: str = ""
    ) -> None:
        queue = self._queues[name or port] = native._pdu_queue(capacity, lossless)
        self._graph.msg_connect(block, port, queue, "in")

    def unlisted(self) -> dict[str, int]:
        """How many frames were found but gave no estimate, for each reason."""
        return {reason: count() for reason, count in self._unlisted.items() if count()}

    def last_refusal(self) -> str:
        """Why the receiver last skipped a frame that did not suit the options; or empty."""
        return self._last_refusal()

    def end_early(self) -> None:
        """Reads no more. What has been read still comes out."""
        self._player.end()

    def batches(self) -> Generator[Batch, None, None]:
        """Runs the flowgraph. It waits for a slow consumer, so memory stays flat."""
        self._graph.start()
        waiter = threading.Thread(target=self._graph.wait)
        waiter.start()
        try:
            while waiter.is_alive():
                batch = self._take(_WAIT_S)
                yield batch
                if not batch.estimates:
                    waiter.join(_END_WAIT_S)
            yield self._take(timeout_s=0)
        finally:
            self._player.end()
            self._graph.stop()
            waiter.join()
        if self._player.error:
            raise self._player.error

    def _take(self, timeout_s: float) -> Batch:
        def take(port: str, vector_key: str) -> list[Estimate]:
            return self._queues[port].take(0, vector_key) if port in self._queues else []

        estimates, packets = self._queues["estimate"].take(timeout_s), take("packets", "bytes")
        # A frame's bytes are published before its estimate, so they are taken after it.
        for each in take("bytes", "bytes"):  # an aggregate has several
            self._waiting_bytes.setdefault(each["offset"], []).append(each["bytes"].tobytes().hex())
        for frame in estimates if self._waiting_bytes else ():
            if frame["offset"] in self._waiting_bytes:
                frame["bytes"] = " ".join(self._waiting_bytes.pop(frame["offset"]))
        for frame in estimates + packets:
            if self._tags_at:
                frame.update(self._tags_at(frame["sample_offset"]))
            frame["offset"] = frame.pop("sample_offset") + self._first_index
        cells = take("symbols", "cells")
        if self._probe:
            cells = [{"cells": some} for some in self._probe.take()]
        return Batch(estimates, packets, cells, self._player.position)
