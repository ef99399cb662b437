"""A job's environment reaches neither non-admin users nor MLflow. The secrets here are synthetic."""

import gzip
import io
import json
import lzma
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from support.daemon import Daemon, create_token, make_auth_header, run_command
from support.files import build_database, run_zstd
from support.mlflow_mock import MockMlflow
from support.publishing import clean_environment, publish_run  # noqa: F401
from support.samples import make_small_trace

EXPORT_SQL = (Path(__file__).parents[1] / "data" / "nsys" / "invented_export.sql").read_text()
SECRET = "hunter2"
REDACTED_HEADER = "Tracedeck-Redacted"
SECRETS_SQL = f"""
    CREATE TABLE META_DATA_CAPTURE (name TEXT, value TEXT);
    INSERT INTO META_DATA_CAPTURE VALUES
        ('PROCESS_0:ENVIRONMENT_VARIABLE', 'HF_TOKEN={SECRET}'), ('PROCESS_0:ARGUMENT_1', '--key={SECRET}');
    CREATE TABLE META_DATA_EXPORT (name TEXT, value TEXT);
    INSERT INTO META_DATA_EXPORT VALUES ('EXPORT_SCHEMA_VERSION', '3.25.0'), ('EXPORT_HOST_USER', '{SECRET}');
    INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES ('Hostname', 'node1');
    INSERT INTO StringIds VALUES (1000, 'stdout: {SECRET}');
    CREATE TABLE ProcessStreams (globalPid INTEGER, filenameId INTEGER, contentId INTEGER);
    INSERT INTO ProcessStreams VALUES (1, 1000, 1000);
    CREATE TABLE "Future ""table" (number INTEGER, text TEXT DEFAULT '{SECRET}', data BLOB);
    INSERT INTO "Future ""table" VALUES (7, '{SECRET}', CAST('{SECRET}' AS BLOB));
    CREATE INDEX by_value ON META_DATA_CAPTURE (value);
    CREATE VIEW constant AS SELECT '{SECRET}';
    PRAGMA secure_delete = OFF;
    CREATE TABLE dropped AS SELECT printf('%.9000c', 'x') || '{SECRET}' AS value;
    DROP TABLE dropped;
"""


def select_rows(content, sql):
    with closing(sqlite3.connect(":memory:")) as db:
        db.deserialize(content)
        return db.execute(sql).fetchall()


def build_tar(name, content):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return output.getvalue()


def read_tar(content):
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


EXPORT = build_database(EXPORT_SQL + SECRETS_SQL)
CODECS = {
    "plain": (bytes, bytes),
    "gzip": (gzip.compress, gzip.decompress),
    "gzip-twice": (lambda content: gzip.compress(gzip.compress(content)), gzip.decompress),
    "zstd": (run_zstd, lambda content: run_zstd(content, "-d")),
}
ENVIRONMENT_ROW = {"table": "META_DATA_CAPTURE", "value": f"HF_TOKEN={SECRET}"}
UNREDACTABLE_FILES = {
    "nsys-rep": f"NVIDIA Tegra Profiler Report 2025\0HF_TOKEN={SECRET}".encode(),
    "unknown-binary": f"\1\2\3\0HF_TOKEN={SECRET}".encode(),
    "nsys-json": f"{json.dumps({'data': ['main']})}\n{json.dumps(ENVIRONMENT_ROW)}\n".encode(),
    "rocpd": build_database(
        f"CREATE TABLE rocpd_info_process (environment); INSERT INTO rocpd_info_process VALUES ('{SECRET}')"
    ),
    "wal": b"\x37\x7f\x06\x82" + bytes(52) + EXPORT,
    "truncated": EXPORT[:-100],
    "truncated-gzip": gzip.compress(EXPORT)[:-200],
    "xz": lzma.compress(EXPORT),
    "text": f"HF_TOKEN={SECRET}\n".encode(),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The daemon's requests use a token with admin scope."""
    with Daemon(tmp_path_factory.mktemp("redaction") / "data", "--auth", "--log-level", "debug") as daemon:
        daemon.token = create_token(daemon.data, "admin")
        yield daemon
        assert SECRET not in daemon.read_log()


@pytest.fixture(scope="module", params=["read", "write"])
def get_as_user(server, request):
    headers = make_auth_header(create_token(server.data, request.param))
    return lambda path: server.request("GET", path, headers=headers)


@pytest.mark.parametrize("codec", CODECS)
def test_only_an_admin_gets_the_environment(server, get_as_user, run, codec):
    compress, decompress = CODECS[codec]
    original = compress(EXPORT)
    assert server.put(run, "export", original).status == 201
    reply = get_as_user(f"/runs/{run}/files/export")
    assert (reply.status, reply.headers[REDACTED_HEADER]) == (200, "true")
    assert SECRET.encode() not in decompress(reply.body)
    assert select_rows(decompress(reply.body), "PRAGMA integrity_check") == [("ok",)]
    assert read_tar(get_as_user(f"/runs/{run}/files.tar").body)["export"] == reply.body

    reply = server.request("GET", f"/runs/{run}/files/export")
    assert (reply.body, reply.headers[REDACTED_HEADER]) == (original, None)
    assert read_tar(server.download(f"/runs/{run}/files.tar")) == {"export": original}


def test_redacted_copy_gives_the_same_results(server, get_as_user, run):
    server.put(run, "export", EXPORT)
    copy = get_as_user(f"/runs/{run}/files/export").body
    server.put(f"{run}-copy", "export", copy)
    for expected, actual in zip(server.get_traces(run), server.get_traces(f"{run}-copy"), strict=True):
        for key in ("rank", "gpu", "host", "kernels", "gpu_us", "origin_ns", "warnings"):
            assert actual[key] == expected[key]
        for route in ("kernels", "ops", "stats"):
            assert server.get_rows(f"/traces/{actual['id']}/{route}") == server.get_rows(
                f"/traces/{expected['id']}/{route}"
            )
        assert SECRET.encode() not in get_as_user(f"/traces/{expected['id']}/trace.sqlite").body
    for table in ("NVTX_EVENTS", "CUPTI_ACTIVITY_KIND_KERNEL", "ProcessStreams"):
        assert select_rows(copy, f"SELECT * FROM {table}") == select_rows(EXPORT, f"SELECT * FROM {table}")
    assert select_rows(copy, "SELECT * FROM META_DATA_EXPORT") == [("EXPORT_SCHEMA_VERSION", "3.25.0")]
    assert select_rows(copy, 'SELECT * FROM "Future ""table"') == [(7, "[redacted]", "[redacted]")]


@pytest.mark.parametrize("kind", UNREDACTABLE_FILES)
def test_file_that_cannot_be_redacted_is_withheld(server, get_as_user, run, kind):
    content = UNREDACTABLE_FILES[kind]
    server.put(run, "REDACTED.txt", make_small_trace())
    assert server.put(run, "file", content, wait=False).status == 202
    reply = get_as_user(f"/runs/{run}/files/file")
    assert reply.status == 403
    assert SECRET not in reply.message + json.dumps(server.wait_for_traces(run))

    reply = get_as_user(f"/runs/{run}/files.tar")
    members = read_tar(reply.body)
    assert reply.headers[REDACTED_HEADER] == "true"
    assert members.pop("REDACTED.txt").startswith(b"file: omitted")
    assert list(members.values()) == [make_small_trace()]
    assert server.download(f"/runs/{run}/files/file") == content


def test_archive_member_is_redacted_before_its_analysis_ends(server, get_as_user, run):
    server.put(run, "all.tar.gz", gzip.compress(build_tar("export", EXPORT)), wait=False)
    members = read_tar(get_as_user(f"/runs/{run}/files.tar").body)
    assert set(members) == {"export", "REDACTED.txt"}
    assert SECRET.encode() not in members["export"]


@pytest.mark.parametrize(
    "content", [make_small_trace(), gzip.compress(make_small_trace()), make_small_trace()[:-40]]
)
def test_other_traces_are_served_unchanged(server, get_as_user, run, content):
    server.put(run, "trace", content)
    reply = get_as_user(f"/runs/{run}/files/trace")
    assert (reply.body, reply.headers[REDACTED_HEADER]) == (content, None)


@pytest.mark.parametrize("flags", [["--trusted-network"], ["--allow-user", "*"]])
def test_shared_daemon_without_tokens_redacts_for_everyone(start_daemon, flags):
    daemon = start_daemon(*flags)
    daemon.put("a", "export", EXPORT)
    assert SECRET.encode() not in daemon.download("/runs/a/files/export")


def test_daemon_publishes_a_redacted_copy(start_daemon):
    with MockMlflow() as mlflow:
        daemon = start_daemon("--mlflow-uri", mlflow.url)
        daemon.put("a", "a.sqlite", EXPORT)
        daemon.put("a", "b.sqlite.gz", gzip.compress(EXPORT))
        files = mlflow.files(publish_run(daemon, "a", traces=True)["mlflow_run_id"])
    assert files["traces/a.sqlite"] == gzip.decompress(files["traces/b.sqlite.gz"])
    assert not [path for path, content in files.items() if SECRET.encode() in content]
    assert daemon.download("/runs/a/files/a.sqlite") == EXPORT


@pytest.mark.parametrize("content", [EXPORT, build_tar("input", EXPORT)], ids=["file", "archive"])
def test_command_publishes_a_redacted_copy_and_keeps_the_original(tmp_path, content):
    path = tmp_path / "input"
    path.write_bytes(content)
    with MockMlflow() as mlflow:
        run_id = mlflow.add_run()
        flags = f"--mlflow-uri {mlflow.url} --mlflow-run-id {run_id} --mlflow-traces --mlflow-cleanup all"
        for _ in range(2):
            result = run_command("report", path, *flags.split())
            assert result.returncode == 0, result.stderr
    files = mlflow.files(run_id)
    assert [name for name in files if name.startswith("traces/")] == ["traces/input"]
    assert SECRET.encode() not in files["traces/input"]
    assert select_rows(files["traces/input"], "SELECT * FROM TARGET_INFO_SYSTEM_ENV") == [
        ("Hostname", "node1")
    ]
    assert path.read_bytes() == content
