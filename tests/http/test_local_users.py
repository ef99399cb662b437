"""Which local users may connect to a daemon without --auth, checked with real second uids."""

import http.client
import os
import pwd
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.daemon import API, EXECUTABLE, create_token, make_auth_header, run_command, wait_until
from support.samples import make_small_trace

OTHER_UID = 54321
THIRD_UID = 54322

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its uid")


@contextmanager
def use_uid(uid):
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)


def connect_as(uid, daemon, host="127.0.0.1"):
    with use_uid(uid):
        client = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    client.connect((host, daemon.port))
    return client


def request_as(uid, daemon, method="GET", path=f"{API}/runs", host="127.0.0.1", **options):
    with closing(http.client.HTTPConnection("localhost")) as connection:
        connection.sock = connect_as(uid, daemon, host)
        connection.request(method, path, **options)
        response = connection.getresponse()
        return response.status, response.read()


@pytest.mark.parametrize(
    ("listen", "host"),
    [("127.0.0.1:0", "127.0.0.1"), ("127.0.0.1:0", "::ffff:127.0.0.1"), ("[::1]:0", "::1")],
)
def test_another_user_is_rejected_by_default(start_daemon, listen, host):
    daemon = start_daemon("--listen", listen)
    assert request_as(0, daemon, "PUT", f"{API}/runs/run/files/t", host, body=make_small_trace())[0] in (
        200,
        201,
        202,
    )
    for method, path in [
        ("GET", "/"),
        ("GET", "/metrics"),
        ("GET", "/unknown"),
        ("GET", f"{API}/session"),
        ("GET", f"{API}/runs/run/files/t"),
        ("PUT", f"{API}/runs/run/files/u"),
        ("DELETE", f"{API}/runs/run"),
    ]:
        status, body = request_as(OTHER_UID, daemon, method, path, host)
        assert status == 403 and f"--allow-user {OTHER_UID}".encode() in body
    assert request_as(OTHER_UID, daemon, "GET", "/healthz", host)[0] == 200
    assert request_as(0, daemon, "GET", f"{API}/runs/run/files/t", host) == (200, make_small_trace())


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--allow-user", f"7,{OTHER_UID}"], [200, 403]),
        (["--allow-user", str(OTHER_UID), "--allow-user", str(THIRD_UID)], [200, 200]),
        (["--allow-user", "*"], [200, 200]),
        (["--trusted-network"], [200, 200]),
    ],
)
def test_options_accept_other_users(start_daemon, flags, expected):
    daemon = start_daemon(*flags)
    assert [request_as(uid, daemon)[0] for uid in (OTHER_UID, THIRD_UID)] == expected


def test_unprivileged_daemon_accepts_only_its_user_and_root():
    # tmp_path and the checkout may be private to root.
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        os.chown(directory, OTHER_UID, OTHER_UID)
        directory.chmod(0o755)
        command = [shutil.copy(EXECUTABLE, directory), "serve", "--listen", "127.0.0.1:0", "--data", "data"]
        with subprocess.Popen(command, cwd=directory, user=OTHER_UID, stdout=subprocess.PIPE) as process:
            try:
                daemon = SimpleNamespace(port=int(process.stdout.readline().rsplit(b":", 1)[1]))
                assert [request_as(uid, daemon)[0] for uid in (OTHER_UID, 0, THIRD_UID)] == [200, 200, 403]
                with use_uid(THIRD_UID), pytest.raises(PermissionError):
                    (directory / "data/catalogue.sqlite").read_bytes()
            finally:
                process.terminate()


def test_user_can_be_allowed_by_name(start_daemon):
    daemon = start_daemon("--allow-user", "nobody")
    assert [request_as(uid, daemon)[0] for uid in (pwd.getpwnam("nobody").pw_uid, OTHER_UID)] == [200, 403]


def test_with_auth_only_the_token_decides(start_daemon):
    daemon = start_daemon("--auth")
    assert (
        request_as(OTHER_UID, daemon, headers=make_auth_header(create_token(daemon.data, "read")))[0] == 200
    )
    assert request_as(0, daemon)[0] == 401


@pytest.mark.parametrize("resets", [False, True])
def test_closed_client_is_not_mistaken_for_root(start_daemon, resets):
    daemon = start_daemon()
    daemon.put("run", "t", make_small_trace())
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        os.waitpid(daemon.process.pid, os.WUNTRACED)
        with connect_as(OTHER_UID, daemon) as client:
            client.sendall(f"DELETE {API}/runs/run HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            if resets:
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    # After a reset, the HTTP library may drop the connection before it parses the request.
    wait_until(lambda: resets or "method=DELETE" in daemon.read_log())
    assert daemon.get("/runs")["total"] == 1


@pytest.mark.parametrize(
    "flags", [["no-such-user"], [""], ["-1"], ["7", "--auth"], ["7", "--trusted-network"]]
)
def test_invalid_allow_user_is_rejected(tmp_path, flags):
    result = run_command("serve", "--listen", "127.0.0.1:0", "--data", tmp_path / "d", "--allow-user", *flags)
    assert result.returncode == 2 and "--allow-user" in result.stderr
    assert not (tmp_path / "d").exists()
