# SPDX-License-Identifier: GPL-3.0-or-later
"""A recording as a GNU Radio source: all of its samples, or the symbols of its annotated frames."""

import collections
import functools
from typing import Any, Iterator, NamedTuple, Optional

import numpy as np
import pmt
from gnuradio import gr

from ..layout import Layout
from ..notation import InputError
from .recording import Recording


class Piece(NamedTuple):
    items: np.ndarray
    tags: dict[str, Any]  # PMTs, for the first item
    position: int  # how far into the recording it ends, in samples


def _time_tag(recording: Recording, sample: int) -> dict[str, Any]:
    time = recording.time_at(sample)
    if time is None:
        return {}
    return {"rx_time": pmt.make_tuple(pmt.from_uint64(time[0]), pmt.from_double(time[1]))}


def all_samples(recording: Recording) -> Iterator[Piece]:
    """Each capture that states its time begins with an `rx_time` tag."""
    starts = collections.deque(sorted({each.start for each in recording.captures if each.time}))
    position = 0
    for chunk in recording.samples.chunks():
        while True:
            tags = {}
            if len(chunk) and starts and starts[0] == position:
                tags = _time_tag(recording, starts.popleft())
            count = min(len(chunk), starts[0] - position) if starts else len(chunk)
            position += count
            yield Piece(chunk[:count], tags, position)
            chunk = chunk[count:]
            if not len(chunk):
                break


def annotated_frames(recording: Recording, layout: Layout) -> Iterator[Piece]:
    """The FFT windows of each annotation. What cannot be a frame adds a warning to `recording`."""
    fft_len, prefixes = layout.format.fft_len, np.array(layout.format.cp_len)
    cycle_ends = np.cumsum(prefixes + fft_len)

    @functools.lru_cache(maxsize=1024)
    def symbols_in(n_samples: int) -> int:
        cycles, rest = divmod(n_samples, int(cycle_ends[-1]))
        return cycles * len(prefixes) + int(np.searchsorted(cycle_ends, rest, "right"))

    most = layout.format.max_symbols
    starts = np.cumsum(np.resize(prefixes, most) + fft_len) - fft_len
    skipped: collections.Counter[str] = collections.Counter()
    for start, length, label in recording.annotations:
        n_symbols = layout.frame_len if length is None else symbols_in(length)
        if n_symbols is None:
            raise InputError(
                f"the annotation at sample {start + recording.first_index} has no "
                "core:sample_count: give --frame-len, or frame_len in the layout"
            )
        if n_symbols == 0:
            skipped["shorter than one symbol"] += 1
            continue
        # The estimator needs only the tag to say that a frame is too long.
        wanted = int(starts[n_symbols - 1 if n_symbols <= most else 0]) + fft_len
        samples = recording.samples.read(start, wanted if start >= 0 else 0)
        if not symbols_in(len(samples)):
            skipped["outside the recording"] += 1
            continue
        shape = (len(samples) - fft_len + 1, fft_len)
        windows: np.ndarray = np.ndarray(shape, samples.dtype, samples, 0, samples.strides * 2)
        tags = {
            "frame_len": pmt.from_long(n_symbols),
            "sample_offset": pmt.from_uint64(start),
            **_time_tag(recording, start),
        }
        if label:
            tags["label"] = pmt.intern(label)
        yield Piece(windows[starts[: symbols_in(len(samples))]], tags, start + len(samples))
    recording.warnings += [f"passed over {n} annotation(s) {why}" for why, n in skipped.items()]


class piece_source(gr.sync_block):
    """Plays pieces. An exception in reading them ends the stream, and waits in `error`."""

    def __init__(self, pieces: Iterator[Piece], vlen: int = 1) -> None:
        item = np.complex64 if vlen == 1 else (np.complex64, vlen)
        super().__init__("recording", in_sig=None, out_sig=[item])
        self.set_min_output_buffer(0, max(4, (1 << 18) // vlen))  # few calls into Python
        self.position = 0
        self.error: Optional[Exception] = None
        self._pieces = pieces
        self._rest = np.empty(0)
        self._key = functools.lru_cache(pmt.intern)
        self._ended = False

    def end(self) -> None:
        """Ends the stream after the piece in hand."""
        self._ended = True

    def work(self, input_items: list[np.ndarray], output_items: list[np.ndarray]) -> int:
        out, first, filled = output_items[0], self.nitems_written(0), 0
        add_tag = self.gateway.add_item_tag
        while filled < len(out):
            if not len(self._rest):
                piece = self._next_piece()
                if piece is None:
                    return filled or int(gr.WORK_DONE)
                self._rest, tags, self.position = piece
                if not len(self._rest):  # an idle pipe: pass on what there is
                    break
                for key, value in tags.items():
                    add_tag(0, first + filled, self._key(key), value)
            count = min(len(self._rest), len(out) - filled)
            out[filled:filled + count] = self._rest[:count]
            self._rest = self._rest[count:]
            filled += count
        return filled

    def _next_piece(self) -> Optional[Piece]:
        try:
            return None if self._ended else next(self._pieces, None)
        except Exception as error:  # the scheduler would only print it
            self.error, self._ended = error, True
            return None
