# SPDX-License-Identifier: GPL-3.0-or-later
"""The files of GNU Radio's File Meta Sink: segments of samples, each with a header."""

import math
import os
from typing import IO, Any, Iterator, NamedTuple, Optional

import pmt

from ..notation import InputError, to_samp_rate
from .datatype import Datatype
from .recording import Capture, Recording, Time, seconds_between
from .samples import MAX_CHANNELS, RawFile

# blocks.parse_file_metadata has these too, but it ends the program at a damaged header.
_HEADER_BYTES = 149
_PART_TYPES = {0: "i8", 1: "i16", 2: "i32", 3: "i32", 5: "f32", 6: "f64"}  # blocks.GR_FILE_*
_MOST_EXTRA_BYTES = 1 << 20


def is_file_meta(head: bytes) -> bool:
    """A serialized dictionary, with the keys of a header."""
    return head.startswith(b"\t\7\2\0") and b"\0\7rx_rate" in head[:_HEADER_BYTES]


class _Segment(NamedTuple):
    header_bytes: int
    n_bytes: int
    datatype: str
    item_size: int
    samp_rate: float
    time: Time
    frequency: Optional[float]


def open_file_meta(data: IO[bytes], headers: IO[bytes], datatype: Optional[str]) -> Recording:
    """`headers` is `data`, or the .hdr file beside it."""
    segments = list(_segments(headers, is_inline=headers is data))
    first = next((each for each in segments if each.n_bytes), segments[-1])
    kind = Datatype(datatype or first.datatype)
    n_channels, rest = divmod(first.item_size, kind.size)
    if rest or not 1 <= n_channels <= MAX_CHANNELS:
        raise InputError(
            f"its items have {first.item_size} bytes, which is not 1 to {MAX_CHANNELS} samples of "
            f"{kind.name}"
        )
    start, skips, captures, before = 0, [], [], None
    for segment in segments:
        skips.append((start, segment.header_bytes if headers is data else 0))
        if segment.n_bytes or segment is segments[-1]:
            if segment.samp_rate != first.samp_rate:
                raise InputError(
                    f"its sample rate changes at sample {start:,}, from {first.samp_rate:.9g} to "
                    f"{segment.samp_rate:.9g} Hz; a recording has one rate"
                )
            is_news = before is None or _has_new_time(before, segment)
            captures.append(Capture(start, segment.time if is_news else None, segment.frequency))
            before = segment
        start += segment.n_bytes // first.item_size
    # The last segment runs to the end: its size is written only when the sink is closed.
    samples = RawFile(data, kind, data.seek(0, os.SEEK_END), skips, n_channels)
    return Recording(samples, to_samp_rate(first.samp_rate, "rx_rate"), captures)


def _has_new_time(before: _Segment, segment: _Segment) -> bool:
    """The sink leaves its clock standing when another tag than `rx_time` starts a segment.

    From then on it lags, so only a time that the sink has not worked out itself is the radio's.
    """
    step = seconds_between(before.time, segment.time) * segment.samp_rate
    return min(abs(step), abs(step - before.n_bytes // before.item_size)) >= 0.5


def _segments(file: IO[bytes], is_inline: bool) -> Iterator[_Segment]:
    position, is_open = 0, False
    while True:
        file.seek(position)
        head = file.read(_HEADER_BYTES)
        if position and (len(head) < _HEADER_BYTES or (is_open and not is_file_meta(head))):
            return
        try:
            segment = _read_header(head, file)
        except (ValueError, TypeError, KeyError, RuntimeError, MemoryError, IndexError):
            raise InputError(
                f"the File Meta Sink's header at byte {position:,} is cut short or damaged"
            ) from None
        yield segment
        is_open = is_inline and not segment.n_bytes
        position += segment.header_bytes + (segment.n_bytes if is_inline else 0)


def _read_header(head: bytes, file: IO[bytes]) -> _Segment:
    if not is_file_meta(head):
        raise ValueError
    fields: dict[str, Any] = pmt.to_python(pmt.deserialize_str(head))
    n_extra, frequency = fields["strt"] - _HEADER_BYTES, None
    seconds, fraction = fields["rx_time"]
    is_sane = 0 <= n_extra <= _MOST_EXTRA_BYTES and 0 <= fields["bytes"] < 2**60
    if not (is_sane and fields["size"] > 0 and math.isfinite(fraction) and 0 <= seconds < 2**62):
        raise ValueError
    if b"rx_freq" in (extra := file.read(n_extra)):
        value = pmt.dict_ref(pmt.deserialize_str(extra), pmt.intern("rx_freq"), pmt.PMT_NIL)
        frequency = pmt.to_double(value) if pmt.is_real(value) or pmt.is_integer(value) else None
    datatype = ("c" if fields["cplx"] else "r") + _PART_TYPES[fields["type"]]
    return _Segment(
        fields["strt"],
        fields["bytes"],
        datatype,
        fields["size"],
        fields["rx_rate"],
        (seconds, fraction),
        frequency,
    )
