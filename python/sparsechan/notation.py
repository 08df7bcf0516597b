# SPDX-License-Identifier: GPL-3.0-or-later
"""Numbers and names as people type them into files and options."""

import cmath
import re
import reprlib
import unicodedata
from decimal import Decimal
from typing import Any, Iterable

_MOST_HERTZ = 1e15


class InputError(ValueError):
    """A file or an option cannot be used. The message names the cause."""


def _plain(value: Any) -> str:
    """Without the minus signs and spaces that come with text pasted from a document."""
    return unicodedata.normalize("NFKC", str(value)).replace("\N{MINUS SIGN}", "-").strip().lower()


def _refusal(name: str, value: Any, wanted: str) -> InputError:
    return InputError(f"{name}: {reprlib.repr(value)} is not {wanted}")


def to_name(value: Any) -> str:
    """A key or a choice, whatever its case and separators."""
    return _plain(value).replace("-", "_").replace(" ", "_")


def to_integer(value: Any, name: str) -> int:
    """Reads 64, 64.0 and 6.4e1 alike, and exactly."""
    try:
        number = Decimal(_plain(value))
        if number.adjusted() < 19 and number == int(number):
            return int(number)
    except (ArithmeticError, ValueError):
        pass
    raise _refusal(name, value, "a whole number of up to 19 digits")


def to_complex(value: Any, name: str) -> complex:
    """Reads 1-2j, 1 - 2i and (1-2J) alike."""
    terms = re.split("([+-])", _plain(value).replace("i", "j"))
    try:
        number = complex("".join(term.strip() for term in terms))
        if cmath.isfinite(number):
            return number
    except ValueError:
        pass
    raise _refusal(name, value, "a finite number, such as 0.5 or 1-1j")


def to_real(value: Any, name: str) -> float:
    try:
        number = float(_plain(value))
        if cmath.isfinite(number):
            return number
    except ValueError:
        pass
    raise _refusal(name, value, "a finite number, such as 2.4e6")


def _hertz(value: Any) -> float:
    """NaN if it is no number."""
    number, prefix = re.split(r"\s?([kmg]?)(?:hz|sps|s/s)?$", _plain(value), maxsplit=1)[:2]
    try:
        return float(number + {"": "", "k": "e3", "m": "e6", "g": "e9"}[prefix])
    except ValueError:
        return cmath.nan


def to_hertz(value: Any, name: str) -> float:
    """Reads -2e6, -2M and -2 MHz alike."""
    if abs(hertz := _hertz(value)) <= _MOST_HERTZ:
        return hertz
    raise _refusal(name, value, "a frequency in Hz, such as 2.5e6")


def to_samp_rate(value: Any, name: str) -> float:
    """Reads 20e6, 20M, 20 MHz and 20 MS/s alike."""
    if 1e-3 <= (rate := _hertz(value)) <= _MOST_HERTZ:
        return rate
    raise _refusal(name, value, "a sample rate in Hz, such as 20e6")


def unknown_key(key: str, known: Iterable[str]) -> str:
    """Names the key, and the one that was probably meant."""
    from difflib import get_close_matches

    meant = get_close_matches(key[:100], list(known), n=1)
    return f"unknown key {key[:100]!r}" + (f" (is it {meant[0]}?)" if meant else "")


def printable(text: str) -> str:
    """Text from a file, with nothing in it that a terminal would obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)
