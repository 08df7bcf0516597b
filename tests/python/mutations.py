# SPDX-License-Identifier: GPL-3.0-or-later
"""Seeded damage to files, and the cap under which their readers must cope with it."""

import contextlib
import copy
import os
import re
import resource
import signal
from pathlib import Path

import numpy as np
import pytest

# For a longer search: SPARSECHAN_MUTATIONS=20000 ./run test tests/python/test_damaged_files.py
N_MUTATIONS = int(os.environ.get("SPARSECHAN_MUTATIONS", 150))
ABSURD_VALUES = [
    None, True, -1, 0, 0.5, 2**31, 2**63 - 1, 2**64, 10**400, 1e308, 1e-320, float("nan"),
    float("inf"), "", "\0", "9" * 5000, [], [[]], [1, [2]], ["a"], {}, {"a": 1},
]
_ABSURD_WORDS = [b"\0" * 4, b"\xff" * 4, b"\xff\xff\xff\x7f", b"\x7f" + b"\xff" * 7, b"\0" * 8]
_ABSURD_NUMBERS = [b"0", b"-1", b"99999", b"2147483647", b"9" * 18, b"1e38", b"1e999", b"nan"]


@contextlib.contextmanager
def capped(megabytes=400, cpu_seconds=10):
    """More memory raises MemoryError, and more time fails the test."""
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    handler = signal.signal(signal.SIGPROF, lambda *_: pytest.fail("it takes too long"))
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    resource.setrlimit(resource.RLIMIT_AS, (mapped + (megabytes << 20), limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)


def _places(data, rng, count):
    """Most lie near an end, where the headers are."""
    near = rng.integers(min(len(data), 200), size=count)
    choices = [near, near, len(data) - 1 - near, rng.integers(len(data), size=count)]
    return np.choose(rng.integers(len(choices), size=count), choices).tolist()


def cut(data):
    return (data[:size] for size in _places(data, np.random.default_rng(1), N_MUTATIONS // 3))


def overwritten(data):
    """With a flipped bit, an absurd binary size, or an absurd number in place of one in text."""
    rng, numbers = np.random.default_rng(2), list(re.finditer(rb"\d+", data))
    for at in _places(data, rng, N_MUTATIONS):
        kind = rng.integers(3 if numbers else 2)
        if kind == 0:
            start, end, fresh = at, at + 1, bytes([data[at] ^ 1 << rng.integers(8)])
        elif kind == 1:
            fresh = _ABSURD_WORDS[rng.integers(len(_ABSURD_WORDS))]
            start, end = at, at + len(fresh)
        else:
            start, end = numbers[rng.integers(len(numbers))].span()
            fresh = _ABSURD_NUMBERS[rng.integers(len(_ABSURD_NUMBERS))]
        yield data[:start] + fresh + data[end:]


def retyped(document):
    """With each absurd value in each place: that of any key, or of a list's first item."""
    if isinstance(document, (dict, list)):
        for key in document if isinstance(document, dict) else range(len(document))[:1]:
            for value in (*ABSURD_VALUES, *retyped(document[key])):
                changed = copy.copy(document)
                changed[key] = value
                yield changed


def results(read, path, contents):
    """What `read` makes of each of the contents that it does not refuse with a cause."""
    for data in contents:
        Path(path).write_bytes(data)
        try:
            with capped():
                result = read(path)
        except ValueError as error:
            assert type(error).__name__ == "InputError", repr(error)
            assert len(str(error).split()) > 3 and len(str(error)) < 1000, str(error)
        else:
            yield result
