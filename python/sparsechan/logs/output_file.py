# SPDX-License-Identifier: GPL-3.0-or-later
"""Writing results without losing earlier ones."""

import bisect
import contextlib
import itertools
import os
from pathlib import Path
from typing import IO, Iterator, Optional, Protocol, Sequence, Union


class Output(Protocol):
    def write(self, records: Sequence[bytes]) -> None:
        """When it returns, the records are with the operating system, and outlast a kill."""


def write_all(file: IO[bytes], data: bytes) -> None:
    """Past Python's buffer, which would try a failed write again when it is closed."""
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(file.fileno(), rest):]


class OutputFile:
    """A file that takes the place of an earlier one only at `commit`.

    Until then it lies beside that one as NAME.partial-N.EXT. With no earlier result to protect, it
    is written under its own name at once, so that others can follow it.
    """

    def __init__(self, path: Union[str, os.PathLike], append: bool = False) -> None:
        self.target = self.path = Path(path).absolute()  # the program may change its folder
        self._file: Optional[IO[bytes]]
        if append or not self.target.is_file() or self.target.stat().st_size == 0:
            self._file = open(path, "ab" if append else "wb", buffering=0)
            return
        self.target = self.target.resolve()  # replace the file, not a link to it
        open(path, "ab").close()  # a write-protected file stays so
        names = (f"{self.target.stem}.partial-{n}{self.target.suffix}" for n in itertools.count(1))
        self.path = next(free for free in map(self.target.with_name, names) if not free.exists())
        self._file = self.path.open("xb", buffering=0)
        self.path.chmod(self.target.stat().st_mode)

    @contextlib.contextmanager
    def naming_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            error.filename = str(self.path)
            raise

    def write(self, records: Sequence[bytes]) -> None:
        """A full disk leaves whole records only. After `close`, each call opens the file anew."""
        with self.naming_errors(), contextlib.ExitStack() as opened:
            file = self._file or opened.enter_context(self.path.open("ab", buffering=0))
            start = file.seek(0, os.SEEK_END) if file.seekable() else None
            try:
                write_all(file, b"".join(records))
            except OSError:
                if start is not None and self.path.is_file():
                    ends = list(itertools.accumulate(map(len, records), initial=start))
                    file.truncate(ends[bisect.bisect_right(ends, max(file.tell(), start)) - 1])
                raise

    def commit(self) -> None:
        """Writing may go on afterwards."""
        if self.path != self.target:
            self.path = self.path.replace(self.target)

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def discard(self) -> None:
        """For a file that holds no result."""
        self.close()
        if self.path.is_file() and not self.path.is_symlink():
            self.path.unlink()
