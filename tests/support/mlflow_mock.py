"""The part of MLflow's REST API that tracedeck uses, in memory, with faults on demand.

Run as a program, it prints its URL and serves until its standard input closes.
"""

import json
import sys
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

API = "/api/2.0/mlflow/"
PROXY = "/api/2.0/mlflow-artifacts/artifacts/"

Json = dict[str, Any]
Response = tuple[int, Json | bytes]


@dataclass
class Call:
    method: str
    name: str  # an endpoint such as "runs/create", or "artifact"
    path: str  # of the artifact, in the store
    headers: Message
    options: Json  # the query, or the JSON body
    body: bytes


@dataclass
class Run:
    info: Json
    tags: dict[str, str] = field(default_factory=dict)
    metrics: list[Json] = field(default_factory=list)

    def json(self) -> Json:
        return {"info": self.info, "data": {"tags": [{"key": k, "value": v} for k, v in self.tags.items()]}}


def make_not_found(what: str) -> Response:
    return 404, {"error_code": "RESOURCE_DOES_NOT_EXIST", "message": f"{what} not found"}


class Handler(BaseHTTPRequestHandler):
    server: "MockMlflow"

    def serve(self) -> None:
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        options = json.loads(body) if self.command == "POST" else dict(parse_qsl(url.query))
        name = "artifact" if PROXY in url.path else url.path.partition(API)[2]
        call = Call(self.command, name, unquote(url.path.partition(PROXY)[2]), self.headers, options, body)
        self.server.calls.append(call)
        status, content = self.server.fault(call) or self.server.respond(call)
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = serve  # noqa: N815

    def log_message(self, *_: object) -> None:
        pass


class MockMlflow(ThreadingHTTPServer):
    """A mock MLflow tracking server, used as a context manager."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.experiments: dict[str, str] = {}
        self.runs: dict[str, Run] = {}
        self.store: dict[str, bytes] = {}
        self.calls: list[Call] = []
        self.location = "mlflow-artifacts:"  # of the artifacts of new runs
        # Called first for each call. If it returns a response, that replaces the default one.
        self.fault: Callable[[Call], Response | None] = lambda _: None

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # some tests disconnect deliberately
            super().handle_error(request, client_address)

    def add_run(self, experiment_id: str = "0", run_name: str = "training") -> str:
        run_id = uuid.uuid4().hex
        info = {"run_id": run_id, "experiment_id": experiment_id, "run_name": run_name, "status": "RUNNING"}
        self.runs[run_id] = Run(info | {"artifact_uri": f"{self.location}/{run_id}"})
        return run_id

    def files(self, run_id: str) -> dict[str, bytes]:
        prefix = f"{run_id}/"
        return {
            path.removeprefix(prefix): data
            for path, data in self.store.copy().items()
            if path.startswith(prefix)
        }

    def list_directory(self, run_id: str, prefix: str) -> list[Json]:
        entries: dict[str, Json] = {}
        for path, data in self.files(run_id).items():
            if path.startswith(prefix):
                name, slash, _ = path.removeprefix(prefix).partition("/")
                entries[name] = {"path": prefix + name, "is_dir": bool(slash), "file_size": len(data)}
        return list(entries.values())

    def respond(self, call: Call) -> Response:
        if call.name == "artifact":
            return self.handle_artifact(call)
        if call.name.startswith("experiments/"):
            return self.handle_experiment(call)
        options = call.options
        if call.name == "runs/search":
            tag_value = options["filter"].split("'")[1]
            found = [run.json() for run in self.runs.values() if tag_value in run.tags.values()]
            return 200, {"runs": found} if found else {}
        if call.name == "runs/create":
            options = options | {"run_id": self.add_run(options["experiment_id"], options["run_name"])}
        run = self.runs.get(options["run_id"])
        if run is None:
            return make_not_found("Run")
        if call.name == "artifacts/list":
            return 200, {"files": self.list_directory(options["run_id"], options["path"] + "/")}
        run.tags |= {tag["key"]: tag["value"] for tag in options.get("tags", [])}
        run.metrics += options.get("metrics", [])
        run.info["status"] = options.get("status", run.info["status"])
        return 200, {"run": run.json()}

    def handle_experiment(self, call: Call) -> Response:
        name = call.options.get("experiment_name") or call.options["name"]
        if call.name == "experiments/create":
            self.experiments[name] = str(len(self.experiments) + 1)
            return 200, {"experiment_id": self.experiments[name]}
        if name not in self.experiments:
            return make_not_found("Experiment")
        return 200, {"experiment": {"experiment_id": self.experiments[name]}}

    def handle_artifact(self, call: Call) -> Response:
        if call.method == "GET":
            return (200, self.store[call.path]) if call.path in self.store else make_not_found("File")
        if call.method == "PUT":
            self.store[call.path] = call.body
        else:
            self.store.pop(call.path, None)
        return 200, {}


if __name__ == "__main__":
    with MockMlflow() as mock:
        print(mock.url, flush=True)
        sys.stdin.read()
