# SPDX-License-Identifier: GPL-3.0-or-later
"""Sparse multipath channel and carrier offset estimation for OFDM."""

import importlib
from typing import Any

from .sparsechan_python import *  # noqa: F401,F403
from .sparsechan_python import __version__  # noqa: F401

# Loaded at first use, so that the import stays quick.
_MODULE_OF = {
    "log_sink": "logs.sink",
    "qt_sink": "views.qt_sink",
    "read_calibration": "logs.calibration",
    "read_layout": "layout",
    "read_log": "logs.reading",
    "recording_source": "recordings.source",
    "track": "tracking",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULE_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *_MODULE_OF]
