"""Synthetic traces made of nested calls, in which every time is the test's own choice.

The host waits for each kernel, and only `Call.host_us` and a fixed GAP_US a kernel pass between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from support.daemon import Json
from support.samples import make_host_span, make_kernel_span

GAP_US = 10


@dataclass(frozen=True)
class Call:
    category: str
    name: str
    children: Sequence["Call"] = ()
    kernel: str | None = None
    gpu_us: int = 0
    host_us: int = 0
    args: Json = field(default_factory=dict)


def make_op(name: str, gpu_us: int, size: int = 64, kernel: str | None = None) -> Call:
    inputs = {"Input Dims": [[size, 8], [8, 8]], "Input type": ["float", "float"]}
    return Call("cpu_op", name, kernel=kernel or f"kernel of {name}", gpu_us=gpu_us, args=inputs)


def make_host_op(name: str, host_us: int) -> Call:
    return Call("cpu_op", name, host_us=host_us)


def make_module(name: str, *children: Call) -> Call:
    return Call("python_function", f"nn.Module: {name}", children)


def make_annotation(name: str, *children: Call) -> Call:
    return Call("user_annotation", name, children)


class Recorder:
    def __init__(self, launch: str) -> None:
        self.launch = launch
        self.now_us = 1000
        self.events: list[Json] = []

    def record(self, call: Call) -> None:
        start_us = self.now_us
        span = make_host_span(call.category, call.name, start_us, 0, **call.args)
        self.events.append(span)
        self.now_us += call.host_us
        if call.kernel is not None:
            link = len(self.events)
            self.events.append(
                make_host_span("cuda_runtime", self.launch, self.now_us + 1, 3, correlation=link)
            )
            self.events.append(make_kernel_span(call.kernel, self.now_us + 5, link) | {"dur": call.gpu_us})
            self.now_us += call.gpu_us + GAP_US
        for child in call.children:
            self.record(child)
        span["dur"] = self.now_us - start_us


def make_stepless_trace(calls: Sequence[Call], launch: str = "cudaLaunchKernel") -> Json:
    recorder = Recorder(launch)
    for call in calls:
        recorder.record(call)
    return {"schemaVersion": 1, "traceEvents": recorder.events}


def make_stepped_trace(steps: Sequence[Sequence[Call]], launch: str = "cudaLaunchKernel") -> Json:
    """Returns a trace whose steps are numbered from 10."""
    return make_stepless_trace(
        [make_annotation(f"ProfilerStep#{10 + i}", *calls) for i, calls in enumerate(steps)], launch
    )


def make_trace_with_step_times(*lengths_us: int) -> Json:
    """Returns a trace with one aten::mm per step."""
    return make_stepped_trace([[make_op("aten::mm", length_us - GAP_US)] for length_us in lengths_us])
