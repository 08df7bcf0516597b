# SPDX-License-Identifier: GPL-3.0-or-later
"""Samples in NumPy's .npy files."""

import tokenize
from pathlib import Path

import numpy as np

from ..notation import InputError
from .samples import MAX_CHANNELS, Array


def is_npy(head: bytes) -> bool:
    return head.startswith(np.lib.format.MAGIC_PREFIX)


def open_npy(path: Path) -> Array:
    """Of two axes, the shorter is that of the channels."""
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, OverflowError, SyntaxError, tokenize.TokenError) as error:
        cause = "it is cut short" if "mmap length" in str(error) else error
        raise InputError(f"cannot be read as an .npy file: {cause}") from None
    if array.dtype.kind not in "cfiu":
        raise InputError(f"holds values of type {array.dtype}, not plain numbers")
    if not array.size:
        return Array(array.reshape(0, 1))
    rows = np.atleast_2d(array.squeeze())
    if rows.ndim > 2 or min(rows.shape) > MAX_CHANNELS:
        raise InputError(
            f"its shape, {array.shape}, is not that of samples in up to {MAX_CHANNELS} "
            "channels; sparsechan.estimate takes arrays of symbols"
        )
    return Array(rows.T if len(rows) < rows.shape[1] else rows)
