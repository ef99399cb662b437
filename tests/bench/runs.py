#!/usr/bin/env python3
"""Measures start-up and the list of runs with a large simulated catalogue.

One run is uploaded to a fresh daemon ($TRACEDECK, or else build/tracedeck). Its rows are then
copied, with other names, projects, labels and hashes, and its files are linked under the new names.
The output is a Markdown table of medians. The exit status is 1 if a total is wrong.
"""

import argparse
import hashlib
import os
import shutil
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.daemon import Daemon, Json
from support.samples import make_small_trace

PROJECTS = 20
REPEATS = 5
LINKS_TO_ONE_FILE = 50_000  # ext4 allows 65,000


def insert_row(catalogue: sqlite3.Connection, table: str, row: Json) -> int | None:
    placeholders = ", ".join("?" * len(row))
    sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({placeholders})"
    return catalogue.execute(sql, list(row.values())).lastrowid


def replicate_run(data: Path, run_count: int, rank_count: int) -> None:
    """Replicates the directory's single-trace run `run_count` times."""
    (original,), (derived,) = data.glob("originals/*"), data.glob("traces/*")
    with closing(sqlite3.connect(data / "catalogue.sqlite")) as catalogue, catalogue:
        catalogue.row_factory = sqlite3.Row
        run, file, trace, summary = (
            dict(catalogue.execute(f"SELECT * FROM {table}").fetchone())
            for table in ("runs", "files", "traces", "summaries")
        )
        for number in range(run_count):
            details = {"name": f"train-{number}", "project": f"project-{number % PROJECTS}", "uploader": "ci"}
            run_id = insert_row(catalogue, "runs", run | details | {"id": None})
            commit = hashlib.sha256(str(number).encode()).hexdigest()[:8]
            for key, value in {"commit": commit, "model": f"m{number % 7}", "tp": "8"}.items():
                insert_row(catalogue, "run_labels", {"run": run_id, "key": key, "value": value})
            for rank in range(rank_count):
                sha256 = hashlib.sha256(f"{number} {rank}".encode()).hexdigest()
                track = {"id": None, "run": run_id, "source": sha256}
                file_id = insert_row(catalogue, "files", file | track | {"sha256": sha256})
                metrics = {"rank": rank, "inputs": str(file_id), "step_us": 1000 + number * 7919 % 1000}
                trace_id = insert_row(catalogue, "traces", trace | track | metrics)
                insert_row(catalogue, "summaries", summary | {"trace": trace_id})

                is_copied = (number * rank_count + rank + 1) % LINKS_TO_ONE_FILE == 0
                paths = (
                    original.with_name(sha256),
                    derived.with_name(f"{trace_id}-{trace['revision']}.sqlite"),
                )
                for old, new in zip((original, derived), paths, strict=True):
                    if is_copied:
                        shutil.copyfile(old, new)
                    else:
                        os.link(old, new)
                original, derived = paths


def get_cpu_ms(daemon: Daemon) -> float:
    """The CPU time of all threads, including exited ones. The clock ID is that of clock_getcpuclockid()."""
    return time.clock_gettime(~daemon.process.pid << 3 | 2) * 1000


def measure_route(daemon: Daemon, path: str, expected_total: int | None, repeats: int) -> str:
    wall, cpu = [], []
    for _ in range(repeats):
        start_ms, start_cpu_ms = time.perf_counter() * 1000, get_cpu_ms(daemon)
        total = daemon.get(path)["total"]
        wall.append(time.perf_counter() * 1000 - start_ms)
        cpu.append(get_cpu_ms(daemon) - start_cpu_ms)
        if expected_total not in (None, total):
            sys.exit(f"{path} counts {total}, not {expected_total}")
    return f"| `{path}` | {statistics.median(wall):.0f} | {statistics.median(cpu):.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--ranks", type=int, default=8)
    options = parser.parse_args()
    numbers = range(options.runs)
    totals = {
        "/runs?limit=50": options.runs + 1,
        f"/runs?limit=50&offset={options.runs - 50}": options.runs + 1,
        "/runs?limit=50&project=project-3&label.model=m3": sum(n % PROJECTS == n % 7 == 3 for n in numbers),
        "/runs?limit=50&q=train-12": sum(str(n).startswith("12") for n in numbers),
        "/runs?limit=50&sort=-slowest_step_us": options.runs + 1,
        "/projects": min(PROJECTS, options.runs),
        "/labels": 3,
        "/labels/commit?limit=50": None,
    }
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data")
        with Daemon(data) as daemon:
            daemon.put("first", "trace.json", make_small_trace())
        replicate_run(data, options.runs, options.ranks)

        start = time.perf_counter()
        with Daemon(data) as daemon:
            print("| | Wall, ms | The daemon's CPU, ms |\n|---|---|---|")
            print(f"| Start-up | {(time.perf_counter() - start) * 1000:.0f} | {get_cpu_ms(daemon):.0f} |")
            for path, total in totals.items():
                print(measure_route(daemon, path, total, REPEATS))
            print(measure_route(daemon, "/retention?limit=20", None, 1))


if __name__ == "__main__":
    main()
