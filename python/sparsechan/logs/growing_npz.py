# SPDX-License-Identifier: GPL-3.0-or-later
"""An .npz file that takes more rows in place, and that NumPy can load at every moment.

`zipfile` can only add whole members, and leaves no archive until it is closed. Here each member is
stored with room for more rows, which NumPy passes over: it reads as many as the array's header
states. Rows are written first, then the headers, and last the checksums.
"""

import functools
import os
import struct
import zlib
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from .output_file import write_all

# A reader that comes this near the end of a member checks its CRC, which lags during an update.
_READ_AHEAD = 4096
_CRC_POLYNOMIAL, _ONE = 0xEDB88320, 1 << 31  # with the lowest power in the highest bit
_IN_ZIP64 = 0xFFFFFFFF  # in place of a size or an offset
_ZIP64_VERSION, _UTF8_NAME, _FIRST_OF_1980 = 45, 1 << 11, 0x21


def _product(first: int, second: int) -> int:
    """Of two polynomials, modulo that of the CRC."""
    product = 0
    for bit in reversed(range(32)):
        product ^= second * (first >> bit & 1)
        second = second >> 1 ^ _CRC_POLYNOMIAL * (second & 1)
    return product


@functools.lru_cache(maxsize=1024)
def _advance(n_bytes: int) -> int:
    """x to the power 8 n: what so many further bytes multiply a CRC by."""
    if n_bytes < 2:
        return _ONE >> 8 * n_bytes
    half = _advance(n_bytes // 2)
    return _product(_product(half, half), _advance(n_bytes % 2))


def corner(shape: tuple[int, ...], ndim: int) -> tuple[Any, ...]:
    """The index of a value of this shape in a padded row of so many axes."""
    return (*[0] * (ndim - len(shape)), *map(slice, shape))


def _array_header(row: np.ndarray, n_rows: int) -> bytes:
    """Its length does not depend on `n_rows`."""
    descr, shape = np.lib.format.dtype_to_descr(row.dtype), "".join(f"{n}," for n in row.shape)
    text = f"{{'descr': {descr!r}, 'fortran_order': False, 'shape': ({n_rows:20}, {shape})}}"
    text += " " * (-(len(text) + 11) % 64) + "\n"
    return np.lib.format.magic(1, 0) + struct.pack("<H", len(text)) + text.encode()


@dataclass
class _Member:
    name: bytes
    row: np.ndarray  # of zeros, for the type and shape
    offset: int  # in the file
    room: int  # in bytes, after the array's header
    rows_crc: int = 0

    def records(self, n_rows: int) -> tuple[bytes, bytes]:
        """All that comes before the rows, and the member's entry in the directory."""
        header, used = _array_header(self.row, n_rows), n_rows * self.row.nbytes
        crc = _product(zlib.crc32(header), _advance(used)) ^ self.rows_crc
        crc = _product(crc ^ 0xFFFFFFFF, _advance(self.room - used)) ^ 0xFFFFFFFF  # then zeros
        size = len(header) + self.room
        extra = struct.pack("<2H3Q", 1, 24, size, size, self.offset)
        common = struct.pack(
            "<5H3IH",
            *(_ZIP64_VERSION, _UTF8_NAME, 0, 0, _FIRST_OF_1980),
            *(crc, _IN_ZIP64, _IN_ZIP64, len(self.name)),
        )
        local = b"PK\3\4" + common + struct.pack("<H", 20) + self.name
        local += struct.pack("<2H2Q", 1, 16, size, size)
        entry = b"PK\1\2" + struct.pack("<H", _ZIP64_VERSION) + common
        entry += struct.pack("<4H2I", len(extra), 0, 0, 0, 0, _IN_ZIP64) + self.name + extra
        return local + header, entry

    @functools.cached_property
    def rows_offset(self) -> int:
        return self.offset + len(self.records(0)[0])


def _end_records(n_members: int, offset: int, size: int) -> bytes:
    """What follows a directory of this place and size."""
    short_end = b"PK\5\6" + struct.pack(
        "<4H2IH", 0, 0, *[min(n_members, 0xFFFF)] * 2, size, min(offset, _IN_ZIP64), 0
    )
    if not n_members:  # NumPy knows an empty archive by this start alone
        return short_end
    end = struct.pack("<Q2H2I4Q", 44, *[_ZIP64_VERSION] * 2, 0, 0, *[n_members] * 2, size, offset)
    return b"PK\6\6" + end + b"PK\6\7" + struct.pack("<IQI", 0, offset + size, 1) + short_end


class GrowingNpz:
    """The layout of one file, which starts empty. `rows` has each array's row, of zeros.

    An archive that is `final` is meant to be filled, and has no byte to spare.
    """

    def __init__(self, rows: dict[str, np.ndarray], capacity: int, final: bool = False) -> None:
        self.rows, self.capacity, self.final = rows, capacity, final
        self.n_rows = self._directory_offset = 0
        self._members: dict[str, _Member] = {}
        for key, row in rows.items():
            room = capacity * row.nbytes + (0 if final else _READ_AHEAD + 1)
            member = _Member(f"{key}.npy".encode(), row, self._directory_offset, room)
            self._members[key], self._directory_offset = member, member.rows_offset + room

    def read(self, file: IO[bytes], key: str, first: int, count: int) -> np.ndarray:
        member = self._members[key]
        file.seek(member.rows_offset + first * member.row.nbytes)
        data = file.read(count * member.row.nbytes)
        return np.frombuffer(data, member.row.dtype).reshape(count, *member.row.shape)

    def add(self, file: IO[bytes], count: int, arrays: dict[str, np.ndarray]) -> None:
        """Pads each array with zeros to its row's shape; one that is left out is all zeros."""
        crcs = {}
        for key, member in self._members.items():
            padded = np.zeros((count, *member.row.shape), member.row.dtype)
            if key in arrays:
                padded[(slice(None), *corner(arrays[key].shape[1:], member.row.ndim))] = arrays[key]
            data = padded.tobytes()
            _write_at(file, member.rows_offset + self.n_rows * member.row.nbytes, data)
            crcs[key] = zlib.crc32(data, member.rows_crc)
        for key, member in self._members.items():
            member.rows_crc = crcs[key]
        self.n_rows += count

    def publish(self, file: IO[bytes]) -> None:
        """Makes the rows that were added part of the arrays."""
        records = {each.offset: each.records(self.n_rows) for each in self._members.values()}
        directory = b"".join(entry for _, entry in records.values())
        directory += _end_records(len(records), self._directory_offset, len(directory))
        for offset, (headers, _) in records.items():
            _write_at(file, offset, headers)
        _write_at(file, self._directory_offset, directory)


def _write_at(file: IO[bytes], offset: int, data: bytes) -> None:
    os.lseek(file.fileno(), offset, os.SEEK_SET)
    write_all(file, data)
