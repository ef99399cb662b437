"""Times the fused trace of a run, and shows that the daemon's memory does not follow its size.

usage: python3 tests/bench/fusion.py [DIRECTORY]

Without a directory of traces it simulates 64 ranks.
"""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.daemon import API, Daemon
from support.samples import simulate_run


def get_peak_memory_mb(daemon: Daemon) -> float:
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1000


def measure_route(data: Path, route: str) -> None:
    """In a new daemon, so that the peak is this download's."""
    with Daemon(data) as daemon:
        daemon.get("/runs/bench/capture")
        before_mb = get_peak_memory_mb(daemon)
        connection = daemon.connect()
        started = time.perf_counter()
        connection.request("GET", f"{API}/runs/bench/{route}")
        response = connection.getresponse()
        assert response.status == 200, response.read()
        size_bytes = sum(len(chunk) for chunk in iter(lambda: response.read(1 << 20), b""))
        seconds = time.perf_counter() - started
        growth_mb = get_peak_memory_mb(daemon) - before_mb
        print(f"{route:32} {seconds:6.2f} s {size_bytes / 1e6:8.1f} MB  memory +{growth_mb:.1f} MB")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data")
        directory = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(scratch, "run")
        if len(sys.argv) == 1:
            simulate_run(directory, "--ranks 64")
        with Daemon(data) as daemon:
            traces = daemon.upload("bench", *sorted(directory.glob("*.json.gz")))
            daemon.get("/runs/bench/capture")
        spans = sum(trace["nodes"] for trace in traces)
        text_mb = sum(trace["text_bytes"] for trace in traces) / 1e6
        print(f"{len(traces)} traces, {spans:,} nodes, {text_mb:.0f} MB of JSON")
        for name in ("fused.json.gz", "fused.pftrace"):
            measure_route(data, f"{name}?python=1&ranks=0")
            measure_route(data, f"{name}?python=1")


if __name__ == "__main__":
    main()
