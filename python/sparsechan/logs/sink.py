# SPDX-License-Identifier: GPL-3.0-or-later
"""The block that writes estimates to a file."""

import os
import threading
import weakref
from typing import Union

from gnuradio import gr

from ..sparsechan_python import _pdu_queue
from .formats import log_maker
from .log import Estimate
from .output_file import OutputFile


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
    """Estimates may come after a stop: the scheduler ends a sink with the first of its senders."""

    def __init__(self, path: Union[str, os.PathLike], append: bool) -> None:
        make_log = log_maker(path, append)
        self._output = OutputFile(path, append)
        self._log = make_log(self._output)
        self._lock = threading.RLock()  # close() may come while the flowgraph runs
        self._stopped = self._ended = False
        self.write([], stopping=False)
        self._begun = False

    def write(self, pdus: list[Estimate], stopping: bool) -> None:
        with self._lock:
            if self._ended:
                return
            self._begun = True
            try:
                self._log.write([each for each in pdus if "delays" in each and "gains" in each])
                if stopping:
                    self._stopped = True
                    self._log.tidy()
                    self._output.commit()
                    if self._output.path.is_file():  # a pipe could not be opened again
                        self._output.close()
            except (OSError, TypeError, ValueError) as error:  # it must not stop the receiver
                self._ended = True
                self._output.close()
                reason = getattr(error, "strerror", error)
                gr.logger("log_sink").error(f"{self._output.path} gets no more estimates: {reason}")

    def close(self) -> None:
        with self._lock:
            if self._begun and not self._stopped:
                self.write([], stopping=True)
            elif not self._begun and self._output.path != self._output.target:
                self._output.discard()
            self._ended = True
            self._output.close()
