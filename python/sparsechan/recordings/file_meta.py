# SPDX-License-Identifier: GPL-3.0-or-later
"""The files of GNU Radio's File Meta Sink: segments of samples, each with a header."""

import math
import os
import re
import struct
from typing import IO, Any, Iterator, NamedTuple, Optional

from ..notation import InputError, to_samp_rate
from .datatype import Datatype
from .recording import Capture, Recording, Time, seconds_between
from .samples import MAX_CHANNELS, RawFile

# blocks.parse_file_metadata has these too, but it ends the program at a damaged header.
_HEADER_BYTES = 149
_PART_TYPES = {0: "i8", 1: "i16", 2: "i32", 3: "i32", 5: "f32", 6: "f64"}  # blocks.GR_FILE_*
_MOST_EXTRA_BYTES = 1 << 20
# What a serialized PMT begins with: a dictionary, a tuple of two whose first is a uint64, and
# the numbers.
_DICTIONARY_MARK = b"\t\7\2\0"
_TIME_MARK = b"\x0c\0\0\0\2\x0b"
_NUMBER_MARKS = {b"\3": ">i", b"\4": ">d", b"\x0b": ">Q", b"\x0d": ">q"}


def is_file_meta(head: bytes) -> bool:
    """A serialized dictionary, whose first key is one of a header's."""
    keys = rb"strt|bytes|rx_rate|rx_time|cplx|type|size|version"
    return bool(re.match(b"%s.(%s)" % (_DICTIONARY_MARK, keys), head, re.DOTALL))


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
    samples = RawFile(data, kind, _end_of_samples(data, segments), skips, n_channels)
    return Recording(samples, first.samp_rate, captures)


def _end_of_samples(data: IO[bytes], segments: list[_Segment]) -> int:
    """The last segment's size is written only when the sink is closed.

    So it runs to the file's end, unless the stump of a further header follows it.
    """
    end = data.seek(0, os.SEEK_END)
    stated_end = data.seek(min(sum(each.header_bytes + each.n_bytes for each in segments), end))
    return stated_end if data.read(len(_DICTIONARY_MARK)) == _DICTIONARY_MARK else end


def _has_new_time(before: _Segment, segment: _Segment) -> bool:
    """The sink leaves its clock standing when another tag than `rx_time` starts a segment.

    From then on it lags, so only a time that the sink has not worked out itself is the radio's.
    """
    step = seconds_between(before.time, segment.time) * segment.samp_rate
    return min(abs(step), abs(step - before.n_bytes // before.item_size)) >= 0.5


def _segments(file: IO[bytes], is_inline: bool) -> Iterator[_Segment]:
    position, is_open, end = 0, False, file.seek(0, os.SEEK_END)
    while True:
        file.seek(min(position, end))
        head = file.read(_HEADER_BYTES)
        if position and (len(head) < _HEADER_BYTES or (is_open and not is_file_meta(head))):
            return
        try:
            segment = _read_header(head, file)
        except (ValueError, TypeError, KeyError, struct.error):
            raise InputError(
                f"the File Meta Sink's header at byte {position:,} is cut short or damaged"
            ) from None
        yield segment
        is_open = is_inline and not segment.n_bytes
        position += segment.header_bytes + (segment.n_bytes if is_inline else 0)


def _read_header(head: bytes, file: IO[bytes]) -> _Segment:
    header_bytes, n_bytes, item_size = (_value(head, key) for key in (b"strt", b"bytes", b"size"))
    seconds, fraction = _value(head, b"rx_time")
    if not (0 <= header_bytes - _HEADER_BYTES <= _MOST_EXTRA_BYTES and 0 <= n_bytes < 2**60):
        raise ValueError
    if not (item_size > 0 and seconds < 2**62 and abs(fraction) < 2**32):
        raise ValueError
    frequency = _value(file.read(header_bytes - _HEADER_BYTES), b"rx_freq")
    return _Segment(
        header_bytes,
        n_bytes,
        ("c" if _value(head, b"cplx") else "r") + _PART_TYPES[_value(head, b"type")],
        item_size,
        to_samp_rate(_value(head, b"rx_rate"), "rx_rate"),
        (seconds, fraction),
        float(frequency) if frequency and math.isfinite(frequency) else None,
    )


def _value(dictionary: bytes, key: bytes) -> Any:
    """None if the key is missing, or its value is not of a kind that headers have.

    `pmt.deserialize_str` believes any length, and may take for ever over a damaged one.
    """
    rest = dictionary.partition(b"\7\2" + struct.pack(">H", len(key)) + key)[2]
    if rest.startswith(_TIME_MARK):
        return struct.unpack_from(">Qxd", rest, len(_TIME_MARK))
    if rest[:1] in _NUMBER_MARKS:
        return struct.unpack_from(_NUMBER_MARKS[rest[:1]], rest, 1)[0]
    return {b"\0": True, b"\1": False}.get(rest[:1])
