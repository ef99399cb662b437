"""The list of runs, the overview, findings and comparisons all count the same steps."""

import csv
import json
import statistics

import pytest
from pytest import approx
from support.daemon import run_command
from support.step_traces import Job


def make_job(steps, rank=0, world_size=1, start_us=0):
    """Each step is (host pause, GPU time after it), in microseconds."""

    def add_step(job, number):
        pause_us, work_us = steps[number]
        job.pause(pause_us)
        if work_us:
            job.work(work_us)

    job = Job(rank, world_size)
    job.pause(start_us)
    return job.steps(len(steps), add_step)


def get_run_row(daemon, run):
    return daemon.get(f"/runs/{run}")


USUAL = (4000, 6000)


@pytest.mark.parametrize(
    ("steps", "counted"),
    [
        pytest.param([(40_000, 6000), USUAL], [1], id="warm-up"),
        pytest.param([(8000, 6000), USUAL], [0, 1], id="noise of two"),
        pytest.param([(8000, 6000), USUAL, USUAL], [1, 2], id="mild warm-up"),
        pytest.param([(9000, 6000), USUAL, USUAL, (9000, 6000), USUAL], [0, 1, 2, 3, 4], id="recurring"),
        pytest.param([USUAL, (20, 0), (20, 0)], [0], id="empty ends"),
        pytest.param([(4000, 100), USUAL, USUAL], [1, 2], id="nearly empty start"),
        pytest.param([USUAL, USUAL, (500, 1500)], [0, 1], id="truncated"),
        pytest.param([USUAL, (30_000, 0), USUAL, USUAL], [0, 1, 2, 3], id="stall without GPU work"),
        pytest.param([USUAL, (20, 0), (20, 0), (20, 0), USUAL], [0, 4], id="empty steps between"),
    ],
)
def test_all_routes_count_the_same_steps(daemon, run, steps, counted):
    [trace] = daemon.upload(run, make_job(steps))
    lengths_us = [sum(steps[number]) for number in counted]
    median_us = approx(statistics.median_high(lengths_us), rel=0.002)
    mean_us = approx(statistics.mean(lengths_us), rel=0.002)
    idle_percent = approx(100 * sum(steps[number][0] for number in counted) / sum(lengths_us), abs=0.1)

    assert [row["id"] for row in daemon.get_rows(f"/traces/{trace['id']}/steps") if row["counted"]] == counted
    assert [row["step"] for row in daemon.get_rows(f"/runs/{run}/steps") if row["counted"]] == counted
    for result in (trace, get_run_row(daemon, run)):
        assert (result["step_us"], result["mean_step_us"]) == (median_us, mean_us)
    [median_step] = [row for row in daemon.get_rows(f"/traces/{trace['id']}/steps") if row["is_median"]]
    assert median_step["length_us"] == trace["step_us"]
    [mean_step] = trace["mean_step"]
    assert (mean_step["total_us"], 100 * mean_step["idle_us"] / mean_step["total_us"]) == (
        mean_us,
        idle_percent,
    )

    summary_metrics = daemon.get(f"/runs/{run}/headline")
    assert (summary_metrics["steps"], summary_metrics["step_us"]) == (len(counted), median_us)
    assert (summary_metrics["mean_step_us"], summary_metrics["idle_percent"]) == (mean_us, idle_percent)
    basis = daemon.get(f"/runs/{run}/findings")["basis"]
    assert (basis["steps"], basis["step_us"], basis["mean_step_us"]) == (len(counted), median_us, mean_us)


def make_many_kernel_job(steps, losing=()):
    """Like make_job(), with kernels of at least 100 us. The `losing` steps lack every second kernel."""

    def add_step(job, number):
        pause_us, work_us = steps[number]
        job.pause(pause_us)
        kernels = min(40, work_us // 100)
        for kernel in range(kernels):
            job.work(work_us / kernels)
            if number in losing and kernel % 2 == 0:
                assert job.trace.events.pop(-2)["cat"] == "kernel"

    return Job().steps(len(steps), add_step)


def assert_counted(daemon, run, job, steps, counted):
    [trace] = daemon.upload(run, job)
    median_us = approx(statistics.median_high(sum(steps[number]) for number in counted), abs=5)
    assert [row["id"] for row in daemon.get_rows(f"/traces/{trace['id']}/steps") if row["counted"]] == counted
    assert trace["step_us"] == median_us
    assert daemon.get(f"/runs/{run}/headline")["step_us"] == median_us


@pytest.mark.parametrize(
    ("steps", "losing", "counted"),
    [
        pytest.param([USUAL, USUAL, (20, 100)], [0, 1], [0, 1], id="complete stub at the end"),
        pytest.param([(20, 100), USUAL, USUAL], [1, 2], [1, 2], id="complete stub at the start"),
        pytest.param([(90_000, 6000), USUAL, USUAL], [1, 2], [1, 2], id="complete warm-up"),
        pytest.param([USUAL, USUAL, USUAL], [1, 2], [0], id="complete step"),
        pytest.param([USUAL, (20, 2000)], [1], [0], id="complete step before a truncated one"),
        pytest.param([(4000, 200_000), USUAL], [], [1], id="long warm-up, then the same calls"),
        pytest.param([(4000, 200_000), (20, 100)], [], [0], id="long step, then a stub"),
    ],
)
def test_outlier_at_either_end_is_never_the_only_counted_step(daemon, run, steps, losing, counted):
    assert_counted(daemon, run, make_many_kernel_job(steps, losing), steps, counted)


def test_serving_engines_steps_without_requests_do_not_count(daemon, run):
    steps = [USUAL, (30_000, 0), (30_000, 0), (20, 0), USUAL]
    job = make_job(steps)
    annotations = [event for event in job["traceEvents"] if event["name"].startswith("ProfilerStep#")]
    for annotation, (_, work_us) in zip(annotations, steps, strict=True):
        requests = 4 if work_us else 0
        annotation["name"] = f"execute_context_0(0)_generation_{requests}({requests})"
    assert_counted(daemon, run, job, steps, [0, 4])


def test_empty_last_step_does_not_hide_the_slowest_rank(daemon, run):
    for rank, (work_us, stub_us) in enumerate([(5000, 90), (8000, 20)]):
        trace = make_job([(0, work_us), (stub_us, 0)], rank, world_size=2)
        assert daemon.put(run, f"rank{rank}.json", json.dumps(trace).encode()).status == 201
    summary_metrics = daemon.get(f"/runs/{run}/headline")
    assert (summary_metrics["rank"], summary_metrics["step_us"]) == (1, approx(8000, abs=5))
    assert get_run_row(daemon, run)["slowest_step_us"] == summary_metrics["step_us"]
    assert get_run_row(daemon, run)["step_us"] == summary_metrics["step_us"]


def test_list_of_runs_gives_the_latest_capture(daemon, run):
    for name, start_us, work_us in [("late.json", 600e6, 5000), ("early.json", 0, 8000)]:
        trace = make_job([(0, work_us)] * 2, start_us=start_us)
        assert daemon.put(run, name, json.dumps(trace).encode()).status == 201
    assert get_run_row(daemon, run)["slowest_step_us"] == approx(5000, abs=5)
    assert get_run_row(daemon, run)["slowest_step_us"] == daemon.get(f"/runs/{run}/headline")["step_us"]


@pytest.mark.parametrize(
    ("start_us", "step_name", "world_size"),
    [
        pytest.param(600e6, b"ProfilerStep#10", 2, id="other steps"),
        pytest.param(600e6, b"ProfilerStep#", 1, id="another world size"),
        pytest.param(7200e6, b"ProfilerStep#", 2, id="hours later"),
    ],
)
def test_rank_that_the_latest_capture_lacks_is_not_its_slowest(daemon, run, start_us, step_name, world_size):
    for rank in range(2):
        early = make_job([(0, 8000)] * 2, rank, world_size=2)
        assert daemon.put(run, f"early{rank}.json", json.dumps(early).encode()).status == 201
    late = json.dumps(make_job([(0, 5000)] * 2, 0, world_size, start_us)).encode()
    assert daemon.put(run, "late.json", late.replace(b"ProfilerStep#", step_name)).status == 201
    assert daemon.get(f"/runs/{run}/headline")["step_us"] == approx(5000, abs=5)
    assert get_run_row(daemon, run)["slowest_step_us"] == approx(5000, abs=5)


def test_report_gives_the_idle_time_before_the_first_kernel(tmp_path):
    path = tmp_path / "trace.json"
    path.write_text(json.dumps(make_job([(60_000, 40_000)])))
    complete, step = [line for line in run_command("report", path).stdout.splitlines() if ", idle " in line]
    assert complete.endswith("idle 0.0%")
    assert "step" in step and step.endswith("idle 60.0%")


def test_sheets_give_the_counted_steps(tmp_path):
    path = tmp_path / "trace.json"
    path.write_text(json.dumps(make_job([(40_000, 6000), USUAL])))
    assert run_command("report", path, "--csv", tmp_path / "sheets").returncode == 0

    def read_column(sheet, title):
        with (tmp_path / "sheets" / f"{sheet}.csv").open(newline="") as file:
            return [row[title] for row in csv.DictReader(file)]

    assert [cell.lower() for cell in read_column("steps", "counted")] == ["false", "true"]
    assert [float(cell) for cell in read_column("summary", "step_us")] == [approx(sum(USUAL), rel=0.002)]


def test_critical_path_is_not_that_of_a_warm_up(daemon, run):
    [trace] = daemon.upload(run, make_job([(40_000, 6000), USUAL]))
    for base in (f"/runs/{run}", f"/traces/{trace['id']}"):
        path = daemon.get(f"{base}/critical-path")
        assert (path["step"], path["duration_us"]) == (1, approx(sum(USUAL), rel=0.002))
        assert daemon.get(f"{base}/critical-path", step=0)["step"] == 0


def test_time_directly_under_steps_is_one_idle_source(daemon, run):
    [trace] = daemon.upload(run, make_job([USUAL] * 5))
    largest = daemon.get_rows(f"/traces/{trace['id']}/waits/sites", cause="host")[0]
    # The first step's pause comes before any GPU work.
    assert (largest["name"], largest["idle_us"]) == ("ProfilerStep", approx(4 * USUAL[0], rel=0.01))
