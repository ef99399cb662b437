"""A comparison reports what it omits, and the gate does not pass on an incomplete run."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from support.daemon import run_command, wait_until
from support.data_directory import stall_analysis
from support.stepped_traces import make_trace_with_step_times

GATE = ("--fail-if-slower", "5%")


def build_trace(rank, capture=0, step_us=1000, without=None, world_size=2):
    events = [
        event | {"ts": event["ts"] + capture * 10**10}
        for event in make_trace_with_step_times(step_us, step_us, step_us)["traceEvents"]
        if event["cat"] != without
    ]
    trace = {"distributedInfo": {"rank": rank, "world_size": world_size}, "traceEvents": events}
    return json.dumps(trace).encode()


def build_capture(capture=0, **options):
    return {f"capture{capture}/rank{rank}.json": build_trace(rank, capture, **options) for rank in range(2)}


def corrupt_checksum(content):
    compressed = gzip.compress(content)
    return compressed[:-8] + b"XXXX" + compressed[-4:]


COMPLETE = build_capture()
RANK_0 = {"capture0/rank0.json": build_trace(0)}
UNRELATED_FILES = {
    "stats.json.gz": gzip.compress(b'{"loss": [1.5, 1.2]}'),
    "metrics.json": b'{"step": 1}\n{"step": 2}\n',
    "stderr.log": b"",
    "train.log": b"[INFO] step 1\n[INFO] step 2\n",
    "rotated.log.gz": gzip.compress(b"done\n"),
}
INCOMPLETE_RUNS = {
    "newest capture corrupt": (
        COMPLETE | {f"{name}.bad": corrupt_checksum(data) for name, data in build_capture(1).items()},
        "unreadable_files",
    ),
    "newest capture empty": (COMPLETE | {"capture1/rank0.json": b""}, "unreadable_files"),
    "newest capture without events": (
        COMPLETE | {"capture1/rank0.json": b'{"traceEvents": []}'},
        "unreadable_files",
    ),
    "empty trace with another name": (COMPLETE | {"later.json": b""}, "unreadable_files"),
    "eventless trace with another name": (
        COMPLETE | {"later.json": b'{"traceEvents": []}'},
        "unreadable_files",
    ),
    "error page named like a trace": (COMPLETE | {"later.json.gz": b"<html></html>"}, "unreadable_files"),
    "error page named like a zip": (COMPLETE | {"later.zip": b"<html></html>"}, "unreadable_files"),
    "empty tar": (COMPLETE | {"later.tar.gz": b""}, "unreadable_files"),
    "rank corrupt": (RANK_0 | {"other": corrupt_checksum(build_trace(1))}, "unreadable_files"),
    "rank missing": (RANK_0, "missing_ranks"),
    "rank without kernels": (RANK_0 | {"rank1.json": build_trace(1, without="kernel")}, "missing_ranks"),
    "rank truncated": (RANK_0 | {"rank1.json": build_trace(1)[:-30]}, "truncated_files"),
    "newest capture without kernels": (COMPLETE | build_capture(1, without="kernel"), "no_gpu_work"),
}


@pytest.fixture(params=["local", "server"])
def compare(request, tmp_path, daemon, run):
    """Stores two runs, each a dict of file contents by name, and compares them."""

    def store_and_compare(base, new, *flags):
        operands = []
        for operand, files in (("base", base), ("new", new)):
            for name, content in files.items():
                if request.param == "server":
                    daemon.put(f"{run}-{operand}", name.replace("/", "_"), content or b"\n", wait=False)
                else:
                    (tmp_path / operand / name).parent.mkdir(parents=True, exist_ok=True)
                    (tmp_path / operand / name).write_bytes(content)
            operands.append(f"{run}-{operand}" if request.param == "server" else tmp_path / operand)
        server_flags = ["--server", daemon.url] if request.param == "server" else []
        output = tmp_path / "out.json"
        result = run_command("compare", *operands, *GATE, "--json", output, *flags, *server_flags)
        assert output.exists(), result.stderr
        return result, json.loads(output.read_text())

    return store_and_compare


def list_blocking_omissions(document):
    return [(each["side"], each["kind"]) for each in document["omissions"] if each["prevents_verdict"]]


@pytest.mark.parametrize("operand", ["base", "new"])
@pytest.mark.parametrize("case", INCOMPLETE_RUNS)
def test_incomplete_run_is_not_evaluated(compare, operand, case):
    files, kind = INCOMPLETE_RUNS[case]
    result, document = compare(*((files, COMPLETE) if operand == "base" else (COMPLETE, files)))
    assert (result.returncode, document["verdict"], document["change_us"]) == (2, "unknown", None)
    assert (operand, kind) in list_blocking_omissions(document)
    assert "Passed" not in result.stdout
    for omission in document["omissions"]:
        assert omission["message"] in result.stdout
        assert all(file["name"] in result.stdout for file in omission["files"])


def test_cpu_only_last_captures_in_both_inputs_are_not_evaluated(compare):
    cpu_only = build_capture(1, without="kernel")
    result, _ = compare(COMPLETE | cpu_only, build_capture(step_us=2000) | cpu_only)
    assert result.returncode == 2


def test_slowdown_fails_the_gate_despite_a_missing_rank(compare):
    result, document = compare(COMPLETE, {"rank0.json": build_trace(0, step_us=1500)})
    assert (result.returncode, document["change_us"]) == (1, 500)


@pytest.mark.parametrize(
    ("base", "new"),
    [
        (COMPLETE, COMPLETE | {"config.json": b'{"layers": 2}', "loss.json": b"[]", "log.txt": b"done\n"}),
        (COMPLETE, COMPLETE | UNRELATED_FILES),
        (RANK_0, RANK_0),
        (COMPLETE, {"rank0.json": build_trace(0, world_size=1)}),
        (COMPLETE, COMPLETE | build_capture(1)),
    ],
    ids=["other files", "unrelated files", "only rank 0 recorded", "smaller job", "two captures"],
)
def test_complete_run_is_evaluated(compare, base, new):
    result, document = compare(base, new)
    assert (result.returncode, list_blocking_omissions(document)) == (0, []), result.stderr


def test_selected_complete_capture_is_evaluated(compare):
    result, document = compare(COMPLETE, INCOMPLETE_RUNS["newest capture corrupt"][0], "--new-capture=0")
    assert (result.returncode, [each["kind"] for each in document["omissions"]]) == (0, ["unreadable_files"])


def test_unreadable_archive_member_is_not_ignored(tmp_path):
    for name, content in (COMPLETE | {"capture1/rank0.json": build_trace(0, 1)[:20]}).items():
        (tmp_path / "run" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "run" / name).write_bytes(content)
    archive = shutil.make_archive(str(tmp_path / "new"), "tar", tmp_path / "run")
    result = run_command("compare", tmp_path / "run/capture0", archive, *GATE)
    assert (result.returncode, "capture1/rank0.json" in result.stdout) == (2, True), result.stderr


@pytest.mark.parametrize("archive_format", ["zip", "tar", "gztar"])
@pytest.mark.parametrize(("is_truncated", "expected_status"), [(True, 2), (False, 0)])
def test_only_a_corrupt_archive_in_a_directory_prevents_a_gate_result(
    tmp_path, archive_format, is_truncated, expected_status
):
    (tmp_path / "capture0").mkdir()
    for name, content in COMPLETE.items():
        (tmp_path / name).write_bytes(content)
    archive = Path(shutil.make_archive(str(tmp_path / "later"), archive_format, tmp_path / "capture0"))
    if is_truncated:
        content = archive.read_bytes().rstrip(b"\0")
        archive.write_bytes(content[: len(content) * 3 // 4])
    result = run_command("compare", tmp_path / "capture0", tmp_path, *GATE)
    assert (result.returncode, archive.name in result.stdout) == (expected_status, is_truncated)


@pytest.mark.parametrize(
    ("extra_files", "expected_status"),
    [(UNRELATED_FILES, 0), ({"later.json": b""}, 2), ({"later.json": b'{"traceEvents": []}'}, 2)],
)
def test_archive_members_are_classified_like_files(tmp_path, extra_files, expected_status):
    (tmp_path / "run/capture0").mkdir(parents=True)
    for name, content in (COMPLETE | extra_files).items():
        (tmp_path / "run" / name).write_bytes(content)
    archive = shutil.make_archive(str(tmp_path / "new"), "tar", tmp_path / "run")
    assert run_command("compare", tmp_path / "run/capture0", archive, *GATE).returncode == expected_status


@pytest.mark.parametrize(("link_name", "expected_status"), [("capture1/rank0.json", 2), ("debug.log", 0)])
def test_dangling_link_to_a_trace_prevents_a_gate_result(tmp_path, link_name, expected_status):
    for name in ("capture0", "capture1"):
        (tmp_path / name).mkdir()
    for name, content in COMPLETE.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / link_name).symlink_to(tmp_path / "missing")
    result = run_command("compare", tmp_path / "capture0", tmp_path, *GATE)
    assert (result.returncode, link_name in result.stderr) == (expected_status, True)


def upload_run(daemon, run, files):
    for name, content in files.items():
        daemon.put(run, name.replace("/", "_"), content, wait=False)
    wait_until(lambda: daemon.get(f"/runs/{run}")["pending"] == 0)


def test_pending_file_prevents_a_gate_result(start_daemon):
    daemon = start_daemon()
    upload_run(daemon, "base", COMPLETE)
    upload_run(daemon, "new", COMPLETE)
    stall_analysis(daemon, "new", build_trace(0, capture=1))
    document = daemon.get("/runs/new/compare", base="base")
    assert (document["verdict"], list_blocking_omissions(document)) == ("unknown", [("new", "pending_files")])
    daemon.kill()


def test_uploading_a_failed_file_again_completes_the_run(daemon, run):
    upload_run(daemon, f"{run}-base", COMPLETE)
    upload_run(daemon, run, RANK_0 | {"rank1.json": corrupt_checksum(build_trace(1))})
    assert daemon.get(f"/runs/{run}/compare", base=f"{run}-base")["change_us"] is None
    upload_run(daemon, run, {"rank1.json": build_trace(1, step_us=1500)})
    assert daemon.get(f"/runs/{run}/compare", base=f"{run}-base")["change_us"] == 500


@pytest.mark.parametrize("case", ["newest capture corrupt", "rank without kernels", "rank truncated"])
@pytest.mark.parametrize("flag", ["incomplete", "baseline_incomplete"])
def test_trend_does_not_evaluate_an_incomplete_run(daemon, run, case, flag):
    runs = [COMPLETE, INCOMPLETE_RUNS[case][0]]
    for index, files in enumerate(runs if flag == "incomplete" else reversed(runs)):
        upload_run(daemon, f"{run}-{index}", files)
        daemon.request("PATCH", f"/runs/{run}-{index}", json.dumps({"project": run}).encode())
    rows = daemon.get(f"/projects/{run}/trends", budget_ms=10000)["rows"]
    (row,) = (row for row in rows if row["name"] == f"{run}-1")
    assert (row["outcome"], row["trips_gate"]) == ("not_comparable", None)
    assert flag in [each["kind"] for each in row["flags"]]
