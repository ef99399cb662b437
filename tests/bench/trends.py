#!/usr/bin/env python3
"""Measures a project's trends on a large simulated catalogue, grown as in runs.py.

It polls until every run is measured, and then reads the cached metrics. The output is a Markdown
table. The exit status is 1 if a total is wrong, or if copies of one run differ in their outcome.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from runs import REPEATS, get_cpu_ms, measure_route, replicate_run
from support.daemon import Daemon
from support.data_directory import edit_catalogue
from support.samples import simulate_run

TRENDS = "/projects/all/trends"


def create_runs(daemon: Daemon, run_count: int) -> str:
    start_s, start_cpu_ms = time.perf_counter(), get_cpu_ms(daemon)
    while (trend := daemon.get(TRENDS, limit=run_count, budget_ms=10_000))["pending"]:
        pass
    wall_ms, used_ms = (time.perf_counter() - start_s) * 1000, get_cpu_ms(daemon) - start_cpu_ms
    if (outcomes := {row["outcome"] for row in trend["rows"]}) != {"baseline", "unchanged"}:
        sys.exit(f"equal runs have the outcomes {outcomes}")
    return f"| Measuring a run for the first time | {wall_ms / run_count:.1f} | {used_ms / run_count:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000, help="2 to 10,000")
    parser.add_argument("--ranks", type=int, default=8)
    options = parser.parse_args()
    totals = {
        f"{TRENDS}?limit=200": options.runs,
        f"{TRENDS}?limit=200&label.model=m3": sum(number % 7 == 3 for number in range(options.runs)),
        f"{TRENDS}?limit={options.runs}": options.runs,
    }
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data")
        with Daemon(data) as daemon:
            daemon.upload("first", *simulate_run(Path(scratch, "run"), "--ranks 1 --tp 1"))
        replicate_run(data, options.runs, options.ranks)
        edit_catalogue(data, "UPDATE runs SET project = 'all' WHERE name != 'first'")
        edit_catalogue(data, f"UPDATE traces SET world_size = {options.ranks}")
        with Daemon(data) as daemon:
            print("| | Wall, ms | The daemon's CPU, ms |\n|---|---|---|")
            print(create_runs(daemon, options.runs))
            for path, total in totals.items():
                print(measure_route(daemon, path, total, REPEATS))


if __name__ == "__main__":
    main()
