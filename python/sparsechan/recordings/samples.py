# SPDX-License-Identifier: GPL-3.0-or-later
"""Complex samples from files and pipes, a piece at a time. Integers are scaled to ±1."""

import bisect
import itertools
import os
import re
import select
from abc import ABC, abstractmethod
from pathlib import Path
from typing import IO, Iterator, Optional, Sequence

import numpy as np

from ..notation import InputError, to_name

CHUNK = 1 << 16  # samples
OTHER_NAMES = {  # those of GNU Radio, UHD and SoapySDR
    **{"cfile": "cf32", "fc32": "cf32", "fc64": "cf64"},
    **{f"{kind}{bits}": f"ci{bits}" for kind in ("cs", "sc") for bits in (8, 16, 32)},
}


class Datatype:
    """One of SigMF's complex datatypes. It is little-endian unless it says otherwise."""

    def __init__(self, name: str) -> None:
        plain = OTHER_NAMES.get(to_name(name), to_name(name))
        match = re.fullmatch(r"([cr])(f32|f64|[iu](?:8|16|32))(?:_(le|be))?", plain)
        if not match:
            raise InputError(
                f"{name[:100]!r} is not a sample format; use cf32, cf64, ci8, ci16, ci32, cu8, "
                "cu16 or cu32, with _be after it for big-endian"
            )
        if match[1] == "r":
            raise InputError(f"{name} samples are real; complex baseband (I and Q) is needed")
        kind, bits = match[2][0], int(match[2][1:])
        self.size = bits // 4  # bytes in a sample
        self._part = np.dtype(f"{'>' if match[3] == 'be' else '<'}{kind}{bits // 8}")
        self._full_scale = 2.0 ** (bits - 1)

    def decode(self, data: bytes) -> np.ndarray:
        """A last sample that is cut is left out."""
        parts = np.frombuffer(data, self._part, len(data) // self.size * 2)
        if self._part.kind == "f":
            with np.errstate(over="ignore", invalid="ignore"):
                return parts.astype(np.float32, copy=False).view(np.complex64)
        scaled = parts.astype(np.float32 if self.size < 8 else np.float64)
        if self._part.kind == "u":
            scaled -= self._full_scale - 0.5
        scaled *= 1 / self._full_scale
        return scaled.astype(np.float32, copy=False).view(np.complex64)


class Samples(ABC):
    length: Optional[int] = None  # unknown for a pipe

    @abstractmethod
    def read(self, start: int, count: int) -> np.ndarray:
        """Fewer than `count` only at the end."""

    def chunks(self) -> Iterator[np.ndarray]:
        """All samples in order."""
        for start in range(0, self.length or 0, CHUNK):
            yield self.read(start, CHUNK)


class RawFile(Samples):
    """`headers` lists (sample, bytes to skip before it), in order."""

    length: int

    def __init__(
        self,
        file: IO[bytes],
        datatype: Datatype,
        headers: Sequence[tuple[int, int]] = (),
        trailing_bytes: int = 0,
    ) -> None:
        self._file, self._datatype = file, datatype
        self._header_samples = [sample for sample, _ in headers]
        self._skipped = [0, *itertools.accumulate(size for _, size in headers)]
        n_bytes = file.seek(0, os.SEEK_END) - self._skipped[-1] - trailing_bytes
        self.length = max(0, n_bytes // datatype.size)
        self._held_from, self._held = 0, np.empty(0, np.complex64)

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
        end, size = min(start + count, self.length), self._datatype.size
        pieces = []
        while start < end:
            passed = bisect.bisect_right(self._header_samples, start)
            stop = min([end, *self._header_samples[passed:passed + 1]])
            self._file.seek(start * size + self._skipped[passed])
            pieces.append(self._file.read((stop - start) * size))
            start = stop
        return self._datatype.decode(b"".join(pieces))


class Pipe(Samples):
    def __init__(self, file: IO[bytes], datatype: Datatype) -> None:
        self._file, self._datatype = file, datatype

    def read(self, start: int, count: int) -> np.ndarray:
        raise InputError("a pipe can only be read in order, so annotations cannot be followed")

    def chunks(self) -> Iterator[np.ndarray]:
        """While the pipe is idle the chunks are empty, so that the reader can be stopped."""
        size, data = self._datatype.size, b""
        while True:
            data = data[len(data) // size * size:]
            if select.select([self._file], [], [], 0.1)[0]:
                fresh = os.read(self._file.fileno(), CHUNK * size)
                if not fresh:
                    return
                data += fresh
            yield self._datatype.decode(data)


class WavFile(Samples):
    """I on the left channel, Q on the right."""

    length: int

    def __init__(self, path: Path) -> None:
        import soundfile

        self._bytes = path.open("rb")  # libsndfile would not say why a path cannot be opened
        try:
            self._file = soundfile.SoundFile(self._bytes.fileno(), closefd=False)
        except RuntimeError as error:
            reason = getattr(error, "error_string", error)
            raise InputError(f"cannot be read as a WAV file: {reason}") from None
        if self._file.channels != 2:
            raise InputError(f"has {self._file.channels} channel(s), but I and Q need 2")
        self.length = self._file.frames
        self.samp_rate = float(self._file.samplerate)

    def read(self, start: int, count: int) -> np.ndarray:
        try:
            self._file.seek(min(start, self.length))
            return self._file.read(count, dtype="float32").view(np.complex64).ravel()
        except RuntimeError as error:
            raise InputError(f"the WAV file is damaged after sample {start}: {error}") from None
