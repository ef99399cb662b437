"""One GPU event with a corrupt timestamp must not distort a trace's totals."""

import json

import pytest
from support.messages import has_terms
from support.samples import KERNEL_US, PERIOD_US, make_small_trace

HOUR_US = 3_600_000_000
KERNELS = 5


def upload_changed(daemon, run, indexes, key, change_us):
    trace = json.loads(make_small_trace(kernels=KERNELS, start_us=10 * HOUR_US))
    kernels = [event for event in trace["traceEvents"] if event["cat"] == "kernel"]
    for index in indexes:
        kernels[index][key] += change_us
    return daemon.put(run, "a.json", json.dumps(trace).encode()).json()["traces"][0]


@pytest.mark.parametrize(
    ("index", "key", "change_us", "retained", "arguments"),
    [
        (1, "ts", -HOUR_US, KERNELS - 1, "dropped, 1 GPU event"),
        (1, "ts", HOUR_US, KERNELS - 1, "dropped, 1 GPU event"),
        (-1, "dur", HOUR_US, KERNELS, "duration, 1 GPU event"),
    ],
)
def test_out_of_range_gpu_events_add_no_time(daemon, run, index, key, change_us, retained, arguments):
    trace = upload_changed(daemon, run, [index], key, change_us)
    assert (trace["kernels"], trace["gpu_us"]) == (retained, (KERNELS - 1) * KERNEL_US)
    assert trace["duration_us"] < KERNELS * PERIOD_US
    assert [has_terms(warning, arguments) for warning in trace["warnings"]] == [True]


def test_gpu_events_with_a_constant_delay_are_retained(daemon, run):
    trace = upload_changed(daemon, run, range(KERNELS), "ts", HOUR_US)
    assert trace["gpu_us"] == KERNELS * KERNEL_US
