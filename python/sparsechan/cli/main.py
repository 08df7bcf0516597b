# SPDX-License-Identifier: GPL-3.0-or-later
"""gr_sparsechan: replays a recording through the receiving blocks."""

import argparse
import contextlib
import dataclasses
import os
import signal
import sys
from typing import IO, Any, Iterator, Optional, Sequence

from gnuradio import gr

from .. import sparsechan_python as native
from .arguments import parse_arguments
from ..layout import Layout, read_layout
from ..notation import InputError, printable, to_samp_rate
from ..recordings.recording import Recording, open_recording
from .replay import Batch, Replay
from ..views.report import Summary
from .results import Results

_WIFI_RATES = (20e6, 10e6, 5e6)
_CLOCK_TOLERANCE = 1e-4  # a radio may state the rate that it really achieved


def main(argv: Optional[Sequence[str]] = None) -> int:
    args = parse_arguments(argv)
    # GNU Radio logs to standard output, which must hold results alone.
    stdout = open(os.dup(1), "wb")
    os.dup2(2, 1)
    gr.logging().set_default_level(gr.log_levels.err)  # the results tell of bad frames
    try:
        return _run(args, stdout)
    except OSError as error:
        reason = error.strerror or str(error)
        _say(f"{error.filename}: {reason}" if error.filename else reason)
    except ValueError as error:
        _say(str(error))
    finally:
        with contextlib.suppress(OSError):
            stdout.close()
    return 1


def _say(message: str) -> None:
    print(f"gr_sparsechan: {printable(message)}", file=sys.stderr)


def _run(args: argparse.Namespace, stdout: IO[bytes]) -> int:
    layout = Layout(native.frame_format()) if args.layout is None else read_layout(args.layout)
    recording = open_recording(args.recording, args.format)
    _print_warnings(recording)
    if args.samp_rate is not None:
        recording.samp_rate = to_samp_rate(args.samp_rate, "--samp-rate")
    opt = native.options(max_cfo=args.max_cfo, threads=args.threads)
    if args.layout is None:
        make = _wifi_receiver if args.waveform == "wifi" else _packet_receiver
        receiver = make(args, recording, opt)
        replay = Replay.of_receiver(recording, receiver, bool(args.plot), bool(args.pcap))
    else:
        replay = _layout_replay(args, recording, layout, opt)
    results = Results(args, recording, layout.format, stdout)

    signals = _end_on_signal(replay)
    position, complete = 0, False
    try:
        batches = replay.batches()
        with contextlib.closing(batches):
            shown = sys.stderr.isatty() and not args.quiet
            for batch in _with_progress(batches, recording) if shown else batches:
                results.add(batch)
                position = batch.position
        complete = not signals
    except BrokenPipeError:
        pass
    finally:
        for file in results.close(complete):
            _say(f"the run was cut short, so {file.target} is kept; its results are in {file.path}")

    _print_warnings(recording)
    if not args.quiet:
        n_samples = recording.samples.length or position if complete else position
        summary = results.summary.text(n_samples, recording.samp_rate, replay.unlisted())
        print(summary if complete else f"Stopped early, after {summary}", file=sys.stderr)
    if complete or position:
        print(_advice(args, recording, results.summary), end="", file=sys.stderr)
    return 128 + signals[0] if signals else 0


def _print_warnings(recording: Recording) -> None:
    while recording.warnings:
        _say(f"warning: {recording.warnings.pop(0)}")


def _wifi_receiver(args: argparse.Namespace, recording: Recording, opt: Any) -> Any:
    if recording.samp_rate is None:
        _say("no --samp-rate was given: taking 20e6, that of 802.11a and g")
        recording.samp_rate = _WIFI_RATES[0]
    if all(abs(recording.samp_rate / rate - 1) > _CLOCK_TOLERANCE for rate in _WIFI_RATES):
        raise InputError(
            f"Wi-Fi needs a sample rate equal to its channel's width, 20e6, 10e6 or 5e6, not "
            f"{recording.samp_rate:.9g} Hz: record again at that rate, or resample"
        )
    return native.wifi_rx(recording.samp_rate, opt)


def _packet_receiver(args: argparse.Namespace, recording: Recording, opt: Any) -> Any:
    from . import packets

    choices = packets.candidates(args.header, args.payload, args.scrambled)
    settings = packets.find_settings(recording.samples, choices, opt)
    if settings != choices[0] and not args.quiet:
        _say(f"the CRCs are right with {settings}")
    return settings.receiver(opt, recording.samp_rate)


def _layout_replay(
    args: argparse.Namespace, recording: Recording, layout: Layout, opt: Any
) -> Replay:
    recording.samp_rate = recording.samp_rate or layout.samp_rate
    if (
        layout.samp_rate
        and abs(layout.samp_rate / (recording.samp_rate or 1) - 1) > _CLOCK_TOLERANCE
    ):
        raise InputError(
            f"{args.layout} is for a sample rate of {layout.samp_rate:.9g} Hz, but the recording "
            f"has {recording.samp_rate:.9g} Hz: record again at that rate, or resample"
        )
    if args.frame_len is not None:
        layout = dataclasses.replace(layout, frame_len=args.frame_len)
    most = layout.format.max_symbols
    if layout.frame_len is not None and not 1 <= layout.frame_len <= most:
        raise InputError(f"frame_len: must be from 1 to {most} symbols, not {layout.frame_len}")
    if args.search:
        recording.annotations = []
    if not recording.annotations:
        if not layout.format.sync_words:
            raise InputError(
                f"{args.layout} has no sync_words to search for, so SigMF annotations must say "
                "where the frames are"
            )
        if layout.frame_len is None:
            raise InputError(
                "with no annotations to follow, a frame's length in symbols is needed: give "
                f"--frame-len, or frame_len in {args.layout}"
            )
    return Replay.of_layout(recording, layout, opt, bool(args.plot))


def _end_on_signal(replay: Replay) -> list[int]:
    """The first Ctrl-C ends the input, so that all files are finished; a second kills."""
    received: list[int] = []

    def end(number: int, frame: Any) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)
        replay.end_early()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, end)
    return received


def _with_progress(batches: Iterator[Batch], recording: Recording) -> Iterator[Batch]:
    from tqdm import tqdm

    total = recording.samples.length
    with tqdm(total=total, unit=" samples", unit_scale=True, delay=1, leave=False) as bar:
        for batch in batches:
            if batch.estimates and bar.format_dict["elapsed"] > bar.delay:
                bar.clear()  # rows may be printed in its place
            yield batch
            bar.update(batch.position - bar.n)


def _advice(args: argparse.Namespace, recording: Recording, summary: Summary) -> str:
    if summary.statuses["ok"]:
        if not summary.no_crc_was_right:
            return ""
        suspect = "--payload is wrong" if args.waveform == "packet" else "I and Q are swapped"
        return f"No CRC was right: the SNR may be too low, or {suspect}.\n"
    if recording.samples.length == 0:
        return "No frames found: the recording is empty.\n"
    if args.waveform == "packet":
        checks = [
            "the waveform: this run looked for GNU Radio's packets, on their default carriers; "
            "others need --waveform wifi or --layout",
            "--header, --payload and --scrambled against the transmitter",
        ]
    elif args.waveform == "wifi":
        checks = [
            "that there is OFDM traffic: beacons at 2.4 GHz are mostly 802.11b, which is not OFDM",
            "that the radio's gain lifts the signal above the noise, and does not clip it",
        ]
    else:
        checks = [f"that the carriers, pilots and sync words in {args.layout} are the signal's"]
        if recording.annotations:
            checks.append(
                "that each annotation starts at the first sample of a frame's first prefix"
            )
            checks.append("that the annotations are frames at all: --search passes them over")
    checks += [
        "the sample format (--format), and that I and Q are not swapped",
        "that the sample rate is the transmitter's, and the signal is in the middle of the band",
    ]
    heading = "No frame was valid" if summary.statuses else "No frames found"
    return f"{heading}. Check:\n" + "".join(f"  - {printable(check)}\n" for check in checks)
