# SPDX-License-Identifier: GPL-3.0-or-later
"""Writes logs as the command does."""

import contextlib

from gnuradio.sparsechan.logs.formats import log_maker
from gnuradio.sparsechan.logs.output_file import OutputFile


def logged(path, *batches, append=False):
    make_log = log_maker(path, append)
    with contextlib.closing(OutputFile(path, append)) as output:
        log = make_log(output)
        for batch in batches:
            log.write(batch)
        log.tidy()
        output.commit()
    return path
