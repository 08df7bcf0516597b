# SPDX-License-Identifier: GPL-3.0-or-later
"""From the options to the flowgraph that looks for frames in a recording."""

import argparse
import dataclasses
import re
from typing import Any, Optional

from .. import sparsechan_python as native
from ..layout import Layout
from ..notation import InputError, to_hertz, to_real, to_samp_rate
from ..recordings.recording import Recording
from ..recordings.signal import Signal
from .antennas import to_antennas, to_channels
from .calibration import CalibrationOption
from .packets import Settings, candidates, find_settings
from .replay import Batch, Replay
from .senders import SenderFilter
from .sound import is_stretched
from .standards import STANDARDS
from .tracking import Tracking
from .tuning import Tuning

_WIFI_RATE = 20e6


class Search:
    """It settles the recording's sample rate. `notes` tell what it has taken for granted."""

    def __init__(self, args: argparse.Namespace, recording: Recording, layout: Layout) -> None:
        self.args, self.layout = args, layout
        self.standard = STANDARDS.get(args.waveform)
        self.notes: list[str] = []
        self.settings: Optional[Settings] = None  # of packets
        self.follows_pilots = False  # a layout's frames are found by layout_rx
        channels = to_channels(args.channel)
        self.signal = Signal(recording, channels, args.swap_iq, layout.center_freq is not None)
        self.tuning = self._tuning()
        self.senders, self._calibration = SenderFilter(args.sender), CalibrationOption(args)
        opt = native.options(
            max_cfo=args.max_cfo,
            delay_range=_to_range(args.delay_range),
            threads=args.threads,
            calibration=self._calibration.response,
        )
        of_wifi = self._calibration.response if args.waveform == "wifi" else None
        self._tracking = args.track and Tracking(recording, opt, self.tuning.antennas, of_wifi)
        self.replay = self._receiver_replay(opt) if args.waveform else self._layout_replay(opt)

    def refined(self, batch: Batch) -> Batch:
        """What the options across frames make of a batch of `replay`."""
        batch = self.senders(batch)
        self._calibration.check(batch.estimates)
        return self._tracking(batch) if self._tracking else batch

    @property
    def is_sound(self) -> bool:
        rate = self.tuning.own_rate
        return rate <= native.layout_rx.most_sound_rate if rate else self.layout.zero_padded

    def _tuning(self) -> Tuning:
        args, recording, is_real = self.args, self.signal.recording, self.signal.is_real
        bandwidth, freq_offset = self.layout.samp_rate, self.layout.center_freq if is_real else None
        if args.bandwidth is not None:
            bandwidth = to_samp_rate(args.bandwidth, "--bandwidth")
        if args.freq_offset is not None:
            freq_offset = to_hertz(args.freq_offset, "--freq-offset")
        knows_its_rate = args.waveform == "wifi" or self.standard
        if is_real and not (freq_offset and (bandwidth or knows_its_rate)):
            raise InputError(
                f"{args.recording}: its samples are real, not I and Q, so the signal's carrier and "
                "its own sample rate are needed: give center_freq and samp_rate in a layout, or "
                "--freq-offset and --bandwidth"
            )
        if recording.samp_rate is None and self.standard:
            if freq_offset or bandwidth or not self.standard.default_rate:
                raise InputError(f"{args.recording} states no sample rate: give --samp-rate")
            rate = recording.samp_rate = self.standard.default_rate
            self.notes.append(f"no --samp-rate was given: taking {rate / 1e6:.9g}e6")
        if recording.samp_rate is None:
            if freq_offset or (args.bandwidth is not None and args.waveform != "wifi"):
                raise InputError(
                    f"{args.recording} does not state its sample rate, which is needed to shift "
                    "or resample it: give --samp-rate"
                )
            recording.samp_rate = bandwidth
            if args.waveform == "wifi":
                rate = recording.samp_rate = bandwidth or _WIFI_RATE
                self.notes.append(f"no --samp-rate was given: taking {rate / 1e6:g}e6")
        antennas = to_antennas(args, self.signal.n_antennas)
        return Tuning(recording.samp_rate, freq_offset or 0, bandwidth, is_real, antennas)

    def _continuous(self, receiver: Any) -> Replay:
        return Replay.of_receiver(self.signal, receiver, bool(self.args.plot), is_continuous=True)

    def _receiver_replay(self, opt: Any) -> Replay:
        args = self.args
        if self.standard:
            return self._continuous(self.standard.receiver(opt, self.tuning))
        if args.waveform == "wifi":
            receiver = native.wifi_rx(opt=opt, **self.tuning._asdict())
        else:
            choices = candidates(args.header, args.payload, args.scrambled)
            self.settings = find_settings(self.signal, choices, opt, self.tuning)
            if self.settings != choices[0] and not args.quiet:
                self.notes.append(f"the CRCs are right with {self.settings}")
            receiver = self.settings.receiver(opt, self.tuning)
        packet_port = args.pcap and ("bytes" if args.keep_bad else "frames")
        return Replay.of_receiver(self.signal, receiver, bool(args.plot), packet_port, args.bytes)

    def _layout_receiver(self, layout: Layout, opt: Any) -> Any:
        """None where frame_sync serves: it finds bursts by their sync words in more noise."""

        def make() -> Any:
            frames = layout.format, layout.frame_len, layout.zero_padded
            return native.layout_rx(*frames, opt=opt, **self.tuning._asdict())

        if layout.zero_padded or not layout.format.sync_words:
            return make()
        may_stretch = self.is_sound and self.signal.is_real and min(layout.format.cp_len) > 0
        return make() if may_stretch and is_stretched(self.signal, make()) else None

    def _layout_replay(self, opt: Any) -> Replay:
        args, recording, layout = self.args, self.signal.recording, self.layout
        if args.frame_len is not None:
            layout = dataclasses.replace(layout, frame_len=args.frame_len)
        most = layout.format.max_symbols
        if layout.frame_len is not None and not 1 <= layout.frame_len <= most:
            raise InputError(f"frame_len: must be from 1 to {most} symbols, not {layout.frame_len}")
        if layout.zero_padded and recording.annotations and not args.search:
            self.notes.append("zero-padded frames are searched for, and annotations passed over")
        if args.search or layout.zero_padded:
            recording.annotations = []
        if not recording.annotations:
            if not (layout.format.sync_words or any(layout.format.pilot_carriers)):
                raise InputError(
                    f"{args.layout} has no sync_words or pilots to search for, so SigMF "
                    "annotations must say where the frames are"
                )
            if layout.frame_len is None:
                raise InputError(
                    "with no annotations to follow, a frame's length in symbols is needed: give "
                    f"--frame-len, or frame_len in {args.layout}"
                )
            if receiver := self._layout_receiver(layout, opt):
                self.follows_pilots = True
                return self._continuous(receiver)
        return Replay.of_layout(self.signal, layout, opt, self.tuning, bool(args.plot))


def _to_range(text: Optional[str]) -> Optional[tuple[float, ...]]:
    if text is None:
        return None
    ends = re.split(r"\s*[,:\s]\s*", text.strip())
    if len(ends) != 2:
        raise InputError(f"--delay-range: {text!r} is not two delays in samples, such as -4,20")
    return tuple(to_real(end, "--delay-range") for end in ends)
