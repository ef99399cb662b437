"""Where a step ends, its time with several devices and ranks, and slowdowns outside the median step."""

import json

import pytest
from pytest import approx
from support.daemon import run_command

DECODE = "execute_context_0(0)_generation_4(4)"
PREFILL = "execute_context_1(512)_generation_0(0)"
POLL = "scheduler.get_next_batch_to_run"


class TraceBuilder:
    """One host thread. Times are in microseconds, and each method advances time_us."""

    def __init__(self, rank=0, world_size=1):
        self.distributed_info = {"rank": rank, "world_size": world_size}
        self.events = []
        self.time_us = 10**9

    def add_span(self, category, name, start_us, duration_us, **fields):
        event = {"ph": "X", "cat": category, "name": name, "pid": 100, "tid": 1}
        self.events.append(event | {"ts": start_us, "dur": duration_us} | fields)

    def add_host_work(self, name, duration_us, category="user_annotation"):
        self.add_span(category, name, self.time_us, duration_us)
        self.time_us += duration_us

    def add_kernel(self, duration_us, device=0, is_lost=False):
        """Launches a kernel at time_us, and does not advance time_us."""
        args = {"correlation": len(self.events) + 1, "device": device, "stream": 7}
        self.add_span("cuda_runtime", "cudaLaunchKernel", self.time_us + 2 + 3 * device, 2, args=args)
        if not is_lost:
            self.add_span("kernel", "gemm", self.time_us + 10, duration_us - 20, pid=device, tid=7, args=args)

    def add_step(self, name, duration_us, **kernel_options):
        self.add_kernel(duration_us, **kernel_options)
        self.add_host_work(name, duration_us)

    def encode(self):
        return json.dumps({"distributedInfo": self.distributed_info, "traceEvents": self.events}).encode()


def build_training_trace(lengths_us, rank=0, world_size=1, has_second_device=False, lost_steps=()):
    trace = TraceBuilder(rank, world_size)
    for number, length_us in enumerate(lengths_us):
        if has_second_device:
            trace.add_kernel(30, device=1)
        trace.add_step(f"ProfilerStep#{number}", length_us, is_lost=number in lost_steps)
    return trace


def build_serving_trace(steps):
    trace = TraceBuilder()
    for name, length_us in steps:
        trace.add_step(name, length_us)
    return trace


def upload_trace(daemon, run, trace, name="trace.json"):
    response = daemon.request("PUT", f"/runs/{run}/files/{name}", trace.encode(), wait=1)
    return response.json()["traces"][0]


def get_steps(daemon, run, trace):
    return daemon.get_rows(f"/traces/{upload_trace(daemon, run, trace)['id']}/steps")


def run_gate(tmp_path, base_traces, new_traces, *options):
    """Returns the exit status of a 5% gate."""
    for operand, traces in (("base", base_traces), ("new", new_traces)):
        (tmp_path / operand).mkdir(exist_ok=True)
        for rank, trace in enumerate(traces):
            (tmp_path / operand / f"rank{rank}.json").write_bytes(trace.encode())
    paths = (tmp_path / "base", tmp_path / "new")
    return run_command("compare", *paths, "--fail-if-slower", "5%", *options).returncode


@pytest.mark.parametrize("name", ["ProfilerStep#{}", DECODE, "step[TARGET_VERIFY bs=4]"])
@pytest.mark.parametrize(("is_last_complete", "has_shutdown"), [(False, False), (False, True), (True, True)])
def test_step_includes_the_work_after_its_annotation(daemon, run, name, is_last_complete, has_shutdown):
    trace = TraceBuilder()
    for number in range(4):
        trace.add_step(name.format(number), 1000)
        if number < 3 or is_last_complete:
            trace.add_step("draft", 400)
    if has_shutdown:
        trace.add_host_work("stop_profiler", 50_000)
    summary = upload_trace(daemon, run, trace)
    assert (summary["step_us"], summary["mean_step_us"]) == (1400, 1400)
    steps = daemon.get_rows(f"/traces/{summary['id']}/steps")
    assert [step["counted"] for step in steps] == [True, True, True, is_last_complete]
    kernels = daemon.get_rows(f"/traces/{summary['id']}/kernels", step=0)
    assert sum(kernel["count"] for kernel in kernels) == 2


def test_step_does_not_include_unrecorded_steps(daemon, run):
    trace = TraceBuilder()
    for number in (1, 2, 7, 8):
        trace.add_step(f"ProfilerStep#{number}", 1000)
        trace.time_us += 4000 if number == 2 else 0
    assert [step["length_us"] for step in get_steps(daemon, run, trace)] == [1000] * 4


def add_blocking_read(trace):
    trace.add_span("python_function", "core.py(9): _process_input_queue", trace.time_us, 50_000)
    trace.add_host_work("queue.py(154): get", 50_000 - 1, "python_function")
    trace.time_us += 1


def add_worker_read(trace):
    trace.add_host_work("shm_broadcast.py(5): dequeue", 50_000, "python_function")


def add_empty_polls(trace):
    for _ in range(50):
        trace.add_host_work(POLL, 1000)


def add_scheduler_stall(trace):
    trace.add_host_work(POLL, 50_000)


def add_unrecorded_time(trace):
    trace.time_us += 50_000


def add_stall_after_poll(trace):
    trace.add_host_work(POLL, 100)
    trace.time_us += 49_900


def add_stall_after_input_check(trace):
    trace.add_host_work("core.py(9): _process_input_queue", 100, "python_function")
    trace.time_us += 49_900


def add_idle_broadcasts(trace):
    for _ in range(500):
        trace.add_host_work("c10d::broadcast_", 60, "cpu_op")
        trace.time_us += 40


def add_recording_gap(trace):
    trace.time_us += 8_000_000


@pytest.mark.parametrize(
    ("add_gap", "next_name", "expected_us"),
    [
        (add_blocking_read, DECODE, 1000),
        (add_empty_polls, DECODE, 1000),
        (add_worker_read, PREFILL, 1000),
        (add_unrecorded_time, PREFILL, 1000),
        (add_recording_gap, DECODE, 1000),
        (add_worker_read, DECODE, 51_000),
        (add_unrecorded_time, DECODE, 51_000),
        (add_scheduler_stall, DECODE, 51_000),
        (add_scheduler_stall, PREFILL, 51_000),
        (add_stall_after_poll, PREFILL, 51_000),
        (add_stall_after_input_check, PREFILL, 51_000),
        (add_idle_broadcasts, PREFILL, 1000),
        (add_idle_broadcasts, DECODE, 51_000),
    ],
)
def test_only_a_wait_for_requests_is_between_steps(daemon, run, add_gap, next_name, expected_us):
    trace = build_serving_trace([(DECODE, 1000)] * 3)
    add_gap(trace)
    trace.add_step(next_name, 1000)
    assert [step["length_us"] for step in get_steps(daemon, run, trace)] == [1000, 1000, expected_us, 1000]


@pytest.mark.parametrize(
    ("add_gap", "expected_us"),
    [(add_blocking_read, 1000), (add_unrecorded_time, 1000), (add_scheduler_stall, 51_000)],
)
def test_profiler_step_ends_at_a_wait_for_requests(daemon, run, add_gap, expected_us):
    trace = TraceBuilder()
    for number, name in enumerate([DECODE, DECODE, PREFILL]):
        start_us = trace.time_us
        trace.add_step(name, 1000)
        if number == 1:
            add_gap(trace)
        trace.add_span("user_annotation", f"ProfilerStep#{number}", start_us, trace.time_us - start_us)
    assert [step["length_us"] for step in get_steps(daemon, run, trace)] == [1000, expected_us, 1000]


@pytest.mark.parametrize(("decode_request_count", "expected_status"), [(2, 0), (3, 1)])
def test_gap_before_prefill_is_a_stall_if_requests_run(tmp_path, decode_request_count, expected_status):
    def build_trace(gap_us):
        trace = TraceBuilder()
        for _ in range(5):
            for _ in range(2):
                trace.add_step("step[EXTEND bs=1 toks=512]", 2000)
            for _ in range(8):
                trace.add_step(f"step[DECODE bs={decode_request_count}]", 1000)
            trace.time_us += gap_us
        return trace

    assert run_gate(tmp_path, [build_trace(0)], [build_trace(50_000)]) == expected_status


def test_unrecorded_seconds_in_each_iteration_are_a_stall(daemon, run):
    trace = TraceBuilder()
    for _ in range(4):
        trace.add_step(DECODE, 1000)
        add_recording_gap(trace)
    assert upload_trace(daemon, run, trace)["step_us"] == 8_001_000


def test_time_between_generate_calls_is_between_steps(daemon, run):
    trace = TraceBuilder()
    for _ in range(2):
        trace.add_span("python_function", "llm.py(3): generate", trace.time_us - 1, 2001)
        trace.add_step(PREFILL, 1000)
        trace.add_step(DECODE, 1000)
        trace.add_host_work("main.py(7): save_outputs", 50_000, "python_function")
        trace.time_us += 1
    assert [step["length_us"] for step in get_steps(daemon, run, trace)] == [1000] * 4


def test_device_that_finishes_last_sets_the_step_time(daemon, run):
    trace = TraceBuilder()
    for number in range(3):
        trace.add_kernel(800, device=0)
        trace.add_step(f"ProfilerStep#{number}", 1000, device=1)
    assert upload_trace(daemon, run, trace)["step_us"] == 1000
    assert [(row["length_us"], row["total_us"]) for row in daemon.get_rows(f"/runs/{run}/steps")] == [
        (1000, 1000)
    ] * 3


def test_list_of_runs_and_the_summary_metrics_select_the_same_rank(daemon, run):
    def assert_step_time(expected_us):
        for route in (f"/runs/{run}", f"/runs/{run}/headline"):
            assert daemon.get(route)["step_us"] == approx(expected_us)

    upload_trace(daemon, run, build_training_trace([1000] * 3, 0, 3, has_second_device=True), "0.json")
    upload_trace(daemon, run, build_training_trace([2000] * 3, 1, 3, lost_steps=range(3)), "1.json")
    slowest = upload_trace(daemon, run, build_training_trace([1500] * 3, 2, 3), "2.json")
    assert_step_time(1500)
    assert daemon.request("DELETE", f"/traces/{slowest['id']}").status == 204
    assert_step_time(1000)


@pytest.mark.parametrize(
    ("rank_1_lengths_us", "expected_status"),
    [([1000] * 9, 0), ([1500] * 9, 1), ([990, 3000, 990] * 3, 1)],
)
def test_gate_finds_a_slow_rank(tmp_path, rank_1_lengths_us, expected_status):
    rank_0 = build_training_trace([1000] * 9, 0, 2, has_second_device=True)
    base = [rank_0, build_training_trace([1000] * 9, 1, 2)]
    new = [rank_0, build_training_trace(rank_1_lengths_us, 1, 2)]
    assert run_gate(tmp_path, base, new) == expected_status


@pytest.mark.parametrize(
    ("prefill_us", "prefill_count", "expected_status"), [(2000, 2, 0), (3000, 2, 1), (2000, 20, 0)]
)
def test_gate_tests_each_phase(tmp_path, prefill_us, prefill_count, expected_status):
    decode_steps = [(DECODE, 1000)] * 60
    base = build_serving_trace([(PREFILL, 2000)] * 2 + decode_steps)
    new = build_serving_trace([(PREFILL, prefill_us)] * prefill_count + decode_steps)
    assert run_gate(tmp_path, [base], [new]) == expected_status


def test_gate_finds_long_steps_that_became_more_frequent(tmp_path):
    base = build_training_trace([1000] * 20 + [2000] + [1000] * 19)
    assert run_gate(tmp_path, [base], [build_training_trace([1000, 2000, 1000, 1000] * 10)]) == 1


def test_gate_finds_slow_steps_that_lost_their_records(tmp_path):
    new = build_training_trace([1000, 1000, 3000, 3000, 1000], lost_steps=(2, 3))
    assert run_gate(tmp_path, [build_training_trace([1000] * 5)], [new]) == 1


def test_warm_up_only_in_the_candidate_is_inconclusive(tmp_path):
    traces = [build_training_trace([1000] * 4)], [build_training_trace([3000, 1000, 1000, 1000])]
    assert run_gate(tmp_path, *traces) == 0
    assert run_gate(tmp_path, *traces, "--fail-if-inconclusive") == 1
