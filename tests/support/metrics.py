"""Reads a daemon's /metrics."""

from collections import defaultdict

from support.daemon import Daemon


def get_metrics(daemon: Daemon) -> dict[str, float]:
    """The value of each series, such as `tracedeck_traces{status="ready"}`. An absent one is 0."""
    reply = daemon.fetch("GET", "/metrics")
    assert reply.status == 200, reply.body
    samples = (line.rsplit(" ", 1) for line in reply.body.decode().splitlines() if not line.startswith("#"))
    return defaultdict(float, {series: float(value) for series, value in samples})
