# SPDX-License-Identifier: GPL-3.0-or-later
"""The block that plays a recording."""

import contextlib
import os
from typing import Iterator, Optional, Sequence, Union

from gnuradio import gr

from ..notation import InputError, to_samp_rate
from .pieces import Piece, Player, all_samples, play
from .side_by_side import open_side_by_side
from .signal import Channels, Signal

_Name = Union[str, os.PathLike]


class recording_source(gr.hier_block2):
    """Plays any recording that gr_sparsechan reads, as complex samples, as fast as they are taken.

    The first sample, and the first after each gap or retune, has those of the tags `rx_time`,
    `rx_rate` and `rx_freq` that the recording states. `format` and `samp_rate` override the file.

    There is an output for each channel, or for those that `channel` chooses; without it, two real
    channels are I and Q. `path` may be a list of files that were recorded side by side. With
    `antennas`, any other number of outputs is refused.
    """

    def __init__(
        self,
        path: Union[_Name, Sequence[_Name]],
        format: Optional[str] = None,
        samp_rate: Optional[float] = None,
        repeat: bool = False,
        channel: Channels = None,
        swap_iq: bool = False,
        antennas: Optional[int] = None,
    ) -> None:
        names = [path] if isinstance(path, (str, os.PathLike)) else list(path)
        if not names:
            raise InputError("path: the list of files is empty")
        name = ", ".join(map(str, names))
        rate = None if samp_rate is None else to_samp_rate(samp_rate, "samp_rate")
        recording = open_side_by_side(names, format or None, rate)
        signal = Signal(recording, channel, swap_iq)
        count = signal.n_antennas
        if antennas not in (None, count):
            raise InputError(f"antennas: {name} gives {count}, not {antennas}; see `channel`")
        outputs = gr.io_signature(count, count, gr.sizeof_gr_complex)
        super().__init__("recording_source", gr.io_signature(0, 0, 0), outputs)
        for warning in recording.warnings:
            gr.logger("recording_source").warn(f"{name}: {warning}")
        self._samp_rate = recording.samp_rate
        play(self, Player(_played(signal, repeat, name)), self, count)

    def samp_rate(self) -> Optional[float]:
        """In Hz, or None if neither the recording nor the caller stated it."""
        return self._samp_rate


def _played(signal: Signal, repeat: bool, name: str) -> Iterator[Piece]:
    with contextlib.closing(signal.recording) as recording:
        try:
            yield from all_samples(signal)
            while repeat and recording.samples.length:
                yield from all_samples(signal)
        except (OSError, ValueError) as error:
            gr.logger("recording_source").error(f"{name} ends early: {error}")
