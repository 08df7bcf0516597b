# SPDX-License-Identifier: GPL-3.0-or-later
"""The metadata of a SigMF recording."""

import functools
import json
import re
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import IO, Any, Callable, NamedTuple, Optional

from ..notation import InputError, to_integer, to_name, to_real, to_samp_rate, unknown_key
from .recording import Annotation, Capture, Time
from .samples import MAX_CHANNELS

MAX_BYTES = 256 << 20  # about two million annotations

_CORE_KEYS = {
    "global": "datatype sample_rate author collection dataset data_doi description hw license "
    "metadata_only meta_doi num_channels offset recorder sha512 trailing_bytes version "
    "geolocation extensions",
    "captures": "sample_start datetime frequency global_index header_bytes geolocation",
    "annotations": "sample_start sample_count freq_lower_edge freq_upper_edge label comment "
    "generator uuid latitude longitude",
}


@dataclass(frozen=True)
class Metadata:
    """Both lists are in order, and their starts count from the first sample of the data file."""

    datatype: str
    n_channels: int
    samp_rate: Optional[float]
    dataset: Optional[str]  # the data file's name, when it is not the usual one
    first_index: int  # of the data file's first sample, in a recording split over several
    has_no_data: bool  # on purpose
    headers: list[tuple[int, int]]  # a sample, and the bytes to skip before it
    trailing_bytes: int
    captures: list[Capture]
    annotations: list[Annotation]
    warnings: list[str]


def read_metadata(file: IO[bytes]) -> Metadata:
    text = file.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise InputError(f"SigMF metadata may have at most {MAX_BYTES >> 20} MiB")
    try:
        document = json.loads(text, object_pairs_hook=_object, strict=False)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the metadata is not valid JSON: {error}") from None
    if not isinstance(document, dict) or not isinstance(document.get("global"), dict):
        raise InputError('the metadata has no "global" object, so it is not SigMF')

    sections = {name: _entries(document, name) for name in ("captures", "annotations")}
    head = _Entry(document["global"], "global")
    warnings = [unknown_key(key, _CORE_KEYS) for key in document if key not in _CORE_KEYS]
    for name, entries in {"global": [head], **sections}.items():
        warnings += _unknown_keys(name, entries)

    _refuse_required_extensions(head)
    n_channels = head.get("num_channels", _count, 1)
    if not 1 <= n_channels <= MAX_CHANNELS:
        raise InputError(f"core:num_channels: must be from 1 to {MAX_CHANNELS}, not {n_channels}")
    first = head.get("offset", _count, 0)
    segments = sorted(
        ((entry.get("sample_start", _count, 0), entry) for entry in sections["captures"]),
        key=lambda segment: segment[0],
    )
    segments = [(max(0, start - first), entry) for start, entry in segments]
    headers = [(start, entry.get("header_bytes", _count, 0)) for start, entry in segments]
    annotations = [
        Annotation(
            entry.require("sample_start", _count) - first,
            entry.get("sample_count", _count),
            entry.get("label", _text),
        )
        for entry in sections["annotations"]
    ]
    return Metadata(
        datatype=head.require("datatype", _text),
        n_channels=n_channels,
        samp_rate=head.get("sample_rate", to_samp_rate),
        dataset=head.get("dataset", _text),
        first_index=first,
        has_no_data=head.get("metadata_only", _is_true, False),
        headers=[(start, size) for start, size in headers if size],
        trailing_bytes=head.get("trailing_bytes", _count, 0),
        captures=_captures(segments),
        annotations=sorted(annotations, key=lambda annotation: annotation.start),
        warnings=warnings,
    )


class _Entry(NamedTuple):
    fields: dict
    place: str

    def get(self, key: str, read: Callable[[Any, str], Any], default: Any = None) -> Any:
        value = self.fields.get(f"core:{key}")
        return default if value in (None, "") else read(value, f"core:{key} in {self.place}")

    def require(self, key: str, read: Callable[[Any, str], Any]) -> Any:
        value = self.get(key, read)
        if value is None:
            raise InputError(
                "; ".join(
                    [f"core:{key} is missing from {self.place}"]
                    + _unknown_keys(self.place.partition("[")[0], [self])
                )
            )
        return value


def _refuse_required_extensions(head: _Entry) -> None:
    listed = head.fields.get("core:extensions")
    for extension in listed if isinstance(listed, list) else [listed]:
        if isinstance(extension, dict) and not _is_true(extension.get("optional", True), ""):
            raise InputError(
                "core:extensions says that it cannot be read without the extension "
                f"{str(extension.get('name'))[:100]!r}, which is not known here; if the samples "
                'do not depend on it, set its "optional" to true'
            )


def _captures(segments: list[tuple[int, _Entry]]) -> list[Capture]:
    """`core:global_index` counts lost samples too, so it pulls ahead of the start at each gap."""
    captures: list[Capture] = []
    lead = 0
    for start, entry in segments:
        lost = entry.get("global_index", _count, start + lead) - start - lead
        lead += lost
        time, frequency = entry.get("datetime", _time), entry.get("frequency", to_real)
        captures.append(Capture(start, time, frequency, lost if start else 0))
    return captures


_key = functools.lru_cache(to_name)  # each annotation has the same ones


def _object(pairs: list[tuple[str, Any]]) -> dict:
    fields: dict = {}
    for key, value in pairs:
        if fields.setdefault(_key(key), value) not in (value,) and key.lower().startswith("core"):
            raise InputError(f"{key[:100]!r} is given twice, with different values")
    return fields


def _entries(document: dict, name: str) -> list[_Entry]:
    entries = document.get(name) or []
    if isinstance(entries, dict):  # as MATLAB writes a list of one
        entries = [entries]
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f'"{name}" must be a list of objects')
    return [_Entry(fields, f"{name}[{index}]") for index, fields in enumerate(entries)]


def _unknown_keys(section: str, entries: list[_Entry]) -> list[str]:
    """Keys of other namespaces belong to extensions, which a reader may pass over."""
    known = [f"core:{key}" for key in _CORE_KEYS[section].split()]
    others = {key for entry in entries for key in entry.fields}.difference(known)
    ours = sorted(key for key in others if key.startswith("core:") or ":" not in key)
    return [f"{unknown_key(key, known)} in {section}" for key in ours[:10]]


def _count(value: Any, name: str) -> int:
    if type(value) is int and 0 <= value < 2**63:
        return value
    number = to_integer(value, name)
    if number < 0:
        raise InputError(f"{name}: {number} is negative")
    return number


def _text(value: Any, name: str) -> str:
    if isinstance(value, (list, dict)):
        raise InputError(f"{name}: must be text")
    return str(value).encode(errors="replace").decode()  # JSON can spell half a character


def _is_true(value: Any, name: str) -> bool:
    return to_name(value) in ("true", "1")


def _time(value: Any, name: str) -> Time:
    """`datetime` has no leap second, and a sample may be shorter than its microsecond."""
    text = _text(value, name).strip().upper().replace("Z", "+00:00")
    fraction = re.search(r"(?<=:\d\d)[.,](\d+)", text)
    text, n_leaps = re.subn(r"(\d\d:\d\d):60", r"\1:59", re.sub(r"(?<=:\d\d)[.,]\d+", "", text))
    try:
        moment = datetime.fromisoformat(text)
        seconds = int(moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()) + n_leaps
        if seconds >= 0:
            return seconds, float(f"0.{fraction[1]}") if fraction else moment.microsecond / 1e6
    except (ValueError, OverflowError):
        pass
    raise InputError(
        f"{name}: {str(value)[:100]!r} is not a time after 1970, such as 2024-05-17T09:30:00.25Z"
    )
