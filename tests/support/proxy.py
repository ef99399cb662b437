"""A loopback reverse proxy for a daemon. It records requests, and injects faults."""

import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import monotonic
from typing import Self

from support.daemon import Daemon

PREFIX = "/behind/proxy"


@dataclass
class RecordedRequest:
    method: str
    path: str
    headers: Message
    body: bytes
    time_s: float


class ProxyHandler(BaseHTTPRequestHandler):
    server: "FaultProxy"
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: object) -> None:
        pass

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while length := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(length))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def respond(self, status: int, body: bytes = b"", headers: Mapping[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def forward_to_daemon(self) -> tuple[int, bytes]:
        names = ("Authorization", "Content-Type", "Content-Encoding")
        headers = {name: self.headers[name] for name in names if name in self.headers}
        assert self.path.startswith(PREFIX + "/api/")
        reply = self.server.daemon.fetch(self.command, self.path.removeprefix(PREFIX), self.body, headers)
        return reply.status, reply.body

    def handle_any(self) -> None:
        self.body = self.read_body()
        self.server.requests.append(
            RecordedRequest(self.command, self.path, self.headers, self.body, monotonic())
        )
        with self.server.lock:
            fault = (
                self.server.faults.pop(0)
                if self.command == "POST" and self.server.faults
                else forward_request
            )
        fault(self)

    do_GET = do_POST = do_PATCH = handle_any


Fault = Callable[[ProxyHandler], None]


def forward_request(handler: ProxyHandler) -> None:
    handler.respond(*handler.forward_to_daemon())


def make_fixed_response(status: int, body: bytes = b"", headers: Mapping[str, str] | None = None) -> Fault:
    return lambda handler: handler.respond(status, body, headers)


def drop_response(handler: ProxyHandler) -> None:
    handler.forward_to_daemon()
    handler.close_connection = True


def stall_request(handler: ProxyHandler) -> None:
    handler.server.released.wait()
    handler.close_connection = True


class FaultProxy(ThreadingHTTPServer):
    """A context manager. Each of `faults` is applied to one upload, in order."""

    def __init__(self, daemon: Daemon) -> None:
        super().__init__(("127.0.0.1", 0), ProxyHandler)
        self.daemon = daemon
        self.faults: list[Fault] = []
        self.requests: list[RecordedRequest] = []
        self.lock = threading.Lock()
        self.released = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}{PREFIX}"

    def list_uploads(self) -> list[RecordedRequest]:
        return [request for request in self.requests if request.method == "POST"]

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.released.set()
        self.shutdown()
        self.server_close()


@contextmanager
def reserve_closed_port() -> Iterator[str]:
    """The URL of a port that is bound but not listening, so that every connection fails."""
    with socket.socket() as allocation:
        allocation.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{allocation.getsockname()[1]}"
