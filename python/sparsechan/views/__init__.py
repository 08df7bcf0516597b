# SPDX-License-Identifier: GPL-3.0-or-later
"""Estimates for the eye: a table, a picture and a Qt window."""
