# SPDX-License-Identifier: GPL-3.0-or-later
"""WAV files and their kin, through libsndfile, and what SDR programs add to them."""

import calendar
import contextlib
import io
import os
import re
import struct
from typing import IO, Any, Iterator, Optional

import numpy as np

from ..notation import InputError
from .recording import Capture, Recording
from .samples import MAX_CHANNELS, Samples

_WRAP = 1 << 32
_MOST_CHUNKS = 1000  # real files have a handful
_MOST_AUXI_BYTES = 1 << 16
_PLAIN_SUBTYPES = ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")


def is_sound_file(head: bytes) -> bool:
    return bool(re.match(rb"(RIFF|RIFX|RF64).{4}WAVE|riff\x2e\x91\xcf\x11|fLaC", head, re.DOTALL))


class _SoundFile(Samples):
    length: int
    is_real = True

    def __init__(self, sound: Any) -> None:
        self._sound, self.length, self.n_channels = sound, sound.frames, sound.channels

    def read(self, start: int, count: int) -> np.ndarray:
        try:
            self._sound.seek(min(start, self.length))
            return self._sound.read(count, dtype="float32", always_2d=True)
        except RuntimeError as error:
            raise InputError(f"the file is damaged after sample {start}: {error}") from None


class _Window(io.RawIOBase):
    """Some of a file's bytes, as a file of their own."""

    def __init__(self, file: IO[bytes], start: int, size: int) -> None:
        self._file, self._start, self._size, self._position = file, start, size, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        wanted = memoryview(buffer)[: max(self._size - self._position, 0)]
        count = os.preadv(self._file.fileno(), [wanted], self._start + self._position)
        self._position += count
        return count


def open_wav(file: IO[bytes], opened: contextlib.ExitStack) -> Recording:
    import soundfile

    os.lseek(file.fileno(), 0, os.SEEK_SET)
    try:  # on a descriptor of its own, as libsndfile closes that of a file that it cannot read
        sound = opened.enter_context(soundfile.SoundFile(os.dup(file.fileno())))
    except RuntimeError as error:
        reason = getattr(error, "error_string", error)
        raise InputError(f"cannot be read as a WAV file: {reason}") from None
    if sound.channels > MAX_CHANNELS:
        raise InputError(f"has {sound.channels} channels; a recording may have {MAX_CHANNELS}")
    chunks, warnings = _Chunks(file), []
    if chunks.data_size != chunks.stated_size and sound.subtype in _PLAIN_SUBTYPES:
        warnings.append(
            f"its header states {chunks.stated_size:,} bytes of samples, but it holds "
            f"{chunks.data_size:,}: reading those"
        )
        data = _Window(file, chunks.data_start, chunks.data_size)
        raw = (sound.samplerate, sound.channels, sound.subtype, "LITTLE", "RAW")
        sound = opened.enter_context(soundfile.SoundFile(data, "r", *raw))
    captures = [_read_auxi(chunks.auxi)] if chunks.auxi else []
    return Recording(_SoundFile(sound), float(sound.samplerate), captures, warnings=warnings)


class _Chunks:
    """Where the samples really are. libsndfile believes the header, and passes `auxi` over.

    A recorder writes the size when it closes the file, if it gets so far, and in 32 bits. The true
    size is one that leaves nothing but whole chunks behind the samples; failing that, all the rest.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._descriptor, self._end = file.fileno(), os.fstat(file.fileno()).st_size
        self.data_start = self.data_size = self.stated_size = 0
        self.auxi = b""
        if self._read(0, 4) not in (b"RIFF", b"RF64"):
            return
        long_size = None
        for name, start, size in self._walk(12):
            if name == b"ds64":
                long_size = int.from_bytes(self._read(start + 8, 8), "little")
            elif name == b"data":
                self.data_start = start
                self.stated_size = size if long_size is None else long_size
                break
        sizes = range(self.stated_size, self._end - self.data_start + 1, _WRAP)
        ends = (size for size in sizes if self._only_chunks_from(self.data_start + size + size % 2))
        self.data_size = next(ends, self._end - self.data_start) if self.data_start else 0

    def _read(self, start: int, count: int) -> bytes:
        return os.pread(self._descriptor, count, start)

    def _walk(self, position: int) -> Iterator[tuple[bytes, int, int]]:
        """Each chunk's name, and the start and size of its contents. It keeps `auxi`."""
        for _ in range(_MOST_CHUNKS):
            header = self._read(position, 8)
            if not re.fullmatch(rb"[\w ]{4}.{4}", header, re.DOTALL):
                return
            name, size = struct.unpack("<4sI", header)
            if name == b"auxi":
                self.auxi = self._read(position + 8, min(size, _MOST_AUXI_BYTES))
            yield name, position + 8, size
            position += 8 + size + size % 2

    def _only_chunks_from(self, position: int) -> bool:
        ends = [position, *(start + size for _, start, size in self._walk(position))]
        return abs(self._end - ends[-1]) <= 1  # a last byte of padding may be there or not


def _read_auxi(chunk: bytes) -> Capture:
    """SpectraVue's chunk, which HDSDR, SDR# and SDRuno write too; SDR Console fills it with XML."""
    text = chunk.replace(b"\0", b"")  # the XML is in UTF-16
    if b"<SDR-XML-Root" in text:
        seconds, frequency = (_attribute(text, key) for key in (b"UTCSeconds", b"RadioCenterFreq"))
        return Capture(0, (seconds, 0.0) if seconds else None, frequency)
    year, month, _, day, hour, minute, second, milliseconds, frequency = struct.unpack_from(
        "<8H16xI", chunk.ljust(36, b"\0")
    )
    time = None
    if 1970 < year < 10_000 and 1 <= month <= 12 and milliseconds < 1000:
        time = calendar.timegm((year, month, day, hour, minute, second)), milliseconds / 1000
    return Capture(0, time, frequency or None)


def _attribute(xml: bytes, key: bytes) -> Optional[int]:
    found = re.search(rb'\b%s="(\d{1,15})"' % key, xml)
    return int(found[1]) if found else None
