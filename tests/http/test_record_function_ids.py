"""An id that differs from call to call is stored beside the arguments, and still shown among them."""

import json
import sqlite3

import pytest
from support.fused import read_fused
from support.samples import encode_trace, make_host_span

KEY = "Record function id"
# Equal events around each value, so that the importer's cache meets every change between them.
IDS = [0, 0, 1, 1, 7, 7, 7, 0, 0, 2**40, -1, -1, 5, None, None, 6] * 80
EXPECTED = [{"Input Dims": [[4]]} | ({} if value is None else {KEY: value}) for value in IDS]


@pytest.fixture(scope="module")
def trace(daemon):
    events = [make_host_span("cpu_op", "aten::relu", 20 * i, 10, **args) for i, args in enumerate(EXPECTED)]
    return daemon.upload("record-functions", json.loads(encode_trace(events[::-1], 0)))[0]["id"]


def test_calls_share_their_other_arguments(daemon, trace):
    file = sqlite3.connect(":memory:")
    file.deserialize(daemon.download(f"/traces/{trace}/trace.sqlite"))
    assert file.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    shown = file.execute("SELECT args FROM named_nodes WHERE kind = 'operator' ORDER BY start_ns")
    assert [json.loads(args) for (args,) in shown] == EXPECTED
    stored = file.execute("SELECT DISTINCT json FROM nodes JOIN arguments ON arguments.id = args")
    assert {json.loads(args).get(KEY) for (args,) in stored} == {0, -1, None}


def test_node_shows_its_id(daemon, trace):
    calls = daemon.get(f"/traces/{trace}/search", q="relu", sort="start_us", limit=16)["rows"]
    assert [daemon.get(f"/traces/{trace}/nodes/{call['id']}")["args"] for call in calls] == EXPECTED[:16]


@pytest.mark.parametrize("ending", ["json.gz", "pftrace"])
def test_fused_trace_has_each_id(daemon, trace, ending):
    fused = read_fused(daemon.download(f"/runs/record-functions/fused.{ending}"))
    assert [one.args.get(KEY) for one in fused.find_by_name("aten::relu")] == IDS
