# SPDX-License-Identifier: GPL-3.0-or-later
"""SigMF recordings: a pair of files, or an archive of them."""

import contextlib
import os
from pathlib import Path, PurePosixPath
from typing import IO, Any, Callable, Iterator, Optional

import numpy as np

from ..notation import InputError
from .datatype import Datatype
from .recording import Recording
from .samples import RawFile
from .sigmf_metadata import Metadata, read_metadata
from .signatures import HEAD_BYTES, refuse_foreign

META, DATA = ".sigmf-meta", ".sigmf-data"
ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")


def with_ending(base: Path, ending: str) -> Optional[Path]:
    paths = (Path(f"{base}{ending}"), Path(f"{base}{ending.upper()}"))
    return next((path for path in paths if os.path.exists(path)), None)


def open_pair(path: Path, datatype: Optional[str], opened: contextlib.ExitStack) -> Recording:
    with path.open("rb") as file:
        meta = _checked(read_metadata(file))
    usual = with_ending(path.with_suffix(""), DATA) or path.with_suffix(DATA)
    data_path = path.parent / meta.dataset if meta.dataset else usual
    if not os.path.isfile(data_path):
        raise _no_data(meta, f"its data file, {data_path.name[:200]}, is missing")
    data = opened.enter_context(data_path.open("rb"))
    recording = _recording(meta, datatype, RawFile, data, data_path.stat().st_size)
    recording.files.append(data_path)
    return recording


def open_archive(file: IO[bytes], datatype: Optional[str]) -> Recording:
    """Reads the samples where they lie in the archive: nothing is unpacked."""
    with _naming_damage():
        listed, open_member = _list_archive(file)
        members = {PurePosixPath(name.lower()): member for name, member in listed.items()}
        # macOS adds a hidden twin of each file.
        metas = [name for name in members if name.suffix == META and not name.name.startswith(".")]
        if len(metas) != 1:
            raise InputError(
                f"the archive holds {len(metas)} recordings: unpack it and name one"
                if metas
                else f"the archive holds no {META} file"
            )
        meta = _checked(read_metadata(open_member(members[metas[0]][0])))
        name = metas[0].parent / (meta.dataset or metas[0].stem + DATA).lower()
        if name not in members:
            raise _no_data(meta, f"the archive lacks {str(name)[:200]}")
        member, size = members[name]
        return _recording(meta, datatype, _ArchivedFile, open_member(member), size)


def _list_archive(file: IO[bytes]) -> tuple[dict[str, tuple[Any, int]], Callable[[Any], Any]]:
    """Each file's entry and size, by name, and the function that opens an entry."""
    import tarfile
    import zipfile

    is_zip = file.read(2) == b"PK"
    file.seek(0)
    if is_zip:
        zipped = zipfile.ZipFile(file)
        return {each.filename: (each, each.file_size) for each in zipped.infolist()}, zipped.open
    tar = tarfile.open(fileobj=file)
    listed = {each.name: (each, each.size) for each in tar if each.isfile()}
    while tar.fileobj and tar.fileobj.read(tarfile.RECORDSIZE):  # gzip's checksum is at the end
        pass
    return listed, tar.extractfile


@contextlib.contextmanager
def _naming_damage() -> Iterator[None]:
    import lzma
    import tarfile
    import zipfile
    import zlib

    try:
        yield
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, OSError, zlib.error, lzma.LZMAError):
        raise InputError(
            "the file is cut short, damaged, or not a SigMF archive (a tar or zip file)"
        ) from None
    except RuntimeError as error:  # a password, or a compression that Python lacks
        raise InputError(f"the archive cannot be unpacked: {error}") from None


class _ArchivedFile(RawFile):
    def read(self, start: int, count: int) -> np.ndarray:
        with _naming_damage():
            return super().read(start, count)


def _checked(meta: Metadata) -> Metadata:
    name = meta.dataset
    if name and not (name.isprintable() and Path(name).name == name):
        raise InputError("core:dataset must name a file in the same folder")
    return meta


def _no_data(meta: Metadata, reason: str) -> InputError:
    on_purpose = "core:metadata_only says that it comes without samples"
    return InputError(on_purpose if meta.has_no_data else reason)


def _recording(
    meta: Metadata, datatype: Optional[str], reader: type[RawFile], data: IO[bytes], size: int
) -> Recording:
    if not meta.headers:
        refuse_foreign(data.read(HEAD_BYTES), "its data file")
    kind, end = Datatype(datatype or meta.datatype), size - meta.trailing_bytes
    return Recording(
        reader(data, kind, end, meta.headers, meta.n_channels),
        meta.samp_rate,
        meta.captures,
        meta.annotations,
        meta.first_index,
        meta.warnings,
    )
