# SPDX-License-Identifier: GPL-3.0-or-later
"""Standard output and standard error. Either may be closed, from the start or later."""

import contextlib
import errno
import os
import sys
from typing import Sequence

from ..logs.output_file import write_all
from ..notation import printable


class StandardOutput:
    """Keeps it for results alone: GNU Radio's log, which goes there, is sent to standard error."""

    def __init__(self) -> None:
        if not sys.stderr:  # or the next file to be opened would take its place
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        self._file = open(os.dup(1), "wb", buffering=0) if sys.stdout else None
        os.dup2(2, 1)

    def write(self, records: Sequence[bytes]) -> None:
        """Raises BrokenPipeError whenever there is no reader."""
        if self._file is None:
            raise BrokenPipeError
        try:
            write_all(self._file, b"".join(records))
        except OSError as error:
            if error.errno == errno.EIO:  # the terminal has hung up
                raise BrokenPipeError from None
            error.filename = "standard output"
            raise


def tell(text: str) -> None:
    """Lines for a person, who may have left."""
    if sys.stderr and text:
        lines = "".join(f"{printable(line)}\n" for line in text.split("\n"))
        with contextlib.suppress(OSError):
            write_all(sys.stderr.buffer, lines.encode(sys.stderr.encoding, "replace"))


def say(message: str) -> None:
    tell(f"gr_sparsechan: {printable(message)}")
