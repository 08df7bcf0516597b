# SPDX-License-Identifier: GPL-3.0-or-later
"""--sender: the frames of one sender alone."""

import collections
from typing import Optional

from ..logs.log import Estimate, is_from, sender_of
from ..notation import printable
from .replay import Batch

_SENDERS_NAMED, _SENDERS_COUNTED = 8, 1000


class SenderFilter:
    """With no sender, it keeps all."""

    def __init__(self, sender: Optional[str]) -> None:
        self._sender = sender
        self._others: collections.Counter[str] = collections.Counter()
        self._n_others = self._n_kept = 0

    def __call__(self, batch: Batch) -> Batch:
        if self._sender is None:
            return batch

        def wanted(frames: list[Estimate]) -> list[Estimate]:
            return [each for each in frames if is_from(each, str(self._sender))]

        kept = wanted(batch.estimates)
        self._n_kept += len(kept)
        self._n_others += len(batch.estimates) - len(kept)
        if not self._n_kept and len(self._others) < _SENDERS_COUNTED:
            self._others.update(map(sender_of, batch.estimates))
        return Batch(kept, wanted(batch.packets), wanted(batch.cells), batch.position)

    def unlisted(self) -> dict[str, int]:
        return {"from other senders": self._n_others} if self._n_others else {}

    def advice(self) -> Optional[str]:
        """For when nothing was kept."""
        if self._n_kept or not self._n_others:
            return None
        names = [printable(name) for name, _ in self._others.most_common(_SENDERS_NAMED) if name]
        heard = f"these were heard: {', '.join(names)}" if names else "no frame names its sender"
        return f"No frame is from {printable(str(self._sender))}; {heard}."
