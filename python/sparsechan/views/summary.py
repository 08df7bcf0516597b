# SPDX-License-Identifier: GPL-3.0-or-later
"""What the command line says of a whole run."""

import collections
from typing import Optional

import numpy as np

from ..logs.log import Estimate, is_unread_wifi, sender_of
from ..notation import printable
from .axes import with_prefix
from .even_sample import EvenSample
from .paths import dopplers_of

_MOST_SENDERS = 1000  # with a line of their own
_FRAMES_KEPT, _FRAMES_KEPT_OF_SENDER = 10_000, 200  # for the medians


def _nominal_mbps(estimate: Estimate) -> float:
    """Of one stream in a 20 MHz channel, which tells the SNR that the frame needs."""
    if "rate_mbps" not in estimate:
        return 0
    return estimate["rate_mbps"] * 20e6 / estimate["samp_rate"] / estimate.get("n_streams", 1)


class _Medians:
    """Of valid frames."""

    def __init__(self, capacity: int) -> None:
        self._sample: EvenSample[tuple] = EvenSample(capacity)

    def __len__(self) -> int:
        return self._sample.n_added

    def add(self, estimate: Estimate) -> None:
        def figures() -> tuple:
            dopplers = dopplers_of(estimate)
            return (
                estimate["snr_db"],
                estimate["cfo"],
                estimate.get("cfo_hz", 0),
                estimate["delay_spread"] / estimate.get("samp_rate", 1),
                len(estimate["delays"]),
                0 if dopplers is None else np.count_nonzero(dopplers),
            )

        self._sample.offer(figures)

    def text(self, has_rate: bool) -> str:
        snr_db, cfo, cfo_hz, spread, n_paths, n_moving = np.median(self._sample.items, axis=0)
        in_hz = f" ({cfo_hz:+,.0f} Hz)" if has_rate else ""
        spread_text = with_prefix(spread, "s", ".3g") if has_rate else f"{spread:.3g} samples"
        return (
            f"SNR {snr_db:.1f} dB, carrier offset {cfo:+.4f} carriers{in_hz}, "
            f"{n_paths:g} path{'s' * (n_paths != 1).item()}"
            f"{f' ({n_moving:g} moving)' if n_moving else ''}, delay spread {spread_text}"
        )


class Summary:
    def __init__(self) -> None:
        self.statuses: collections.Counter[str] = collections.Counter()
        self._crcs: collections.Counter[Optional[bool]] = collections.Counter()
        self._n_unread = 0
        self._valid = _Medians(_FRAMES_KEPT)
        self._senders: dict[str, _Medians] = {}
        self._unused: collections.Counter[int] = collections.Counter()  # frames, by antenna
        # Until a CRC is right: each valid frame's SNR, and its Mb/s as in a 20 MHz channel.
        self.failed: EvenSample[tuple[float, float]] = EvenSample(_FRAMES_KEPT)

    def add(self, estimates: list[Estimate]) -> None:
        self.statuses.update(each["status"] for each in estimates)
        self._crcs.update(each.get("crc_ok") for each in estimates if not is_unread_wifi(each))
        self._n_unread += sum(map(is_unread_wifi, estimates))
        if self.no_crc_was_right:
            checked = (each for each in estimates if each["valid"] and not is_unread_wifi(each))
            self.failed.extend([(each["snr_db"], _nominal_mbps(each)) for each in checked])
        for estimate in (each for each in estimates if each["valid"]):
            self._valid.add(estimate)
            if estimate.get("n_antennas", 1) > 1:
                self._unused.update(np.flatnonzero(~estimate["antenna_used"]).tolist())
            name = sender_of(estimate)
            if name not in self._senders and len(self._senders) >= _MOST_SENDERS:
                name = ""
            if name not in self._senders:
                self._senders[name] = _Medians(_FRAMES_KEPT_OF_SENDER)
            self._senders[name].add(estimate)

    def text(self, n_samples: int, samp_rate: Optional[float], unlisted: dict[str, int]) -> str:
        n_frames = sum(self.statuses.values())
        text = f"{n_frames:,} frame{'s' * (n_frames != 1)} in {n_samples:,} samples"
        if samp_rate:
            text += f" ({n_samples / samp_rate:.3g} s)"
        if n_frames:
            faults = [f", {n:,} {why}" for why, n in self.statuses.most_common() if why != "ok"]
            text += f": {self.statuses['ok']:,} valid{''.join(faults)}"
        if n_checked := self._crcs[True] + self._crcs[False]:
            text += f"; {self._crcs[True]:,} of {n_checked:,} CRCs right"
        if self._n_unread:
            text += f"; {self._n_unread:,} with no payload read"
        text += "".join(f"; {n:,} more {reason}" for reason, n in unlisted.items())
        if self._valid:
            text += f".\nMedians: {self._valid.text(bool(samp_rate))}"
        if any(self._senders):
            for name, own in sorted(self._senders.items(), key=lambda e: (not e[0], -len(e[1]))):
                count = f"{len(own):,} frame{'s' * (len(own) != 1)}"
                text += f".\n  {printable(name) or 'others'}: {count}, {own.text(bool(samp_rate))}"
        for antenna, n_unused in sorted(self._unused.items()):
            text += (
                f".\nAntenna {antenna} was dead, saturated or not finite, and so left out, "
                f"in {n_unused:,} of the valid frames"
            )
        return text + "."

    @property
    def is_success(self) -> bool:
        """Some frame had a right CRC or, where none was checked, a valid estimate."""
        return bool(self._crcs[True] or (self.statuses["ok"] and not self._crcs[False]))

    @property
    def no_crc_was_right(self) -> bool:
        return bool(self._crcs[False]) and not self._crcs[True]
