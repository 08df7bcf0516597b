# SPDX-License-Identifier: GPL-3.0-or-later
"""Opens a recording, whichever way it is stored: SigMF, WAV, a raw file or a pipe."""

import bisect
import functools
import os
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Callable, Optional

from ..notation import InputError
from .samples import OTHER_NAMES, Datatype, Pipe, RawFile, Samples, WavFile
from .sigmf import Annotation, Capture, read_metadata

_META, _DATA = ".sigmf-meta", ".sigmf-data"
_ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz")
_RAW_ENDINGS = ("cf32", "cf64", "ci8", "ci16", "ci32", "cu8", "cu16", "cu32", *OTHER_NAMES)
_ASK_FOR_FORMAT = (
    "give --format cf32 (GNU Radio's File Sink), ci16 (UHD, bladeRF), ci8 (hackrf_transfer) "
    "or cu8 (rtl_sdr)"
)


@dataclass
class Recording:
    samples: Samples
    files: list[Path]  # all that it is read from
    samp_rate: Optional[float] = None
    first_index: int = 0  # what the metadata calls the first sample
    captures: list[Capture] = field(default_factory=list)
    annotations: list[Annotation] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @functools.cached_property
    def _capture_starts(self) -> list[int]:
        return [capture.start for capture in self.captures]

    def capture_at(self, sample: int) -> Capture:
        passed = bisect.bisect_right(self._capture_starts, sample)
        return self.captures[passed - 1] if passed else Capture(0)

    def time_at(self, sample: int) -> Optional[tuple[int, float]]:
        """As in an `rx_time` tag: whole seconds since 1970, and the fraction."""
        capture = self.capture_at(sample)
        if capture.time is None or self.samp_rate is None:
            return None
        whole, fraction = divmod(capture.time[1] + (sample - capture.start) / self.samp_rate, 1)
        return capture.time[0] + int(whole), fraction


def open_recording(name: str, datatype: Optional[str] = None) -> Recording:
    """`name` is a path, or - for standard input. `datatype` overrides what the file says."""
    try:
        if name == "-":
            return _open_standard_input(datatype)
        return _open_path(Path(name), datatype)
    except InputError as error:
        raise InputError(f"{'standard input' if name == '-' else name}: {error}") from None


def _open_standard_input(datatype: Optional[str]) -> Recording:
    if datatype is None:
        raise InputError(f"its sample format is not known: {_ASK_FOR_FORMAT}")
    return Recording(Pipe(open(0, "rb", closefd=False), Datatype(datatype)), [Path("/dev/stdin")])


def _open_path(path: Path, datatype: Optional[str]) -> Recording:
    if not path.is_file() and not path.is_fifo() and not path.is_char_device():
        named = (_with_ending(Path(f"{path}".rstrip(".")), end) for end in (_META, *_ARCHIVES))
        path = next(filter(None, named), path)
    suffix = path.suffix.lower()
    if path.name.lower().endswith(_ARCHIVES):
        return _open_archive(path, datatype)
    if suffix == _META:
        return _open_pair(path, datatype)
    if suffix == _DATA and (meta := _with_ending(path.with_suffix(""), _META)):
        return _open_pair(meta, datatype)
    if suffix == ".wav":
        if datatype is not None:
            raise InputError("a WAV file states its own sample format: leave --format out")
        wav = WavFile(path)
        return Recording(wav, [path], wav.samp_rate)

    file = path.open("rb")
    if datatype is None and suffix[1:] not in _RAW_ENDINGS:
        cause = f"its {_META} file is missing" if suffix == _DATA else "its name does not tell"
        raise InputError(f"the sample format is not known, as {cause}: {_ASK_FOR_FORMAT}")
    kind = Datatype(datatype or suffix[1:])
    return Recording(RawFile(file, kind) if path.is_file() else Pipe(file, kind), [path])


def _with_ending(base: Path, ending: str) -> Optional[Path]:
    paths = (Path(f"{base}{ending}"), Path(f"{base}{ending.upper()}"))
    return next((path for path in paths if path.exists()), None)


def _open_pair(meta: Path, datatype: Optional[str]) -> Recording:
    files = [meta]

    def open_data(dataset: Optional[str]) -> IO[bytes]:
        usual = _with_ending(meta.with_suffix(""), _DATA) or meta.with_suffix(_DATA)
        files.append(meta.parent / dataset if dataset else usual)
        if not os.path.isfile(files[-1]):
            raise InputError(f"its data file, {files[-1].name}, is missing")
        return files[-1].open("rb")

    with meta.open("rb") as file:
        return _open_sigmf(file, open_data, files, datatype)


def _open_archive(path: Path, datatype: Optional[str]) -> Recording:
    """Reads the samples where they lie in the archive: nothing is unpacked."""
    import lzma
    import tarfile
    import zlib

    def open_member(name: str) -> IO[bytes]:
        file = archive.extractfile(members[name]) if name in members else None
        if file is None:
            raise InputError(f"the archive lacks {name}")
        return file

    def open_data(dataset: Optional[str]) -> IO[bytes]:
        meta = PurePosixPath(metas[0])
        return open_member(
            str(meta.parent / dataset.lower() if dataset else meta.with_suffix(_DATA))
        )

    file = path.open("rb")
    try:
        archive = tarfile.open(fileobj=file)
        members = {
            str(PurePosixPath(member.name.lower())): member for member in archive if member.isfile()
        }
        # macOS adds a hidden twin of each file.
        metas = [
            name
            for name in members
            if name.endswith(_META) and not PurePosixPath(name).name.startswith(".")
        ]
        if len(metas) != 1:
            raise InputError(
                f"the archive holds {len(metas)} recordings: unpack it with tar and name one"
            )
        return _open_sigmf(open_member(metas[0]), open_data, [path], datatype)
    except (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError):
        raise InputError("is cut short, damaged, or not a SigMF archive (a tar file)") from None


def _open_sigmf(
    meta_file: IO[bytes],
    open_data: Callable[[Optional[str]], IO[bytes]],
    files: list[Path],
    datatype: Optional[str],
) -> Recording:
    meta = read_metadata(meta_file)
    if meta.dataset and not (
        meta.dataset.isprintable() and Path(meta.dataset).name == meta.dataset
    ):
        raise InputError("core:dataset must name a file in the same folder")
    kind = Datatype(datatype or meta.datatype)
    headers = [(each.start, each.header_bytes) for each in meta.captures if each.header_bytes]
    samples = RawFile(open_data(meta.dataset), kind, headers, meta.trailing_bytes)
    return Recording(
        samples,
        files,
        meta.samp_rate,
        meta.first_index,
        meta.captures,
        meta.annotations,
        meta.warnings,
    )
