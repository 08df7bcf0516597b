# SPDX-License-Identifier: GPL-3.0-or-later
"""The header of an array in NumPy's format, in an .npy file or in an .npz archive."""

import tokenize
import warnings
from typing import IO, NamedTuple

import numpy as np


class NpyHeader(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype


def read_npy_header(file: IO[bytes]) -> NpyHeader:
    """Leaves the file at the first value. Unlike `np.load`, it allocates nothing for the shape."""
    npy = np.lib.format
    read = npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # NumPy parses the header as Python
            header = NpyHeader(*read(file))
    except (SyntaxError, TypeError, IndexError, tokenize.TokenError):
        raise ValueError("its header is damaged") from None
    if min(header.shape, default=0) < 0:
        raise ValueError(f"its shape is {header.shape}")
    return header
