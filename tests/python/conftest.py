# SPDX-License-Identifier: GPL-3.0-or-later
import os
from pathlib import Path

import pytest

# Before NumPy loads: its idle threads would compete with the flowgraphs'.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture
def n_noise_frames():
    """The plain build shows the rate of false alarms. A sanitizer needs only to see their code."""
    return 3_000 if "SPARSECHAN_SANITIZED" in os.environ else 30_000


@pytest.fixture(scope="session")
def platform():
    """Companion, with the blocks of this tree."""
    from companion_graphs import make_platform

    return make_platform(Path(__file__).parents[2] / "grc")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
