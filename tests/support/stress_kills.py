"""The stress run's kills: SIGKILL at random times, and a check of every acknowledged upload."""

import gzip
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from support.daemon import EXECUTABLE, Daemon
from support.data_directory import get_original_path, list_stored_files
from support.samples import make_small_trace

UPLOADERS = 4
MAX_LIFETIME_S = 0.3
MAX_START_S = 0.03
START_KILL_FRACTION = 0.1


@dataclass
class Upload:
    run: str
    name: str
    kernels: int
    content: bytes


def upload_until_killed(daemon: Daemon, run: str, seed: int) -> list[Upload]:
    """Returns the acknowledged uploads: plain and compressed, with and without wait=1."""
    generator = random.Random(seed)
    acknowledged: list[Upload] = []
    while True:
        kernels = generator.randint(1, 2000)
        content = make_small_trace(generator.randrange(64), kernels, start_us=generator.getrandbits(40))
        if generator.random() < 0.5:
            content = gzip.compress(content, 1)
        upload = Upload(run, f"{seed}-{len(acknowledged)}.json", kernels, content)
        try:
            reply = daemon.put(run, upload.name, content, wait=generator.random() < 0.5)
        except (OSError, HTTPException):
            return acknowledged
        assert reply.status in (201, 202), reply.body
        acknowledged.append(upload)


def kill_while_starting(data: Path, generator: random.Random) -> None:
    command = [str(EXECUTABLE), "serve", "--listen", "127.0.0.1:0", "--data", str(data)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        time.sleep(generator.uniform(0, MAX_START_S))
        process.kill()


def kill_while_working(data: Path, run: str, generator: random.Random) -> list[Upload]:
    with ThreadPoolExecutor(UPLOADERS) as pool, Daemon(data) as daemon:
        uploaders = [
            pool.submit(upload_until_killed, daemon, run, generator.getrandbits(60)) for _ in range(UPLOADERS)
        ]
        time.sleep(generator.uniform(0, MAX_LIFETIME_S))
        assert daemon.process.poll() is None, f"the daemon died by itself: {daemon.read_log()[-2000:]}"
        daemon.kill()
    return [upload for uploader in uploaders for upload in uploader.result()]


def is_original_intact(daemon: Daemon, content: bytes) -> bool:
    path = get_original_path(daemon, content)
    if not path.exists():
        return False
    if content.startswith(b"\x1f\x8b"):
        return path.read_bytes() == content
    return subprocess.run(["zstd", "-dc", path], capture_output=True).stdout == content


def find_losses(daemon: Daemon, uploads: list[Upload]) -> list[str]:
    runs = [row["name"] for row in daemon.get_rows("/runs")]
    traces = {trace["name"]: trace for run in runs for trace in daemon.wait_for_traces(run)}
    losses = []
    for upload in uploads:
        trace = traces.get(upload.name)
        if trace is None or trace["status"] != "ready" or not is_original_intact(daemon, upload.content):
            losses.append(f"{upload.run}/{upload.name} is lost or not ready: {trace}")
        elif [row["count"] for row in daemon.get_rows(f"/traces/{trace['id']}/ops")] != [upload.kernels]:
            losses.append(f"{upload.run}/{upload.name} has wrong results")
    # Each trace has its original and its results.
    # A kill between writing an upload's file and its row orphans the file.
    file_count = len(list_stored_files(daemon)) - len(list_stored_files(daemon, "unclaimed"))
    if file_count != 2 * len(traces):
        losses.append(f"{len(traces)} traces have {file_count} files")
    return losses


def run_kills(scratch: Path, kill_count: int, seed: int) -> tuple[dict[str, str], list[str]]:
    """Returns the metrics and the failures."""
    generator = random.Random(seed)
    data = scratch / "kills"
    uploads = []
    for number in range(kill_count):
        if generator.random() < START_KILL_FRACTION:
            kill_while_starting(data, generator)
        else:
            uploads += kill_while_working(data, f"run-{number // 10}", generator)
    with Daemon(data) as daemon:
        losses = find_losses(daemon, uploads)
    metrics = {
        f"Uploads acknowledged between {kill_count} kills": str(len(uploads)),
        "Of those, lost, corrupt or not analysed": str(len(losses)),
    }
    return metrics, losses
