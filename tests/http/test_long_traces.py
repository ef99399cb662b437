"""A trace long enough to populate every rollup table, checked against the sums of its events."""

import random
import sqlite3
from collections import Counter, defaultdict

import pytest
from support.samples import make_span_event

STEPS = 2100
OPS = {"aten::mm": "gemm", "aten::relu": "clamp"}


def make_span(category, name, start_us, duration_us, tid=1, **args):
    pid = 0 if category == "kernel" else 100
    return make_span_event(category, name, (pid, tid), 10**9 + start_us, duration_us, **args)


@pytest.fixture(scope="module")
def long_trace(daemon):
    """Returns the trace ID, and each launch as (step, module, operator, kernel duration in us)."""
    generator = random.Random(1)
    events = [make_span("python_function", "train.py(1): main", 0, 2000 * STEPS + 10)]
    launches = []
    for step in range(STEPS):
        events.append(make_span("user_annotation", f"ProfilerStep#{step % 10}", 2000 * step + 1, 1990))
        for layer in range(3):
            start_us = 2000 * step + 600 * layer + 10
            events.append(make_span("python_function", f"nn.Module: Block_{layer}", start_us, 590))
            for track in range(8):
                op = list(OPS)[track % 2]
                at_us, kernel_us = start_us + 70 * track + 1, generator.randint(1, 40)
                launches.append((step, f"Block_{layer}", op, kernel_us))
                events += [
                    make_span("cpu_op", op, at_us, 20),
                    make_span("cuda_runtime", "cudaLaunchKernel", at_us + 1, 5, correlation=len(launches)),
                    make_span("kernel", OPS[op], at_us + 10, kernel_us, 7, correlation=len(launches)),
                ]
    return daemon.upload("long-trace", {"schemaVersion": 1, "traceEvents": events})[0]["id"], launches


@pytest.fixture(scope="module")
def trace_file(daemon, long_trace):
    file = sqlite3.connect(":memory:")
    file.deserialize(daemon.download(f"/traces/{long_trace[0]}/trace.sqlite"))
    return file


def test_every_rollup_table_is_populated(trace_file):
    assert trace_file.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    for table in (
        "call_groups",
        "kernel_groups",
        "stack_groups",
        "name_leaders",
        "name_periods",
        "timeline_sums",
    ):
        assert trace_file.execute(f"SELECT count(*) FROM {table}").fetchone()[0] > 0, table


@pytest.mark.parametrize(
    ("step", "module"), [(None, None), (None, "Block_1"), (350, None), (STEPS - 1, "Block_2")]
)
def test_operators_and_kernels_add_up(daemon, long_trace, step, module):
    trace, launches = long_trace
    module_ids = {row["name"]: row["id"] for row in daemon.get_rows(f"/traces/{trace}/modules")}
    scope = {"step": "" if step is None else step, "module": module_ids.get(module, "")}
    ops = {row["name"]: row for row in daemon.get_rows(f"/traces/{trace}/ops", **scope)}
    kernels = {row["name"]: row for row in daemon.get_rows(f"/traces/{trace}/kernels", **scope)}
    for op, kernel in OPS.items():
        times_us = [
            each[3]
            for each in launches
            if step in (None, each[0]) and module in (None, each[1]) and each[2] == op
        ]
        assert (ops[op]["count"], ops[op]["gpu_us"], ops[op]["cpu_us"]) == (
            len(times_us),
            sum(times_us),
            20 * len(times_us),
        )
        row = kernels[kernel]
        assert [row[key] for key in ("count", "gpu_us", "min_us", "max_us")] == [
            how(times_us) for how in (len, sum, min, max)
        ]
        assert daemon.get(f"/traces/{trace}/kernels/events", name=kernel, limit=1, **scope)["total"] == len(
            times_us
        )


def index_by_stack(flame):
    paths = {None: ()}
    for row in flame["rows"]:
        paths[row["id"]] = (*paths[row["parent"]], row["name"])
    return {paths[row["id"]][1:]: row for row in flame["rows"]}


@pytest.mark.parametrize("step", [None, 0, 350])
def test_flame_graphs_add_up(daemon, long_trace, step):
    trace, launches = long_trace
    scope = {"step": "" if step is None else step}
    gpu_us, counts = Counter(), Counter()
    for own_step, module, op, kernel_us in launches:
        if step in (None, own_step):
            gpu_us["train.py(1): main", "ProfilerStep", module, op] += kernel_us
            counts["train.py(1): main", "ProfilerStep", module, op] += 1
    by_gpu = index_by_stack(daemon.get(f"/traces/{trace}/flame", **scope))
    by_cpu = index_by_stack(daemon.get(f"/traces/{trace}/flame", metric="cpu", **scope))
    for stack, count in counts.items():
        assert (by_gpu[stack]["value_us"], by_gpu[stack]["count"]) == (gpu_us[stack], count)
        assert (by_cpu[stack]["value_us"], by_cpu[stack]["self_us"]) == (20 * count, 15 * count)


@pytest.mark.parametrize(("offset", "limit"), [(0, 500), (470, 30), (490, 30)])
def test_search_finds_the_longest_and_the_earliest_among_equals(daemon, long_trace, offset, limit):
    trace, launches = long_trace
    found = daemon.get(f"/traces/{trace}/search", q="ATEN::", sort="-gpu_us", offset=offset, limit=limit)
    expected = sorted(launches, key=lambda launch: -launch[3])[offset : offset + limit]
    assert found["total"] == len(launches)
    assert [(row["step"], row["name"], row["gpu_us"]) for row in found["rows"]] == [
        (step, op, time_us) for step, _, op, time_us in expected
    ]


def test_search_filters_by_step(daemon, long_trace):
    trace, launches = long_trace
    found = daemon.get_rows(f"/traces/{trace}/search", q="gemm", step=350)
    assert [row["gpu_us"] for row in found] == [
        each[3] for each in launches if each[0] == 350 and each[2] == "aten::mm"
    ]


@pytest.mark.parametrize("step", [0, 1, 33, 1000, STEPS - 1])
def test_timeline_search_advances_between_matches(daemon, long_trace, step):
    """From the start of a step, the next match is its first module, and the previous one the last before."""
    found = {
        direction: daemon.get(
            "/runs/long-trace/timeline/search", q="block_", from_us=2000 * step + 5, direction=direction
        )
        for direction in ("next", "previous")
    }
    step_before = (step - 1) % STEPS
    assert [each["total"] for each in found.values()] == [3 * STEPS] * 2
    assert [(each["match"]["index"], each["match"]["start_us"]) for each in found.values()] == [
        (3 * step, 2000 * step + 10),
        (3 * step_before + 2, 2000 * step_before + 1210),
    ]


@pytest.mark.parametrize(("offset", "limit"), [(0, 100), (9000, 50), (12 * STEPS - 10, 100)])
def test_launches_are_sorted_by_descending_duration(daemon, long_trace, offset, limit):
    trace, launches = long_trace
    page = {"sort": "-duration_us", "offset": offset, "limit": limit}
    found = daemon.get(f"/traces/{trace}/kernels/events", name="gemm", **page)
    assert daemon.get(f"/traces/{trace}/kernels/events", like=found["rows"][0]["node"], **page) == found
    products = sorted((each for each in launches if each[2] == "aten::mm"), key=lambda each: -each[3])
    assert found["total"] == len(products)
    assert [(row["step"], row["duration_us"]) for row in found["rows"]] == [
        (step, time_us) for step, _, _, time_us in products[offset : offset + limit]
    ]


@pytest.mark.parametrize("column", ["name", "kind", "start_ns", "duration_ns", "gpu_ns"])
@pytest.mark.parametrize(("sign", "direction"), [("", "ASC"), ("-", "DESC")])
@pytest.mark.parametrize(("text", "step"), [("m", None), ("relu", None), ("e", 7)])
def test_search_agrees_with_a_sort_of_every_node(
    daemon, long_trace, trace_file, column, sign, direction, text, step
):
    expected = trace_file.execute(
        "SELECT id FROM named_nodes WHERE instr(lower(name), :text) AND (:step IS NULL OR step = :step)"
        f" ORDER BY {column} {direction}, id",
        {"text": text, "step": step},
    ).fetchall()
    found = daemon.get(
        f"/traces/{long_trace[0]}/search",
        q=text,
        step=step or "",
        sort=sign + column.replace("_ns", "_us"),
        limit=500,
    )
    assert found["total"] == len(expected)
    assert [(row["id"],) for row in found["rows"]] == expected[:500]


def get_positions(launches):
    """Returns each launch with its operator's start time. The trace begins at 0."""
    for index, launch in enumerate(launches):
        yield 2000 * launch[0] + 600 * (index // 8 % 3) + 70 * (index % 8) + 11, launch


def check_range_sum(daemon, long_trace, start_us, end_us):
    def get_overlap_us(at_us, duration_us):
        return max(0, min(at_us + duration_us, end_us) - max(at_us, start_us))

    expected = defaultdict(lambda: [0, 0, 0, 0])
    for at_us, (_, _, op, kernel_us) in get_positions(long_trace[1]):
        spans = [(op, at_us, 20, get_overlap_us(at_us + 1, 5)), (OPS[op], at_us + 10, kernel_us, 0)]
        for name, span_start_us, duration_us, called_us in spans:
            if inside_us := get_overlap_us(span_start_us, duration_us):
                count, total_us, self_us, longest_us = expected[name]
                expected[name] = [
                    count + 1,
                    total_us + inside_us,
                    self_us + inside_us - called_us,
                    max(longest_us, duration_us),
                ]

    trace = long_trace[0]
    rows = ",".join(f"{trace}:{row['id']}" for row in daemon.get_rows(f"/traces/{trace}/timeline/rows"))
    found = {
        row["name"]: [row[key] for key in ("count", "total_us", "self_us", "longest_us")]
        for row in daemon.get_rows(
            "/runs/long-trace/timeline/sum", start_us=start_us, end_us=end_us, rows=rows
        )
    }
    assert {name: found[name] for name in expected} == expected
    assert found["train.py(1): main"][:2] == [1, get_overlap_us(0, 2000 * STEPS + 10)]


@pytest.mark.parametrize(("start_us", "end_us"), [(-5, 10**7), (2014, 2000 * STEPS - 1985), (5000, 9000)])
def test_range_of_the_timeline_adds_up(daemon, long_trace, start_us, end_us):
    check_range_sum(daemon, long_trace, start_us, end_us)


@pytest.mark.parametrize("shift_us", [-1, 0, 1])
def test_range_may_end_on_a_rollup_boundary(daemon, long_trace, trace_file, shift_us):
    for first_ns, last_ns in trace_file.execute(
        "SELECT min(end_ns), max(end_ns) FROM timeline_sums GROUP BY lane HAVING count(*) > 2 LIMIT 3"
    ):
        check_range_sum(daemon, long_trace, first_ns // 1000 + shift_us, last_ns // 1000 + shift_us)


@pytest.mark.parametrize(("module", "short"), [("Block_1", 0), (None, 1), ("Block_2", 1)])
def test_longest_launches_and_calls_respect_their_filters(daemon, long_trace, module, short):
    trace, launches = long_trace
    module_ids = {row["name"]: row["id"] for row in daemon.get_rows(f"/traces/{trace}/modules")}
    page = {"module": module_ids.get(module, ""), "offset": 20, "limit": 400}
    shape = daemon.get_rows(f"/traces/{trace}/shapes", op="aten::mm")[0]
    longest = sorted(
        (
            (-launch[3], at_us)
            for at_us, launch in get_positions(launches)
            if launch[2] == "aten::mm" and module in (None, launch[1])
        )
    )
    calls = daemon.get(f"/traces/{trace}/shapes/{shape['id']}/calls", sort="-gpu_us", **page)
    assert calls["total"] == len(longest)
    assert [(-row["gpu_us"], row["start_us"]) for row in calls["rows"]] == longest[20:420]

    kernel = daemon.get_rows(f"/traces/{trace}/kernels", q="gemm")[0]["node"]
    events = daemon.get(
        f"/traces/{trace}/kernels/events", like=kernel, short=short, sort="-duration_us", **page
    )
    selected = [each for each in longest if not short or -each[0] < 10]
    assert events["total"] == len(selected)
    assert [(-row["duration_us"], row["start_us"] - 10) for row in events["rows"]] == selected[20:420]


@pytest.mark.parametrize("route", ["ops", "shapes"])
@pytest.mark.parametrize("sort", ["", "-name", "subtree_us"])
def test_operator_pages_are_contiguous(daemon, long_trace, route, sort):
    pages = [
        daemon.get(f"/traces/{long_trace[0]}/{route}", sort=sort, limit=1, offset=offset)
        for offset in range(3)
    ]
    assert [page["total"] for page in pages] == [len(OPS)] * 3
    rows = [row for page in pages for row in page["rows"]]
    assert rows == daemon.get_rows(f"/traces/{long_trace[0]}/{route}", sort=sort)
    assert {row["name"] for row in rows} == set(OPS)
