"""Traces of different jobs do not share a capture, and a large clock offset is a warning."""

import json

import pytest
from support.collective_traces import RankTrace, make_metadata
from support.daemon import run_command


def make_trace(rank, host, clock_us=0):
    trace = RankTrace(rank, clock_us=clock_us, head={"host_name": host})
    for end_us in (1000, 3500, 5000, 9000, 12_000):
        trace.collective(end_us - 200, end_us, make_metadata())
    trace.step(5, 0, 13_000)
    return trace.json()


@pytest.mark.parametrize(
    ("host", "clock_us", "capture_count"), [("b", 600e6, 2), ("a", 10e6, 2), ("b", 10e6, 1)]
)
def test_gap_limit_depends_on_the_host(daemon, run, host, clock_us, capture_count):
    daemon.upload(run, make_trace(0, "a"), make_trace(1, host, clock_us))
    assert len(daemon.get_rows(f"/runs/{run}/captures")) == capture_count


@pytest.mark.parametrize(
    ("host", "clock_us", "warning_count"), [("b", 50e3, 0), ("a", 50e3, 1), ("b", 30e6, 1)]
)
def test_implausible_offset_is_corrected_with_a_warning(daemon, run, host, clock_us, warning_count):
    daemon.upload(run, make_trace(0, "a"), make_trace(1, host, clock_us))
    assert daemon.get_rows(f"/runs/{run}/ranks")[1]["clock_offset_us"] == clock_us
    assert len(daemon.get(f"/runs/{run}/capture")["warnings"]) == warning_count


def test_commands_print_the_offset_warning(daemon, run, tmp_path):
    traces = [make_trace(0, "a"), make_trace(1, "b", 30e6)]
    daemon.upload(run, *traces)
    (warning,) = daemon.get(f"/runs/{run}/capture")["warnings"]
    directory = tmp_path / "traces"
    directory.mkdir()
    for rank, trace in enumerate(traces):
        (directory / f"r{rank}.json").write_text(json.dumps(trace))
    for command in (
        ("report", directory),
        ("fuse", directory, "-o", tmp_path / "fused.json"),
        ("compare", directory, directory),
    ):
        result = run_command(*command)
        assert warning in result.stdout + result.stderr, command


def test_fuse_takes_its_ranks_from_one_directory(tmp_path):
    """By timestamp, each job's rank 1 is nearer to the other job's rank 0."""
    for job, clocks_us in (("first", (0, 400)), ("second", (400, 0))):
        (tmp_path / job).mkdir()
        for rank, clock_us in enumerate(clocks_us):
            trace = RankTrace(rank, clock_us=clock_us)
            trace.kernel(f"kernel_of_{job}", 0, 5000)
            (tmp_path / job / f"r{rank}.json").write_text(json.dumps(trace.json()))
    output_path = tmp_path / "fused.json"
    assert run_command("fuse", tmp_path / "first", tmp_path / "second", "-o", output_path).returncode == 0
    names = [event.get("name", "") for event in json.loads(output_path.read_text())["traceEvents"]]
    assert [name for name in names if name.startswith("kernel_of_")] == ["kernel_of_second"] * 2
