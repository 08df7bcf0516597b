# SPDX-License-Identifier: GPL-3.0-or-later
"""The types in which samples are stored. Integers are scaled to ±1."""

import re
from typing import Optional

import numpy as np

from ..notation import InputError, to_name

_OTHER_NAMES = {  # those of GNU Radio, UHD, SoapySDR and bladeRF
    **{"cfile": "cf32", "fc32": "cf32", "fc64": "cf64", "sc16q11": "ci16"},
    **{f"{kind}{bits}": f"ci{bits}" for kind in ("cs", "sc") for bits in (8, 16, 32)},
}
FILE_ENDINGS = ("cf32", "cf64", "ci8", "ci16", "ci32", "cu8", "cu16", "cu32", *_OTHER_NAMES)


def to_floats(values: np.ndarray, full_scale: Optional[float] = None) -> np.ndarray:
    """As float32, or complex64."""
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind in "fc":
        with np.errstate(over="ignore", invalid="ignore"):
            return values.astype(np.float32 if kind == "f" else np.complex64, copy=False)
    half_range = 2.0 ** (8 * size - 1)
    scaled = values.astype(np.float32 if size < 4 else np.float64)
    if kind == "u":
        scaled -= half_range - 0.5
    scaled *= 1 / (full_scale or half_range)
    return scaled.astype(np.float32, copy=False)


class Datatype:
    """One of SigMF's datatypes. It is little-endian unless it says otherwise."""

    def __init__(self, name: str) -> None:
        self.name = to_name(name)
        bare = re.sub("_[lb]e$", "", self.name)
        match = re.fullmatch(r"([cr])(f32|f64|[iu](?:8|16|32))", _OTHER_NAMES.get(bare, bare))
        if not match:
            raise InputError(
                f"{name[:100]!r} is not a sample format; use cf32, cf64, ci8, ci16, ci32, cu8, "
                "cu16, cu32 or sc16q11, with r for c if they are real, and _be after it for "
                "big-endian"
            )
        order = ">" if self.name.endswith("_be") else "<"
        self._part = np.dtype(f"{order}{match[2][0]}{int(match[2][1:]) // 8}")
        self._full_scale = 2048 if bare == "sc16q11" else None
        self.is_real = match[1] == "r"
        self.size = self._part.itemsize * (1 if self.is_real else 2)  # bytes in a sample

    def decode(self, data: bytes, n_channels: int) -> np.ndarray:
        """A row for each instant. A last one that is cut is left out."""
        n_bytes = len(data) - len(data) % (self.size * n_channels)
        parts = np.frombuffer(data, self._part, n_bytes // self._part.itemsize)
        values = to_floats(parts, self._full_scale)
        return (values if self.is_real else values.view(np.complex64)).reshape(-1, n_channels)
