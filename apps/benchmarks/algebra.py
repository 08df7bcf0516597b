# SPDX-License-Identifier: GPL-3.0-or-later
"""The two kernels that stand in for Eigen, beside it."""

import subprocess

from workloads import BUILD, print_head, print_row


def main() -> None:
    print("Microseconds. Eigen has the build's instruction set; the kernels choose theirs.\n")
    print_head("job", "size", "kernel", "Eigen", "x Eigen")
    for line in subprocess.check_output(BUILD / "apps" / "algebra_times", text=True).splitlines():
        job, size, ours, theirs = line.split()
        print_row(job, size, 1e6 * float(ours), 1e6 * float(theirs), float(theirs) / float(ours))
