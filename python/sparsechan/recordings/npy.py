# SPDX-License-Identifier: GPL-3.0-or-later
"""Samples in NumPy's .npy files."""

import math
import os
from typing import IO

import numpy as np

from ..notation import InputError
from ..npy_header import read_npy_header
from .datatype import to_floats
from .samples import MAX_CHANNELS, Samples


def is_npy(head: bytes) -> bool:
    return head.startswith(np.lib.format.MAGIC_PREFIX)


class NpyFile(Samples):
    """Of two axes, the shorter is that of the channels."""

    length: int

    def __init__(self, file: IO[bytes]) -> None:
        file.seek(0)
        try:
            shape, fortran_order, dtype = read_npy_header(file)
        except ValueError as error:
            raise InputError(f"cannot be read as an .npy file: {str(error)[:200]}") from None
        self._file, self._start, self._dtype = file, file.tell(), dtype
        if dtype.kind not in "cfiu":
            kind = "Python objects" if dtype.hasobject else f"values of type {dtype}"
            raise InputError(f"holds {kind}, not plain numbers")
        if self._start + math.prod(shape) * dtype.itemsize > file.seek(0, os.SEEK_END):
            raise InputError("cannot be read as an .npy file: it is cut short")
        *outer, n_rows, n_columns = [1, 1, *(size for size in shape if size != 1)]
        if 0 in shape:
            n_rows, n_columns = 0, 1
        elif math.prod(outer) > 1 or min(n_rows, n_columns) > MAX_CHANNELS:
            raise InputError(
                f"its shape, {shape}, is not that of samples in up to {MAX_CHANNELS} "
                "channels; sparsechan.estimate takes arrays of symbols"
            )
        has_channels_first = 0 < n_rows < n_columns
        self.n_channels = n_rows if has_channels_first else n_columns
        self.length, self.is_real = math.prod(shape) // self.n_channels, dtype.kind != "c"
        self._is_interleaved = has_channels_first == fortran_order

    def read(self, start: int, count: int) -> np.ndarray:
        count, n_channels = max(min(count, self.length - start), 0), self.n_channels
        if self._is_interleaved:
            rows = self._values(start * n_channels, count * n_channels).reshape(count, n_channels)
        else:
            firsts = (channel * self.length + start for channel in range(n_channels))
            rows = np.column_stack([self._values(first, count) for first in firsts])
        is_plain_int = rows.dtype.kind == "i" and rows.itemsize == 8  # no converter has 64 bits
        return to_floats(rows, full_scale=1 if is_plain_int else None)

    def _values(self, first: int, count: int) -> np.ndarray:
        self._file.seek(self._start + first * self._dtype.itemsize)
        return np.frombuffer(self._file.read(count * self._dtype.itemsize), self._dtype, count)
