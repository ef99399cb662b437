"""Publishing to a real `mlflow server` on loopback. TRACEDECK_TEST_MLFLOW names its executable."""

import csv
import io
import json
import os
import re
import signal
import subprocess
import urllib.request
import zipfile
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from support.daemon import TIMEOUT_S, run_command, wait_until
from support.messages import has_terms
from support.publishing import (  # noqa: F401
    change_run,
    clean_environment,
    make_step_trace,
    publish_run,
    wait_for_publication,
    write_traces,
)
from support.samples import KERNEL_US, simulate_run

MLFLOW = os.environ.get("TRACEDECK_TEST_MLFLOW")
pytestmark = pytest.mark.skipif(not MLFLOW, reason="TRACEDECK_TEST_MLFLOW does not name MLflow's executable")


class Server:
    def __init__(self, url):
        self.url = url

    def fetch(self, path, body=None, /, **options):
        data = None if body is None else json.dumps(body).encode()
        address = f"{self.url}/{path}?{urlencode(options)}"
        request = urllib.request.Request(address, data, {"Content-Type": "application/json"})
        with urllib.request.urlopen(request, timeout=TIMEOUT_S) as response:
            return response.read()

    def call(self, endpoint, body=None, **options):
        return json.loads(self.fetch(f"api/2.0/mlflow/{endpoint}", body, **options))

    def add_run(self, experiment_id="0"):
        return self.call("runs/create", {"experiment_id": experiment_id})["run"]["info"]["run_id"]

    def run(self, run_id):
        """Returns the run's info, with `metrics` and `tags` by key."""
        run = self.call("runs/get", run_id=run_id)["run"]
        kinds = ("metrics", "tags")
        return run["info"] | {
            kind: {e["key"]: e["value"] for e in run["data"].get(kind, [])} for kind in kinds
        }

    def files(self, run_id):
        """Downloads every artifact through the routes that MLflow's UI uses."""
        files, directories = {}, [""]
        while directories:
            for entry in self.call("artifacts/list", run_id=run_id, path=directories.pop()).get("files", []):
                if entry["is_dir"]:
                    directories.append(entry["path"])
                else:
                    files[entry["path"]] = self.fetch("get-artifact", run_id=run_id, path=entry["path"])
        return files


@pytest.fixture(scope="module")
def mlflow(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mlflow")
    environment = {name: value for name, value in os.environ.items() if "MLFLOW_" not in name} | {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "1",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    flags = "--host 127.0.0.1 --port 0 --workers 1"
    stores = "--backend-store-uri sqlite:///mlflow.db --artifacts-destination ./artifacts"
    log = directory / "log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [MLFLOW, "server", *flags.split(), *stores.split()],
            cwd=directory,
            env=environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def find_url():
        assert process.poll() is None, log.read_text()
        return re.search(r"running on (http://127\.0\.0\.1:\d+) ", log.read_text())

    try:
        yield Server(wait_until(find_url)[1])
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def run_report(mlflow, *arguments, status=0):
    result = run_command("report", "--quiet", *arguments, "--mlflow-uri", mlflow.url)
    assert result.returncode == status, result.stderr
    return result.stderr


def parse_run_id(output):
    return re.search(r"/runs/(\w+)", output)[1]


def test_command_fills_a_new_run(mlflow, tmp_path):
    traces = write_traces(tmp_path / "job", 2)
    (traces / "rank1.json").rename(traces / "exp[ü 1]-50%25#+&?.json")
    out = tmp_path / "out"
    outputs = ["--csv", out / "csv", "--xlsx", out / "job.xlsx", "--markdown", out / "job.md"]
    run_id = parse_run_id(
        run_report(mlflow, traces, *outputs, "--mlflow-traces", "--mlflow-experiment", "a/b & 'ü'")
    )

    expected = {f"trace_analysis/{path.relative_to(out)}": path.read_bytes() for path in out.rglob("*.*")}
    expected |= {
        "traces/rank0.json": make_step_trace(0),
        "traces/exp[__ 1]-50_25_+&_.json": make_step_trace(1),
    }
    assert mlflow.files(run_id) == expected
    run = mlflow.run(run_id)
    assert (run["status"], run["run_name"]) == ("FINISHED", "job")
    assert run["metrics"]["tracedeck/ranks"] == 2
    experiment = mlflow.call("experiments/get", experiment_id=run["experiment_id"])["experiment"]
    assert experiment["name"] == "a/b & 'ü'"


def test_existing_run_keeps_its_status_and_a_large_trace_is_intact(mlflow, tmp_path, monkeypatch):
    run_id = mlflow.add_run()
    monkeypatch.setenv("MLFLOW_RUN_ID", run_id)
    content = make_step_trace() + b" " * 5_000_000
    (tmp_path / "big.json").write_bytes(content)
    run_report(mlflow, tmp_path / "big.json", "--mlflow-traces", "--mlflow-cleanup", "all")
    assert mlflow.files(run_id)["traces/big.json"] == content
    assert mlflow.run(run_id)["status"] == "RUNNING"
    assert list(tmp_path.iterdir()) == []


def test_calls_with_equal_file_names_keep_every_trace(mlflow, tmp_path):
    run_id = mlflow.add_run()

    def report_step(step):
        path = tmp_path / str(step) / "trace.json"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(make_step_trace(0, step))
        run_report(mlflow, path, "--mlflow-run-id", run_id, "--mlflow-traces", "--mlflow-cleanup", "traces")
        assert not path.exists()

    for step in (1, 2, 2):
        report_step(step)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(report_step, (3, 4, 5)))
    files = mlflow.files(run_id)
    assert files["traces/trace.json"] == make_step_trace(0, 1)
    traces = [content for path, content in files.items() if path.startswith("traces/")]
    assert sorted(traces) == sorted(make_step_trace(0, step) for step in range(1, 6))


def test_local_store_gets_the_metrics_and_a_clear_error(mlflow, tmp_path, monkeypatch):
    created = mlflow.call(
        "experiments/create", {"name": "local", "artifact_location": str(tmp_path / "store")}
    )
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", created["experiment_id"])
    output = run_report(mlflow, write_traces(tmp_path / "job", 1), status=2)
    assert has_terms(output, "skipped")
    assert mlflow.run(parse_run_id(output))["metrics"]["tracedeck/ranks"] == 1


def test_deleted_or_missing_targets_are_reported(mlflow, tmp_path):
    traces = write_traces(tmp_path / "job", 1)
    experiment = mlflow.call("experiments/create", {"name": "gone"})
    run_id = mlflow.add_run(experiment["experiment_id"])
    mlflow.call("experiments/delete", experiment)
    assert has_terms(run_report(mlflow, traces, "--mlflow-experiment", "gone", status=2), "gone, deleted")
    assert has_terms(run_report(mlflow, traces, "--mlflow-run-id", run_id, status=2), f"{run_id}, deleted")
    assert "not found" in run_report(mlflow, traces, "--mlflow-run-id", "0" * 32, status=2)


def test_daemon_publishes_what_its_api_shows(mlflow, start_daemon, tmp_path):
    daemon = start_daemon("--mlflow-uri", mlflow.url)
    daemon.upload("simulated", *simulate_run(tmp_path / "run", "--ranks 4 --straggler 1"))
    labels = dict.fromkeys(map(str, range(60)), "more than one batch") | {"model.size": "7B (ü)"}
    change_run(daemon, "simulated", labels=labels)
    result = publish_run(daemon, "simulated", format="both", ranks="1")
    assert result["status"] == "done", result

    run, files = mlflow.run(result["mlflow_run_id"]), mlflow.files(result["mlflow_run_id"])
    summary_metrics = daemon.get("/runs/simulated/headline")
    for name in ("step_us", "idle_percent", "busbw_gbps"):
        assert run["metrics"][f"tracedeck/{name}"] == pytest.approx(summary_metrics[name])
    assert run["tags"]["tracedeck.url"] == f"{daemon.url}/#/runs/simulated"
    assert run["tags"]["tracedeck.label.model.size"] == "7B (ü)"
    sheets = zipfile.ZipFile(io.BytesIO(daemon.download("/runs/simulated/report.zip", ranks="1")))
    assert {path: data for path, data in files.items() if path.endswith(".csv")} == {
        f"trace_analysis/csv/{name}": sheets.read(name) for name in sheets.namelist()
    }
    assert zipfile.ZipFile(io.BytesIO(files["trace_analysis/report.xlsx"])).testzip() is None
    assert f"{daemon.url}/#/runs/simulated".encode() in files["trace_analysis/findings.md"]


def test_automatic_publishing_follows_the_ranks(mlflow, start_daemon):
    flags = "--mlflow-auto --mlflow-settle-seconds 0 --mlflow-format csv"
    daemon = start_daemon("--mlflow-uri", mlflow.url, *flags.split())
    run_ids = set()
    for rank in range(2):
        daemon.put("auto", f"{rank}.json", make_step_trace(rank))
        run_ids.add(wait_for_publication(daemon, "auto")["mlflow_run_id"])
    (run_id,) = run_ids
    files = mlflow.files(run_id)
    assert mlflow.run(run_id)["metrics"]["tracedeck/ranks"] == 2
    assert "trace_analysis/csv/gpu_timeline.csv" not in files
    rows = csv.DictReader(io.StringIO(files["trace_analysis/csv/rank1/gpu_timeline.csv"].decode()))
    assert {row["type"]: float(row["time ms"]) for row in rows}["busy_time"] == 3 * KERNEL_US / 1000
