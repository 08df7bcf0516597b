# SPDX-License-Identifier: GPL-3.0-or-later
"""Flowgraphs that run a recording through the receiving blocks."""

import threading
from typing import Any, Callable, Generator, Iterator, NamedTuple, Optional

import numpy as np
from gnuradio import gr

from .. import sparsechan_python as native
from ..recordings.feed import Piece, all_samples, annotated_frames, piece_source
from ..layout import Layout
from ..logs.text import Estimate
from ..recordings.recording import Recording


class Batch(NamedTuple):
    """What has come out since the last one. Any part may be empty."""

    estimates: list[Estimate]
    packets: list[Estimate]  # each has its bytes under "bytes"
    cells: list[np.ndarray]  # some of the equalized cells
    position: int  # samples read so far


class _cell_probe(gr.sync_block):
    """Keeps a few of the equalizer's latest cells: of the data's carriers, if there are any."""

    def __init__(self, fmt: Any) -> None:
        super().__init__("cell_probe", in_sig=[(np.complex64, fmt.fft_len)], out_sig=None)
        carriers = set().union(*fmt.occupied_carriers) or set().union(*fmt.pilot_carriers)
        self._bins = np.array(sorted(carriers), int) + fmt.fft_len // 2
        self._latest: list[np.ndarray] = []

    def work(self, input_items: list[np.ndarray], output_items: list[np.ndarray]) -> int:
        cells = input_items[0][:, self._bins]
        self._latest = self._latest[-31:] + [cells[cells != 0]]
        return len(cells)

    def take(self) -> list[np.ndarray]:
        latest, self._latest = self._latest, []
        return latest


class Replay:
    """A flowgraph from a recording to queues, and the loop that empties them."""

    def __init__(self, recording: Recording, pieces: Iterator[Piece], vlen: int = 1) -> None:
        self._first_index = recording.first_index
        # A block that the scheduler ends for an exception would leave the others waiting.
        self._graph = gr.top_block("gr_sparsechan", catch_exceptions=False)
        self._source = piece_source(pieces, vlen)
        self._queues: dict[str, Any] = {}
        self._probe: Optional[_cell_probe] = None
        self._unlisted: dict[str, Callable[[], int]] = {}

    @classmethod
    def of_layout(
        cls, recording: Recording, layout: Layout, opt: Any, with_cells: bool = False
    ) -> "Replay":
        """Takes the frames from the annotations; with none, it searches for the sync words."""
        fmt, annotated = layout.format, bool(recording.annotations)
        if annotated:
            self = cls(recording, annotated_frames(recording, layout), fmt.fft_len)
            chain = [self._source]
        else:
            self = cls(recording, all_samples(recording))
            sync = native.frame_sync(fmt, layout.frame_len, opt.max_cfo, recording.samp_rate)
            self._unlisted["cut short"] = sync.frames_truncated
            chain = [self._source, sync]
        make = native.equalizer if with_cells else native.estimator
        chain.append(make(fmt, opt, time_domain=annotated, samp_rate=recording.samp_rate))
        self._listen(chain[-1], "estimate", capacity=min(512, (1 << 19) // fmt.fft_len))
        if with_cells:
            self._probe = _cell_probe(fmt)
            chain.append(self._probe)
        self._graph.connect(*chain)
        return self

    @classmethod
    def of_receiver(
        cls, recording: Recording, receiver: Any, with_cells: bool, with_packets: bool
    ) -> "Replay":
        self = cls(recording, all_samples(recording))
        self._graph.connect(self._source, receiver)
        self._unlisted["with a header that could not be read"] = receiver.bad_headers
        self._listen(receiver, "estimate", capacity=512)
        if with_packets:
            self._listen(receiver, "frames", capacity=512)
        if with_cells:
            self._listen(receiver, "symbols", capacity=64, lossless=False)
        return self

    def _listen(self, block: Any, port: str, capacity: int, lossless: bool = True) -> None:
        self._queues[port] = native._pdu_queue(capacity, lossless)
        self._graph.msg_connect(block, port, self._queues[port], "in")

    def unlisted(self) -> dict[str, int]:
        """How many frames were found but gave no estimate, for each reason."""
        return {reason: count() for reason, count in self._unlisted.items() if count()}

    def end_early(self) -> None:
        """Reads no more. What has been read still comes out."""
        self._source.end()

    def batches(self) -> Generator[Batch, None, None]:
        """Runs the flowgraph. It waits for a slow consumer, so memory stays flat."""
        self._graph.start()
        waiter = threading.Thread(target=self._graph.wait)
        waiter.start()
        try:
            while waiter.is_alive():
                batch = self._take(timeout_s=0.1)
                yield batch
                if not batch.estimates:
                    waiter.join(0.005)
            yield self._take(timeout_s=0)
        finally:
            self._source.end()
            self._graph.stop()
            waiter.join()
        if self._source.error:
            raise self._source.error

    def _take(self, timeout_s: float) -> Batch:
        def take(port: str, vector_key: str) -> list[Estimate]:
            return self._queues[port].take(0, vector_key) if port in self._queues else []

        estimates, packets = self._queues["estimate"].take(timeout_s), take("frames", "bytes")
        for frame in estimates + packets:
            frame["offset"] = frame.pop("sample_offset") + self._first_index
        cells = (
            self._probe.take() if self._probe else [c["cells"] for c in take("symbols", "cells")]
        )
        return Batch(estimates, packets, cells, self._source.position)
