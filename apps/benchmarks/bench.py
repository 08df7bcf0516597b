# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs the benchmarks: each module of this folder that has a main()."""

import argparse
import ast
import importlib
import os
import platform
import sys
from pathlib import Path


def summaries() -> dict[str, str]:
    """Each benchmark's name, and the first line of its docstring."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("*.py")):
        module = ast.parse(path.read_text())
        if path.stem != "bench" and any(getattr(n, "name", "") == "main" for n in module.body):
            found[path.stem] = (ast.get_docstring(module) or "").partition("\n")[0]
    return found


def machine() -> str:
    from gnuradio import gr

    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    cores = len(os.sched_getaffinity(0))
    return f"{models[0] if models else platform.machine()}, {cores} cores, GNU Radio {gr.version()}"


def main() -> None:
    known = summaries()
    parser = argparse.ArgumentParser(
        prog="./run bench",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="\n".join(f"{name:12} {summary}" for name, summary in known.items()),
    )
    parser.add_argument("name", nargs="?", choices=list(known), help="with none, all of them run")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for that benchmark")
    given = parser.parse_args()

    # Before NumPy loads: its idle threads would count as CPU time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The tests' transmitters make the signals.
    sys.path.append(str(Path(__file__).resolve().parents[2] / "tests" / "python"))
    print(machine())
    for name in [given.name] if given.name else known:
        print(f"\n## {name}: {known[name]}\n", flush=True)
        sys.argv = [name, *given.arguments]
        importlib.import_module(name).main()


if __name__ == "__main__":
    main()
