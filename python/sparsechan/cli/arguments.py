# SPDX-License-Identifier: GPL-3.0-or-later
"""The options of gr_sparsechan."""

import argparse
import re
import sys
from typing import Optional, Sequence

from ..sparsechan_python import __version__
from .standards import STANDARDS

HEADER_MODULATIONS = {"bpsk": 1, "qpsk": 2, "8psk": 3}  # bits in a cell
PAYLOAD_MODULATIONS = {**HEADER_MODULATIONS, "16qam": 4}
_TAKE_SIGNED_NUMBERS = ("--freq-offset", "--delay-range", "--positions", "--gains")

_DESCRIPTION = """\
Find the OFDM frames in a recording, and print the multipath channel, the carrier
offset and the SNR of each."""

_EXAMPLES = """\
examples:
  gr_sparsechan office.sigmf-meta --waveform wifi --plot office.png --pcap office.pcap
  gr_sparsechan block12c.cu8 --samp-rate 2.048e6 --waveform dab
  gr_sparsechan link.cf32 --waveform packet --output link.csv
  gr_sparsechan left.cf32 right.cf32 --positions 0,0.5 --plot angles.png
  gr_sparsechan lte.sigmf --layout lte.yml --json | jq .cfo_hz
  hackrf_transfer -r - -f 2437000000 -s 20000000 -b 20000000 |
      gr_sparsechan - --format ci8 --samp-rate 20e6 --waveform wifi
  rtl_sdr -f 433.3e6 -s 2.4e6 - |
      gr_sparsechan - --format cu8 --samp-rate 2.4e6 --freq-offset 620e3 --bandwidth 500e3

A layout file holds the arguments of sparsechan.frame_format:
  fft_len: 16
  cp_len: 4
  occupied_carriers: [-5, -4, -2, -1, 1, 2, 4, 5]
  pilot_carriers: [-3, 3]
  pilot_symbols: [[1, 1], [1, -1]]
  sync_words:
  - [0, 0, 0, 1, 1, -1, 1j, 1, 0, -1, 1, 1j, -1j, 1, 0, 0]
  - [0, 0, 0, 1, -1, -1, 1, 1j, 0, 1j, 1, -1, 1, -1j, 0, 0]
  - [0, 0, 0, -1, 1j, 1, 1, -1j, 0, 1, 1j, 1, 1, -1, 0, 0]
  constellation: qpsk
  frame_len: 20"""


def _with_numbers_attached(argv: Sequence[str]) -> list[str]:
    """argparse would take -9e6 for an option. This also lets a space part the ends of a range."""
    words: list[str] = []
    for word in argv:
        last = words[-1] if words else ""
        if last in _TAKE_SIGNED_NUMBERS and re.match(r"[-+]?\.?\d", word):
            words[-1] += f"={word}"
        elif re.fullmatch(r"--delay-range=[^,:]+", last) and re.fullmatch(r"[-+.\de]+", word):
            words[-1] += f",{word}"
        else:
            words.append(word)
    return words


def parse_arguments(argv: Optional[Sequence[str]] = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="gr_sparsechan",
        usage="%(prog)s RECORDING... [--waveform NAME | --layout FILE.yml] [option...]",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    add = parser.add_argument_group("the recording").add_argument
    add(
        "recordings",
        metavar="RECORDING",
        nargs="+",
        help="SigMF (either file, their base name, or an archive), WAV, .npy, a File Meta Sink's "
        "file, raw samples, or - for standard input. Several files are antennas, side by side",
    )
    add(
        "--format",
        metavar="cf32|ci16|ci8|cu8",
        help="the type of raw samples, unless the file's name tells; or sc16q11, or any other "
        "SigMF datatype, such as ci16_be or rf32",
    )
    add("--samp-rate", metavar="HZ", help="the recording's sample rate, such as 20e6 or 20M")
    add(
        "--channel",
        metavar="N[,N...]",
        help="which channels to read, from 0 (default: all, as the antennas of one receiver)",
    )
    add(
        "--positions",
        metavar="X,X...",
        help="of the antennas, in wavelengths, to get each path's angle: 0,0.5,1 for a line, and "
        "X:Y or X:Y:Z for each in a plane",
    )
    add("--gains", metavar="G,G...", help="the receiver channels' complex gains, such as 1,0.9j")
    add("--swap-iq", action="store_true", help="the recording has Q before I")

    signal = parser.add_argument_group("the signal")
    add = signal.add_mutually_exclusive_group().add_argument
    add(
        "--waveform",
        choices=["packet", "wifi", *STANDARDS],
        type=str.lower,
        help="packet: that of GNU Radio's OFDM Transmitter (the default); wifi: 802.11a/g/p/n/ac, "
        "and the preambles of newer frames; "
        + "; ".join(f"{name}: {each.help}" for name, each in STANDARDS.items()),
    )
    add("--layout", metavar="FILE.yml", help="any other OFDM format: see below")
    add = signal.add_argument
    add("--freq-offset", metavar="HZ", help="where the signal's centre is in the recording")
    add(
        "--bandwidth",
        metavar="HZ",
        help="the signal's own sample rate; for Wi-Fi and DVB-T, the channel's width (default: the "
        "layout's samp_rate, the widest channel that fits, for Wi-Fi up to 20 MHz, or else the "
        "recording's rate)",
    )
    add(
        "--frame-len",
        type=int,
        metavar="SYMBOLS",
        help="with --layout: a frame's length, sync words included, where no annotation gives it",
    )
    add(
        "--search",
        action="store_true",
        help="with --layout: search for the sync words even if the recording has annotations",
    )
    for part, choices in (("header", HEADER_MODULATIONS), ("payload", PAYLOAD_MODULATIONS)):
        add(
            f"--{part}",
            choices=choices,
            type=str.lower,
            metavar="MODULATION",
            help=f"of a packet's {part}: {', '.join(choices)} (default: found from the CRCs of a "
            "file, and bpsk for a pipe)",
        )
    add("--scrambled", action="store_true", help="the packets were sent with scramble_bits")
    add(
        "--max-cfo",
        type=float,
        metavar="CARRIERS",
        help="the largest carrier offset to search (default: all that the guard band allows)",
    )
    add(
        "--delay-range",
        metavar="FIRST,LAST",
        help="the delays to search, in samples from the FFT window (default: from the prefix and "
        "the pilots)",
    )
    add("--threads", type=int, default=1, metavar="N", help="frames to estimate at once")

    add = parser.add_argument_group("across frames").add_argument
    add(
        "--calibration",
        metavar="LOG",
        help="an .npz or .jsonl log of frames received over a cable: paths are then the air's "
        "alone, without the radios' filters",
    )
    add(
        "--track",
        action="store_true",
        help="align each sender's frames, learn across them, and give each path's Doppler",
    )
    add("--sender", metavar="NAME", help="keep only this address's frames, or this cell's")

    add = parser.add_argument_group("results (by default, a table)").add_argument
    add("--json", action="store_true", help="print one JSON object for each frame")
    add("-o", "--output", metavar="FILE", help="write the estimates to a .csv, .jsonl or .npz file")
    add(
        "--plot",
        metavar="FILE.png",
        help="draw the paths, the response, the offset and the constellation (.png, .svg or .pdf)",
    )
    add("--pcap", metavar="FILE", help="write the Wi-Fi frames with a right FCS, for Wireshark")
    add("--keep-bad", action="store_true", help="with --pcap: also those with a wrong FCS")
    add(
        "--bytes",
        action="store_true",
        help="add each frame's bytes to its row, in hexadecimal, whether its CRC is right or not",
    )
    add("-q", "--quiet", action="store_true", help="print no table, progress bar or summary")

    args = parser.parse_args(_with_numbers_attached(sys.argv[1:] if argv is None else argv))
    args.recording = " + ".join(args.recordings)  # in messages
    if args.layout is None:
        args.waveform = args.waveform or "packet"
    for names, allowed, needed in (
        (("frame_len", "search"), args.layout is not None, "--layout"),
        (("header", "payload", "scrambled"), args.waveform == "packet", "--waveform packet"),
        (("pcap",), args.waveform == "wifi", "--waveform wifi"),
        (("keep_bad",), args.pcap is not None, "--pcap"),
        (("gains",), args.positions is not None, "--positions"),
        (("bytes",), args.waveform in ("packet", "wifi"), "--waveform packet or wifi"),
    ):
        for name in names:
            if not allowed and getattr(args, name) != parser.get_default(name):
                parser.error(f"--{name.replace('_', '-')} goes only with {needed}")
    return args
