# SPDX-License-Identifier: GPL-3.0-or-later
"""The block that plays a recording."""

import contextlib
import os
from typing import Iterator, Optional, Union

from gnuradio import gr

from ..notation import to_samp_rate
from ..sparsechan_python import _python_source
from .opening import open_recording
from .pieces import Piece, Player, all_samples
from .signal import Signal


class recording_source(gr.hier_block2):
    """Plays any recording that gr_sparsechan reads, as complex samples, as fast as they are taken.

    The first sample, and the first after each gap or retune, has those of the tags `rx_time`,
    `rx_rate` and `rx_freq` that the recording states. `format` and `samp_rate` override the file.
    `channel` chooses one of several; without it, two real channels are I and Q.
    """

    def __init__(
        self,
        path: Union[str, os.PathLike],
        format: Optional[str] = None,
        samp_rate: Optional[float] = None,
        repeat: bool = False,
        channel: Optional[int] = None,
        swap_iq: bool = False,
    ) -> None:
        output = gr.io_signature(1, 1, gr.sizeof_gr_complex)
        super().__init__("recording_source", gr.io_signature(0, 0, 0), output)
        rate = None if samp_rate is None else to_samp_rate(samp_rate, "samp_rate")
        recording = open_recording(path, format or None, rate)
        for warning in recording.warnings:
            gr.logger("recording_source").warn(f"{path}: {warning}")
        self._samp_rate = recording.samp_rate
        pieces = _played(Signal(recording, channel, swap_iq), repeat, path)
        self.connect(_python_source(1, Player(pieces)), self)

    def samp_rate(self) -> Optional[float]:
        """In Hz, or None if neither the recording nor the caller stated it."""
        return self._samp_rate


def _played(signal: Signal, repeat: bool, path: Union[str, os.PathLike]) -> Iterator[Piece]:
    with contextlib.closing(signal.recording) as recording:
        try:
            yield from all_samples(signal)
            while repeat and recording.samples.length:
                yield from all_samples(signal)
        except (OSError, ValueError) as error:
            gr.logger("recording_source").error(f"{path} ends early: {error}")
