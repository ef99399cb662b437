"""TLS, and the daemon behind a reverse proxy. tests/browser/proxy.test.mjs uses a real proxy."""

import json
import ssl
import subprocess

import pytest
from support.daemon import API, Daemon, create_token, run_command
from support.messages import has_terms
from support.samples import make_small_trace


@pytest.fixture(scope="module")
def pem_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pems")
    for command in (
        "req -x509 -newkey ed25519 -noenc -keyout key.pem -out cert.pem -subj /CN=test"
        " -addext subjectAltName=IP:127.0.0.1",
        "genpkey -algorithm ed25519 -out other.pem",
        "pkey -in key.pem -aes128 -passout pass:s3cret -out locked.pem",
    ):
        subprocess.run(["openssl", *command.split()], cwd=directory, check=True, capture_output=True)
    return directory


def test_https_serves_requests_and_sets_secure_cookies(start_daemon, pem_directory):
    daemon = start_daemon(
        "--auth", "--tls-cert", pem_directory / "cert.pem", "--tls-key", pem_directory / "key.pem"
    )
    with pytest.raises(ConnectionError):
        daemon.fetch("GET", "/healthz")
    daemon.tls = ssl.create_default_context(cafile=pem_directory / "cert.pem")
    daemon.token = create_token(daemon.data, "write")
    response = daemon.put("run", "r.json", make_small_trace(kernels=2000)).json()
    assert response["url"] == f"https://127.0.0.1:{daemon.port}/#/runs/run" == f"{daemon.url}/#/runs/run"
    assert daemon.download(f"/traces/{response['traces'][0]['id']}/trace.sqlite").startswith(b"SQLite")
    signed_in = daemon.request("POST", "/session", json.dumps({"token": daemon.token}).encode())
    assert signed_in.headers["Set-Cookie"].endswith("; Secure")
    assert daemon.request("GET", "/runs", headers={"Origin": f"http://127.0.0.1:{daemon.port}"}).status == 403


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--tls-cert cert.pem", "--tls-cert, --tls-key"),
        ("--tls-cert absent.pem --tls-key key.pem", "--tls-cert, absent.pem"),
        ("--tls-cert cert.pem --tls-key .", "--tls-key, read"),
        ("--tls-cert key.pem --tls-key cert.pem", "key.pem, PEM, certificate"),
        ("--tls-cert cert.pem --tls-key cert.pem", "cert.pem, PEM, key"),
        ("--tls-cert cert.pem --tls-key other.pem", "other.pem, key"),
        ("--tls-cert cert.pem --tls-key locked.pem", "locked.pem, passphrase"),
        ("--public-url tools.example/deck", "--public-url, http"),
        ("--public-url https:///deck", "--public-url, host"),
        ("--public-url https://tools.example:http", "--public-url, host"),
        ("--public-url https://me:s3cret@tools.example", "--public-url, host"),
        ("--public-url https://tools.example/deck/#/runs", "--public-url, host"),
        ("--allow-host gpu1,https://gpu2", "--allow-host, https://gpu2"),
        ("--max-uploads 0", "--max-uploads"),
    ],
)
def test_invalid_setting_is_reported_before_files_are_created(pem_directory, monkeypatch, flags, cause):
    monkeypatch.chdir(pem_directory)
    result = run_command("serve", "--listen", "127.0.0.1:0", "--data", "data", *flags.split())
    assert (result.returncode, has_terms(result.stderr, cause), "s3cret" in result.stderr) == (
        2,
        True,
        False,
    ), result.stderr
    assert not (pem_directory / "data").exists()


@pytest.fixture(scope="module")
def proxied_daemon(tmp_path_factory):
    data = tmp_path_factory.mktemp("proxied") / "data"
    with Daemon(data, "--public-url", "https://Tools.example:443/ml/deck/") as daemon:
        yield daemon


@pytest.mark.parametrize("prefix", ["/ml/deck", "", "/"])
def test_path_prefix_is_optional(proxied_daemon, run, prefix):
    page = {"Origin": "https://tools.example"}
    reply = proxied_daemon.fetch("PUT", f"{prefix}{API}/runs/{run}/files/r.json", make_small_trace(), page)
    assert reply.json()["url"] == f"https://tools.example/ml/deck/#/runs/{run}"
    assert proxied_daemon.fetch("GET", f"{prefix}/").headers.get_content_type() == "text/html"


def test_bare_prefix_redirects_to_the_dashboard(proxied_daemon):
    reply = proxied_daemon.fetch("GET", "/ml/deck")
    assert (reply.status, reply.headers["Location"]) == (308, "/ml/deck/")
    assert proxied_daemon.fetch("GET", "/ml/deckhealthz").status == 404
    assert (
        proxied_daemon.request("GET", "/runs", headers={"Origin": "https://tools.example:8443"}).status == 403
    )


def test_prefix_may_equal_a_route_prefix(start_daemon):
    daemon = start_daemon("--public-url", "http://tools.example/api")
    assert [daemon.fetch("GET", f"{prefix}{API}/runs").status for prefix in ("", "/api")] == [200, 200]


@pytest.mark.parametrize(
    ("headers", "source"),
    [
        ({"Host": "localhost:9000"}, "http://localhost:9000"),
        (
            {"Host": "localhost", "X-Forwarded-Proto": "https", "X-Forwarded-Prefix": "/a/"},
            "https://localhost/a",
        ),
        ({"Host": "localhost", "X-Forwarded-Prefix": "@other.example"}, "http://localhost"),
        ({"Host": "localhost:1@other.example"}, None),
    ],
)
def test_without_a_public_url_links_follow_the_request(daemon, run, headers, source):
    reply = daemon.request("PUT", f"/runs/{run}/files/r.json", make_small_trace(), headers)
    assert reply.json()["url"] == f"{source or daemon.url}/#/runs/{run}"
