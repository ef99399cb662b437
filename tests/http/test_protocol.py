"""HTTP itself: errors, caching, compression, downloads, the dashboard's files and the guard."""

import gzip
from urllib.parse import quote

import pytest
from support.daemon import wait_until
from support.data_directory import list_stored_files
from support.samples import make_small_trace


@pytest.fixture(scope="module")
def trace(daemon):
    return daemon.put("protocol", "r.json", make_small_trace(rank=4, kernels=200)).json()["traces"][0]


@pytest.mark.parametrize(
    "path",
    ["/nowhere", "/runs/", "/runs/absent/traces", "/runs/absent/ranks", "/traces/x", "/traces/987654/ops"],
)
def test_unknown_resource_gives_a_json_404(daemon, path):
    reply = daemon.request("GET", path)
    assert (reply.status, reply.json()["error"]["code"]) == (404, "not_found")


def test_wrong_method_gives_405_with_allow(daemon):
    reply = daemon.request("POST", "/traces/1", b"a body that nobody reads")
    assert (reply.status, reply.headers["Allow"]) == (405, "GET, DELETE")


def test_path_parameter_overrides_a_query_parameter(daemon, trace):
    assert daemon.get(f"/traces/{trace['id']}/nodes/1", node=2)["id"] == 1


def test_one_connection_serves_many_requests(daemon, trace):
    connection = daemon.connect()
    connection.connect()
    first_socket = connection.sock
    for method, path, status in (
        ("GET", "/healthz", 200),
        ("GET", "/nowhere", 404),
        ("HEAD", "/", 200),
        ("GET", f"/api/v1/traces/{trace['id']}/trace.sqlite", 200),
        ("GET", "/api/v1/runs", 200),
    ):
        connection.request(method, path)
        response = connection.getresponse()
        response.read()
        assert (response.status, connection.sock) == (status, first_socket)
    connection.close()


def test_traces_responses_are_cached_by_its_revision(daemon, trace):
    path = f"/traces/{trace['id']}/modules"
    plain = daemon.request("GET", path)
    assert trace["revision"] in plain.headers["ETag"]
    assert plain.headers["Cache-Control"] == "private, no-cache"
    assert "Authorization, Cookie" in plain.headers.get_all("Vary")
    assert daemon.request("GET", path, headers={"If-None-Match": plain.headers["ETag"]}).status == 304
    assert daemon.request("GET", path, headers={"If-None-Match": '"older"'}).status == 200
    assert "immutable" in daemon.request("GET", path, revision=trace["revision"]).headers["Cache-Control"]
    assert "immutable" not in daemon.request("GET", path, revision="older").headers["Cache-Control"]
    failure = daemon.request("GET", path, revision=trace["revision"], limit="many")
    assert (failure.status, failure.headers["Cache-Control"]) == (400, "no-store")


def test_captures_revision_follows_its_members(daemon, run):
    daemon.put(run, "r0.json", make_small_trace(0))
    revision = daemon.get_rows(f"/runs/{run}/captures")[0]["revision"]
    before = daemon.request("GET", f"/runs/{run}/ranks", revision=revision)
    assert "immutable" in before.headers["Cache-Control"]

    daemon.put(run, "r1.json", make_small_trace(1))
    known = {"If-None-Match": before.headers["ETag"]}
    after = daemon.request("GET", f"/runs/{run}/ranks", headers=known, revision=revision)
    assert after.json()["total"] == 2
    assert "immutable" not in after.headers["Cache-Control"]


@pytest.mark.parametrize(
    ("headers", "is_gzipped"),
    [
        ({"Accept-Encoding": "gzip"}, False),
        ({"Accept-Encoding": "gzip, br;q=0", "X-Forwarded-For": "laptop"}, True),
        ({"Accept-Encoding": "gzip;q=0", "X-Forwarded-For": "laptop"}, False),
        ({"X-Forwarded-For": "laptop"}, False),
    ],
)
def test_large_responses_are_gzipped_for_remote_clients_only(daemon, trace, headers, is_gzipped):
    path = f"/traces/{trace['id']}/search?q=gemm"
    reply = daemon.request("GET", path, headers=headers)
    assert reply.headers["Content-Encoding"] == ("gzip" if is_gzipped else None)
    assert (gzip.decompress(reply.body) if is_gzipped else reply.body) == daemon.download(path)


def test_download_has_a_safe_name(daemon):
    run = '.a"b; c\\ü'
    daemon.put(run, "r.json", make_small_trace())
    reply = daemon.request("GET", f"/runs/{quote(run)}/fused.json.gz")
    assert reply.headers["Content-Disposition"] == 'attachment; filename="_a_b__c___-fused.json.gz"'


def test_download_that_fails_at_once_is_a_json_error(daemon, trace):
    reply = daemon.request("GET", f"/runs/{trace['run']}/fused.json.gz", ranks="some")
    assert (reply.status, reply.headers["Content-Disposition"]) == (400, None)


def test_abandoned_download_releases_its_files(start_daemon):
    daemon = start_daemon()
    (trace,) = daemon.put("run", "r.json", make_small_trace(kernels=5000)).json()["traces"]
    connection = daemon.connect()
    connection.request("GET", f"/api/v1/traces/{trace['id']}/trace.sqlite")
    assert connection.getresponse().read(6) == b"SQLite"
    daemon.request("DELETE", "/runs/run")
    connection.close()
    wait_until(lambda: list_stored_files(daemon) == [])


@pytest.mark.parametrize(
    ("path", "media_type"), [("/", "text/html"), ("/app.js", "text/javascript"), ("/app.css", "text/css")]
)
def test_dashboard_is_served_with_strict_headers(daemon, path, media_type):
    reply = daemon.fetch("GET", path)
    assert (reply.status, reply.headers.get_content_type()) == (200, media_type)
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'self';")
    assert "unsafe" not in reply.headers["Content-Security-Policy"]
    assert "Cross-Origin-Opener-Policy" not in reply.headers
    assert daemon.fetch("GET", path, headers={"If-None-Match": reply.headers["ETag"]}).status == 304


def test_page_contains_the_perfetto_url(daemon, start_daemon):
    assert daemon.get("/server")["perfetto_url"] == "https://ui.perfetto.dev"
    own = start_daemon("--perfetto-url", "https://perfetto.example")
    assert own.get("/server")["perfetto_url"] == "https://perfetto.example"


@pytest.mark.parametrize(
    ("headers", "is_allowed"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, True),
        ({"Host": "[::1]:8480"}, True),
        ({"Host": "other.example"}, False),
        ({"Host": "127.0.0.1.other.example"}, False),
        ({"Host": "localhost.other.example"}, False),
        ({"Origin": "https://other.example"}, False),
        ({"Origin": "null"}, False),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9001"}, False),
        ({"Host": "localhost", "Origin": "http://localhost", "X-Forwarded-Proto": "https"}, False),
        ({"Sec-Fetch-Site": "same-origin"}, True),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "no-cors"}, False),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "iframe"}, False),
    ],
)
def test_other_origins_can_neither_read_nor_write(daemon, run, headers, is_allowed):
    write = daemon.request("POST", f"/runs/{run}/files", make_small_trace(), headers, name="r.json")
    read = daemon.request("GET", "/runs", headers=headers)
    assert (write.status, read.status) == ((202, 200) if is_allowed else (403, 403))
    assert (daemon.request("GET", f"/runs/{run}").status == 200) == is_allowed


def test_other_origins_may_link_but_not_submit_forms(daemon, run):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"}
    assert daemon.fetch("GET", "/", headers=link).status == 200
    assert daemon.request("POST", f"/runs/{run}/files", make_small_trace(), link, name="r.json").status == 403


@pytest.mark.parametrize(
    ("flags", "responded"),
    [
        ("--public-url https://Traces.example/deck", "traces.example:8443"),
        ("--trusted-network --public-url https://traces.example", "traces.example:8443 192.0.2.7"),
        ("--auth --allow-host gpu1,gpu2 --allow-host traces.example", "traces.example:8443 192.0.2.7 gpu2"),
        ("--auth --public-url https://traces.example", "traces.example:8443 192.0.2.7 gpu2 other.example"),
    ],
)
def test_host_header_is_validated(start_daemon, flags, responded):
    daemon = start_daemon(*flags.split())
    hosts = ["localhost", "traces.example:8443", "192.0.2.7", "gpu2", "other.example"]
    statuses = {host: daemon.fetch("GET", "/", headers={"Host": host}).status for host in hosts}
    assert statuses == {host: 200 if host in ["localhost", *responded.split()] else 403 for host in hosts}


def test_trusted_network_allows_any_host_but_not_any_origin(start_daemon):
    daemon = start_daemon("--trusted-network")
    host = {"Host": "traces.example"}
    assert daemon.request("GET", "/runs", headers=host | {"Origin": "https://traces.example"}).status == 200
    assert daemon.request("GET", "/runs", headers=host | {"Origin": "https://other.example"}).status == 403
