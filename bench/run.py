"""Runs the benchmarks, and fails if one misses its target. docs/performance.md has the method."""

import argparse
import sys
import tempfile
from pathlib import Path

import accuracy
import clients
import comparing
import explaining
import freezing
import harness
import importing
import injecting
import lines
import probes
import python_scopes
import ranks
import recording
import scopes
import serving
import stacks
import timing_jobs
import watching


def main() -> None:
    modules = [recording, clients, probes, scopes, python_scopes, injecting, freezing, timing_jobs,
               explaining, importing, serving, watching, stacks, accuracy, lines, ranks, comparing]
    benchmarks = {benchmark.__name__: benchmark for module in modules for benchmark in module.BENCHMARKS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=benchmarks)
    parser.add_argument("--samples", type=int, default=30, help="seconds for each comparison")
    arguments = parser.parse_args()
    for name in arguments.only or benchmarks:
        with tempfile.TemporaryDirectory() as folder:
            benchmarks[name](Path(folder), arguments.samples)
    sys.exit(f"Missed: {'; '.join(harness.missed)}" if harness.missed else 0)


if __name__ == "__main__":
    main()
