"""Concurrent uploads, reads and deletions. The order varies; the result must not."""

import os
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from support.daemon import wait_until
from support.data_directory import edit_catalogue, get_original_path, list_stored_files
from support.samples import make_small_trace, simulate_run

ROUTES = ["", "/traces", "/captures", "/ranks", "/collectives", "/fused.json.gz", "/report.xlsx"]


def read_routes(daemon, run, is_finished):
    """Each response must include all the ranks that were ready before its request."""
    while not is_finished.is_set():
        listed = daemon.request("GET", f"/runs/{run}/traces")
        ready = {row["rank"] for row in listed.json().get("rows", []) if row["status"] == "ready"}
        if ready:
            assert {row["rank"] for row in daemon.get_rows(f"/runs/{run}/ranks")} >= ready
        assert daemon.fetch("GET", "/metrics").status == 200


def read_during_churn(daemon, run, is_finished):
    while not is_finished.is_set():
        for route in ROUTES:
            reply = daemon.request("GET", f"/runs/{run}{route}")
            assert reply.status in (200, 404, 409), reply.body


def upload_and_delete(daemon, run):
    for iteration in range(6):
        for rank in range(3):
            assert daemon.put(run, "r.json", make_small_trace(rank, 200), wait=iteration % 2).status in (
                201,
                202,
            )
        assert daemon.request("DELETE", f"/runs/{run}").status == 204


def test_results_are_identical_under_concurrent_load(start_daemon, tmp_path):
    files = simulate_run(tmp_path / "run", "--ranks 8 --layers 2 --steps 2 --straggler 3")
    daemon = start_daemon("--workers", "4")
    daemon.upload("quiet", *files)
    is_finished = Event()
    with ThreadPoolExecutor(2 * len(files) + 5) as pool:
        readers = [pool.submit(read_routes, daemon, "busy", is_finished) for _ in range(2)]
        readers.append(pool.submit(read_during_churn, daemon, "fleeting", is_finished))
        try:
            deleter = pool.submit(upload_and_delete, daemon, "fleeting")
            replies = list(pool.map(lambda file: daemon.put("busy", file.name, file.read_bytes()), files * 2))
            deleter.result()
        finally:
            is_finished.set()
    for reader in readers:
        reader.result()

    assert sorted(reply.status for reply in replies) == [200] * 8 + [201] * 8
    assert [row["name"] for row in daemon.get_rows("/runs", sort="name")] == ["busy", "quiet"]
    assert daemon.get_rows("/runs/busy/collective-summary") == daemon.get_rows(
        "/runs/quiet/collective-summary"
    )
    assert daemon.get("/runs/busy/capture")["stragglers"] == [3]
    wait_until(lambda: len(list_stored_files(daemon, "traces")) == 16)
    assert len(list_stored_files(daemon, "originals")) == 8


def test_result_is_not_delayed_by_a_slow_trace_of_its_run(start_daemon):
    """Results are batched while more traces of their run are queued, but only briefly."""
    daemon = start_daemon("--workers", "1")
    slow = make_small_trace(1)
    for content in (make_small_trace(0), slow, make_small_trace(2)):
        daemon.put("run", "r.json", content)
    daemon.stop()
    get_original_path(daemon, slow).unlink()
    os.mkfifo(get_original_path(daemon, slow))
    edit_catalogue(daemon.data, "UPDATE traces SET status = 'queued'")

    daemon = start_daemon("--workers", "1")
    statuses = ["ready", "running", "queued"]
    wait_until(lambda: [trace["status"] for trace in daemon.get_traces("run")] == statuses)
    daemon.kill()
