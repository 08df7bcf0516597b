# SPDX-License-Identifier: GPL-3.0-or-later
"""The block that writes estimates to a file."""

import contextlib
import os
import threading
import weakref
from typing import Union

from gnuradio import gr

from .text import Estimate, NpzLog, log_type
from .output_file import OutputFile
from ..sparsechan_python import _pdu_queue


class log_sink(gr.hier_block2):
    """Writes the estimates of port `estimate` to a .csv, .jsonl or .npz file.

    Like a File Sink, it holds the flowgraph up rather than lose anything. An earlier file of the
    same name is replaced only when the flowgraph stops; `append` adds to a .csv or .jsonl file.
    """

    def __init__(self, path: Union[str, os.PathLike], append: bool = False) -> None:
        super().__init__("log_sink", gr.io_signature(0, 0, 0), gr.io_signature(0, 0, 0))
        writer = _Writer(path, append)
        reader = writer.write
        weakref.finalize(reader, writer.close)  # when the flowgraph lets go of it, or at exit
        queue = _pdu_queue(capacity=512, lossless=True, reader=reader)
        self.message_port_register_hier_in("estimate")
        self.msg_connect(self, "estimate", queue, "in")


class _Writer:
    def __init__(self, path: Union[str, os.PathLike], append: bool) -> None:
        make_log = log_type(path)
        if append and make_log is NpzLog:
            raise ValueError("append: an .npz file cannot be added to; use .csv or .jsonl")
        self._output = OutputFile(path, append)
        self._log = make_log(self._output.file)
        self._lock = threading.RLock()  # close() may come while the flowgraph runs
        self._begun = self._ended = False

    def write(self, pdus: list[Estimate], stopping: bool) -> None:
        with self._lock:
            if self._ended:
                return
            self._begun = True
            try:
                self._log.write([each for each in pdus if "delays" in each and "gains" in each])
                if stopping:
                    self._log.save()
                    self._output.commit()
            except (OSError, TypeError, ValueError) as error:  # it must not stop the receiver
                self._ended = True
                gr.logger("log_sink").error(f"{self._output.path} gets no more estimates: {error}")

    def close(self) -> None:
        """Saves what came after the stop: the scheduler ends a sink with its first sender."""
        with self._lock, contextlib.suppress(OSError):  # write() has reported it
            if self._begun:
                self.write([], stopping=True)
            elif self._output.path != self._output.target:
                self._output.discard()
            self._ended = True
            self._output.file.close()
