#!/usr/bin/env python3
"""The fraction of a daemon's distinct shapes whose replay scripts run, and why the rest do not.

With --gpu it takes the shapes that have GPU time, and compares the replayed time with the recorded one.
"""

import argparse
import json
import math
import re
import statistics
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote
from urllib.request import urlopen

RUNNER = Path(__file__).resolve().parents[1] / "support/replays.py"
MAX_ELEMENTS = 3e6
MAX_FLOPS = 3e8
QUICK = ["--device", "cpu", "--repeats", "1", "--warmup", "0"]
GPU_OPTIONS = ["--device", "cuda", "--repeats", "20", "--json"]


def fetch(server: str, path: str) -> bytes:
    with urlopen(f"{server}/api/v1{path}") as reply:
        return bytes(reply.read())


def get_rows(server: str, path: str, options: str = "") -> Any:
    return json.loads(fetch(server, f"{path}?limit=10000{options}"))["rows"]


def count_elements(dims: list[Any]) -> int:
    return sum(map(count_elements, dims)) if dims and isinstance(dims[0], list) else int(math.prod(dims))


def is_small(shape: dict[str, Any]) -> bool:
    """A list among the values may be the operator's output shape."""
    lists = [text for text in shape["concrete_inputs"] or [] if str(text).startswith("[")]
    sizes = [[int(number) for number in re.findall(r"\d+", text)] for text in lists]
    largest = max(map(count_elements, [shape["input_dims"], *sizes]))
    return largest <= MAX_ELEMENTS and (shape["call_flops"] or 0) <= MAX_FLOPS


def list_distinct_shapes(server: str) -> Iterator[tuple[int, dict[str, Any]]]:
    seen = set()
    for run in get_rows(server, "/runs"):
        for trace in get_rows(server, f"/runs/{quote(run['name'], safe='')}/traces"):
            if trace["status"] != "ready":
                continue
            for shape in get_rows(server, f"/traces/{trace['id']}/shapes", "&fold=0"):
                inputs = [shape[key] for key in ("input_dims", "input_types", "input_strides")]
                key = json.dumps([shape["name"], inputs, shape["concrete_inputs"]])
                if key not in seen and shape["name"].startswith("aten::") and shape["input_dims"]:
                    seen.add(key)
                    yield trace["id"], shape


def run_scripts(python: str, commands: list[list[str]]) -> list[dict[str, Any]]:
    """A CUDA error invalidates the process's context, so the scripts after one get a new process."""
    outcomes: list[dict[str, Any]] = []
    while remaining := commands[len(outcomes) :]:
        output = subprocess.check_output([python, RUNNER], input=json.dumps(remaining), text=True)
        for outcome in map(json.loads, output.splitlines()):
            outcomes.append(outcome)
            if "CUDA error" in outcome["errors"]:
                break
    return outcomes


def print_time_ratios(results: list[dict[str, Any]]) -> None:
    ratios = [(each["gpu_us"] or 0) / each["recorded"]["gpu_us"] for each in results]
    same_count = sum(set(each["recorded"]["kernels"]) <= set(each["kernels"]) for each in results)
    print(f"{same_count} of {len(results)} replays launched the recorded kernels")
    print(f"Median of replayed GPU time / recorded GPU time: {statistics.median(ratios):.2f}")
    for tolerance in (0.1, 0.25):
        print(f"{sum(abs(ratio - 1) <= tolerance for ratio in ratios):6}  within {tolerance:.0%}")
    for ratio, each in zip(ratios, results, strict=True):
        record = each["recorded"]
        if not 0.5 <= ratio <= 2:
            print(f"{ratio:6.2f}  of {record['gpu_us']:.1f} us: {record['operator']} {record['input_dims']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", help="the URL of a daemon that has the traces")
    parser.add_argument("python", help="an interpreter that has PyTorch")
    parser.add_argument("--per-operator", type=int, default=8, help="maximum number of shapes per operator")
    parser.add_argument("--gpu", action="store_true", help="replay on the GPU, and compare the times")
    options = parser.parse_args()

    taken: Counter[tuple[str, str]] = Counter()
    groups, commands = [], []
    with tempfile.TemporaryDirectory() as directory:
        for trace, shape in list_distinct_shapes(options.server):
            group = "with values" if shape["concrete_inputs"] else "without values"
            is_eligible = shape["gpu_us"] > 0 if options.gpu else is_small(shape)
            if is_eligible and taken[group, shape["name"]] < options.per_operator:
                taken[group, shape["name"]] += 1
                path = Path(directory, f"{trace}-{shape['id']}.py")
                path.write_bytes(fetch(options.server, f"/traces/{trace}/shapes/{shape['id']}/replay.py"))
                groups.append(group)
                commands.append([str(path), *(GPU_OPTIONS if options.gpu else QUICK)])
        outcomes = list(zip(groups, run_scripts(options.python, commands), strict=True))

    for group in sorted(set(groups)):
        own = [outcome for name, outcome in outcomes if name == group]
        failures = [outcome["errors"].strip().splitlines()[-1] for outcome in own if outcome["status"] != 0]
        operators = sum(name == group for name, _ in taken)
        print(f"{group}: {len(own) - len(failures)} of {len(own)} shapes of {operators} operators ran")
        for reason, count in Counter(text.partition(": ")[2][:70] for text in failures).most_common():
            print(f"{count:6}  {reason}")
    outputs = [outcome["output"] for _, outcome in outcomes if outcome["status"] == 0]
    if options.gpu and outputs:
        print_time_ratios([json.loads(output) for output in outputs])


if __name__ == "__main__":
    main()
