# SPDX-License-Identifier: GPL-3.0-or-later
"""What every log of estimates does."""

from abc import ABC, abstractmethod
from typing import Any

Estimate = dict[str, Any]  # as `to_dict` gives it

JSON_ENDINGS = (".jsonl", ".ndjson", ".json")

# They serve the tracker, and would make a log two or three times as large.
_UNLOGGED = ("measured", "measured_precision")


def logged_fields(estimate: Estimate) -> Estimate:
    fields = estimate.copy()
    for key in _UNLOGGED:
        fields.pop(key, None)
    return fields


def sender_of(estimate: Estimate) -> str:
    """Empty when the frame does not say."""
    name = estimate.get("sender", estimate.get("cell_id", ""))
    return f"cell {name}" if "cell_id" in estimate else str(name)


def is_from(estimate: Estimate, sender: str) -> bool:
    """An address may be in either case and with hyphens, and a cell may be just its number."""

    def spelling(name: str) -> str:
        return name.strip().lower().replace("-", ":").removeprefix("cell ")

    return spelling(sender) in (spelling(sender_of(estimate)), str(estimate.get("cell_id")))


def is_unread_wifi(estimate: Estimate) -> bool:
    """Only its preamble was received, so its `crc_ok` says nothing."""
    return estimate.get("standard", "legacy") != "legacy" and "n_mpdus" not in estimate


class Log(ABC):
    @abstractmethod
    def write(self, estimates: list[Estimate]) -> None:
        """Adds a batch, which may be empty. It can then be read, however the program ends."""

    def tidy(self) -> None:
        """For when no more is expected. More may come all the same."""
