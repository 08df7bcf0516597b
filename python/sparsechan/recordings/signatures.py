# SPDX-License-Identifier: GPL-3.0-or-later
"""Files that are given as samples by mistake, known by their first bytes."""

import re

from ..notation import InputError

HEAD_BYTES = 512

_UNPACK = "unpack it first"
_SAVE = "save the samples as .npy or as raw cf32"
_FOREIGN = {
    rb"version https://git-lfs": "a Git LFS pointer: fetch the file with git lfs pull",
    rb"(?i)\s*<(!doctype html|html)": "a web page: its download went wrong",
    rb"\x1f\x8b\x08[\x00-\x1f].{4}[\x00\x02\x04]": f"compressed with gzip: {_UNPACK}",
    rb"\xfd7zXZ\0": f"compressed with xz: {_UNPACK}",
    rb"\x28\xb5\x2f\xfd": f"compressed with zstd: {_UNPACK}",
    rb"BZh\d1AY&SY": f"compressed with bzip2: {_UNPACK}",
    rb"PK\x03\x04": f"a zip archive or an .npz file: {_UNPACK}",
    rb"7z\xbc\xaf\x27\x1c": f"a 7-Zip archive: {_UNPACK}",
    rb".{257}ustar": f"a tar archive: {_UNPACK}",
    rb"MATLAB \d\.\d MAT-file": f"a MATLAB file: {_SAVE}",
    rb"\x89HDF\r\n": f"an HDF5 file: {_SAVE}",
    rb"(\xd4\xc3|\x4d\x3c)\xb2\xa1\x02\x00|\n\r\r\n.{4}M<\+": "a capture of packets, not samples",
    rb"(?=.*\n)(\xef\xbb\xbf)?[\t\n\r -~]{16,}\Z": "text, not binary samples",
}


def refuse_foreign(head: bytes, subject: str = "") -> None:
    for signature, what in _FOREIGN.items():
        if re.match(signature, head, re.DOTALL):
            raise InputError(f"{subject} is {what}".lstrip())
