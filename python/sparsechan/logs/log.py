# SPDX-License-Identifier: GPL-3.0-or-later
"""What every log of estimates does."""

from abc import ABC, abstractmethod
from typing import Any

Estimate = dict[str, Any]  # as `to_dict` gives it


class Log(ABC):
    @abstractmethod
    def write(self, estimates: list[Estimate]) -> None:
        """Adds a batch, which may be empty. It can then be read, however the program ends."""

    def tidy(self) -> None:
        """For when no more is expected. More may come all the same."""
