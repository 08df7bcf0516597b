# SPDX-License-Identifier: GPL-3.0-or-later
"""gr_sparsechan: replays a recording through the receiving blocks."""

import argparse
import contextlib
import signal
import sys
from typing import Any, Iterator, Optional, Sequence

from gnuradio import gr

from ..layout import Layout, read_layout
from ..notation import InputError, to_samp_rate
from ..recordings.recording import Recording
from ..recordings.side_by_side import open_side_by_side
from ..sparsechan_python import frame_format
from .arguments import parse_arguments
from .replay import Batch, Replay
from .results import Results
from .search import Search
from .streams import StandardOutput, say, tell


def main(argv: Optional[Sequence[str]] = None) -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # for --help
    args = parse_arguments(argv)
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    stdout = StandardOutput()
    gr.logging().set_default_level(gr.log_levels.err)  # the results tell of bad frames
    try:
        return _run(args, stdout)
    except OSError as error:
        reason = error.strerror or str(error)
        say(f"{error.filename}: {reason}" if error.filename else reason)
    except ValueError as error:
        say(str(error))
    return 1


def _run(args: argparse.Namespace, stdout: StandardOutput) -> int:
    layout = Layout(frame_format()) if args.layout is None else read_layout(args.layout)
    samp_rate = None if args.samp_rate is None else to_samp_rate(args.samp_rate, "--samp-rate")
    on_carrier = layout.center_freq is not None
    recording = open_side_by_side(args.recordings, args.format, samp_rate, on_carrier)
    _print_warnings(recording)
    search = Search(args, recording, layout)
    for note in search.notes:
        say(note)
    results = Results(args, recording, layout.format, stdout)

    signals = _end_on_signal(search.replay)
    position, complete, has_frames = 0, False, False
    try:
        batches = search.replay.batches()
        with contextlib.closing(batches):
            shown = sys.stderr and sys.stderr.isatty() and not args.quiet
            for batch in _with_progress(batches, recording) if shown else batches:
                position, has_frames = batch.position, has_frames or bool(batch.estimates)
                results.add(search.refined(batch))
        if refusal := search.replay.last_refusal():
            if not has_frames:
                raise InputError(refusal)
            say(f"warning: some frames were skipped: {refusal}")
        complete = not signals
    except BrokenPipeError:
        pass
    finally:
        _close(results, complete)

    _print_warnings(recording)
    n_samples = recording.samples.length or position if complete else position
    if not args.quiet:
        unlisted = search.replay.unlisted() | search.senders.unlisted()
        summary = results.summary.text(n_samples, recording.samp_rate, unlisted)
        tell(summary if complete else f"Stopped early, after {summary}")
    is_all_there_is = complete or (signals and position and recording.samples.length is None)
    if is_all_there_is and not results.summary.is_success:
        from .advice import advice

        tell(search.senders.advice() or advice(search, results.summary, n_samples))
    return 128 + signals[0] if signals else 0


def _close(results: Results, complete: bool) -> None:
    try:
        results.close(complete)
    finally:
        for file in results.uncommitted():
            say(f"the run was cut short, so {file.target} is kept; its results are in {file.path}")


def _print_warnings(recording: Recording) -> None:
    while recording.warnings:
        say(f"warning: {recording.warnings.pop(0)}")


def _end_on_signal(replay: Replay) -> list[int]:
    """The first Ctrl-C ends the input, so that all files are finished; a second kills."""
    received: list[int] = []

    def end(number: int, frame: Any) -> None:
        received.append(number)
        # A terminal that closes sends two, and the second is no sign of impatience.
        signal.signal(number, signal.SIG_IGN if number == signal.SIGHUP else signal.SIG_DFL)
        replay.end_early()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, end)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, end)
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
