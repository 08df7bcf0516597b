# SPDX-License-Identifier: GPL-3.0-or-later
"""Estimates as JSON lines, CSV and .npz. Each log takes the dicts of `to_dict`, in batches."""

import csv
import io
import json
import os
import zipfile
from abc import ABC, abstractmethod
from pathlib import Path
from typing import IO, Any, Optional, Union

import numpy as np

from ..notation import InputError
from ..sparsechan_python import _json_pairs

Estimate = dict[str, Any]


class Log(ABC):
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    @abstractmethod
    def write(self, estimates: list[Estimate]) -> None:
        """Adds a batch."""

    def save(self) -> None:
        """Makes the file whole. More may be written afterwards."""
        self.file.flush()


class TextLog(Log):
    """Whole lines reach the file with each batch, so it is of use however the program ends."""

    @abstractmethod
    def text(self, estimates: list[Estimate]) -> str:
        """The batch's lines."""

    def write(self, estimates: list[Estimate]) -> None:
        self.file.write(self.text(estimates).encode())
        self.file.flush()


def _jsonable(value: Any) -> Any:
    return [value.real, value.imag] if isinstance(value, complex) else value.tolist()


_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_jsonable).encode


def _json(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.dtype == np.complex64:
        return _json_pairs(value)
    try:
        return _encode(value)
    except ValueError:  # JSON has no NaN, but another block's tag may
        lenient = json.dumps(value, default=_jsonable)
        return _encode(json.loads(lenient, parse_constant=lambda _: None))


class JsonLog(TextLog):
    def text(self, estimates: list[Estimate]) -> str:
        return "".join(map(self._line, estimates))

    @staticmethod
    def _line(estimate: Estimate) -> str:
        rest = estimate.copy()
        gains, response = _json(rest.pop("gains")), _json(rest.pop("response"))
        return f'{_json(rest)[:-1]},"gains":{gains},"response":{response}}}\n'


class CsvLog(TextLog):
    """New columns only ever go at the end."""

    COLUMNS = (
        "offset rx_time n_symbols valid status snr_db noise_var cfo cfo_std cfo_hz sfo_ppm "
        "diffuse_power iterations converged delays gains crc_ok rate_mbps length standard sender "
        "label"
    ).split()

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        if not file.seekable() or file.tell() == 0:
            file.write(",".join(self.COLUMNS).encode() + b"\r\n")

    def text(self, estimates: list[Estimate]) -> str:
        lines = io.StringIO()
        csv.writer(lines).writerows(
            [self._cell(key, estimate.get(key, "")) for key in self.COLUMNS]
            for estimate in estimates
        )
        return lines.getvalue()

    @staticmethod
    def _cell(key: str, value: Any) -> Any:
        if isinstance(value, str):
            is_formula = value.lstrip().startswith(tuple("=+-@")) or value.startswith(("\t", "\r"))
            return ("'" if is_formula else "") + value.replace("\0", "")
        if isinstance(value, (int, float)):
            return value
        if (
            key == "rx_time"
            and [type(part) for part in value] == [int, float]
            and 0 <= value[1] < 1
        ):
            seconds, nanoseconds = divmod(value[0] * 10**9 + round(value[1] * 1e9), 10**9)
            return f"{seconds}.{nanoseconds:09}"
        return _json(value)


class _Column:
    """One array of an .npz file. It waits on disk, since its shape is known only at the end."""

    def __init__(self, folder: Path) -> None:
        import tempfile

        self._spool = tempfile.TemporaryFile(dir=folder)
        self._blank: Any = None  # a row of the widest type and shape so far

    def add(self, first_row: int, values: list) -> None:
        """A row whose value is None, or of another kind than the column's, stays zero."""
        rows = self._stack(values)
        if self._blank is None:
            self._blank = np.zeros_like(rows[0, ...])
        if rows.ndim != self._blank.ndim + 1 or _is_text(rows) != _is_text(self._blank):
            return
        shape = np.maximum(self._blank.shape, rows.shape[1:]).astype(int)
        self._blank = np.zeros(shape, np.promote_types(self._blank.dtype, rows.dtype))
        self._spool.seek(0, os.SEEK_END)
        np.save(self._spool, first_row)
        np.save(self._spool, rows)

    @staticmethod
    def _stack(values: list) -> np.ndarray:
        given = {row: np.asarray(value) for row, value in enumerate(values) if value is not None}
        first = next(iter(given.values()))
        given = {
            row: value
            for row, value in given.items()
            if value.ndim == first.ndim and _is_text(value) == _is_text(first)
        }
        shape = np.max([value.shape for value in given.values()], axis=0).astype(int)
        rows = np.zeros((len(values), *shape), np.result_type(*{v.dtype for v in given.values()}))
        for row, value in given.items():
            rows[(row, *map(slice, value.shape))] = value
        return rows

    def write(self, file: IO[bytes], n_rows: int) -> None:
        blank = self._blank
        header = np.lib.format.header_data_from_array_1_0(blank)
        np.lib.format.write_array_header_1_0(file, {**header, "shape": (n_rows, *blank.shape)})
        end, written = self._spool.seek(0, os.SEEK_END), 0
        self._spool.seek(0)
        while self._spool.tell() < end:
            first_row, rows = int(np.load(self._spool)), np.load(self._spool)
            file.writelines(blank.tobytes() for _ in range(written, first_row))
            padded = np.zeros((len(rows), *blank.shape), blank.dtype)
            padded[tuple(map(slice, rows.shape))] = rows
            file.write(padded.tobytes())
            written = first_row + len(rows)
        file.writelines(blank.tobytes() for _ in range(written, n_rows))


def _is_text(array: np.ndarray) -> bool:
    return array.dtype.kind == "U"


class NpzLog(Log):
    """One array for each key, with a row for each frame."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._folder = Path(file.name).parent  # the temporary folder may be in memory
        self._columns: dict[str, _Column] = {}
        self._n_rows = 0
        self._n_saved: Optional[int] = None

    def write(self, estimates: list[Estimate]) -> None:
        rows = [{**estimate, "n_paths": len(estimate["delays"])} for estimate in estimates]
        for key in {key: None for row in rows for key in row}:
            if key.isidentifier() and key not in self._columns:
                self._columns[key] = _Column(self._folder)
            if key in self._columns:
                self._columns[key].add(self._n_rows, [row.get(key) for row in rows])
        self._n_rows += len(rows)

    def save(self) -> None:
        if self._n_saved == self._n_rows:
            return
        self._n_saved = self._n_rows
        self.file.seek(0)
        self.file.truncate()
        with zipfile.ZipFile(self.file, "w") as archive:
            for key, column in self._columns.items():
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    column.write(member, self._n_rows)
        super().save()


def log_type(path: Union[str, os.PathLike]) -> type[Log]:
    """The kind of log that a file's name asks for."""
    types: dict[str, type[Log]] = {
        ".csv": CsvLog,
        ".jsonl": JsonLog,
        ".ndjson": JsonLog,
        ".json": JsonLog,
        ".npz": NpzLog,
    }
    suffix = Path(path).suffix.lower()
    if suffix not in types:
        raise InputError(f"{os.fspath(path)!r}: the name of a log ends in .csv, .jsonl or .npz")
    return types[suffix]
