# SPDX-License-Identifier: GPL-3.0-or-later
"""The block that writes estimates to a file."""

import os
from typing import Any, Union

import pmt
from gnuradio import gr

from .logs import NpzLog, log_type
from .output_file import OutputFile
from .sparsechan_python import _pdu_queue


class log_sink(gr.hier_block2):
    """Writes the estimates of port `estimate` to a .csv, .jsonl or .npz file.

    Like a File Sink, it holds the flowgraph up rather than lose anything. An earlier file of the
    same name is replaced only when the flowgraph stops; `append` adds to a .csv or .jsonl file.
    """

    def __init__(self, path: Union[str, os.PathLike], append: bool = False) -> None:
        super().__init__("log_sink", gr.io_signature(0, 0, 0), gr.io_signature(0, 0, 0))
        self._queue = _pdu_queue(capacity=512, lossless=True)
        self._writer = _writer(self._queue, path, append)
        self.message_port_register_hier_in("estimate")
        self.msg_connect(self, "estimate", self._queue, "in")
        self.msg_connect(self._queue, "ready", self._writer, "ready")


class _writer(gr.basic_block):
    """Empties the queue in a thread of the scheduler's, which also tells it when to save."""

    def __init__(self, queue: Any, path: Union[str, os.PathLike], append: bool) -> None:
        make_log = log_type(path)
        if append and make_log is NpzLog:
            raise ValueError("append: an .npz file cannot be added to; use .csv or .jsonl")
        super().__init__("log_sink", in_sig=None, out_sig=None)
        self._queue = queue
        self._output = OutputFile(path, append)
        self._log = make_log(self._output.file)
        self._failed = False
        self.message_port_register_in(pmt.intern("ready"))
        self.set_msg_handler(pmt.intern("ready"), self.on_ready)

    def on_ready(self, message: Any) -> None:
        self._write(save=False)

    def stop(self) -> bool:
        self._write(save=True)
        return True

    def _write(self, save: bool) -> None:
        estimates = [each for each in self._queue.take() if "delays" in each and "gains" in each]
        if self._failed:
            return
        try:
            self._log.write(estimates)
            if save:
                self._log.save()
                self._output.commit()
        except OSError as error:  # a full disk must not stop the receiver
            self._failed = True
            gr.logger("log_sink").error(f"{self._output.path} gets no more estimates: {error}")
