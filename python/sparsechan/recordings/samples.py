# SPDX-License-Identifier: GPL-3.0-or-later
"""Samples from files and pipes, a piece at a time."""

import bisect
import collections
import itertools
import os
import select
from abc import ABC, abstractmethod
from typing import IO, Iterator, Optional, Sequence

import numpy as np

from ..notation import InputError
from .datatype import Datatype

CHUNK = 1 << 16  # samples
MAX_CHANNELS = 64
_CHUNKS_SURVEYED = 256
_PIPE_CHUNKS_KEPT = 32  # for the survey
_PIPE_WAIT_S = 0.1


class Samples(ABC):
    """As they are stored: a row for each instant and a column for each channel.

    They are float32 if `is_real`, and else complex64.
    """

    length: Optional[int] = None  # unknown for a pipe
    n_channels = 1
    is_real = False
    has_pairs = True  # two real channels may be I and Q

    @abstractmethod
    def read(self, start: int, count: int) -> np.ndarray:
        """Fewer than `count` only at the end."""

    def chunks(self) -> Iterator[np.ndarray]:
        """All samples in order."""
        for start in range(0, self.length or 0, CHUNK):
            yield (chunk := self.read(start, CHUNK))
            if len(chunk) < CHUNK and (end := start + len(chunk)) != self.length:
                raise InputError(
                    f"the recording ends after {end:,} of its {self.length:,} samples: it is "
                    "damaged, or was cut while it was being read"
                )

    def survey(self) -> Iterator[np.ndarray]:
        """Chunks from all over, in order, and few enough to look at in a moment."""
        step = CHUNK * (1 + (self.length or 0) // (_CHUNKS_SURVEYED * CHUNK))
        for start in range(0, self.length or 0, step):
            yield self.read(start, CHUNK)


class Array(Samples):
    """Rows in memory, of float32 or complex64."""

    length: int

    def __init__(self, rows: np.ndarray) -> None:
        self._rows, self.is_real = rows, rows.dtype.kind != "c"
        self.length, self.n_channels = rows.shape

    def read(self, start: int, count: int) -> np.ndarray:
        return np.ascontiguousarray(self._rows[start:start + count])


class RawFile(Samples):
    """Interleaved channels, up to byte `end`. `headers` lists (sample, bytes to skip before it)."""

    length: int

    def __init__(
        self,
        file: IO[bytes],
        datatype: Datatype,
        end: int,
        headers: Sequence[tuple[int, int]] = (),
        n_channels: int = 1,
    ) -> None:
        self._file, self._datatype, self._size = file, datatype, datatype.size * n_channels
        self.n_channels, self.is_real = n_channels, datatype.is_real
        self._header_samples = [sample for sample, _ in headers]
        self._skipped = [0, *itertools.accumulate(size for _, size in headers)]
        # In a file that was cut short, the later headers are missing too.
        self.length = 0
        for first, skipped in zip([0, *self._header_samples], self._skipped):
            if first * self._size + skipped > end:
                self.length = min(self.length, first)
                break
            self.length = (end - skipped) // self._size
        self._held_from, self._held = 0, datatype.decode(b"", n_channels)

    def read(self, start: int, count: int) -> np.ndarray:
        """Reads no overlap twice: a step back in a compressed archive unpacks it all again."""
        skip = start - self._held_from
        held = self._held[skip:] if skip >= 0 else self._held[:0]
        if len(held) < count:
            fresh = self._read(start + len(held), count - len(held))
            held = np.concatenate([held, fresh]) if len(held) else fresh
        self._held_from, self._held = start, held
        return held[:count]

    def _read(self, start: int, count: int) -> np.ndarray:
        end, pieces = min(start + count, self.length), []
        while start < end:
            passed = bisect.bisect_right(self._header_samples, start)
            stop = min([end, *self._header_samples[passed:passed + 1]])
            self._file.seek(start * self._size + self._skipped[passed])
            pieces.append(self._file.read((stop - start) * self._size))
            start = stop
        return self._datatype.decode(b"".join(pieces), self.n_channels)


class Pipe(Samples):
    def __init__(self, file: IO[bytes], datatype: Datatype) -> None:
        self._file, self._datatype, self.is_real = file, datatype, datatype.is_real
        self._latest: collections.deque[np.ndarray] = collections.deque(maxlen=_PIPE_CHUNKS_KEPT)

    def read(self, start: int, count: int) -> np.ndarray:
        raise InputError("a pipe can only be read in order, and once")

    def chunks(self) -> Iterator[np.ndarray]:
        """While the pipe is idle the chunks are empty, so that the reader can be stopped."""
        size, data = self._datatype.size, b""
        while True:
            data = data[len(data) // size * size:]
            if select.select([self._file], [], [], _PIPE_WAIT_S)[0]:
                fresh = os.read(self._file.fileno(), CHUNK * size)
                if not fresh:
                    return
                data += fresh
            chunk = self._datatype.decode(data, 1)
            if len(chunk):
                self._latest.append(chunk)
            yield chunk

    def survey(self) -> Iterator[np.ndarray]:
        return iter(self._latest)
