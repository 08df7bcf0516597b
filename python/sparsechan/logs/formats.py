# SPDX-License-Identifier: GPL-3.0-or-later
"""The kind of log that a file's name asks for."""

import os
from pathlib import Path
from typing import Callable, Union

from ..notation import InputError
from .log import JSON_ENDINGS, Log
from .npz import NpzLog
from .output_file import OutputFile
from .text import CsvLog, JsonLog


def log_maker(path: Union[str, os.PathLike], append: bool = False) -> Callable[[OutputFile], Log]:
    """Refuses a name, or a file to append to, before anything is written."""
    suffix = Path(path).suffix.lower()
    if suffix == ".npz":
        if append:
            raise InputError("append: an .npz file cannot be added to; use .csv or .jsonl")
        return NpzLog
    if suffix not in (".csv", *JSON_ENDINGS):
        raise InputError(f"{os.fspath(path)!r}: the name of a log ends in .csv, .jsonl or .npz")
    kind: Union[type[CsvLog], type[JsonLog]] = CsvLog if suffix == ".csv" else JsonLog
    if not append or not os.path.isfile(path) or not os.path.getsize(path):
        return kind
    with open(path, "rb") as earlier:
        try:
            return kind.following(earlier)
        except InputError as error:
            raise InputError(f"append: {os.fspath(path)} {error}; choose a new file") from None
