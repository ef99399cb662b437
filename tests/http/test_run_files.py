"""Files that are not one trace each: companions, files of several traces, and joined files."""

import itertools
import json

import pytest
from support.archives import make_zip
from support.daemon import run_command
from support.data_directory import edit_catalogue, list_stored_files
from support.files import write_files
from support.messages import has_terms
from support.samples import encode_trace, make_host_span, make_kernel_span, make_small_trace

STACKS = b"train.py(3):_main;model.py(9):_forward 25\n"


def make_shapeless_trace(rank=0, start_us=1000):
    events = [
        make_host_span("cpu_op", "aten::mm", start_us, 10, **{"Record function id": 7}),
        make_host_span("cuda_runtime", "cudaLaunchKernel", start_us + 2, 3, correlation=1),
        make_kernel_span("gemm", start_us + 10, 1),
    ]
    return encode_trace(events, rank)


def make_execution_trace(size):
    """Records that the operator of make_shapeless_trace() multiplies square matrices of `size`."""
    matrix = {
        "values": [[1, 2, 0, size * size, 4, "cuda:0"]],
        "shapes": [[size, size]],
        "types": ["Tensor(float)"],
    }
    node = {
        "id": 2,
        "name": "aten::mm",
        "ctrl_deps": 1,
        "inputs": {key: value * 2 for key, value in matrix.items()},
        "outputs": matrix,
        "attrs": [{"name": "rf_id", "type": "uint64", "value": 7}],
    }
    return json.dumps({"schema": "1.1.1-chakra.0.0.4", "pid": 100, "nodes": [node]}).encode()


def get_flops(daemon, trace):
    return daemon.get_rows(f"/traces/{trace['id']}/ops")[0]["flops"]


def make_log(*durations_us):
    """A vacc log with one matmul of each duration."""
    event = {"name": "matmul", "cat": "DLC", "ph": "E", "pid": 42, "tid": 11}
    events = [event | {"ts": 1000 * us, "args": {"dur": f"{us}us"}} for us in durations_us]
    return "".join(f"[info] LOG_TRACE:{json.dumps(event)},\n" for event in events).encode()


def get_matmul_us(daemon, trace):
    return daemon.get_rows(f"/traces/{trace['id']}/stats", q="matmul")[0]["sum_us"]


@pytest.mark.parametrize("wait", [True, False])
def test_run_may_contain_only_a_companion(daemon, run, wait):
    reply = daemon.put(run, "rank3_stacks.txt", STACKS, wait)
    assert (reply.status, reply.json()["traces"]) == (201 if wait else 202, [])
    (uploaded,) = reply.json()["companions"]
    assert daemon.wait_for_traces(run) == daemon.get_rows(f"/runs/{run}/captures") == []
    counts = daemon.get(f"/runs/{run}")
    assert (counts["traces"], counts["ready"], counts["ranks"], counts["companions"]) == (0, 0, 0, 1)

    companion = daemon.get(f"/companions/{uploaded['id']}")
    assert (companion["kind"], companion["rank"], companion["capture"]) == ("folded_stacks", 3, None)
    assert daemon.get_rows(f"/runs/{run}/companions") == [companion]
    assert daemon.request("GET", f"/traces/{companion['id']}").status == 404
    assert daemon.request("DELETE", f"/companions/{companion['id']}").status == 204
    assert daemon.request("GET", f"/runs/{run}").status == 404


def test_equal_companions_of_two_ranks_are_both_retained(daemon, run):
    names = ["rank0_stacks.txt", "rank1_stacks.txt", "rank0_stacks.txt"]
    assert [daemon.put(run, name, STACKS).status for name in names] == [201, 201, 200]
    assert [companion["rank"] for companion in daemon.get_rows(f"/runs/{run}/companions")] == [0, 1]


@pytest.mark.parametrize("names", itertools.permutations(["et.json", "trace.json"]))
def test_companion_is_used_from_its_arrival_to_its_deletion(daemon, run, names):
    files = {"et.json": make_execution_trace(8), "trace.json": make_shapeless_trace()}
    for name in names:
        assert daemon.put(run, name, files[name]).status == 201
    (trace,) = daemon.get_traces(run)
    assert get_flops(daemon, trace) == 2 * 8**3

    (companion,) = daemon.get_rows(f"/runs/{run}/companions")
    assert companion["trace"] == trace["id"]
    assert daemon.request("DELETE", f"/companions/{trace['id']}").status == 404
    daemon.request("DELETE", f"/companions/{companion['id']}")
    assert get_flops(daemon, daemon.wait_for_traces(run)[0]) is None


@pytest.mark.parametrize("cause", ["version", "corruption"])
def test_companion_is_used_after_a_rebuild(start_daemon, cause):
    daemon = start_daemon()
    daemon.put(
        "run", "all.zip", make_zip({"trace.json": make_shapeless_trace(), "et.json": make_execution_trace(8)})
    )
    daemon.stop()
    if cause == "version":
        edit_catalogue(daemon.data, "UPDATE traces SET analyser = '0'")
    else:
        of_trace, of_companion = list_stored_files(daemon, "traces")
        of_trace.unlink()
        of_companion.write_bytes(b"damaged" * 1000)
    daemon = start_daemon()
    assert get_flops(daemon, daemon.wait_for_traces("run")[0]) == 2 * 8**3


def make_torchtune_files():
    """Both ranks' traces are named r0, as in some releases. Only rank 0 has an execution trace."""
    files = {"out/README.md": b"# Results\n", "out/iteration_30/rank0_stacks.txt": STACKS}
    for step, rank in itertools.product((10, 20), (0, 1)):
        directory = f"out/iteration_{step}"
        files[f"{directory}/r0-2025.{rank}.pt.trace.json"] = make_shapeless_trace(rank, start_us=step * 10**7)
        files[f"{directory}/rank{rank}_stacks.txt"] = STACKS if (step, rank) != (20, 1) else b""
        files[f"{directory}/rank0_et.json"] = make_execution_trace(step)
    return files


def test_each_iteration_is_a_capture_with_its_own_companions(daemon, run):
    response = daemon.put(run, "out.zip", make_zip(make_torchtune_files())).json()
    skipped = {file["name"]: file["reason"] for file in response["skipped"]}
    assert set(skipped) == {"out/README.md", "out/iteration_20/rank1_stacks.txt"}
    assert "export_stacks()" in skipped["out/iteration_20/rank1_stacks.txt"]

    traces = {(trace["name"].split("/")[1], trace["rank"]): trace for trace in daemon.get_traces(run)}
    assert [capture["ranks"] for capture in daemon.get_rows(f"/runs/{run}/captures")] == [2, 2]
    assert [get_flops(daemon, traces[key]) for key in sorted(traces)] == [2 * 10**3, None, 2 * 20**3, None]
    companions = daemon.get_rows(f"/runs/{run}/companions")
    assert len(companions) == 6
    for companion in companions:
        trace = traces.get((companion["name"].split("/")[1], companion["rank"]), {})
        assert (companion["capture"], companion["trace"]) == (trace.get("capture"), trace.get("id"))


def test_commands_use_companions(tmp_path):
    directory = write_files(tmp_path, make_torchtune_files())
    for capture, size in enumerate((10, 20)):
        result = run_command("fuse", directory, "-o", "-", "--capture", str(capture), "--ranks", "0")
        (call,) = (event for event in json.loads(result.stdout)["traceEvents"] if event["name"] == "aten::mm")
        assert call["args"]["Input Dims"] == [[size, size]] * 2
    result = run_command("report", directory / "out/iteration_30")
    assert (result.returncode, has_terms(result.stderr, "companion")) == (2, True)


LOGS = {"a-rank-0_42.log": make_log(1, 2), "b-rank-0_42.log": make_log(4), "c-rank-1_42.log": make_log(8)}


@pytest.mark.parametrize("names", itertools.permutations(LOGS))
def test_logs_are_joined_and_split_in_any_order(daemon, run, names):
    assert [daemon.put(run, name, LOGS[name]).status for name in names + names] == [201] * 3 + [200] * 3
    traces = daemon.get_traces(run)
    assert [(trace["rank"], get_matmul_us(daemon, trace)) for trace in traces] == [(0, 1 + 2 + 4), (1, 8)]
    assert traces[0]["files"] == sorted(LOGS)


def test_commands_join_and_split_logs(tmp_path):
    result = run_command("fuse", write_files(tmp_path, LOGS), "-o", "-")
    calls = [event for event in json.loads(result.stdout)["traceEvents"] if event["name"] == "matmul"]
    assert sorted((call["args"]["rank"], call["dur"]) for call in calls) == [(0, 1), (0, 2), (0, 4), (1, 8)]


def test_log_part_can_be_deleted_and_uploaded_again(start_daemon):
    daemon = start_daemon()
    first, second = daemon.put("run", "all.zip", make_zip(LOGS)).json()["traces"]
    daemon.request("DELETE", f"/traces/{second['id']}")
    daemon.stop()
    edit_catalogue(daemon.data, "UPDATE traces SET analyser = '0'")
    daemon = start_daemon()
    assert [trace["id"] for trace in daemon.wait_for_traces("run")] == [first["id"]]

    reply = daemon.put("run", "all.zip", make_zip(LOGS))
    assert (reply.status, [trace["rank"] for trace in reply.json()["traces"]]) == (201, [0, 1])
    for trace in daemon.get_traces("run"):
        daemon.request("DELETE", f"/traces/{trace['id']}")
    assert list_stored_files(daemon) == []


def test_log_that_has_grown_is_not_joined_to_itself(daemon, run):
    daemon.put(run, "rank-0_42.log", make_log(1))
    daemon.put(run, "rank-0_42.log", make_log(1, 2))
    assert [get_matmul_us(daemon, trace) for trace in daemon.get_traces(run)] == [1, 3]


def test_rejected_log_leaves_the_others_as_they_were(start_daemon):
    daemon = start_daemon("--max-spans", "2")
    daemon.put("run", "a_42.log", make_log(1, 2))
    assert daemon.put("run", "b_42.log", make_log(4)).status == 422
    (trace,) = daemon.wait_for_traces("run")
    assert (trace["files"], get_matmul_us(daemon, trace)) == (["a_42.log"], 3)


def test_log_may_start_with_unrelated_lines(daemon, run):
    (trace,) = daemon.put(run, "a.log", b"[info] loading weights\n" * 20_000 + make_log(5)).json()["traces"]
    assert get_matmul_us(daemon, trace) == 5


def test_format_detection_ignores_keywords_in_event_names(daemon, run):
    content = make_small_trace().replace(b"aten::mm", b"LOG_TRACE: Self CPU rf_id")
    assert daemon.put(run, "a.json", content).json()["traces"][0]["format"] == "pytorch"
