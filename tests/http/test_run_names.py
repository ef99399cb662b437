"""Automatic run names, uploads to former names, and uploads to runs that exist."""

import json
from concurrent.futures import ThreadPoolExecutor

from support.daemon import run_command, wait_until
from support.messages import has_terms
from support.samples import make_small_trace


def send_json(daemon, method, path, **members):
    return daemon.request(method, path, json.dumps(members).encode(), {"Content-Type": "application/json"})


def reserve_name(daemon, name):
    reply = send_json(daemon, "POST", "/run-names", name=name)
    assert reply.status == 201
    return json.loads(reply.body)["name"]


def upload_rank(daemon, run, rank, **options):
    return daemon.request("PUT", f"/runs/{run}/files/t.json", make_small_trace(rank), wait=1, **options)


def list_ranks(daemon, run):
    return [trace["rank"] for trace in daemon.get_traces(run)]


def test_names_of_renamed_and_deleted_runs_are_not_reserved(daemon, run):
    upload_rank(daemon, run, 0)
    send_json(daemon, "PATCH", f"/runs/{run}", name=f"{run}-2")
    assert reserve_name(daemon, run) == f"{run}-3"
    assert daemon.request("DELETE", f"/runs/{run}-2").status == 204
    assert reserve_name(daemon, run) == f"{run}-4"


def test_concurrent_reservations_differ(daemon, run):
    with ThreadPoolExecutor(8) as pool:
        names = set(pool.map(lambda _: reserve_name(daemon, run), range(8)))
    assert names == {run, *(f"{run}-{number}" for number in range(2, 9))}


def test_reserved_names_are_valid(daemon):
    longest_name = "x" + "é" * 99 + "y"
    assert [reserve_name(daemon, longest_name) for _ in range(2)] == [longest_name, longest_name[:99] + "-2"]
    for name in ("", "a/b", None, 5):
        assert send_json(daemon, "POST", "/run-names", name=name).status == 400


def test_follow_rename_uploads_to_the_renamed_run(daemon, run):
    upload_rank(daemon, run, 0, follow_rename=1)
    send_json(daemon, "PATCH", f"/runs/{run}", name=f"{run}-saved")
    upload_rank(daemon, run, 1, follow_rename=1)
    assert daemon.get(f"/runs/{run}")["name"] == f"{run}-saved"
    assert list_ranks(daemon, run) == [0, 1]


def test_saved_baseline_rejects_new_files(daemon, run):
    upload_rank(daemon, run, 0, project=run)
    assert send_json(daemon, "PUT", f"/projects/{run}/baseline", run=run).status == 204
    assert upload_rank(daemon, run, 0).status == 200
    assert upload_rank(daemon, run, 1).status == 409
    assert list_ranks(daemon, run) == [0]
    daemon.request("DELETE", f"/projects/{run}/baseline")
    assert upload_rank(daemon, run, 1).status == 201


def test_push_reports_an_existing_run(daemon, run, tmp_path):
    (tmp_path / "t.json").write_bytes(make_small_trace())
    command = ("push", tmp_path / "t.json", "--server", daemon.url, "--run", run)
    assert [has_terms(run_command(*command).stderr, f"exist, {run}") for _ in range(2)] == [False, True]


def test_watcher_starts_a_new_run_after_a_deletion_or_a_saved_baseline(start_daemon, tmp_path):
    directory = tmp_path / "shared/job"
    directory.mkdir(parents=True)
    daemon = start_daemon("--watch", directory.parent, "--watch-interval", "0.01", "--watch-settle", "0.01")

    def write_rank_and_wait(rank, expected_run):
        (directory / f"r{rank}.json").write_bytes(make_small_trace(rank))
        wait_until(lambda: daemon.request("GET", f"/runs/{expected_run}").status == 200)
        assert [trace["rank"] for trace in daemon.wait_for_traces(expected_run)] == [rank]

    write_rank_and_wait(0, "job")
    daemon.request("DELETE", "/runs/job")
    write_rank_and_wait(1, "job-2")
    send_json(daemon, "PATCH", "/runs/job-2", project="p")
    send_json(daemon, "PUT", "/projects/p/baseline", run="job-2")
    write_rank_and_wait(2, "job-3")
    assert list_ranks(daemon, "job-2") == [1]
