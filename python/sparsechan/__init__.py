# SPDX-License-Identifier: GPL-3.0-or-later
"""Sparse multipath channel and carrier offset estimation for OFDM."""

from .sparsechan_python import *  # noqa: F401,F403
