"""Writes what a simulated job recorded: PyTorch traces, and the ground truth in truth.json."""

import gzip
import json
from collections import defaultdict
from pathlib import Path

from sim_job import Job
from sim_network import Collective
from sim_rank import Event, Json, Rank

EPOCH_NS = 1_767_189_312_000_000_000
BASE_STEP_NS = 7_889_238 * 10**9  # the profiler rounds its base time down to a multiple of this


def format_event(event: Event, shift_ns: int) -> str:
    times = {"ts": event.time_ns + shift_ns}
    fields = dict(event.fields)
    if "dur" in fields:
        times["dur"] = fields.pop("dur")
    written = "".join(f'"{key}": {ns // 1000}.{ns % 1000:03d}, ' for key, ns in times.items())
    return "{" + written + json.dumps(fields)[1:]


def make_trace_header(job: Job, rank: int, base_ns: int) -> Json:
    options = job.options
    distributed: Json = {"backend": "nccl", "rank": rank, "world_size": options.ranks}
    if not options.no_metadata:
        distributed["pg_config"] = [
            {
                "pg_name": job.network.get_recorded_name(group, rank),
                "pg_desc": group.axis,
                "backend_config": "cuda:nccl",
                "pg_size": len(group.members),
                "ranks": group.members,
            }
            for group in job.network.groups
            if rank in group.members
        ]
    return {
        "schemaVersion": 1,
        "baseTimeNanoseconds": base_ns,
        "displayTimeUnit": "ms",
        "deviceProperties": [
            {"id": device, "name": "NVIDIA H100 80GB HBM3"} for device in range(options.gpus_per_host)
        ],
        "distributedInfo": distributed,
    }


def write_trace(job: Job, rank: Rank, clock_error_ns: int, directory: Path) -> None:
    host = rank.rank // job.options.gpus_per_host
    base_ns = EPOCH_NS - (BASE_STEP_NS if job.options.mixed_base and host % 2 else 0)
    shift_ns = clock_error_ns + EPOCH_NS - base_ns
    lines = ",\n".join(format_event(event, shift_ns) for event in rank.events if not event.is_lost)
    head = json.dumps(make_trace_header(job, rank.rank, base_ns))[:-1]
    text = f'{head}, "traceEvents": [\n{lines}\n]}}\n'
    (directory / f"rank{rank.rank}.json.gz").write_bytes(gzip.compress(text.encode(), 3, mtime=0))


def drop_events(job: Job, first_step: int) -> None:
    options = job.options
    for rank in job.ranks:
        for event in rank.events:
            is_too_early = rank.rank == options.late_rank and event.step == first_step
            event.is_lost = is_too_early or rank.rank in options.missing_ranks
    kernels = [kernel for each in job.network.collectives for kernel in each.kernels.values()]
    for kernel in job.rng.sample(kernels, options.drop):
        kernel.is_lost = True


def get_collective_truth(collective: Collective) -> Json:
    """Metrics over all participants on the true clock, and what each of them recorded."""
    kernels = collective.kernels
    starts_ns = [kernel.time_ns for kernel in kernels.values()]
    latency_ns = min(kernel.fields["dur"] for kernel in kernels.values())
    return {
        "group": collective.group.name,
        "axis": collective.group.axis,
        "ranks": list(kernels),
        "op": collective.op,
        "bytes": collective.bytes,
        "latency_us": latency_ns / 1e3,
        "start_skew_us": (max(starts_ns) - min(starts_ns)) / 1e3,
        "algbw_gbps": collective.bytes / latency_ns,
        "busbw_gbps": collective.bytes * collective.bus_factor / latency_ns,
        "complete": not any(kernel.is_lost for kernel in kernels.values()),
        "recorded": [
            {
                "rank": rank,
                "duration_us": kernel.fields["dur"] / 1e3,
                "wait_us": (max(starts_ns) - kernel.time_ns) / 1e3,
            }
            for rank, kernel in kernels.items()
            if not kernel.is_lost
        ],
        "sent_bytes": collective.sent_bytes,
    }


def get_module_truth(rank: Rank) -> Json:
    modules: Json = defaultdict(dict)
    for (name, direction), time_ns in rank.module_ns.items():
        modules[name][f"{direction}_us"] = time_ns / 1e3
    return modules


def draw_clock_errors_ns(job: Job) -> list[int]:
    """Returns each rank's clock error. That of the first host is 0."""
    options = job.options
    spread_ns = options.clock_error_us * 1000
    hosts = options.ranks // options.gpus_per_host
    errors_ns = [0] + [job.rng.randint(-spread_ns, spread_ns) for _ in range(hosts)]
    return [errors_ns[rank // options.gpus_per_host] for rank in range(options.ranks)]


def write_capture(job: Job, first_step: int, clock_errors_ns: list[int], directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    drop_events(job, first_step)
    for rank in job.ranks:
        if rank.rank not in job.options.missing_ranks:
            write_trace(job, rank, clock_errors_ns[rank.rank], directory)
    truth = {
        "straggler": job.options.straggler,
        "rank0_modules": get_module_truth(job.ranks[0]),
        "rank0_gemm_flops": job.ranks[0].gemm_flops,
        "clock_offset_us": [error_ns / 1e3 for error_ns in clock_errors_ns],
        "collectives": [get_collective_truth(each) for each in job.network.collectives],
    }
    (directory / "truth.json").write_text(json.dumps(truth))
