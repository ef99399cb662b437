#!/usr/bin/env python3
"""Looks for input whose cost grows faster than its size.

Each shape of trace is made up at two sizes, the second four times the first, and sent to a fresh daemon
($TRACEDECK, or else build/tracedeck). It measures the daemon's processor time for the analysis, and for
every route of the trace and its run that needs no option. Growth by 4 is linear, and by 16 quadratic.
The output is a Markdown table. The exit status is 1 if anything grows by more than 10.
"""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.daemon import API, Daemon, Json, run_command
from support.samples import make_span_event
from support.usage import get_cpu_time_s

GROWTH = 4
MAX_GROWTH = 10
NOISE_S = 0.05
Events = Iterator[Json]


def make_span(
    category: str, name: str, start_us: float, duration_us: float, tid: int = 1, **args: object
) -> Json:
    pid = 0 if category in ("kernel", "gpu_memcpy") else 100
    return make_span_event(category, name, (pid, tid), 10**9 + start_us, duration_us, **args)


def make_launch(
    i: int, op: str = "aten::mm", kernel: str = "gemm", stream: int = 7, tid: int = 1, size: int = 64
) -> Events:
    """Three spans that take 20 microseconds."""
    inputs = {"Input Dims": [[size, 64], [64, 64]], "Input type": ["float", "float"]}
    yield make_span("cpu_op", op, 20 * i + 1, 8, tid) | {"args": inputs}
    yield make_span("cuda_runtime", "cudaLaunchKernel", 20 * i + 2, 4, tid, correlation=i + 1)
    yield make_span("kernel", kernel, 20 * i + 9, 5, stream, correlation=i + 1)


def make_siblings(count: int) -> Events:
    yield make_span("python_function", "train.py(1): main", 0, 20 * count)
    for i in range(count):
        yield make_span("cpu_op", "aten::view", 20 * i + 1, 5)


def make_distinct_names(count: int) -> Events:
    for i in range(count // 3):
        yield from make_launch(i, f"custom::op{i}", f"kernel{i}")
        yield make_span("python_function", f"file{i}.py(1): call", 20 * i, 15)


def make_distinct_shapes(count: int) -> Events:
    for i in range(count // 12):
        yield from make_launch(i, size=i + 1)


def make_nested_spans(category: str, name: str, count: int) -> Events:
    """A launch at every third level."""
    for i in range(count // 2):
        yield make_span(category, name.format(i), 20 * i, 20 * (count - 2 * i))
        if i % 3 == 0:
            yield from make_launch(i)


def make_streams(count: int) -> Events:
    for i in range(count // 3):
        yield from make_launch(i, stream=i % (count // 100))


def make_threads(count: int) -> Events:
    for i in range(count // 3):
        yield from make_launch(i, tid=i % (count // 100))


def make_steps(count: int) -> Events:
    for i in range(count // 10):
        yield make_span("user_annotation", f"ProfilerStep#{i}", 20 * i, 19)
        yield from make_launch(i)


def make_modules(count: int) -> Events:
    for i in range(count // 10):
        yield make_span("python_function", f"nn.Module: Linear_{i}", 20 * i, 19)
        yield from make_launch(i)


def make_synchronisations(count: int) -> Events:
    for i in range(count // 4):
        yield from make_launch(i, stream=i % (count // 1000))
        yield make_span("cuda_runtime", "cudaDeviceSynchronize", 20 * i + 10, 6)


def make_collectives(count: int) -> Events:
    for i in range(count // 12):
        yield from make_launch(i, "record_param_comms", "ncclDevKernel_AllReduce_Sum_f32_RING_LL")


def make_overlapping_kernels(count: int) -> Events:
    for i in range(count // 4):
        yield make_span("kernel", "gemm", i, count, i % 1000)


def make_simultaneous_spans(count: int) -> Events:
    for _ in range(count // 4):
        yield make_span("cpu_op", "aten::view", 0, 5)


SHAPES: dict[str, Callable[[int], Events]] = {
    "siblings": make_siblings,
    "distinct names": make_distinct_names,
    "distinct shapes": make_distinct_shapes,
    "deep frames": lambda count: make_nested_spans("python_function", "model.py(1): recurse", count),
    "deep operators": lambda count: make_nested_spans("cpu_op", "aten::linear", count),
    "deep modules": lambda count: make_nested_spans("python_function", "nn.Module: Block_{}", count // 10),
    "streams": make_streams,
    "threads": make_threads,
    "steps": make_steps,
    "modules": make_modules,
    "synchronisations": make_synchronisations,
    "collectives": make_collectives,
    "overlapping kernels": make_overlapping_kernels,
    "simultaneous spans": make_simultaneous_spans,
}


def list_parameterless_routes() -> list[str]:
    """Excludes the downloads, whose size is proportional to the trace's."""
    pattern = rf"^GET {API}(/(?:traces/{{id}}|runs/{{run}})/[\w/-]+)$"
    return re.findall(pattern, run_command("serve", "--list-routes").stdout, re.MULTILINE)


def measure_trace(events: Events) -> dict[str, float]:
    text = json.dumps({"schemaVersion": 1, "traceEvents": list(events)}).encode()
    with tempfile.TemporaryDirectory() as scratch, Daemon(Path(scratch) / "data") as daemon:
        reply = daemon.put("odd", "odd.json", text)
        if reply.status != 201:
            sys.exit(reply.message)
        costs = {"analysis": get_cpu_time_s(daemon)}
        for route in list_parameterless_routes():
            before_s = get_cpu_time_s(daemon)
            response = daemon.request("GET", route.format(id=reply.json()["traces"][0]["id"], run="odd"))
            if response.status >= 500:
                sys.exit(f"{route}: {response.message}")
            costs[route] = get_cpu_time_s(daemon) - before_s
        return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=f"of: {', '.join(SHAPES)}")
    parser.add_argument("--spans", type=int, default=10**6, help="roughly, at most (default a million)")
    options = parser.parse_args()
    if set(options.shapes) - set(SHAPES):
        parser.error("--help lists the shapes")

    print("| Shape | Analysis, s | Growth | Slowest route | s | Growth |\n|---|---:|---:|---|---:|---:|")
    faults = []
    for name in options.shapes or SHAPES:
        small, large = (
            measure_trace(SHAPES[name](count)) for count in (options.spans // GROWTH, options.spans)
        )
        growth = {work: large[work] / max(small[work], NOISE_S) for work in large}
        route = max(set(large) - {"analysis"}, key=large.__getitem__)
        cells = [f"{large[work]:.2f} | {growth[work]:.1f}" for work in ("analysis", route)]
        print(f"| {name} | {cells[0]} | {route} | {cells[1]} |", flush=True)
        faults += [f"{name}: {work} grows by {by:.0f}" for work, by in growth.items() if by > MAX_GROWTH]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
