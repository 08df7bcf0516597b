# SPDX-License-Identifier: GPL-3.0-or-later
"""Everywhere that the command line's results go."""

import argparse
import os
from pathlib import Path
from typing import IO, Any, Optional

from ..logs.text import JsonLog, Log, log_type
from ..notation import InputError
from ..logs.output_file import OutputFile
from ..logs.pcap import PcapWriter
from ..recordings.recording import Recording
from .replay import Batch
from ..views.report import Summary, Table

_PICTURE_KINDS = ("png", "svg", "pdf")


class Results:
    def __init__(
        self, args: argparse.Namespace, recording: Recording, fmt: Any, stdout: IO[bytes]
    ) -> None:
        """Checks every name before it opens any file."""
        paths = {key: getattr(args, key) for key in ("output", "plot", "pcap")}
        paths = {key: path for key, path in paths.items() if path is not None}
        _refuse_overwriting(paths, [*recording.files, *filter(None, [args.layout])])
        make_log = log_type(args.output) if "output" in paths else None
        self._picture_kind = Path(paths.get("plot", "a.png")).suffix[1:].lower()
        if self._picture_kind not in _PICTURE_KINDS:
            raise InputError(f"--plot {args.plot}: the name must end in .png, .svg or .pdf")

        self.summary = Summary()
        self._logs: list[Log] = []
        self._picture: Any = None
        self._pcap: Optional[PcapWriter] = None
        if args.plot:
            from ..views.plot import Picture

            title = "standard input" if args.recording == "-" else Path(args.recording).name
            self._picture = Picture(title, fmt, recording.samp_rate)
        self._files: dict[str, OutputFile] = {}
        try:
            for key, path in paths.items():
                self._files[key] = OutputFile(path)
        except OSError:
            for file in self._files.values():
                file.discard()
            raise
        if args.pcap:
            self._pcap = PcapWriter(self._files["pcap"].file, recording)
        if make_log:
            self._logs.append(make_log(self._files["output"].file))
        self._printed: Optional[Log] = None
        if args.json or not (args.quiet or args.output):
            self._printed = JsonLog(stdout) if args.json else Table(stdout)

    def add(self, batch: Batch) -> None:
        self.summary.add(batch.estimates)
        for log in self._logs:
            log.write(batch.estimates)
        if self._pcap:
            self._pcap.write(batch.packets)
        if self._picture:
            self._picture.add(batch.estimates, batch.cells)
        if self._printed:  # last: its pipe may be closed
            self._printed.write(batch.estimates)

    def close(self, complete: bool) -> list[OutputFile]:
        """Leaves each file whole. Only a complete run replaces earlier files; returns the rest."""
        for log in self._logs:
            log.save()
        if self._picture:
            self._picture.save(self._files["plot"].file, self._picture_kind)
        for output in self._files.values():
            if complete:
                output.commit()
            elif not self.summary.statuses and output.path != output.target:
                output.discard()
            output.file.close()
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
