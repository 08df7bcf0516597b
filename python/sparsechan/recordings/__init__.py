# SPDX-License-Identifier: GPL-3.0-or-later
"""Recordings: their files, their clocks, and the block that plays them."""
