"""xpu_timer's files and Perfetto traces through the daemon.

The sample's values are synthetic; its .bin files are what xpu_timer's own converter made of them.
"""

from pathlib import Path

import pytest
from support.messages import has_terms

SAMPLE = Path(__file__).parents[1] / "data" / "xpu-timer"
DUMPS = sorted(SAMPLE.glob("0*"))
MATMUL = "mm_bmnk_1_4096_2048_4096_"


def index_by_name(rows):
    return {row["name"]: row for row in rows}


def get_results(daemon, run):
    """Returns the results that must be equal for the dumps and the converted trace."""
    collectives = daemon.get_rows(f"/runs/{run}/collectives")
    keys = ("op", "bytes", "complete", "latency_us", "start_skew_us")
    return [[row[key] for key in keys] for row in collectives] + [
        (
            trace["rank"],
            trace["devices"],
            {
                row["name"]: (row["count"], row["min_us"], row["sum_us"])
                for row in daemon.get_rows(f"/traces/{trace['id']}/stats")
            },
            {row["name"]: row["flops"] for row in daemon.get_rows(f"/traces/{trace['id']}/ops")},
        )
        for trace in sorted(daemon.wait_for_traces(run), key=lambda trace: trace["rank"])
    ]


@pytest.mark.parametrize("files", [DUMPS, DUMPS[::-1]], ids=["timeline first", "timeline last"])
def test_companions_join_in_any_order(daemon, run, files):
    daemon.upload(run, *files)
    traces = daemon.wait_for_traces(run)
    assert sorted((t["rank"], t["world_size"]) for t in traces) == [(0, 2), (1, 2)]
    collectives = daemon.get_rows(f"/runs/{run}/collectives")
    assert [(row["op"], row["bytes"], row["complete"]) for row in collectives] == [
        ("all_reduce", 32 << 20, True)
    ] * 5

    for trace in traces:
        path = f"/traces/{trace['id']}"
        assert trace["warnings"] == []
        assert trace["devices"][0]["idle_us"] is None
        operators = index_by_name(daemon.get_rows(f"{path}/ops"))
        assert operators["xpu_timer::matmul"]["flops"] == 5 * 2 * 4096 * 2048 * 4096
        assert operators["xpu_timer::attention_forward"]["flops"] == 5 * 4 * 2 * 1024**2 * 4096
        folded = daemon.download(f"{path}/flame.folded").decode().splitlines()
        (stack,) = (line for line in folded if MATMUL in line)
        assert "train.py(90): <module>;train.py(40): step;model.py(12): linear;" in stack
        frames = index_by_name(daemon.get(f"{path}/flame")["rows"])
        kernels = index_by_name(daemon.get_rows(f"{path}/stats"))
        assert frames["model.py(12): linear"]["value_us"] == kernels[MATMUL]["sum_us"]


def test_converted_trace_gives_the_results_of_the_dumps(daemon, run):
    daemon.upload(run, *SAMPLE.glob("*.timeline*"))
    daemon.wait_for_traces(run)
    assert len(daemon.upload(f"{run}-converted", SAMPLE / "trace_dp2.bin")) == 2
    assert get_results(daemon, f"{run}-converted") == get_results(daemon, run)


def test_shapes_are_a_table(daemon, run):
    daemon.upload(run, SAMPLE / "matmul_dp2.bin", SAMPLE / "00000-00002.timeline.meta")
    companions = {row["kind"]: row["id"] for row in daemon.get_rows(f"/runs/{run}/companions")}
    table = daemon.get(f"/companions/{companions['matmul_shapes']}/matmul")
    assert [(row["rank"], row["m"], row["n"], row["calls"]) for row in table["rows"]] == [
        (0, 4096, 2048, 5),
        (1, 4096, 2048, 5),
    ]
    assert {column["key"] for column in table["columns"]} == table["rows"][0].keys() - {"id"}
    other = daemon.request("GET", f"/companions/{companions['xpu_timer_names']}/matmul")
    assert other.status == 404


def test_fused_trace_is_rejected_as_input(daemon, run):
    daemon.upload(run, DUMPS[0])
    reply = daemon.put(run, "renamed", daemon.download(f"/runs/{run}/fused.pftrace"))
    assert reply.status == 422
    assert has_terms(reply.message, "fused")
