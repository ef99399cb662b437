"""Asynchronous spans, of which some Chrome traces consist."""

import json

import pytest
from support.messages import has_terms


def make_async_event(phase, time_us, key, identity):
    return {
        "ph": phase,
        "cat": "net",
        "name": "request",
        "pid": 1,
        "tid": time_us,
        "ts": time_us,
        key: identity,
    }


@pytest.mark.parametrize(
    ("phases", "key", "ids"),
    [
        ("be", "id", [1, 2, 3]),
        ("SF", "id", ["0x1a", "0x1b", "0x1c"]),
        ("be", "id2", [{"local": "0x1"}, {"local": "0x2"}, {"local": "0x3"}]),
    ],
)
def test_overlapping_spans_are_paired_by_id(daemon, run, phases, key, ids):
    begin, end = phases
    events = [
        make_async_event(end, 110, key, ids[0]),
        make_async_event(begin, 100, key, ids[0]),
        make_async_event(begin, 105, key, ids[1]),
        make_async_event(end, 135, key, ids[1]),
        make_async_event(begin, 120, key, ids[2]),
    ]
    trace = daemon.put(run, "a.json", json.dumps(events).encode()).json()["traces"][0]
    (row,) = daemon.get_rows(f"/traces/{trace['id']}/stats")
    assert (row["name"], row["count"], row["min_us"], row["max_us"]) == ("request", 2, 10, 30)
    assert (trace["format"], trace["warnings"]) == ("chrome", [])
    assert any(has_terms(note, "1, async") for note in trace["notes"])
    assert len(daemon.get_rows(f"/traces/{trace['id']}/nodes")) == 2
