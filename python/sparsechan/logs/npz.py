# SPDX-License-Identifier: GPL-3.0-or-later
"""Estimates as an .npz file: one array for each key, with a row for each frame."""

import errno
import os
import tempfile
from typing import IO, Collection, Optional

import numpy as np

from .growing_npz import GrowingNpz, corner
from .log import Estimate, Log, logged_fields
from .output_file import OutputFile

_BYTES_PER_COPY = 1 << 22


class NpzLog(Log):
    """Adds rows in place. When they do not fit, a copy with twice the room replaces the file."""

    def __init__(self, output: OutputFile) -> None:
        self._output = output
        self._archive = GrowingNpz({}, 0)

    def write(self, estimates: list[Estimate]) -> None:
        old, count = self._archive, len(estimates)
        if not count:
            if not old.n_rows:
                self.tidy()  # even a file with no frames can be loaded
            return
        frames = [logged_fields(each) | _sizes(each) for each in estimates]
        keys = filter(str.isidentifier, {key: None for frame in frames for key in frame})
        arrays, rows = {}, dict(old.rows)
        for key in keys:
            stacked = _stack([frame.get(key) for frame in frames], rows.get(key))
            if stacked is not None:
                arrays[key], rows[key] = stacked, _widened(rows.get(key), stacked)
        is_wider = any(row is not old.rows.get(key) for key, row in rows.items())
        if is_wider or old.n_rows + count > old.capacity:
            self._rewrite(GrowingNpz(rows, 2 * (old.n_rows + count)), count, arrays)
            return
        with self._output.naming_errors(), self._output.path.open("r+b", buffering=0) as file:
            old.add(file, count, arrays)
            old.publish(file)

    def tidy(self) -> None:
        """Gives the spare room back. A disk too full for the copy keeps the file as it is."""
        if not self._archive.final:
            try:
                self._rewrite(GrowingNpz(self._archive.rows, self._archive.n_rows, True), 0, {})
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise

    def _rewrite(self, new: GrowingNpz, count: int, arrays: dict[str, np.ndarray]) -> None:
        path = self._output.path.resolve()
        with self._output.naming_errors():
            if not path.is_file():
                raise OSError(errno.ESPIPE, "An .npz log must be an ordinary file")
            handle, name = tempfile.mkstemp(prefix=".", suffix=".npz-copy", dir=path.parent)
            try:
                with open(handle, "wb", buffering=0) as copy, path.open("rb") as file:
                    self._copy_rows(file, new, copy)
                    new.add(copy, count, arrays)
                    new.publish(copy)
                os.chmod(name, path.stat().st_mode)
                os.replace(name, path)
            except BaseException:
                os.unlink(name)
                raise
        self._archive = new

    def _copy_rows(self, file: IO[bytes], new: GrowingNpz, copy: IO[bytes]) -> None:
        old = self._archive
        step = 1 + _BYTES_PER_COPY // (1 + sum(row.nbytes for row in new.rows.values()))
        for first in range(0, old.n_rows, step):
            count = min(step, old.n_rows - first)
            new.add(copy, count, {key: old.read(file, key, first, count) for key in old.rows})


def _sizes(estimate: Estimate) -> dict[str, int]:
    """How much of a padded row counts."""
    fft_len = np.atleast_1d(estimate["response"]).shape[-1]
    return {"n_paths": len(estimate["delays"]), "fft_len": fft_len}


def _kind(value: np.ndarray) -> tuple[bool, bool]:
    return value.ndim > 0, value.dtype.kind == "U"


def _covering(shapes: Collection[tuple[int, ...]]) -> tuple[int, ...]:
    """One with fewer axes gains them in front, as a lone link does beside several ports."""
    ndim = max(map(len, shapes))
    return tuple(map(max, zip(*((1,) * (ndim - len(shape)) + shape for shape in shapes))))


def _stack(values: list, row: Optional[np.ndarray]) -> Optional[np.ndarray]:
    """A value that is None, or of another kind than the column's first, leaves its row zero."""
    given = {at: np.asarray(value) for at, value in enumerate(values) if value is not None}
    wanted = _kind(next(iter(given.values())) if row is None else row)
    given = {at: value for at, value in given.items() if _kind(value) == wanted}
    if not given:
        return None
    shapes = {value.shape for value in given.values()}
    dtype = np.result_type(*{value.dtype for value in given.values()})
    if len(shapes) == 1 and len(given) == len(values):
        return np.array(list(given.values()), dtype)
    rows = np.zeros((len(values), *_covering(shapes)), dtype)
    for at, value in given.items():
        rows[(at, *corner(value.shape, rows.ndim - 1))] = value
    return rows


def _widened(row: Optional[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """A row that can hold each of `rows` too: the same object, if it can already."""
    if row is None:
        return np.zeros(rows.shape[1:], rows.dtype)
    shape = _covering([row.shape, rows.shape[1:]])
    dtype = np.promote_types(row.dtype, rows.dtype)
    if dtype.kind == "U" and dtype != row.dtype:  # or ever longer texts would each cost a copy
        dtype = np.promote_types(dtype, f"U{row.itemsize // np.dtype('U1').itemsize * 2}")
    return row if (shape, dtype) == (row.shape, row.dtype) else np.zeros(shape, dtype)
