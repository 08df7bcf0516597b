# SPDX-License-Identifier: GPL-3.0-or-later
"""Estimates as JSON lines and as CSV."""

import codecs
import csv
import functools
import json
import os
import re
from abc import abstractmethod
from typing import IO, Any, Callable, Optional

import numpy as np

from ..notation import InputError, to_name
from ..sparsechan_python import _json_pairs
from .log import Estimate, Log, logged_fields
from .output_file import Output

_HEAD_BYTES = 1 << 16  # of an earlier file, to tell what it holds


class TextLog(Log):
    """`opening` comes before the first line."""

    def __init__(self, output: Output, opening: str = "") -> None:
        self._output, self._opening = output, opening

    @abstractmethod
    def lines(self, estimates: list[Estimate]) -> list[str]:
        """Each with its line end."""

    def write(self, estimates: list[Estimate]) -> None:
        self._output.write([line.encode() for line in (self._opening, *self.lines(estimates))])
        self._opening = ""


def _head(file: IO[bytes]) -> str:
    head = file.read(_HEAD_BYTES)
    if b"\0" in head[:4]:
        raise InputError("is not UTF-8 text")
    return codecs.decode(head, "utf-8-sig", "replace")


def _ends_with(file: IO[bytes], text: str) -> bool:
    file.seek(max(file.seek(0, os.SEEK_END) - len(text), 0))
    return file.read() == text.encode()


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
    @classmethod
    def following(cls, earlier: IO[bytes]) -> Callable[[Output], Log]:
        if not re.match(r'\s*(\{ *"|\{?$)', _head(earlier)):
            raise InputError("does not hold one JSON object a line")
        return functools.partial(cls, opening="" if _ends_with(earlier, "\n") else "\n")

    def lines(self, estimates: list[Estimate]) -> list[str]:
        return list(map(self._line, estimates))

    @staticmethod
    def _line(estimate: Estimate) -> str:
        rest = logged_fields(estimate)
        gains, response = _json(rest.pop("gains")), _json(rest.pop("response"))
        # Whoever scans the lines finds each frame's place at its start.
        first = {"offset": rest["offset"]} if "offset" in rest else {}
        return f'{_json(first | rest)[:-1]},"gains":{gains},"response":{response}}}\n'


class _Lines(list[str]):
    write = list.append  # csv.writer calls it once for each row


class CsvLog(TextLog):
    """New columns only ever go at the end."""

    COLUMNS = (
        "offset rx_time n_symbols valid status snr_db noise_var cfo cfo_std cfo_hz sfo_ppm "
        "diffuse_power iterations converged delays gains crc_ok rate_mbps length standard sender "
        "label samp_rate rx_rate rx_freq bytes delay_std delay_spread n_antennas n_ports angles "
        "angle_std elevations elevation_std antenna_used antenna_snr_db antenna_noise_var port_cfo "
        "cell_id frame_number ensemble_id cif_count guard modulation code_rate doppler_hz "
        "path_ids duplex n_rb ssb_index half_frame ssb_offset_hz ssb_freq_hz mcs n_streams "
        "bandwidth channel_offset short_guard stbc ldpc aggregate n_mpdus"
    ).split()

    def __init__(
        self,
        output: Output,
        opening: str = ",".join(COLUMNS) + "\r\n",
        columns: Optional[list[str]] = None,
        line_end: str = "\r\n",
    ) -> None:
        super().__init__(output, opening)
        self._columns, self._line_end = columns or self.COLUMNS, line_end

    @classmethod
    def following(cls, earlier: IO[bytes]) -> Callable[[Output], Log]:
        """Takes the columns and the line end of the earlier file."""
        head, own_header = _head(earlier), ",".join(cls.COLUMNS) + "\r\n"
        if own_header.startswith(head):  # it holds no row, and its header may be cut
            return functools.partial(cls, opening=own_header[len(head):])
        header = re.split("[\r\n]", head)[0]
        try:
            columns = [to_name(name) for name in next(csv.reader([header], skipinitialspace=True))]
        except csv.Error:
            columns = []
        if not set(columns) & set(cls.COLUMNS):
            raise InputError(
                f"begins with {header[:40]!r}, not with a log's column names between commas"
            )
        line_end = "\n" if head.startswith("\n", len(header)) else "\r\n"
        opening = ""
        if not _ends_with(earlier, line_end):
            earlier.seek(0)
            n_quotes = sum(part.count(b'"') for part in iter(lambda: earlier.read(1 << 20), b""))
            if n_quotes % 2:  # an open quote would swallow the next row
                opening = '"' + line_end
            elif not _ends_with(earlier, "\n"):
                opening = line_end
        return functools.partial(cls, opening=opening, columns=columns, line_end=line_end)

    def lines(self, estimates: list[Estimate]) -> list[str]:
        lines = _Lines()
        csv.writer(lines).writerows(
            [self._cell(key, estimate.get(key, "")) for key in self._columns]
            for estimate in estimates
        )
        # The writer keeps its own line end, as it quotes only the characters of that.
        return [line[:-2] + self._line_end for line in lines]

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
