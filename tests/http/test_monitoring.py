"""The log and /metrics."""

import json
import re
import shlex
import shutil
import subprocess
from contextlib import closing
from http.client import HTTPConnection

import pytest
from support.daemon import API, EXECUTABLE, TIMEOUT_S, run_command, wait_until
from support.data_directory import start_stalled_daemon
from support.metrics import get_metrics
from support.samples import make_small_trace

UPLOAD_ROUTE = API + "/runs/{run}/files/{name...}"


def read_json_events(daemon):
    return [json.loads(line) for line in daemon.read_log().splitlines()]


def read_text_events(daemon):
    return [
        dict(token.split("=", 1) for token in shlex.split(line)) for line in daemon.read_log().splitlines()
    ]


@pytest.mark.parametrize(
    ("log_format", "events_of"), [("text", read_text_events), ("json", read_json_events)]
)
def test_requests_and_analyses_are_logged_with_fields(start_daemon, log_format, events_of):
    daemon = start_daemon("--log-format", log_format)
    content = make_small_trace()
    name = 'a" level=error \\ é.json'
    trace = daemon.put("run", name, content).json()["traces"][0]["id"]
    daemon.put("run", "junk", b"junk")
    daemon.fetch("GET", "/healthz")
    daemon.fetch("GET", "/nowhere?secret=hidden", headers={"Cookie": "hidden"})
    daemon.stop()

    events = events_of(daemon)
    assert all(re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z", event["time"]) for event in events)
    requests = {int(event["status"]): event for event in events if event["message"] == "request"}
    assert set(requests) == {201, 422, 404}
    assert (requests[201]["method"], requests[201]["route"]) == ("PUT", UPLOAD_ROUTE)
    assert int(requests[201]["received_bytes"]) == len(content)
    assert (requests[404]["path"], "route" in requests[404]) == ("/nowhere", False)
    assert "hidden" not in daemon.read_log()

    ready, rejected = (event for event in events if event["message"] == "analysis")
    assert (ready["level"], ready["result"], ready["file"]) == ("info", "ready", name)
    assert int(ready["trace"]) == trace
    assert (rejected["level"], rejected["result"], rejected["error"][:5]) == ("warning", "refused", "junk:")


@pytest.mark.parametrize(
    ("level", "levels"), [("debug", {"debug", "info", "warning"}), ("warning", {"warning"})]
)
def test_log_level_filters_lines(start_daemon, level, levels):
    daemon = start_daemon("--log-level", level)
    daemon.fetch("GET", "/healthz")
    daemon.put("run", "junk", b"junk")
    daemon.stop()
    assert {event["level"] for event in read_text_events(daemon)} == levels


@pytest.mark.parametrize("flag", ["--log-level", "--log-format"])
def test_invalid_log_option_is_rejected(tmp_path, flag):
    result = run_command("serve", "--listen", "127.0.0.1:0", "--data", tmp_path, flag, "loud")
    assert (result.returncode, flag in result.stderr) == (2, True)


def test_unread_log_pipe_does_not_block_the_daemon(tmp_path):
    command = [EXECUTABLE, "serve", "--listen", "127.0.0.1:0", "--data", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = int(process.stdout.readline().rsplit(":", 1)[1])
            with closing(HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_S)) as connection:
                # A pipe buffers 64 KiB.
                for _ in range(200):
                    connection.request("GET", "/" + "a" * 600)
                    assert b"not_found" in connection.getresponse().read()
        finally:
            process.terminate()
        assert process.wait(TIMEOUT_S) == 0


def test_metrics_count_requests_and_analyses(start_daemon):
    daemon = start_daemon("--workers", "3", "--max-memory-bytes", "5G")
    contents = [make_small_trace(0), make_small_trace(1), b"junk"]
    for content in [*contents, contents[0]]:
        daemon.put("run", "r.json", content, wait=False)
    daemon.wait_for_traces("run")
    daemon.get_rows("/runs/run/ranks")
    uploads = f'method="PUT",route="{UPLOAD_ROUTE}"'
    # A request is counted after its response, and after its duration.
    wait_until(lambda: get_metrics(daemon)[f'tracedeck_http_requests_total{{{uploads},status="202"}}'] == 4)

    metrics = get_metrics(daemon)
    expected = {
        f"tracedeck_http_request_duration_seconds_count{{{uploads}}}": 4,
        f'tracedeck_http_request_duration_seconds_bucket{{{uploads},le="+Inf"}}': 4,
        "tracedeck_uploaded_files_total": 3,
        "tracedeck_uploaded_bytes_total": sum(map(len, contents)),
        'tracedeck_analyses_total{result="ready"}': 2,
        'tracedeck_analyses_total{result="refused"}': 1,
        "tracedeck_analysis_duration_seconds_count": 2,
        "tracedeck_capture_analysis_duration_seconds_count": 1,
        "tracedeck_runs": 1,
        'tracedeck_traces{status="ready"}': 2,
        'tracedeck_traces{status="failed"}': 1,
        "tracedeck_workers": 3,
        "tracedeck_memory_limit_bytes": 5e9,
        "tracedeck_disk_size_bytes": shutil.disk_usage(daemon.data).total,
    }
    assert {name: metrics[name] for name in expected} == expected
    assert 1e6 < metrics["process_resident_memory_bytes"] < 2 * daemon.get_peak_memory_bytes()


def test_metrics_show_the_queue(start_daemon):
    with start_stalled_daemon(start_daemon) as daemon:
        for rank in range(2):
            daemon.put("run", "r.json", make_small_trace(rank), wait=False)
        metrics = get_metrics(daemon)
        assert [metrics[f'tracedeck_traces{{status="{each}"}}'] for each in ("queued", "running")] == [2, 1]


def test_clients_cannot_add_series(start_daemon):
    daemon = start_daemon()
    for number in range(3):
        daemon.fetch(f"WORD{number}", f"/path{number}")
    wait_until(
        lambda: (
            get_metrics(daemon)['tracedeck_http_requests_total{method="other",route="none",status="404"}']
            == 3
        )
    )


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_promtool_accepts_the_metrics(start_daemon):
    daemon = start_daemon()
    daemon.put("run", "r.json", make_small_trace())
    subprocess.run(["promtool", "check", "metrics"], input=daemon.fetch("GET", "/metrics").body, check=True)
