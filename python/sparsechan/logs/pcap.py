# SPDX-License-Identifier: GPL-3.0-or-later
"""Wi-Fi frames as a pcap file, each behind a radiotap header."""

import struct
from typing import IO

from .text import Estimate
from ..recordings.recording import Recording

_NANOSECOND_MAGIC = 0xA1B23C4D
_LINKTYPE_RADIOTAP = 127
_FLAGS, _RATE, _CHANNEL = 1 << 1, 1 << 2, 1 << 3  # radiotap's fields
_ENDS_WITH_FCS = 0x10
_OFDM, _BAND_2GHZ, _BAND_5GHZ = 0x0040, 0x0080, 0x0100
_NARROW_CHANNELS = {10e6: 0x4000, 5e6: 0x8000}


class PcapWriter:
    """Time is the recording's own where it has one, and else counts from its first sample."""

    def __init__(self, file: IO[bytes], recording: Recording) -> None:
        self._file, self._recording = file, recording
        self._samp_rate = recording.samp_rate or 20e6
        file.write(
            struct.pack("<IHHiIII", _NANOSECOND_MAGIC, 2, 4, 0, 0, 65535, _LINKTYPE_RADIOTAP)
        )

    def write(self, packets: list[Estimate]) -> None:
        self._file.write(b"".join(map(self._record, packets)))
        self._file.flush()

    def _record(self, packet: Estimate) -> bytes:
        sample = packet["offset"] - self._recording.first_index
        seconds, fraction = self._recording.time_at(sample) or divmod(sample / self._samp_rate, 1)
        data = self._radiotap(packet["rate_mbps"], sample) + packet["bytes"].tobytes()
        time = int(seconds) % 2**32, min(round(fraction * 1e9), 10**9 - 1)
        return struct.pack("<IIII", *time, len(data), len(data)) + data

    def _radiotap(self, rate_mbps: float, sample: int) -> bytes:
        present, fields = _FLAGS | _RATE, bytes([_ENDS_WITH_FCS, round(2 * rate_mbps)])
        megahertz = round((self._recording.capture_at(sample).frequency or 0) / 1e6)
        if 0 < megahertz < 2**16:
            band = _BAND_2GHZ if megahertz < 3000 else _BAND_5GHZ
            width = _NARROW_CHANNELS.get(round(self._samp_rate, -5), 0)
            present |= _CHANNEL
            fields += struct.pack("<HH", megahertz, _OFDM | band | width)
        return struct.pack("<BBHI", 0, 0, 8 + len(fields), present) + fields
