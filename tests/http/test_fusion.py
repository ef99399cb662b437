"""The fused trace, from the command and from the daemon, in both formats."""

import gzip
import json
import os
import random
import resource
import signal
import subprocess
from collections import Counter
from decimal import Decimal

import pytest
from support.daemon import EXECUTABLE, TIMEOUT_S
from support.fused import read_fused
from support.messages import has_terms
from support.samples import make_span_event, simulate_run

BASE_NS = 1_767_189_312_000_000_000
HOST, BACKWARD, STREAM = (4100, 4100), (4100, 4200), (0, 7)
both_formats = pytest.mark.parametrize("ending", ["json.gz", "pftrace"])


def make_span(category, name, track, start_us, duration_us, **args):
    return make_span_event(category, name, track, 1000 + start_us, duration_us, **args)


def make_launch(correlation, start_us, name="cudaLaunchKernel"):
    return make_span("cuda_runtime", name, HOST, start_us, 4, correlation=correlation)


def make_kernel(name, correlation, start_us, duration_us):
    return make_span("kernel", name, STREAM, start_us, duration_us, correlation=correlation)


MM_ARGS = {
    "External id": 3,
    "Sequence number": 9,
    "Fwd thread id": 0,
    "Input Dims": [[8, 4], [4, 2]],
    "finished": True,
    "alpha": 0.5,
    "offset": -2,
    "note": 'a "quoted" \\ é',
}
BACKWARD_ARGS = {"Sequence number": 9, "Fwd thread id": 1}
# The edge cases of real traces, within one step.
EVENTS = [
    make_span("user_annotation", "ProfilerStep#1", HOST, 0, 1000),
    make_span("python_function", "nn.Module: Linear_0", HOST, 10, 80),
    make_span("python_function", "linear.py(1): forward", HOST, 11, 70),
    make_span("cpu_op", "aten::mm", HOST, 20, 20, **MM_ARGS),
    make_launch(1, 25),
    make_kernel("gemm", 1, 50, 30),
    make_span("gpu_user_annotation", "ProfilerStep#1", STREAM, 50, 700),
    make_span("python_function", "profiler.py(1): __enter__", HOST, 100, 10),
    make_span("user_annotation", "straddles", HOST, 105, 20, rank="recorded"),
    make_span("python_function", "profiler.py(2): __exit__", HOST, 120, 10),
    make_span("cpu_op", "parent", HOST, 140, 10),
    make_span("cpu_op", "overruns", HOST, 145, 5.4),
    make_span("cpu_op", "ends with its child", HOST, 160, 1.001),
    make_span("cpu_op", "child", HOST, 161, 0.001),
    make_span("cpu_op", "instant", HOST, 170, 0),
    make_launch(2, 200, "cudaGraphLaunch"),
    make_kernel("graph a", 2, 210, 20),
    make_kernel("graph b", 2, 225, 20),
    make_kernel("graph c", 2, 226, 0),
    make_launch(3, 300),
    make_kernel("before its launch", 3, 298, 5),
    make_kernel("without a launch", 99, 400, 5),
    make_span("cpu_op", "c10d::allreduce_", HOST, 500, 30),
    make_span("user_annotation", "nccl:all_reduce", HOST, 505, 20),
    make_launch(4, 510),
    make_kernel("ncclDevKernel_AllReduce_Sum_f32_RING_LL", 4, 540, 100),
    make_span("cpu_op", "MmBackward0", BACKWARD, 700, 30, **BACKWARD_ARGS),
]


def write_rank(directory, rank, events, base_ns=BASE_NS):
    directory.mkdir(exist_ok=True)
    path = directory / f"rank{rank}-{base_ns}.json"
    head = {"baseTimeNanoseconds": base_ns, "distributedInfo": {"rank": rank, "world_size": 12}}
    path.write_text(json.dumps(head | {"traceEvents": events}))
    return path


def run_fuse(*arguments, **options):
    command = [EXECUTABLE, "fuse", *arguments]
    return subprocess.run(command, capture_output=True, check=False, timeout=TIMEOUT_S, **options)


def fuse_and_parse(source, ending, *flags):
    output = source.parent / f"{source.name}.{ending}"
    result = run_fuse(source, "-o", output, *flags)
    assert result.returncode == 0, result.stderr
    return read_fused(output.read_bytes())


def count_input_spans(events):
    """The spans that a viewer should show for `events`, relative to the first timestamp."""
    origin_us = min(event["ts"] for event in events)
    return Counter(
        (one["cat"], one["name"], round((one["ts"] - origin_us) * 1000), round(one["dur"] * 1000))
        for one in events
    )


def count_output_spans(slices):
    return Counter((one.category, one.name, one.start_ns, one.duration_ns) for one in slices)


def get_names(fused):
    return {one.name for one in fused.slices}


@pytest.fixture(scope="module")
def two_ranks(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fusion") / "ranks"
    write_rank(directory, 11, EVENTS)
    write_rank(directory, 2, EVENTS)
    return directory


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fusion") / "simulated"
    simulate_run(
        directory, "--ranks 4 --tp 1 --gpus-per-host 1 --layers 2 --clock-error-us 20000 --mixed-base"
    )
    return directory


@both_formats
def test_every_span_keeps_its_name_and_time(two_ranks, ending):
    fused = fuse_and_parse(two_ranks, ending, "--python")
    for rank in (2, 11):
        assert count_output_spans(
            one for one in fused.slices if one.args["rank"] == rank
        ) == count_input_spans(EVENTS)
    assert fused.origin_ns in (None, BASE_NS + 1_000_000)


@both_formats
def test_rows_are_labelled_and_ordered(two_ranks, ending):
    fused = fuse_and_parse(two_ranks, ending, "--python")
    assert [name for _, name in sorted(fused.processes.items())] == [
        "Rank 02 CPU",
        "Rank 02 GPU 0",
        "Rank 11 CPU",
        "Rank 11 GPU 0",
    ]
    assert not fused.processes.keys() & fused.threads.keys()

    row = {one.name: fused.threads[one.tid] for one in fused.slices}
    assert row["gemm"] == row["graph a"] == "stream 7"
    assert row["graph b"] == "stream 7 (overlap 1)"
    assert row["ProfilerStep#1"] in ("stream 7 marks", "stream 7 annotations")
    assert row["straddles"] == row["overruns"] == f"{row['aten::mm']} (overlap 1)"
    assert row["child"] == row["instant"] == row["aten::mm"]
    assert [one.depth for one in fused.find_by_name("aten::mm")] == [3, 3]


@both_formats
def test_arrows_join_each_kernel_to_its_launch(two_ranks, ending):
    arrows = fuse_and_parse(two_ranks, ending).arrows
    assert all(tail.args["rank"] == head.args["rank"] for tail, head in arrows)
    assert Counter((tail.name, head.name) for tail, head in arrows) == {
        ("cudaLaunchKernel", "gemm"): 2,
        ("cudaGraphLaunch", "graph a"): 2,
        ("cudaGraphLaunch", "graph b"): 2,
        ("cudaGraphLaunch", "graph c"): 2,
        ("before its launch", "cudaLaunchKernel"): 2,
        ("cudaLaunchKernel", "ncclDevKernel_AllReduce_Sum_f32_RING_LL"): 2,
        ("aten::mm", "MmBackward0"): 2,
    }


@both_formats
def test_arguments_are_preserved(two_ranks, ending):
    fused = fuse_and_parse(two_ranks, ending, "--ranks", "11")
    dims = MM_ARGS["Input Dims"] if ending == "json.gz" else "[[8,4],[4,2]]"
    expected = MM_ARGS | {"rank": 11, "Input Dims": dims, "alpha": Decimal("0.5")}
    assert [one.args for one in fused.find_by_name("aten::mm")] == [expected]
    assert fused.find_by_name("gemm")[0].args == {"rank": 11, "correlation": 1}
    assert fused.find_by_name("straddles")[0].args == {"rank": 11, "rank_raw": "recorded"}


def test_python_frames_are_optional_but_modules_stay(two_ranks):
    def get_frames(*flags):
        fused = fuse_and_parse(two_ranks, "json", *flags)
        return {one.name for one in fused.slices if one.category == "python_function"}

    assert get_frames() == {"nn.Module: Linear_0"}
    assert len(get_frames("--categories", "python_function")) == 4


def test_categories_keep_arrows_only_with_both_ends(two_ranks):
    kernels = fuse_and_parse(two_ranks, "json", "--categories", "kernel")
    assert get_names(kernels) == {event["name"] for event in EVENTS if event["cat"] == "kernel"}
    assert kernels.arrows == []
    assert sorted(kernels.processes.values()) == ["Rank 02 GPU 0", "Rank 11 GPU 0"]
    assert len(fuse_and_parse(two_ranks, "json", "--categories", "kernel , cuda_runtime").arrows) == 12


def test_communication_filter_drops_other_spans(two_ranks):
    fused = fuse_and_parse(two_ranks, "json", "--communication", "--ranks", "2")
    assert [one.name for one in fused.slices] == [
        "ProfilerStep#1",
        "c10d::allreduce_",
        "nccl:all_reduce",
        "cudaLaunchKernel",
        "ncclDevKernel_AllReduce_Sum_f32_RING_LL",
    ]
    assert len(fused.arrows) == 1


@both_formats
def test_window_does_not_clip_overlapping_spans(two_ranks, ending):
    fused = fuse_and_parse(two_ranks, ending, "--ranks", "2", "--start-us", "150", "--end-us", "210")
    inside = {"overruns", "ends with its child", "child", "instant", "cudaGraphLaunch"}
    assert get_names(fused) == inside | {"ProfilerStep#1"}
    assert not count_output_spans(fused.slices) - count_input_spans(EVENTS)


@both_formats
def test_random_spans_all_nest(tmp_path, ending):
    rng = random.Random(7)
    kinds = [("cpu_op", HOST), ("user_annotation", HOST), ("kernel", STREAM)]
    events = []
    for index in range(1500):
        category, track = rng.choice(kinds)
        start_us, duration_us = rng.randrange(600) / 8, rng.randrange(rng.choice([2, 200])) / 1000
        events.append(make_span(category, f"span {index % 9}", track, start_us, duration_us * 50))
    write_rank(tmp_path / "random", 0, events)
    assert count_output_spans(fuse_and_parse(tmp_path / "random", ending).slices) == count_input_spans(events)


def get_collective_end_spread_us(fused):
    ends = [
        [one.end_ns for one in fused.slices if one.args["rank"] == rank and "nccl" in one.name]
        for rank in range(4)
    ]
    return max(max(together) - min(together) for together in zip(*ends, strict=True)) / 1000


def test_clocks_are_corrected_unless_raw(simulated):
    corrected = fuse_and_parse(simulated, "pftrace", "--categories", "kernel")
    assert get_collective_end_spread_us(corrected) < 50
    raw = fuse_and_parse(simulated, "pftrace", "--categories", "kernel", "--clock", "raw")
    offsets_us = json.loads((simulated / "truth.json").read_text())["clock_offset_us"]
    assert get_collective_end_spread_us(raw) == pytest.approx(max(offsets_us) - min(offsets_us), abs=50)


@both_formats
def test_routes_match_the_command_output(daemon, run, simulated, tmp_path, ending):
    daemon.upload(run, *sorted(simulated.glob("*.json.gz")))
    window = {"ranks": "1-2", "start_us": 3000, "end_us": 30000, "clock": "raw"}
    for params in ({}, window, {"categories": "kernel,cpu_op"}):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in params.items()]
        path = tmp_path / f"fused.{ending}"
        assert run_fuse(simulated, "-o", path, *flags).returncode == 0
        assert daemon.download(f"/runs/{run}/fused.{ending}", **params) == path.read_bytes()


@both_formats
def test_routes_reject_invalid_options_before_streaming(daemon, run, two_ranks, ending):
    daemon.upload(run, *two_ranks.iterdir())
    rejections = {"ranks": "7", "start_us": "5000", "python": "maybe", "categories": "none"}
    for name, value in rejections.items():
        reply = daemon.request("GET", f"/runs/{run}/fused.{ending}", **{name: value})
        assert reply.status == 400, name


def test_captures_are_fused_one_at_a_time(tmp_path):
    directory = tmp_path / "windows"
    write_rank(directory, 0, [make_span("cpu_op", "early", HOST, 0, 10)])
    write_rank(directory, 0, [make_span("cpu_op", "late", HOST, 0, 10)], BASE_NS + 10**12)
    assert get_names(fuse_and_parse(directory, "json")) == {"late"}
    assert get_names(fuse_and_parse(directory, "json", "--capture", "0")) == {"early"}


def test_name_or_a_flag_chooses_the_format(two_ranks, tmp_path):
    for name, flags in {"a.json": [], "b.pftrace.gz": [], "c.json": ["--format", "pftrace"]}.items():
        assert run_fuse(two_ranks, "-o", tmp_path / name, *flags).returncode == 0
    assert (tmp_path / "a.json").read_bytes() == run_fuse(two_ranks, "-o", "-").stdout
    perfetto = gzip.decompress((tmp_path / "b.pftrace.gz").read_bytes())
    assert perfetto == (tmp_path / "c.json").read_bytes()
    assert read_fused(perfetto).origin_ns is None


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--ranks", "5"], "rank"),
        (["--ranks", "x"], "ranks, list"),
        (["--categories", "kernels"], "no (span|event)"),
        (["--start-us", "9", "--end-us", "3"], "start, end"),
        (["--capture", "4"], "capture 4"),
        (["--clock", "utc"], "corrected, raw"),
        (["--colour"], "--colour"),
        (["-o", "out.txt"], "--format"),
        (["-o", "absent/out.json"], "absent/out.json"),
        (["absent.json"], "absent.json"),
    ],
)
def test_failure_leaves_the_earlier_file(two_ranks, tmp_path, flags, message):
    assert run_fuse(two_ranks, "-o", "out.json", cwd=tmp_path).returncode == 0
    earlier = (tmp_path / "out.json").read_text()
    result = run_fuse(two_ranks, "-o", "out.json", *flags, cwd=tmp_path)
    assert result.returncode == 2
    assert has_terms(result.stderr.decode(), message)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.json": earlier}


@pytest.mark.parametrize("on_limit", [signal.SIG_IGN, signal.SIG_DFL], ids=["error", "signal"])
def test_interrupted_write_leaves_no_file(tmp_path, on_limit):
    # The long name is stored once and written 3,000 times, so only the output exceeds the limit.
    write_rank(tmp_path / "in", 0, [make_span("cpu_op", "n" * 1000, HOST, at, 1) for at in range(3000)])

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, on_limit)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    environment = os.environ | {"TMPDIR": str(tmp_path / "in")}
    result = run_fuse("in", "-o", "out.json", cwd=tmp_path, env=environment, preexec_fn=limit_file_size)
    if on_limit == signal.SIG_IGN:
        assert has_terms(result.stderr.decode(), "write, out.json")
    else:
        assert result.returncode == -signal.SIGXFSZ
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_repair_is_reported(tmp_path):
    path = write_rank(tmp_path, 0, EVENTS)
    path.write_text(path.read_text()[:-40])
    result = run_fuse(path, "-o", "-", "--python")
    assert count_output_spans(read_fused(result.stdout).slices) == count_input_spans(EVENTS[:-1])
    assert b"Warning" in result.stderr


def test_input_is_not_overwritten(tmp_path):
    path = write_rank(tmp_path, 0, EVENTS)
    assert has_terms(run_fuse(path, "-o", path).stderr, "input")
    assert json.loads(path.read_text())["traceEvents"] == EVENTS


@pytest.mark.skipif(
    not {"PERFETTO_ENGINE", "PERFETTO_TP"} <= os.environ.keys(),
    reason="Perfetto's engine is not set up: see docs/contributing.md",
)
@both_formats
def test_perfetto_imports_the_same_spans(two_ranks, tmp_path, ending):
    path = tmp_path / f"fused.{ending}"
    assert run_fuse(two_ranks, "-o", path, "--python").returncode == 0
    sql = """select s.category, s.name, s.ts, s.dur, coalesce(s.ts + s.dur > p.ts + p.dur, 0)
             from slice s left join slice p on s.parent_id = p.id"""
    command = ["node", os.environ["PERFETTO_TP"], path, sql]
    seen = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert seen["import_errors"] == {}
    assert seen["flows"] == 14
    assert Counter(tuple(row[:4]) for row in seen["rows"]) == count_input_spans(EVENTS * 2)
    assert not any(outlasts_parent for *_, outlasts_parent in seen["rows"])
