# SPDX-License-Identifier: GPL-3.0-or-later
"""The header of an array in NumPy's format, in an .npy file or in an .npz archive."""

import io
import tokenize
import warnings
from typing import IO, NamedTuple

import numpy as np

_MOST_BYTES = 1 << 16  # NumPy would make room for whatever length the header claims


class NpyHeader(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype


def read_npy_header(file: IO[bytes]) -> NpyHeader:
    """Leaves the file at the first value. Unlike `np.load`, it allocates nothing for the shape."""
    npy = np.lib.format
    is_first_version = npy.read_magic(file)[0] == 1
    read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    length = file.read(2 if is_first_version else 4)
    text = file.read(min(int.from_bytes(length, "little"), _MOST_BYTES))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # NumPy parses the header as Python
            header = NpyHeader(*read(io.BytesIO(length + text)))
    except (SyntaxError, TypeError, IndexError, tokenize.TokenError):
        raise ValueError("its header is damaged") from None
    if min(header.shape, default=0) < 0:
        raise ValueError(f"its shape is {header.shape}")
    return header
