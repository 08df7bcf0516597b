# SPDX-License-Identifier: GPL-3.0-or-later
"""Wi-Fi frames as a pcap file, each behind a radiotap header."""

import struct

from ..recordings.recording import Recording
from .log import Estimate
from .output_file import Output

_NANOSECOND_MAGIC = 0xA1B23C4D
_LINKTYPE_RADIOTAP = 127
_FLAGS, _RATE, _CHANNEL = 1 << 1, 1 << 2, 1 << 3  # radiotap's fields
_ENDS_WITH_FCS, _FCS_IS_WRONG = 0x10, 0x40
_OFDM, _BAND_2GHZ, _BAND_5GHZ = 0x0040, 0x0080, 0x0100
_NARROW_CHANNELS = {10e6: 0x4000, 5e6: 0x8000}


class PcapWriter:
    """Time is the recording's own where it has one, and else counts from its first sample."""

    def __init__(self, output: Output, recording: Recording) -> None:
        self._output, self._recording = output, recording
        output.write(
            [struct.pack("<IHHiIII", _NANOSECOND_MAGIC, 2, 4, 0, 0, 65535, _LINKTYPE_RADIOTAP)]
        )

    def write(self, packets: list[Estimate]) -> None:
        self._output.write(list(map(self._record, packets)))

    def _record(self, packet: Estimate) -> bytes:
        recording = self._recording
        sample = packet["offset"] - recording.first_index
        seconds, fraction = recording.time_at(sample) or divmod(recording.elapsed(sample), 1)
        data = _radiotap(packet) + packet["bytes"].tobytes()
        time = int(seconds) % 2**32, min(round(fraction * 1e9), 10**9 - 1)
        return struct.pack("<IIII", *time, len(data), len(data)) + data


def _radiotap(packet: Estimate) -> bytes:
    flags = _ENDS_WITH_FCS | (0 if packet["crc_ok"] else _FCS_IS_WRONG)
    present, fields = _FLAGS | _RATE, bytes([flags, round(2 * packet["rate_mbps"])])
    megahertz = round(packet.get("rx_freq", 0) / 1e6)
    if 0 < megahertz < 2**16:
        band = _BAND_2GHZ if megahertz < 3000 else _BAND_5GHZ
        width = _NARROW_CHANNELS.get(round(packet["samp_rate"], -5), 0)
        present |= _CHANNEL
        fields += struct.pack("<HH", megahertz, _OFDM | band | width)
    return struct.pack("<BBHI", 0, 0, 8 + len(fields), present) + fields
