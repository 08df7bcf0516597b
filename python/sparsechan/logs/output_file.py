# SPDX-License-Identifier: GPL-3.0-or-later
"""Writing results without losing earlier ones."""

import os
from pathlib import Path
from typing import Union


class OutputFile:
    """A file that takes the place of an earlier one only at `commit`.

    Until then it lies beside that one as NAME.partial-N.EXT. With no earlier result to protect, it
    is written under its own name at once, so that others can follow it.
    """

    def __init__(self, path: Union[str, os.PathLike], append: bool = False) -> None:
        self.target = self.path = Path(path)
        if append or not self.target.is_file() or self.target.stat().st_size == 0:
            self.file = self.path.open("ab" if append else "wb")
            return
        self.target = self.target.resolve()  # replace the file, not a link to it
        self.target.open("ab").close()  # a write-protected file stays so
        number = 1
        while (partial := self._partial(number)).exists():
            number += 1
        self.path, self.file = partial, partial.open("xb")
        partial.chmod(self.target.stat().st_mode)

    def _partial(self, number: int) -> Path:
        return self.target.with_name(f"{self.target.stem}.partial-{number}{self.target.suffix}")

    def commit(self) -> None:
        """Writing may go on afterwards."""
        self.file.flush()
        if self.path != self.target:
            self.path = self.path.replace(self.target)

    def discard(self) -> None:
        """For a file that holds no result."""
        self.file.close()
        if self.path.is_file() and not self.path.is_symlink():
            self.path.unlink()
