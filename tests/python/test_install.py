# SPDX-License-Identifier: GPL-3.0-or-later
"""What `cmake --install` leaves in a private prefix works there, with no help from the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from gnuradio import sparsechan

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(sparsechan.__file__).parents[3]

pytestmark = pytest.mark.skipif(
    not (BUILD / "cmake_install.cmake").exists(), reason="the module is not from a build tree"
)


def run(*command, **variables):
    hints = ("PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD")
    env = {name: value for name, value in os.environ.items() if name not in hints}
    return subprocess.check_output(command, env=env | variables, cwd="/", text=True, timeout=300)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_python_loads_the_library_beside_it(prefix):
    (package,) = prefix.glob("lib*/python*/*/gnuradio")
    script = "from gnuradio import sparsechan; print(open('/proc/self/maps').read())"
    mapped = run(sys.executable, "-c", script, PYTHONPATH=str(package.parent))
    libraries = re.findall(r"/.*sparsechan.*\.so.*", mapped)
    assert libraries and all(path.startswith(str(prefix)) for path in libraries)


def test_thread_variables_fit_the_room_that_the_loader_keeps():
    """Libraries that are loaded late share about 1,600 bytes: see lib/kernels/pool.h."""
    headers = run("readelf", "--wide", "--segments", BUILD / "lib/libgnuradio-sparsechan.so")
    (size,) = re.findall(r"^ +TLS(?: +\S+){4} +(\S+)", headers, re.MULTILINE)
    assert int(size, 16) <= 192


def test_the_command_finds_its_module(prefix):
    assert "--waveform" in run(prefix / "bin/gr_sparsechan", "--help")


def test_companion_gets_every_block(prefix):
    installed = {path.name for path in (prefix / "share/gnuradio/grc/blocks").iterdir()}
    assert installed == {path.name for path in ROOT.glob("grc/*.yml")}


def test_cmake_names_the_gnu_radio_that_it_needs(tmp_path):
    (package := tmp_path / "usr/lib/cmake/gnuradio").mkdir(parents=True)
    (package / "GnuradioConfig.cmake").touch()
    (package / "GnuradioConfigVersion.cmake").write_text("""
        set(PACKAGE_VERSION 3.10.1.1)
        if(PACKAGE_VERSION VERSION_GREATER_EQUAL PACKAGE_FIND_VERSION)
            set(PACKAGE_VERSION_COMPATIBLE TRUE)
        endif()""")
    only_there = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_PACKAGE=ONLY"]
    command = ["cmake", "-S", ROOT, "-B", tmp_path / "build", "-GNinja", *only_there]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode and '"3.10.2"' in done.stderr and "3.10.1.1" in done.stderr


@pytest.mark.parametrize("manual", ["docs/install.md", "tests/release-0.1.0/programs.md"])
def test_the_manuals_cpp_program_links_and_runs(prefix, tmp_path, manual):
    page = (ROOT / manual).read_text()
    for name, language in (("CMakeLists.txt", "cmake"), ("example.cc", "cpp")):
        (tmp_path / name).write_text(re.search(f"```{language}\n(.*?)```", page, re.S)[1])
    run("cmake", "-S", tmp_path, "-B", tmp_path, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "example") == "ok 2.5\n"
