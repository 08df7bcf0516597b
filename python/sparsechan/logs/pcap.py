# SPDX-License-Identifier: GPL-3.0-or-later
"""Wi-Fi frames as a pcap file, each behind a radiotap header."""

import struct

from ..recordings.recording import Recording
from .log import Estimate
from .output_file import Output

_NANOSECOND_MAGIC = 0xA1B23C4D
_LINKTYPE_RADIOTAP = 127
_FLAGS, _RATE, _CHANNEL, _MCS, _AGGREGATE, _VHT = 1, 2, 3, 19, 20, 21  # radiotap's fields
_ALIGNMENTS = {_CHANNEL: 2, _AGGREGATE: 4, _VHT: 2}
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
    fields = {_FLAGS: bytes([flags])}
    if packet["standard"] == "ht":
        fields[_MCS] = _ht_rate(packet)
    elif packet["standard"] == "vht":
        fields[_VHT] = _vht_rate(packet)
    else:
        fields[_RATE] = bytes([min(round(2 * packet["rate_mbps"]), 255)])
    if packet.get("aggregate"):  # the MPDUs of one aggregate share a number
        fields[_AGGREGATE] = struct.pack("<I4x", packet["offset"] % 2**32)
    megahertz = round(packet.get("rx_freq", 0) / 1e6)
    if 0 < megahertz < 2**16:
        band = _BAND_2GHZ if megahertz < 3000 else _BAND_5GHZ
        width = _NARROW_CHANNELS.get(round(packet["samp_rate"], -5), 0)
        fields[_CHANNEL] = struct.pack("<HH", megahertz, _OFDM | band | width)
    data = b""
    for bit in sorted(fields):
        data += bytes(-len(data) % _ALIGNMENTS.get(bit, 1)) + fields[bit]
    return struct.pack("<BBHI", 0, 0, 8 + len(data), sum(1 << bit for bit in fields)) + data


def _ht_rate(packet: Estimate) -> bytes:
    known = 0x3F  # the width, MCS, guard, format, code and STBC
    flags = (packet["bandwidth"] > 30e6) | packet["short_guard"] << 2 | packet["ldpc"] << 4
    return bytes([known, flags | (packet["n_ports"] - packet["n_streams"]) << 5, packet["mcs"]])


def _vht_rate(packet: Estimate) -> bytes:
    known = 0x45  # STBC, the guard and the width
    flags = packet["stbc"] | packet["short_guard"] << 2
    width = {2: 1, 4: 4}.get(round(packet["bandwidth"] / 20e6), 0)
    scheme = packet["mcs"] << 4 | packet["n_streams"]
    return struct.pack("<HBBB3xB3x", known, flags, width, scheme, packet["ldpc"])
