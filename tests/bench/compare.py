#!/usr/bin/env python3
"""Measures the daemon's processor time for each route of the Compare view.

The files or directories are uploaded to a fresh daemon ($TRACEDECK, or else build/tracedeck) as one run,
which is compared with itself: both inputs are still read in full. The output is a Markdown table.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.daemon import Daemon
from support.usage import get_cpu_time_s

REPEATS = 10
DIMENSIONS = ("module_class", "module", "category", "operator", "shape", "kernel", "collective", "idle_cause")
ROUTES = [
    "headline",
    "compare",
    *(f"compare/changes?by={dimension}&limit=2000" for dimension in DIMENSIONS),
    "compare/changes?by=module&measure=host&limit=2000",
    "compare/tree?limit=2000",
    "compare/tree?instances=1&limit=2000",
    "compare/tree?measure=host&limit=2000",
    "compare/divergences",
    "compare.json",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+", metavar="PATH")
    paths = parser.parse_args().paths
    files = [file for path in paths for file in (sorted(path.glob("*.gz")) if path.is_dir() else [path])]
    with tempfile.TemporaryDirectory() as scratch, Daemon(Path(scratch) / "data") as daemon:
        daemon.timeout_s = None
        daemon.upload("run", *files)
        daemon.get("/runs/run/capture")
        print("| Route | Processor time |\n|---|--:|")
        for route in ROUTES:
            before_s = get_cpu_time_s(daemon)
            for _ in range(REPEATS):
                daemon.download(f"/runs/run/{route}")
            print(
                f"| `{route}` | {1000 * (get_cpu_time_s(daemon) - before_s) / REPEATS:.0f} ms |", flush=True
            )


if __name__ == "__main__":
    main()
