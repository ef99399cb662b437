"""Clients that stall, disconnect or exceed the connection limits."""

import http.client
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from support.daemon import API, TIMEOUT_S, create_token, wait_until
from support.data_directory import list_stored_files, start_stalled_daemon
from support.samples import encode_trace, make_host_span, make_small_trace

TCP_ESTABLISHED = 1


def send_partial_request(daemon, text):
    """Returns a connection that has sent `text` and has a small receive buffer."""
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.settimeout(TIMEOUT_S)
    client.connect(("127.0.0.1", daemon.port))
    client.sendall(text.encode())
    return client


def begin_upload(daemon, size_bytes, query=""):
    line = f"PUT {API}/runs/begun/files/r.json{query} HTTP/1.1"
    return send_partial_request(daemon, f"{line}\r\nHost: localhost\r\nContent-Length: {size_bytes}\r\n\r\n")


def begin_download(daemon, trace):
    return send_partial_request(
        daemon, f"GET {API}/traces/{trace}/trace.sqlite HTTP/1.1\r\nHost: localhost\r\n\r\n"
    )


def read_status(client):
    with closing(http.client.HTTPResponse(client)) as response:
        response.begin()
        return response.status


def is_open(client):
    return client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] == TCP_ESTABLISHED


def upload_large_trace(daemon):
    """Its database is larger than any socket's buffers."""
    events = [make_host_span("cpu_op", str(index) * 1_000_000, index * 10, 5) for index in range(10)]
    return daemon.put("large", "r.json", encode_trace(events, 0)).json()["traces"][0]["id"]


def count_threads(daemon):
    return len(list(Path(f"/proc/{daemon.process.pid}/task").iterdir()))


def get_rejection(reply):
    return reply.status, reply.json()["error"]["code"], reply.headers["Retry-After"]


def test_stalled_or_slow_clients_are_disconnected_and_leave_no_files(start_daemon):
    with start_daemon() as long_timeout:
        trace = upload_large_trace(long_timeout)
    daemon = start_daemon("--stall-seconds", "1")
    threads, files = count_threads(daemon), list_stored_files(daemon)
    with (
        send_partial_request(daemon, "") as silent,
        send_partial_request(daemon, "GET /healthz HTTP/1.1\r\nX-Slow: ") as slow_header,
        begin_upload(daemon, 1_000_000) as stalled_body,
        begin_upload(daemon, 1_000_000) as slow_body,
        begin_download(daemon, trace) as unread,
    ):
        with suppress(ConnectionError):  # on a busy machine, it may be dropped already
            stalled_body.sendall(b" " * 100_000)

        def trickle_while_open():
            for client in filter(is_open, [slow_header, slow_body]):
                with suppress(ConnectionError):
                    client.send(b" ")
            return not any(map(is_open, [silent, slow_header, stalled_body, slow_body, unread]))

        wait_until(trickle_while_open)
        wait_until(lambda: count_threads(daemon) <= threads)
    assert list_stored_files(daemon) == files


def test_neither_a_steady_upload_nor_a_wait_for_the_analysis_is_a_stall(start_daemon):
    content = make_small_trace()
    with start_stalled_daemon(lambda *flags: start_daemon(*flags, "--stall-seconds", "2")) as daemon:
        waiting = begin_upload(daemon, len(content), "?wait=1")
        waiting.sendall(content)

        def generate_chunks():
            """Until the daemon has dropped a silent client that came later."""
            yield make_small_trace(1)
            with send_partial_request(daemon, "") as later:
                later.settimeout(0.02)
                while is_open(later):
                    yield b" " * 10_000
                    with suppress(TimeoutError):
                        later.recv(1)

        assert daemon.put("steady", "r.json", generate_chunks(), wait=False).status == 202
    with waiting:
        assert read_status(waiting) == 201


def test_client_that_disconnects_while_waiting_frees_its_slot(start_daemon):
    content = make_small_trace()
    with start_stalled_daemon(lambda *flags: start_daemon(*flags, "--max-uploads", "1")) as daemon:
        with begin_upload(daemon, len(content), "?wait=1") as client:
            client.sendall(content)
            wait_until(lambda: daemon.request("GET", "/runs/begun").status == 200)
            assert daemon.put("next", "r.json", content, wait=False).status == 429
        wait_until(lambda: daemon.put("next", "r.json", content, wait=False).status == 202)
        assert list_stored_files(daemon, "incoming") == []
    assert [trace["status"] for trace in daemon.wait_for_traces("begun")] == ["ready"]


def test_reads_continue_while_uploads_are_at_their_limit(start_daemon):
    daemon = start_daemon("--max-uploads", "1")
    content = make_small_trace()
    with begin_upload(daemon, len(content)) as first:
        first.sendall(content[:100])
        wait_until(lambda: list_stored_files(daemon, "incoming"))
        assert get_rejection(daemon.put("more", "r.json", b" " * 20_000_000)) == (
            429,
            "too_many_requests",
            "2",
        )
        assert (daemon.fetch("GET", "/healthz").status, daemon.get_rows("/runs")) == (200, [])
        first.sendall(content[100:])
        assert read_status(first) == 202
    assert daemon.put("more", "r.json", content).status == 201


def test_uploads_continue_while_reads_are_at_their_limit(start_daemon):
    daemon = start_daemon("--max-requests", "1")
    with begin_download(daemon, upload_large_trace(daemon)) as download:
        assert download.recv(12) == b"HTTP/1.1 200"
        assert get_rejection(daemon.request("GET", "/runs")) == (503, "busy", "2")
        assert daemon.fetch("GET", "/healthz").status == 200
        assert daemon.put("run", "r.json", make_small_trace()).status == 201
    wait_until(lambda: daemon.request("GET", "/runs").status == 200)


def test_connection_above_the_limit_gets_an_error_response(start_daemon):
    daemon = start_daemon("--max-connections", "1")
    with begin_upload(daemon, 1000):
        reply = daemon.request("GET", "/runs")
        assert (*get_rejection(reply), reply.headers["Connection"]) == (503, "busy", "2", "close")
        assert daemon.fetch("GET", "/healthz").status == 200
    wait_until(lambda: daemon.request("GET", "/runs").status == 200)


def test_64_ranks_upload_concurrently_with_20_readers(start_daemon):
    daemon = start_daemon("--auth")
    daemon.token = create_token(daemon.data, "write")
    all_ranks = threading.Barrier(64 + 20, timeout=TIMEOUT_S)

    def upload_rank(rank):
        def generate_chunks():
            yield make_small_trace(rank)
            all_ranks.wait()

        return daemon.put("job", f"rank{rank}.json", generate_chunks()).status

    def read_routes():
        all_ranks.wait()
        return {daemon.request("GET", "/runs").status for _ in range(5)}

    with ThreadPoolExecutor(all_ranks.parties) as pool:
        uploads = [pool.submit(upload_rank, rank) for rank in range(64)]
        reads = [pool.submit(read_routes) for _ in range(20)]
    assert [each.result() for each in uploads] == [201] * 64
    assert [each.result() for each in reads] == [{200}] * 20
    assert [trace["rank"] for trace in daemon.get_traces("job")] == list(range(64))
