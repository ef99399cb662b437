#!/usr/bin/env python3
"""Puts a daemon ($TRACEDECK, or else build/tracedeck) under bounded stress, with simulated runs.

load    All ranks of a run upload at once, while readers browse that run and a finished one.
kills   The daemon gets SIGKILL at random times; then every acknowledged upload is checked.

The output is a Markdown table. The exit status is 1 after an error or a loss, or if reads were
slower than the target.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.stress_kills import run_kills
from support.stress_load import run_load


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=("load", "kills"))
    parser.add_argument("--ranks", type=int, default=64, help="a multiple of 8")
    parser.add_argument("--layers", type=int, default=32, help="sets the traces' size")
    parser.add_argument("--steps", type=int, default=10, help="sets the traces' size")
    parser.add_argument(
        "--traces", type=Path, help="a directory of one run's ranks, instead of simulated ones"
    )
    parser.add_argument("--rounds", type=int, default=5, help="runs that are uploaded, one after another")
    parser.add_argument("--readers", type=int, default=20)
    parser.add_argument("--pause-ms", type=int, default=1000, help="a reader's mean stay on a page")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        outcomes = []
        if options.only != "kills":
            outcomes.append(run_load(Path(scratch), options))
        if options.only != "load":
            outcomes.append(run_kills(Path(scratch), options.kills, options.seed))
    print("| Measure | Value |\n|---|---|")
    for metrics, _ in outcomes:
        for name, value in metrics.items():
            print(f"| {name} | {value} |")
    faults = [fault for _, faults in outcomes for fault in faults]
    if faults:
        sys.exit("\n".join(faults[:20]))


if __name__ == "__main__":
    main()
