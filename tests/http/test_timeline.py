"""The timeline's routes across ranks, against results computed from the uploaded events."""

import random
from collections import Counter
from dataclasses import dataclass

import pytest
from support.messages import has_terms

RUN = "timeline"
RANKS = 3
RANK_DELAY_US = 37
KERNELS = ["gemm", "Softmax", "ncclDevKernel_AllReduce_Sum_f32"]


@dataclass(frozen=True)
class Span:
    rank: int
    category: str
    name: str
    thread: int
    start: int
    end: int

    def microseconds(self, start, end):
        return set(range(max(self.start, start), min(self.end, end)))


def make_random_spans(rank):
    """On the capture's clock: the ranks start one after another, and share no collective."""
    generator = random.Random(rank)
    spans = []
    for call in range(40):
        start = rank * RANK_DELAY_US + call * 50
        spans.append(Span(rank, "cpu_op", "aten::linear", 1, start, start + 40))
        spans.append(Span(rank, "cpu_op", "aten::mm", 1, start + 5, start + generator.randint(6, 40)))
        for stream in (7, 20):
            begin = start + generator.randint(1, 20)
            end = begin + generator.randint(1, 60)
            spans.append(Span(rank, "kernel", generator.choice(KERNELS), stream, begin, end))
    return spans


def make_trace(spans, rank):
    events = [
        {
            "ph": "X",
            "cat": span.category,
            "name": span.name,
            "pid": 0 if span.category == "kernel" else 100,
            "tid": span.thread,
            "ts": 1_000_000 + span.start,
            "dur": span.end - span.start,
        }
        for span in spans
        if span.rank == rank
    ]
    return {"distributedInfo": {"rank": rank, "world_size": RANKS}, "traceEvents": events}


SPANS = [span for rank in range(RANKS) for span in make_random_spans(rank)]
WINDOWS = [(0, 3000), (100, 101), (333, 777), (-50, 40), (1990, 2500)]


@pytest.fixture(scope="module")
def traces(daemon):
    return [trace["id"] for trace in daemon.upload(RUN, *(make_trace(SPANS, rank) for rank in range(RANKS)))]


def get_route(daemon, route, **params):
    return daemon.get(f"/runs/{RUN}/timeline{route}", clock="raw", **params)


def find_overlapping_spans(start, end):
    return [span for span in SPANS if span.start < end and span.end > start]


def find_row(daemon, trace, kind):
    return next(row["id"] for row in daemon.get_rows(f"/traces/{trace}/timeline/rows") if row["kind"] == kind)


@pytest.mark.parametrize(("start", "end"), WINDOWS)
def test_window_lists_overlapping_spans(daemon, traces, start, end):
    rows = get_route(daemon, "", start_us=start, end_us=end, ranks="0,2")["rows"]
    listed = Counter((row["rank"], row["name"], row["start_us"], row["duration_us"]) for row in rows)
    spans = [span for span in find_overlapping_spans(start, end) if span.rank != 1]
    assert listed == Counter((span.rank, span.name, span.start, span.end - span.start) for span in spans)


def test_pages_are_contiguous(daemon, traces):
    pages = [get_route(daemon, "", limit=70, offset=offset) for offset in range(0, len(SPANS), 70)]
    assert {page["total"] for page in pages} == {len(SPANS)}
    assert [row for page in pages for row in page["rows"]] == get_route(daemon, "")["rows"]


def test_coarse_window_is_shorter_and_loses_nothing(daemon, traces):
    rows = get_route(daemon, "", resolution_us=600)["rows"]
    assert len(rows) < len(SPANS) / 3
    assert sum(row["count"] for row in rows) == len(SPANS)
    assert sum(row["busy_us"] for row in rows) == sum(span.end - span.start for span in SPANS)


@pytest.mark.parametrize(("start", "end"), WINDOWS)
def test_range_sums_the_gpu_work_in_it(daemon, traces, start, end):
    response = get_route(daemon, "/sum", start_us=start, end_us=end)
    kernels = [span for span in find_overlapping_spans(start, end) if span.category == "kernel"]
    expected = {}
    for name in {span.name for span in kernels}:
        named = [span for span in kernels if span.name == name]
        inside = sum(len(span.microseconds(start, end)) for span in named)
        expected[name] = (len(named), inside, max(span.end - span.start for span in named))
    assert {r["name"]: (r["count"], r["total_us"], r["longest_us"]) for r in response["rows"]} == expected
    totals = [row["total_us"] for row in response["rows"]]
    assert totals == sorted(totals, reverse=True)

    assert [device["rank"] for device in response["activity"]] == list(range(RANKS))
    for device in response["activity"]:
        compute, communication = set(), set()
        for span in kernels:
            if span.rank == device["rank"]:
                (communication if "nccl" in span.name else compute).update(span.microseconds(start, end))
        own = [span for span in SPANS if span.rank == device["rank"]]
        recorded = range(max(start, own[0].start), min(end, max(span.end for span in own)))
        assert device["computation_us"] == len(compute)
        assert device["exposed_comm_us"] == len(communication - compute)
        assert device["hidden_comm_us"] == len(communication & compute)
        assert device["idle_us"] == len(set(recorded) - compute - communication)


def test_thread_sum_separates_self_time_from_nested_time(daemon, traces):
    start, end = 333, 777
    rows = f"{traces[1]}:{find_row(daemon, traces[1], 'operators')}"
    response = get_route(daemon, "/sum", start_us=start, end_us=end, rows=rows)
    outer, inner = (
        sum(len(span.microseconds(start, end)) for span in SPANS if span.rank == 1 and span.name == name)
        for name in ("aten::linear", "aten::mm")
    )
    assert {row["name"]: (row["total_us"], row["self_us"]) for row in response["rows"]} == {
        "aten::linear": (outer, outer - inner),
        "aten::mm": (inner, inner),
    }
    assert response["activity"] == []


@pytest.mark.parametrize("direction", ["next", "previous"])
def test_search_visits_every_match_in_time_order_and_wraps(daemon, traces, direction):
    expected = sorted((span.start, span.rank) for span in SPANS if span.name == "Softmax" and span.rank > 0)
    visited, position = [], {}
    for _ in range(len(expected) + 1):
        response = get_route(daemon, "/search", q="sOFTm", ranks="1-2", direction=direction, **position)
        assert response["total"] == len(expected)
        match = response["match"]
        assert expected[match["index"]] == (match["start_us"], match["rank"])
        visited.append(match["index"])
        position = {"from_us": match["start_us"], "from_trace": match["trace"], "from_node": match["node"]}
    order = sorted(range(len(expected)), reverse=direction == "previous")
    assert visited == [*order, order[0]]


def test_search_starts_at_a_time_and_takes_text_literally(daemon, traces):
    assert get_route(daemon, "/search", q="linear", ranks="0", from_us=500)["match"]["start_us"] == 500
    assert get_route(daemon, "/search", q="linear", ranks="0", from_us=501)["match"]["start_us"] == 550
    assert get_route(daemon, "/search", q="%") == {"total": 0, "match": None}


def test_batch_contains_the_traces_own_tiles(daemon, traces):
    expected = [(traces[0], 0), (traces[2], 0), (traces[2], 1)]
    batch = get_route(
        daemon, "/activity", level=12, tiles=",".join(f"{trace}:{index}" for trace, index in expected)
    )
    assert {(tile["trace"], tile["index"]): tile for tile in batch["rows"]} == {
        (trace, index): {**daemon.get(f"/traces/{trace}/timeline/activity/12/{index}"), "trace": trace}
        for trace, index in expected
    }


def test_tiles_are_cached_as_immutable(daemon, traces):
    revision = daemon.get(f"/traces/{traces[0]}")["revision"]
    reply = daemon.request("GET", f"/traces/{traces[0]}/timeline/spans/13/0", revision=revision)
    assert "immutable" in reply.headers["Cache-Control"]
    assert sum(sum(lane["count"]) for lane in reply.json()["lanes"]) == len(SPANS) // RANKS


def test_without_a_gpu_the_compact_row_shows_the_host(daemon, run):
    spans = [
        Span(0, "cpu_op", "aten::mm", 1, 0, 30),
        Span(0, "user_annotation", "gloo:all_reduce", 2, 20, 70),
        Span(0, "user_annotation", "data loading", 1, 70, 100),
    ]
    daemon.upload(run, make_trace(spans, 0))
    response = daemon.get(f"/runs/{run}/timeline/sum")
    (host,) = response["activity"]
    fractions = [host[key] for key in ("computation_us", "exposed_comm_us", "hidden_comm_us", "idle_us")]
    assert (host["device"], fractions) == (None, [30, 40, 10, 30])
    assert [row["name"] for row in response["rows"]] == ["aten::mm"]


@pytest.mark.parametrize(
    ("route", "status", "cause"),
    [
        ("/runs/{run}/timeline?start_us=5&end_us=5", 400, "end_us, start_us"),
        ("/runs/{run}/timeline?resolution_us=-1", 400, "resolution_us"),
        ("/runs/{run}/timeline?rows=3", 400, "rows"),
        ("/runs/{run}/timeline/sum?rows={trace}:99", 404, "row 99"),
        ("/runs/{run}/timeline/sum?rows=999999:0", 404, "trace 999999"),
        ("/runs/{run}/timeline/search", 400, r"q\b"),
        ("/runs/{run}/timeline/activity?tiles={trace}:0", 400, "level"),
        ("/runs/{run}/timeline/activity?level=3", 400, "tiles"),
        ("/traces/{trace}/timeline/spans/51/0", 400, "level"),
        ("/traces/{trace}/timeline/spans/50/9000000000000000000", 400, "tile"),
        ("/traces/{trace}/timeline/places?nodes=1,x", 400, "nodes"),
    ],
)
def test_invalid_requests_name_the_parameter(daemon, traces, route, status, cause):
    reply = daemon.request("GET", route.format(run=RUN, trace=traces[0]))
    assert reply.status == status
    assert has_terms(reply.message, cause)
