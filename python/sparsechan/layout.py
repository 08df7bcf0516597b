# SPDX-License-Identifier: GPL-3.0-or-later
"""Layout files: the arguments of `frame_format`, in YAML."""

import functools
import re
from dataclasses import dataclass
from os import PathLike
from typing import Any, Callable, Optional, Union

import numpy as np
import yaml

from .notation import (
    InputError,
    to_complex,
    to_hertz,
    to_integer,
    to_name,
    to_samp_rate,
    unknown_key,
)
from .sparsechan_python import frame_format

# DVB-T2 32K, with the carriers of each of its 68 symbols written out, takes 14 MB and 1.9 million.
MAX_BYTES = 32 << 20
MAX_VALUES = 1 << 22

_NULLS = ("null", "Null", "NULL", "~")
_DEEPEST = 3  # lists within lists: ports, sets, values

_Value = Union[str, list]


@dataclass(frozen=True)
class Layout:
    format: frame_format
    frame_len: Optional[int] = None  # in symbols, sync words included
    samp_rate: Optional[float] = None  # the format's own
    center_freq: Optional[float] = None  # the carrier, in a real-valued recording
    zero_padded: bool = False  # the guard is silence after each symbol, not a prefix


def read_layout(path: Union[str, PathLike]) -> Layout:
    """Raises ValueError with the file's name, the key and what is wrong with it."""
    with open(path, "rb") as file:
        text = file.read(MAX_BYTES + 1)
    try:
        if len(text) > MAX_BYTES:
            raise InputError(f"a layout file may have at most {MAX_BYTES >> 20} MiB")
        entries = _Document(text).entries()
        entries = {key: value for key, value in entries.items() if value not in _NULLS}
        has_ports = _int32(entries.get("ports", "1"), "ports") > 1
        readers = _READERS | (_PORT_READERS if has_ports else {})
        given: dict[str, Any] = {key: readers[key](value, key) for key, value in entries.items()}
        keys = ("frame_len", "samp_rate", "center_freq", "zero_padded")
        others = {key: given.pop(key) for key in keys if key in given}
        return Layout(frame_format(**given), **others)
    except yaml.YAMLError as error:
        reason = " ".join(str(error).replace('in "<byte string>",', "at").split())
        raise InputError(f"{path}: not valid YAML: {reason}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


class _Document:
    """Text and lists from libyaml's events.

    `yaml.load` would read 010 as 8, keep the last of two equal keys, and meet the limits only
    after it had spent gigabytes, or its stack, on the file.
    """

    def __init__(self, text: bytes) -> None:
        self._events = yaml.parse(text, Loader=yaml.CBaseLoader)
        self._anchored: dict[str, tuple[_Value, int]] = {}
        self._n_values = 0

    def entries(self) -> dict[str, _Value]:
        framing = (yaml.StreamStartEvent, yaml.DocumentStartEvent)
        first = next(event for event in self._events if not isinstance(event, framing))
        if not isinstance(first, yaml.MappingStartEvent):
            found = getattr(first, "value", "")[:40]
            raise InputError(
                "a layout holds lines such as 'fft_len: 64', with an ordinary space after the "
                "colon" + (f", not {found!r}" if found else "")
            )
        entries: dict[str, _Value] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = to_name(self._value(event, _DEEPEST))
            if key not in _READERS:
                raise _at(
                    event, f"{unknown_key(key, _READERS)}; a layout has {', '.join(_READERS)}"
                )
            if key in entries:
                raise _at(event, f"{key} is given twice")
            entries[key] = self._value(next(self._events), depth=0)
            if entries[key] == "":
                raise _at(event, f"{key} has no value: write [] for none, or remove it")
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and getattr(event, "value", None) != "":
                raise _at(event, "a second document begins; a file holds one layout")
        return entries

    def _value(self, event: Any, depth: int) -> _Value:
        before = self._n_values
        self._n_values += 1
        if isinstance(event, yaml.ScalarEvent):
            value = event.value
            self._n_values += len(value) // 32 + value.count(",")  # it may be a list in itself
        elif isinstance(event, yaml.SequenceStartEvent) and depth < _DEEPEST:
            value = []
            while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
                value.append(self._value(item, depth + 1))
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchored:
                raise _at(event, f"no earlier value is named &{event.anchor}")
            value, size = self._anchored[event.anchor]
            self._n_values = before + size
        else:
            raise _at(event, "expected a number, a list of numbers, or a list of such lists")
        if self._n_values > MAX_VALUES:
            raise _at(event, f"a layout may hold at most {MAX_VALUES:,} values")
        if event.anchor:
            self._anchored[event.anchor] = value, self._n_values - before
        return value


def _at(event: Any, reason: str) -> InputError:
    return InputError(f"line {event.start_mark.line + 1}: {reason}")


def _int32(value: _Value, key: str) -> int:
    number = to_integer(value, key)
    if abs(number) >= 2**31:
        raise InputError(f"{key}: {number} is too large")
    return number


def _truth(value: _Value, key: str) -> bool:
    word = to_name(value) if isinstance(value, str) else "a list"
    if word not in ("true", "false", "yes", "no"):
        raise InputError(f"{key}: must be true or false, not {word[:40]!r}")
    return word in ("true", "yes")


def _numbers(read: Callable[[Any, str], Any], value: _Value, key: str) -> list:
    """A list, in brackets or not."""
    items = value.split(",") if isinstance(value, str) else value
    if not all(isinstance(item, str) for item in items):
        raise InputError(f"{key}: has a list where a number belongs; write complex ones as 1-1j")
    return [read(item, key) for item in items]


def _sets(read: Callable[[Any, str], Any], value: _Value, key: str) -> list:
    """A list of lists. A flat list is one set."""
    read = functools.lru_cache(maxsize=1 << 16)(read)  # the sets repeat each other's values
    if isinstance(value, list) and any(isinstance(item, list) or "," in item for item in value):
        return [_numbers(read, item, key) for item in value]
    return [_numbers(read, value, key)]


def _port_sets(value: _Value, key: str) -> list:
    """Sets for each port."""
    if isinstance(value, str):
        raise InputError(f"{key}: with several ports, it is a list with an entry for each")
    return [_sets(to_complex, each, key) for each in value]


def _constellation(value: _Value, key: str) -> Any:
    if isinstance(value, list) or "," in value:
        return _numbers(to_complex, value, key) or None
    name = to_name(value).replace("_", "")
    if name in ("gaussian", "none"):
        return None
    if name in ("8psk", "psk8"):
        return np.exp(2j * np.pi * np.arange(8) / 8)
    square = re.fullmatch(r"(4|16|64|256|1024|4096)qam|qam(4|16|64|256|1024|4096)", name)
    order = int(square[1] or square[2]) if square else {"bpsk": 2, "qpsk": 4}.get(name)
    if order is None:
        raise InputError(
            f"{key}: {value[:100]!r} is not gaussian, bpsk, qpsk, 8psk, 16qam, 64qam, 256qam, "
            "1024qam, 4096qam or a list of points"
        )
    from .simulation import qam

    return qam(order)


_READERS: dict[str, Callable[[_Value, str], Any]] = {
    "fft_len": _int32,
    "cp_len": functools.partial(_numbers, _int32),
    "occupied_carriers": functools.partial(_sets, _int32),
    "pilot_carriers": functools.partial(_sets, _int32),
    "pilot_symbols": functools.partial(_sets, to_complex),
    "sync_words": functools.partial(_sets, to_complex),
    "constellation": _constellation,
    "ports": _int32,
    "frame_len": _int32,
    "samp_rate": to_samp_rate,
    "center_freq": to_hertz,
    "zero_padded": _truth,
}
_PORT_READERS = {"pilot_symbols": _port_sets, "sync_words": _port_sets}
