# SPDX-License-Identifier: GPL-3.0-or-later
"""Estimates from a log of any release, one at a time."""

import codecs
import contextlib
import itertools
import json
import lzma
import math
import os
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any, Iterator, Union

import numpy as np

from ..notation import InputError
from ..npy_header import read_npy_header
from .log import JSON_ENDINGS, Estimate

# Twice a line of JSON for 16 antennas, 4 ports and 32,768 carriers.
MAX_FRAME_BYTES = 128 << 20

_BYTES_PER_READ = 1 << 14  # of each array
_EMPTY_ARCHIVE_BYTES = 22  # a log of no frames
_PATH_FIELDS = "delays delay_std angles angle_std elevations elevation_std".split()
_PATH_FIELDS += "doppler doppler_hz path_ids".split()
_PORT_FIELDS = ("port_cfo", "frame_delay", "frame_gain")
_ANTENNA_FIELDS = ("antenna_used", "antenna_noise_var", "antenna_snr_db")
_COMPLEX_FIELDS = ("response", "gains", "frame_gain")
_LARGEST = np.float64(np.finfo(np.float32).max)  # NumPy 2 would compare in float32, and overflow
_NOT_A_LOG = "is not a log of estimates, or is damaged"


def read_log(path: Union[str, os.PathLike]) -> Iterator[Estimate]:
    """Each frame of an .npz or .jsonl log, as a dict like those of `to_dict`.

    A file that is no such log raises ValueError, when the reading reaches the fault.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".npz", *JSON_ENDINGS):
        raise InputError(
            f"{os.fspath(path)} is no .npz or .jsonl log, and only those hold responses: make one "
            "with --output"
        )
    with open(path, "rb") as file:
        try:
            yield from _npz_frames(file) if suffix == ".npz" else _json_frames(file)
        except InputError as error:
            raise InputError(f"{os.fspath(path)} {error}") from None


@contextlib.contextmanager
def _naming_damage(place: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{_NOT_A_LOG}: {place} has no `{error.args[0]}`") from None
    except (
        *(ValueError, TypeError, IndexError, OverflowError, RuntimeError),
        *(EOFError, OSError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    ) as error:
        raise InputError(f"{_NOT_A_LOG}: in {place}, {str(error)[:200]}") from None


def _too_large(place: str) -> InputError:
    return InputError(f"has more in {place} than the {MAX_FRAME_BYTES >> 20} MiB of a frame")


def _checked(frame: Estimate) -> Estimate:
    response, delays, gains = frame["response"], frame["delays"], frame["gains"]
    numbers = (frame["snr_db"], frame.get("noise_var", 0), frame.get("samp_rate", 0))
    if not isinstance(frame["valid"], bool) or not all(type(n) in (int, float) for n in numbers):
        raise ValueError("`valid` or a number is of the wrong type")
    if np.iscomplexobj(delays):
        raise ValueError("`delays` are complex")
    if response.ndim not in (1, 3) or not response.size or delays.ndim != 1:
        raise ValueError("`response` or `delays` is of the wrong shape")
    frame["gains"] = gains.reshape(*response.shape[:-1], len(delays))
    if not all(np.all(abs(each) <= _LARGEST) for each in (response, delays, gains, *numbers)):
        raise ValueError("a value is not finite")
    if frame.get("rx_time") is not None:
        seconds, fraction = np.asarray(frame["rx_time"]).tolist()
        frame["rx_time"] = int(seconds), float(fraction)
    return frame


def _json_frames(file: IO[bytes]) -> Iterator[Estimate]:
    for number in itertools.count(1):
        line = file.readline(MAX_FRAME_BYTES + 1)
        if len(line) > MAX_FRAME_BYTES:
            raise _too_large(f"line {number:,}")
        if not line:
            return
        line = line.removeprefix(codecs.BOM_UTF8).strip()
        was_cut = line.startswith(b"{") and not line.endswith(b"}")  # more may have been appended
        if line and not was_cut:
            with _naming_damage(f"line {number:,}"):
                frame = _checked(_with_arrays(json.loads(line)))
            yield frame


def _with_arrays(frame: Any) -> Estimate:
    if not isinstance(frame, dict):
        raise ValueError("the value is no JSON object")
    for key in frame.keys() & {*_COMPLEX_FIELDS, *_PATH_FIELDS, *_PORT_FIELDS, *_ANTENNA_FIELDS}:
        values = np.array(frame[key])
        if values.dtype.kind not in "fib":
            raise ValueError(f"`{key}` is not a list of numbers")
        if key in _COMPLEX_FIELDS:
            with np.errstate(over="ignore", invalid="ignore"):
                values = (values @ [1, 1j] if values.size else values).astype(np.complex64)
        frame[key] = values
    return frame


def _npz_frames(file: IO[bytes]) -> Iterator[Estimate]:
    with _naming_damage("the archive"), zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        is_empty = not names and file.seek(0, os.SEEK_END) == _EMPTY_ARCHIVE_BYTES
        if not is_empty and "response.npy" not in names:
            raise KeyError("response")
        columns, row_bytes = {}, 0
        for name in names:
            member = archive.open(name)
            shape, fortran_order, dtype = read_npy_header(member)
            if not shape or fortran_order or dtype.kind not in "biufcU":
                raise ValueError(f"{name} is not an array with a row for each frame")
            row_bytes += dtype.itemsize * math.prod(shape[1:])
            if row_bytes > MAX_FRAME_BYTES:
                raise _too_large("a row")
            columns[name.removesuffix(".npy")] = _rows(member, shape, dtype)
        for row in zip(*columns.values()):  # a kill may leave one array longer than another
            yield _checked(_unpadded(dict(zip(columns, row))))


def _rows(member: IO[bytes], shape: tuple[int, ...], dtype: np.dtype) -> Iterator[Any]:
    row_bytes = dtype.itemsize * math.prod(shape[1:])
    step = 1 + _BYTES_PER_READ // (1 + row_bytes)
    for first in range(0, shape[0], step):
        count = min(step, shape[0] - first)
        data = bytearray(member.read(count * row_bytes))
        rows: np.ndarray = np.ndarray((count, *shape[1:]), dtype, data)
        if dtype.kind == "U" and rows.view(f"{dtype.byteorder}u4").max(initial=0) > 0x10FFFF:
            raise ValueError("some text is not Unicode")
        yield from rows.tolist() if rows.ndim == 1 else rows


def _unpadded(frame: Estimate) -> Estimate:
    n_paths, n_ports = frame.pop("n_paths"), frame.get("n_ports", 1)
    for keys, count in ((_PATH_FIELDS, n_paths), (_PORT_FIELDS, n_ports)):
        for key in frame.keys() & keys:
            frame[key] = frame[key][:count]
    for key, count in (("gains", n_paths), ("response", frame.get("fft_len"))):
        values = np.asarray(frame[key])[..., :count]
        if values.ndim == 3:
            values = values[:, :n_ports]
            values = values[0, 0] if values.shape[:2] == (1, 1) else values
        frame[key] = values
    return frame
