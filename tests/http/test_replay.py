"""Replay scripts: their content, and their execution with real PyTorch."""

import ast
import json
import os
import subprocess
from dataclasses import dataclass

import pytest
from support.daemon import ROOT, TIMEOUT_S
from support.messages import has_terms
from support.samples import make_host_span, make_kernel_span, make_small_trace

TORCH_PYTHON = os.environ.get("TRACEDECK_TEST_TORCH_PYTHON")
TEMPLATE = ROOT / "schema/replay/replay.py"
ODD_TEXT = "a'''\"\"\"\\\n\r#é😀\x1b\x7f\u2028'''; raise SystemExit(7) \\"
NONE = ("", [], [], "")


def make_tensor(dims, kind="float", strides=None):
    contiguous = [1] * len(dims)
    for axis in range(len(dims) - 1, 0, -1):
        contiguous[axis - 1] = contiguous[axis] * dims[axis]
    return (kind, dims, strides or contiguous, "")


def make_scalar(text):
    return ("ScalarList" if str(text).startswith("[") else "Scalar", [], [], str(text))


def make_tensor_list(*dims):
    return ("TensorList", list(dims), [make_tensor(each)[2] for each in dims], "")


@dataclass
class Case:
    operator: str
    inputs: list
    expected: list  # parts of what it prints
    status: int = 0
    kernel: str = "kernel"
    flags: tuple = ()
    has_values: bool = True


BF16 = "c10::BFloat16"
LONG = "long int"
HEADS = [make_tensor([1, 2, 8, 16], BF16)] * 3
PAIRS = [
    make_scalar([2, 2]),
    make_scalar([2, 2]),
    make_scalar([0, 0]),
    make_scalar([1, 1]),
    make_scalar(False),
]
CASES = {
    "strides": Case(
        "aten::mm",
        [make_tensor([4, 8], BF16), make_tensor([8, 6], BF16, [1, 8])],
        ["self = bfloat16[4, 8]\n", "mat2 = bfloat16[8, 6], strides [1, 8]", "Recorded: 5.0 us on the GPU"],
    ),
    "out": Case(
        "aten::mm", [make_tensor([4, 8]), make_tensor([8, 6]), make_tensor([4, 6])], ["aten::mm.out\n"]
    ),
    "expanded": Case(
        "aten::add",
        [make_tensor([4, 8]), make_tensor([4, 8], strides=[0, 1]), make_scalar(2)],
        ["add.Tensor\n", "alpha = 2"],
    ),
    "scalar": Case(
        "aten::pow", [make_tensor([4]), make_scalar("2.")], ["pow.Tensor_Scalar\n", "exponent = 2.0"]
    ),
    "number": Case(
        "aten::mul", [make_tensor([4]), make_tensor([], "double")], ["other is not recorded: 1.0"]
    ),
    "mask": Case(
        "aten::masked_fill",
        [make_tensor([4]), make_tensor([4], "bool"), make_scalar("-inf")],
        ["bool[4]", "value = -inf"],
    ),
    "enumerations": Case(
        "aten::_to_copy",
        [
            make_tensor([1, 2, 3, 3]),
            make_scalar(15),
            make_scalar(0),
            NONE,
            NONE,
            make_scalar(False),
            make_scalar(2),
        ],
        ["dtype = torch.bfloat16", "layout = torch.strided", "memory_format = torch.channels_last"],
    ),
    "fp8": Case("aten::clone", [make_tensor([4], "c10::Float8_e4m3fn"), NONE], ["float8_e4m3fn[4]"]),
    "list": Case(
        "aten::cat",
        [make_tensor_list([2, 3], [2, 5]), make_scalar(1)],
        ["tensors = [bfloat16[2, 3], bfloat16[2, 5]]", "type of the tensors in tensors is not recorded"],
        kernel="CatArrayBatchedCopy<c10::BFloat16>",
    ),
    "foreach": Case(
        "aten::_foreach_mul_", [make_tensor_list([2], []), make_scalar(0.5)], ["_foreach_mul_.Scalar\n"]
    ),
    "embedding": Case(
        "aten::embedding",
        [
            make_tensor([7, 4]),
            make_tensor([2, 50], LONG),
            make_scalar(-1),
            make_scalar(False),
            make_scalar(False),
        ],
        ["indices are not recorded: uniform, below 7"],
    ),
    "gather": Case(
        "aten::gather",
        [make_tensor([9, 3]), make_scalar(-1), make_tensor([9, 2], LONG), make_scalar(False)],
        ["below 3"],
    ),
    "classes": Case(
        "aten::nll_loss_forward",
        [make_tensor([20, 5]), make_tensor([20], LONG), NONE, make_scalar(1), make_scalar(-100)],
        ["target are not recorded: uniform, below 5", "weight = None"],
    ),
    "pooling": Case(
        "aten::max_pool2d_with_indices_backward",
        [make_tensor([1, 2, 2, 3]), make_tensor([1, 2, 4, 6]), *PAIRS, make_tensor([1, 2, 2, 3], LONG)],
        ["below 24"],
    ),
    "bags": Case(
        "aten::embedding_bag",
        [
            make_tensor([7, 4]),
            make_tensor([12], LONG),
            make_tensor([3], LONG),
            make_scalar(False),
            make_scalar(0),
            make_scalar(False),
        ]
        + [NONE, make_scalar(False)],
        ["bags of equal size"],
    ),
    "grouped product": Case(
        "aten::_grouped_mm",
        [make_tensor([64, 16], BF16), make_tensor([2, 16, 32], BF16), make_tensor([2], "int"), NONE, NONE],
        ["equal groups, ending at 64"],
    ),
    "other integers": Case("aten::neg", [make_tensor([4], LONG)], ["self are not recorded: all 1"]),
    "packed sequences": Case(
        "aten::_flash_attention_forward",
        [make_tensor([12, 2, 16], BF16)] * 3
        + [make_tensor([4], "int")] * 2
        + [make_scalar(4), make_scalar(4), make_scalar("0."), make_scalar(True), make_scalar(False)],
        ["cum_seq_k are not recorded: sequences of equal length"],
        1,  # it has no CPU kernel
    ),
    "autocast": Case(
        "aten::linear", [make_tensor([4, 8], BF16), make_tensor([6, 8]), NONE], ["to torch.bfloat16"]
    ),
    "hidden autocast": Case(
        "aten::linear",
        [make_tensor([4, 8]), make_tensor([6, 8]), NONE],
        ["to torch.float16"],
        kernel="gemm_f16f16",
    ),
    "reshaping in place": Case(
        "aten::squeeze_", [make_tensor([4, 2, 1]), make_scalar(2)], ["float32[4, 2, 1]"]
    ),
    "string": Case("aten::gelu", [make_tensor([4]), NONE], ["approximate is not recorded: 'none'"]),
    "set": Case(
        "aten::einsum",
        [NONE, make_tensor_list([2, 3], [3, 4]), NONE],
        ["equation = 'ij,jk'"],
        flags=("--set", "equation=ij,jk"),
    ),
    "stand-in": Case(
        "aten::_scaled_dot_product_flash_attention",
        [*HEADS, make_scalar("0."), make_scalar(True), make_scalar(False), make_scalar(0.25)],
        ["aten::scaled_dot_product_attention stands in", "is_causal = True"],
    ),
    "upload": Case(
        "aten::copy_",
        [make_tensor([4]), make_tensor([4]), make_scalar(False)],
        ["src is on the host"],
        kernel="Memcpy HtoD (Pageable -> Device)",
    ),
    "old": Case(
        "aten::addmm",
        [make_tensor([6]), make_tensor([4, 8]), make_tensor([8, 6]), make_scalar(1), make_scalar(1)],
        ["beta is not recorded: 1", "strides are not recorded"],
        has_values=False,
    ),
    "no value": Case(
        "aten::select",
        [make_tensor([4]), make_scalar(0), make_scalar(1)],
        ["--set dim="],
        1,
        has_values=False,
    ),
    "no indices": Case("aten::index", [make_tensor([4]), NONE], ["lacks the index tensors"], 1),
    "long list": Case(
        "aten::stack", [make_tensor_list(), make_scalar(0)], ["lacks the shapes in the list tensors"], 1
    ),
    "misfit": Case("aten::mm", [make_tensor([4, 8]), make_tensor([7, 6])], ["rejected", "4x8 and 7x6"], 1),
    "no overload": Case("aten::mm", [make_scalar(1)], ["no overload"], 1),
    "type": Case("aten::relu", [make_tensor([4], "load")], ["no type 'load'"], 1),
    "library": Case("vendor::gemm", [make_tensor([4])], ["--import MODULE"], 1),
    "method": Case("load_library::x", [NONE], ["does not have it"], 1),
    "collective": Case("c10d::barrier", [make_tensor([1])], ["needs the other ranks"], 1),
    "odd": Case(ODD_TEXT, [(ODD_TEXT, [ODD_TEXT], [], ODD_TEXT)], ["no operator of torch.ops"], 1, ODD_TEXT),
}


def make_call_events(case, number, host_us=10):
    keys = ["Input type", "Input Dims"] + (["Input Strides", "Concrete Inputs"] if case.has_values else [])
    args = {key: [each[index] for each in case.inputs] for index, key in enumerate(keys)}
    start_us = 1000 * number
    return [
        make_host_span("cpu_op", case.operator, start_us, host_us, **args),
        make_host_span("cuda_runtime", "cudaLaunchKernel", start_us + 2, 3, correlation=number),
        make_kernel_span(case.kernel, start_us + 10, number),
    ]


def get_script(daemon, trace, node):
    shape = daemon.get(f"/traces/{trace}/nodes/{node}/cost")["shape"]
    return daemon.download(f"/traces/{trace}/shapes/{shape}/replay.py").decode("ascii")


def extract_record(script):
    """Returns the script's RECORD, and the rest of its code."""
    tree = ast.parse(script)
    line = next(each for each in tree.body if isinstance(each, ast.Assign) and each.targets[0].id == "RECORD")
    tree.body.remove(line)
    return json.loads(ast.literal_eval(line.value)), ast.dump(tree)


@pytest.fixture(scope="module")
def scripts(daemon):
    events = [
        event for number, case in enumerate(CASES.values(), 1) for event in make_call_events(case, number)
    ]
    trace = daemon.upload("replay", {"traceEvents": events})[0]["id"]
    nodes = daemon.get(f"/traces/{trace}/sql", sql="SELECT op FROM kernels ORDER BY start_ns")["rows"]
    return {name: get_script(daemon, trace, node) for name, (node,) in zip(CASES, nodes, strict=True)}


def test_text_of_the_trace_is_only_data(scripts):
    record, code = extract_record(scripts["odd"])
    assert code == extract_record(TEMPLATE.read_text())[1]
    assert [record["operator"], *record["input_types"], *record["kernels"]] == [ODD_TEXT] * 3


@pytest.mark.parametrize("host_times_us, median_us", [([10, 90, 20], 20), ([10, 90, 20, 40], 30)])
def test_record_has_the_inputs_and_the_median_times(daemon, run, host_times_us, median_us):
    calls = [make_call_events(CASES["strides"], number, us) for number, us in enumerate(host_times_us, 1)]
    trace = daemon.upload(run, {"traceEvents": sum(calls, [])})[0]["id"]
    record, _ = extract_record(
        get_script(daemon, trace, daemon.get_rows(f"/traces/{trace}/shapes")[0]["node"])
    )
    assert (record["input_dims"], record["input_strides"]) == ([[4, 8], [8, 6]], [[8, 1], [1, 8]])
    assert (record["calls"], record["gpu_us"], record["host_us"]) == (len(calls), 5, median_us)
    assert record["flops"] == 2 * 4 * 8 * 6


def test_only_an_operator_has_a_script(daemon, run):
    events = [event for event in json.loads(make_small_trace())["traceEvents"] if event["cat"] != "cpu_op"]
    trace = f"/traces/{daemon.upload(run, {'traceEvents': events})[0]['id']}"
    reply = daemon.request("GET", f"{trace}/shapes/{daemon.get_rows(f'{trace}/shapes')[0]['id']}/replay.py")
    assert (reply.status, has_terms(reply.message, "operator")) == (400, True)
    assert daemon.request("GET", f"{trace}/shapes/999/replay.py").status == 404


@pytest.fixture(scope="module")
def outcomes(scripts, tmp_path_factory):
    if not TORCH_PYTHON:
        pytest.skip("TRACEDECK_TEST_TORCH_PYTHON does not name an interpreter that has PyTorch")
    directory = tmp_path_factory.mktemp("scripts")
    commands = []
    for name, case in CASES.items():
        (directory / f"{name}.py").write_text(scripts[name])
        commands.append([str(directory / f"{name}.py"), "--device", "cpu", "--repeats", "2", *case.flags])
    result = subprocess.run(
        [TORCH_PYTHON, ROOT / "tests/support/replays.py"],
        input=json.dumps(commands),
        capture_output=True,
        text=True,
        timeout=TIMEOUT_S,
    )
    assert result.returncode == 0, result.stderr
    return dict(zip(CASES, map(json.loads, result.stdout.splitlines()), strict=True))


@pytest.mark.parametrize("name", CASES)
def test_script_runs_in_pytorch_or_reports_the_cause(outcomes, name):
    case, outcome = CASES[name], outcomes[name]
    assert outcome["status"] == case.status, outcome["errors"]
    text = outcome["errors"] if case.status else outcome["output"]
    for part in [*case.expected, "Cannot replay" if case.status else "Replayed: "]:
        assert part in text
    assert "\x1b" not in text
