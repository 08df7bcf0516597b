# SPDX-License-Identifier: GPL-3.0-or-later
"""Opens a recording, whichever way it is stored."""

import contextlib
import os
import sys
from pathlib import Path
from typing import IO, Optional, Union

from ..notation import InputError
from . import sigmf
from .datatype import FILE_ENDINGS, Datatype
from .file_meta import is_file_meta, open_file_meta
from .file_names import Named, read_name
from .npy import NpyFile, is_npy
from .recording import Capture, Recording
from .samples import Pipe, RawFile
from .signatures import HEAD_BYTES, refuse_foreign
from .wav import is_sound_file, open_wav

_ASK_FOR_FORMAT = (
    "give --format cf32 (GNU Radio's File Sink), ci16 (UHD), sc16q11 (bladeRF), "
    "ci8 (hackrf_transfer) or cu8 (rtl_sdr)"
)


def open_recording(
    name: Union[str, os.PathLike],
    datatype: Optional[str] = None,
    samp_rate: Optional[float] = None,
) -> Recording:
    """`name` is a path, or - for standard input. The others override what the file says."""
    with contextlib.ExitStack() as opened:
        try:
            if name == "-":
                recording = _open_standard_input(datatype)
            else:
                recording = _open_path(Path(name), datatype, opened)
        except InputError as error:
            raise InputError(f"{'standard input' if name == '-' else name}: {error}") from None
        recording.opened = opened.pop_all()
    recording.samp_rate = samp_rate or recording.samp_rate
    return recording


def _open_standard_input(datatype: Optional[str]) -> Recording:
    if datatype is None:
        raise InputError(f"its sample format is not known: {_ASK_FOR_FORMAT}")
    if sys.stdin is None:
        raise InputError("is closed")
    pipe = Pipe(open(0, "rb", closefd=False), Datatype(datatype))
    return Recording(pipe, files=[Path("/dev/stdin")])


def _open_path(path: Path, datatype: Optional[str], opened: contextlib.ExitStack) -> Recording:
    path = _file_to_open(path)
    if path.suffix.lower() == sigmf.META:
        recording = sigmf.open_pair(path, datatype, opened)
    elif path.name.lower().endswith(sigmf.ARCHIVES):
        recording = sigmf.open_archive(opened.enter_context(path.open("rb")), datatype)
    elif path.suffix.lower() == ".sigmf-collection":
        raise InputError("is a list of recordings: name one of them")
    else:
        named = read_name(path.name)
        file = opened.enter_context(path.open("rb"))
        with_header = _open_with_header(path, file, datatype, opened) if path.is_file() else None
        recording = with_header or _open_raw(path, file, datatype or named.datatype)
        _complete(recording, named)
    recording.files.append(path)
    return recording


def _file_to_open(path: Path) -> Path:
    """Of a recording in two files, the one that leads to the other."""
    base, suffix = path.parent / path.stem, path.suffix.lower()
    if not path.is_file() and not path.is_fifo() and not path.is_char_device():
        endings = (sigmf.META, *sigmf.ARCHIVES)
        named = (sigmf.with_ending(Path(f"{path}".rstrip(".")), end) for end in endings)
        path = next(filter(None, named), path)
    if path.suffix.lower() == sigmf.DATA:
        return sigmf.with_ending(base, sigmf.META) or path
    return base if suffix == ".hdr" and base.is_file() else path


def _open_with_header(
    path: Path, file: IO[bytes], datatype: Optional[str], opened: contextlib.ExitStack
) -> Optional[Recording]:
    """Such a file is known by its contents, whatever its name."""
    head, suffix = file.read(HEAD_BYTES), path.suffix.lower()
    if is_file_meta(head):
        if suffix == ".hdr":
            raise InputError(f"its data file, {path.stem}, is missing")
        return open_file_meta(file, file, datatype)
    if os.path.isfile(detached := Path(f"{path}.hdr")):
        with detached.open("rb") as headers:
            if is_file_meta(headers.read(HEAD_BYTES)):
                recording = open_file_meta(file, headers, datatype)
                recording.files.append(detached)
                return recording
    if not is_sound_file(head) and not is_npy(head):
        refuse_foreign(head)
        if suffix not in (".wav", ".npy"):
            return None
    if datatype is not None:
        raise InputError("a WAV or .npy file states its own sample format: leave --format out")
    if is_npy(head) or (suffix == ".npy" and not is_sound_file(head)):
        return Recording(NpyFile(file))
    return open_wav(file, opened)


def _open_raw(path: Path, file: IO[bytes], datatype: Optional[str]) -> Recording:
    suffix = path.suffix.lower()
    if datatype is None and suffix[1:] not in FILE_ENDINGS:
        is_half = suffix == sigmf.DATA
        cause = f"its {sigmf.META} file is missing" if is_half else "its name does not tell"
        raise InputError(f"the sample format is not known, as {cause}: {_ASK_FOR_FORMAT}")
    kind = Datatype(datatype or suffix[1:])
    if not path.is_file():
        return Recording(Pipe(file, kind))
    return Recording(RawFile(file, kind, path.stat().st_size))


def _complete(recording: Recording, named: Named) -> None:
    """The name tells what the file itself does not."""
    recording.samp_rate = recording.samp_rate or named.samp_rate
    first = recording.captures[0] if recording.captures else Capture(0)
    overflows_auxi = named.frequency and named.frequency >= 2**32
    frequency = named.frequency if overflows_auxi or not first.frequency else first.frequency
    if named.time_is_local and not first.time:
        recording.warnings.append("the time in its name is taken to be of this machine's zone")
    recording.captures[:1] = [Capture(0, first.time or named.time, frequency)]
