"""Small synthetic traces, for tests of the daemon rather than of the analysis."""

import json
import subprocess
import sys
from pathlib import Path

from support.daemon import ROOT, Json

KERNEL_US = 5
PERIOD_US = 20


def make_span_event(
    category: str, name: str, track: tuple[int, int], start_us: float, duration_us: float, **args: object
) -> Json:
    """A complete event of Chrome's format. `track` is its process and thread, or its device and stream."""
    pid, tid = track
    event = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid}
    return event | {"ts": start_us, "dur": duration_us, "args": args}


def make_host_span(category: str, name: str, start_us: int, duration_us: int, **args: object) -> Json:
    return make_span_event(category, name, (100, 100), start_us, duration_us, **args)


def make_kernel_span(name: str, start_us: int, correlation: int) -> Json:
    return make_span_event(
        "kernel", name, (0, 7), start_us, KERNEL_US, correlation=correlation, device=0, stream=7
    )


def encode_trace(events: list[Json], rank: int) -> bytes:
    info = {"backend": "nccl", "rank": rank, "world_size": 64}
    return json.dumps({"schemaVersion": 1, "distributedInfo": info, "traceEvents": events}).encode()


def make_small_trace(rank: int = 0, kernels: int = 3, start_us: int = 1000) -> bytes:
    """`kernels` calls of aten::mm, one every PERIOD_US, each with a kernel of KERNEL_US."""
    events = []
    for index in range(kernels):
        now_us = start_us + index * PERIOD_US
        events += [
            make_host_span("cpu_op", "aten::mm", now_us, 10),
            make_host_span("cuda_runtime", "cudaLaunchKernel", now_us + 2, 3, correlation=index + 1),
            make_kernel_span("gemm", now_us + 10, index + 1),
        ]
    return encode_trace(events, rank)


def make_graph_capture_trace(rank: int = 0) -> bytes:
    """Captures a graph of one aten::mm."""
    events = [
        make_host_span("cuda_runtime", "cudaStreamBeginCapture", 1000, 2),
        make_host_span("cpu_op", "aten::mm", 1010, 30),
        make_host_span("cuda_runtime", "cudaLaunchKernel", 1015, 5, correlation=1, kernel="gemm"),
        make_host_span("cuda_runtime", "cudaStreamEndCapture", 1050, 2),
    ]
    return encode_trace(events, rank)


def make_graph_replay_trace(rank: int = 0) -> bytes:
    """Replays that graph, and by itself names no operator."""
    launch = make_host_span("cuda_runtime", "cudaGraphLaunch", 9_000_000, 20, correlation=3)
    return encode_trace([launch, make_kernel_span("gemm", 9_000_030, 3)], rank)


def simulate_run(directory: Path, flags: str) -> list[Path]:
    """The traces that tests/simulate/make_run.py writes with these flags."""
    subprocess.run(
        [sys.executable, ROOT / "tests/simulate/make_run.py", directory, *flags.split()], check=True
    )
    return sorted(path for path in directory.rglob("*") if path.is_file() and path.name != "truth.json")
