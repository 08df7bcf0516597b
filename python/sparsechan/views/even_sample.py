# SPDX-License-Identifier: GPL-3.0-or-later
"""A sample of a stream of any length, in bounded memory."""

from typing import Callable, Generic, TypeVar

T = TypeVar("T")


class EvenSample(Generic[T]):
    """Every n-th of all that was added, with n as small as `capacity` allows."""

    def __init__(self, capacity: int) -> None:
        self.items: list[T] = []
        self.n_added = 0
        self._capacity, self._step = capacity, 1

    def offer(self, make: Callable[[], T]) -> None:
        """Adds one item, which is made only if it is kept."""
        if self.n_added % self._step:
            self.n_added += 1
        else:
            self.extend([make()])

    def extend(self, items: list[T]) -> None:
        self.items += items[-self.n_added % self._step:: self._step]
        self.n_added += len(items)
        while len(self.items) > self._capacity:
            self.items, self._step = self.items[::2], 2 * self._step
