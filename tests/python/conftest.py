# SPDX-License-Identifier: GPL-3.0-or-later
import os

# Before NumPy loads: its idle threads would compete with the flowgraphs'.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
