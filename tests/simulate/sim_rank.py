"""One simulated rank: a host thread that launches kernels, and the events that it records."""

import random
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

BF16_BYTES = 2
COMPUTE_STREAM = 7
GEMM_FLOPS_PER_NS = 650e3
MEMORY_BYTES_PER_NS = 2600
GEMM_KERNEL = "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n"
POINTWISE_KERNEL = "void at::native::vectorized_elementwise_kernel<4>"


@dataclass
class Event:
    step: int
    time_ns: int
    fields: Json
    is_lost: bool = False


class Rank:
    def __init__(self, rank: int, device: int, jitter: float, rng: random.Random) -> None:
        self.rank = rank
        self.device = device
        self.jitter = jitter
        self.rng = rng
        self.slowdown = 1.0
        self.pid = self.tid = 4000 + device
        self.cpu_ns = 3 * 10**15 + rng.randrange(50_000)
        self.free_ns: dict[int, int] = defaultdict(int)  # when each stream's last kernel ends
        self.events: list[Event] = []
        self.step = 0
        self.last_id = 0
        self.external_id = 0
        self.charged: list[tuple[str, str]] = []  # (module, direction) of the next kernels
        self.module_ns: dict[tuple[str, str], int] = defaultdict(int)
        self.gemm_flops = 0

    def next_id(self) -> int:
        self.last_id += 1
        return self.last_id

    def emit(self, time_ns: int, **fields: Any) -> Event:
        event = Event(self.step, time_ns, {"pid": self.pid, "tid": self.tid, **fields})
        self.events.append(event)
        return event

    @contextmanager
    def span(self, category: str, name: str, args: Json | None = None) -> Iterator[int]:
        start_ns = self.cpu_ns
        args = dict(args or {})
        if category != "python_function":
            self.external_id = args["External id"] = self.next_id()
        self.cpu_ns += self.rng.randrange(1500, 3000)
        yield start_ns
        self.cpu_ns += self.rng.randrange(1500, 3000)
        self.emit(start_ns, ph="X", cat=category, name=name, dur=self.cpu_ns - start_ns, args=args)
        self.cpu_ns += 500

    @contextmanager
    def module(self, name: str) -> Iterator[None]:
        with self.span("python_function", f"nn.Module: {name}", {"Python id": self.next_id()}):
            self.charged.append((name, "forward"))
            yield
            self.charged.pop()

    @contextmanager
    def backward(self, node: str, sequence: int, modules: list[str]) -> Iterator[None]:
        args = {"Sequence number": sequence, "Fwd thread id": 1}
        with (
            self.span("cpu_op", f"autograd::engine::evaluate_function: {node}", args),
            self.span("cpu_op", node, args) as start_ns,
        ):
            self.emit(start_ns, ph="f", cat="fwdbwd", name="fwdbwd", id=sequence, bp="e")
            self.charged = [(name, "backward") for name in modules]
            yield
            self.charged = []

    def launch(self) -> Json:
        """Returns the arguments that link a kernel to this launch."""
        link = {"External id": self.external_id, "correlation": self.next_id()}
        self.emit(self.cpu_ns, ph="X", cat="cuda_runtime", name="cudaLaunchKernel", dur=4000, args=link)
        self.emit(self.cpu_ns, ph="s", cat="ac2g", name="ac2g", id=link["correlation"])
        self.cpu_ns += 4500
        return link

    def get_ready_ns(self, stream: int) -> int:
        """When a kernel launched now can start: after its stream and the computation so far."""
        return max(self.cpu_ns + 2000, self.free_ns[COMPUTE_STREAM], self.free_ns[stream])

    def kernel(self, name: str, stream: int, start_ns: int, end_ns: int, args: Json) -> Event:
        row = {"pid": self.device, "tid": stream}
        args = {**args, "device": self.device, "stream": stream}
        event = self.emit(start_ns, ph="X", cat="kernel", name=name, dur=end_ns - start_ns, args=args, **row)
        self.emit(start_ns, ph="f", cat="ac2g", name="ac2g", id=args["correlation"], bp="e", **row)
        self.free_ns[stream] = end_ns + 1000
        for key in self.charged:
            self.module_ns[key] += end_ns - start_ns
        return event

    def op(self, name: str, dims: list[list[int]], kernel: str, time_ns: float, sequence: int | None) -> None:
        args: Json = {
            "Input Dims": dims,
            "Input type": ["c10::BFloat16"] * len(dims),
            "Input Strides": [[shape[1], 1] for shape in dims],
            "Concrete Inputs": [""] * len(dims),
        }
        if sequence is not None:
            args.update({"Sequence number": sequence, "Fwd thread id": 0})
        with self.span("cpu_op", name, args) as began_ns:
            if sequence is not None:
                self.emit(began_ns, ph="s", cat="fwdbwd", name="fwdbwd", id=sequence)
            link = self.launch()
            start_ns = self.get_ready_ns(COMPUTE_STREAM)
            noise = self.rng.uniform(1 - self.jitter, 1 + self.jitter)
            end_ns = start_ns + int(time_ns * self.slowdown * noise)
            self.kernel(kernel, COMPUTE_STREAM, start_ns, end_ns, link)

    def mm(self, m: int, k: int, n: int, sequence: int | None = None) -> None:
        flops = 2 * m * k * n
        self.gemm_flops += flops
        self.op("aten::mm", [[m, k], [k, n]], GEMM_KERNEL, flops / GEMM_FLOPS_PER_NS, sequence)

    def pointwise(self, name: str, shape: list[int], inputs: int, sequence: int | None = None) -> None:
        moved_bytes = shape[0] * shape[1] * BF16_BYTES * (inputs + 1)
        time_ns = moved_bytes / MEMORY_BYTES_PER_NS
        self.op(name, [shape] * inputs, POINTWISE_KERNEL, time_ns, sequence)

    def item(self) -> None:
        """A blocking D2H copy of a scalar, which waits for the queued computation."""
        with self.span("cpu_op", "aten::item"), self.span("cpu_op", "aten::_local_scalar_dense"):
            link = {"External id": self.external_id, "correlation": self.next_id()}
            start_ns = self.get_ready_ns(COMPUTE_STREAM)
            name = "Memcpy DtoH (Device -> Pageable)"
            self.kernel(name, COMPUTE_STREAM, start_ns, start_ns + 2000, link).fields["cat"] = "gpu_memcpy"
            call_ns = start_ns + 6000 - self.cpu_ns
            self.emit(self.cpu_ns, ph="X", cat="cuda_runtime", name="cudaMemcpyAsync", dur=call_ns, args=link)
            self.cpu_ns += call_ns + 500
            with self.span("cuda_runtime", "cudaStreamSynchronize", {"correlation": self.next_id()}):
                pass

    def synchronize(self) -> None:
        with self.span("cuda_runtime", "cudaDeviceSynchronize", {"correlation": self.next_id()}):
            self.cpu_ns = max(self.cpu_ns, *self.free_ns.values())
