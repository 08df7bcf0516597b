# SPDX-License-Identifier: GPL-3.0-or-later
"""Everywhere that the command line's results go."""

import argparse
import contextlib
import io
import os
from pathlib import Path
from typing import Any, Callable

from ..logs.formats import log_maker
from ..logs.log import Log
from ..logs.output_file import Output, OutputFile
from ..logs.pcap import PcapWriter
from ..logs.text import JsonLog
from ..notation import InputError
from ..recordings.recording import Recording
from ..views.summary import Summary
from ..views.table import EchoTable, Table
from .replay import Batch
from .standards import STANDARDS

_PICTURE_KINDS = ("png", "svg", "pdf")


class Results:
    def __init__(
        self, args: argparse.Namespace, recording: Recording, fmt: Any, stdout: Output
    ) -> None:
        """Checks every name before it opens any file."""
        paths = {key: getattr(args, key) for key in ("output", "plot", "pcap")}
        paths = {key: path for key, path in paths.items() if path is not None}
        inputs = [*recording.files, *filter(None, [args.layout, args.calibration])]
        _refuse_overwriting(paths, inputs)
        make_log = log_maker(args.output) if "output" in paths else None
        self._picture_kind = Path(paths.get("plot", "a.png")).suffix[1:].lower()
        if self._picture_kind not in _PICTURE_KINDS:
            raise InputError(f"--plot {args.plot}: the name must end in .png, .svg or .pdf")

        self.summary = Summary()
        self._files: dict[str, OutputFile] = {}
        self._logs: list[Log] = []
        self._writers: list[Callable[[Batch], None]] = []
        self._picture: Any = None
        try:
            for key, path in paths.items():
                self._files[key] = OutputFile(path)
            if args.pcap:
                pcap = PcapWriter(self._files["pcap"], recording)
                self._writers.append(lambda batch: pcap.write(batch.packets))
        except OSError:
            for file in self._files.values():
                file.discard()
            raise
        if args.plot:
            from ..views.plot import Picture

            names = " + ".join(Path(name).name for name in args.recordings)
            title = "standard input" if args.recording == "-" else names
            self._picture = Picture(title, None if args.waveform in STANDARDS else fmt, recording)
            self._writers.append(lambda batch: self._picture.add(batch.estimates, batch.cells))
        if make_log:
            self._add_log(make_log(self._files["output"]))
        if args.json:
            self._add_log(JsonLog(stdout))
        elif not (args.quiet or args.output):
            standard = STANDARDS.get(args.waveform)
            self._add_log(EchoTable(stdout, standard.columns) if standard else Table(stdout))

    def _add_log(self, log: Log) -> None:
        self._logs.append(log)
        self._writers.append(lambda batch: log.write(batch.estimates))

    def add(self, batch: Batch) -> None:
        """Passes over a pipe that has been closed. Raises BrokenPipeError if it was the last."""
        self.summary.add(batch.estimates)
        for write in self._writers.copy():
            try:
                write(batch)
            except BrokenPipeError:
                self._writers.remove(write)
                if not self._writers:
                    raise

    def close(self, complete: bool) -> None:
        """Only a complete run replaces earlier files. One file's failure spares the others."""
        with contextlib.ExitStack() as steps:
            for key in self._files:
                steps.callback(self._close_file, key, complete)
            for log in self._logs:
                steps.callback(log.tidy)

    def _close_file(self, key: str, complete: bool) -> None:
        output = self._files[key]
        with contextlib.closing(output):
            if key == "plot":
                self._picture.save(drawn := io.BytesIO(), self._picture_kind)
                output.write([drawn.getvalue()])
            if complete:
                output.commit()
            elif not self.summary.statuses and output.path != output.target:
                output.discard()

    def uncommitted(self) -> list[OutputFile]:
        """After `close`: the files that lie beside the earlier ones."""
        files = self._files.values()
        return [each for each in files if each.path != each.target and each.path.exists()]


def _refuse_overwriting(outputs: dict[str, str], inputs: list[Any]) -> None:
    def identity(path: Any) -> Any:
        if not os.path.exists(path):
            return os.path.realpath(path)
        status = os.stat(path)
        return status.st_dev, status.st_ino

    taken = {identity(path): "an input" for path in inputs}
    for option, path in outputs.items():
        if identity(path) in taken:
            raise InputError(f"--{option} {path} would overwrite {taken[identity(path)]}")
        taken[identity(path)] = f"the file of --{option}"
