#!/usr/bin/env python3
"""Replays one operator from a profiler trace, and times it. Written by tracedeck; needs only PyTorch.

A trace records its inputs' shapes, strides and types, but not their contents, so tensors are random.
Whatever else had to be assumed is printed. Exit status: 0 if it ran, 1 if it cannot be replayed.
"""

from __future__ import annotations

import argparse
import functools
import importlib
import json
import math
import re
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch  # type: ignore

# What the trace recorded. The four lists of inputs have an entry for each argument.
# Times are medians over the calls.
RECORD = "{}"

# C++ names that differ from PyTorch's own, without "c10::" and in lower case.
DTYPE_NAMES = {
    "long int": "int64",
    "long long": "int64",
    "__int64": "int64",
    "short int": "int16",
    "signed char": "int8",
    "char": "int8",
    "unsigned char": "uint8",
    "short unsigned int": "uint16",
    "unsigned short": "uint16",
    "unsigned int": "uint32",
    "long unsigned int": "uint64",
    "unsigned long": "uint64",
    "complex<half>": "complex32",
    "complex<float>": "complex64",
    "complex<double>": "complex128",
}
# A kernel's name may show its type, or at least its element size.
KERNEL_DTYPES = {
    "BFloat16": "bfloat16",
    "bf16": "bfloat16",
    "c10::Half": "float16",
    "f16": "float16",
    "OpaqueType<1u": "uint8",
    "OpaqueType<2": "bfloat16",
    "OpaqueType<8": "float64",
}
# Substrings in the names of kernels that multiply float32 on the matrix units.
TF32_KERNEL_SUBSTRINGS = ("tf32", "xf32", "tensorop", "s1688", "wmma", "nvjet", "_S_MX_")
# Enumerations are recorded by number.
ENUMERATIONS = {
    "ScalarType": "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool"
    " qint8 quint8 qint32 bfloat16 quint4x2 quint2x4 bits1x8 bits2x4 bits4x2 bits8 bits16 float8_e5m2"
    " float8_e4m3fn float8_e5m2fnuz float8_e4m3fnuz uint16 uint32 uint64",
    "Layout": "strided sparse_coo sparse_csr",
    "MemoryFormat": "contiguous_format preserve_format channels_last channels_last_3d",
}
# Old releases name a scalar's type, and record no value.
SCALAR_TYPES = {"Scalar": None, "Int": "int", "Double": "float", "Bool": "bool"}
NUMBER_TYPES = {"int", "float", "bool", "number", "complex", *ENUMERATIONS}
# For traces without values: the settings that change the work little if at all.
FALLBACK_VALUES = {
    **dict.fromkeys(["value", "fill_value", "other", "alpha", "beta", "scalar", "s", "reduction"], 1),
    **dict.fromkeys(["threshold", "min", "half_to_float", "scale_grad_by_freq"], 0),
    "eps": 1e-5,
    "momentum": 0.1,
    "exponential_average_factor": 0.1,
    "ignore_index": -100,
    "padding_idx": -1,
}
# Attention kernels that exist only for GPUs, and where each has its argument is_causal.
GPU_ATTENTION = {
    "aten::_scaled_dot_product_flash_attention": 4,
    "aten::_scaled_dot_product_efficient_attention": 6,
    "aten::_scaled_dot_product_cudnn_attention": 6,
}
COMMUNICATION_LIBRARIES = {"c10d", "_c10d_functional", "c10d_functional", "nccl", "gloo", "symm_mem"}
COPY_OPERANDS = {
    "aten::copy_": ("src", "self"),
    "aten::to": ("self", "device"),
    "aten::_to_copy": ("self", "device"),
}
INDEX_NAMES = {"index", "indices", "target"}
# The boundaries of packed sequences, and the arguments whose first axis they divide.
SEQUENCE_OFFSETS = {
    **dict.fromkeys(["cum_seq_q", "cu_seqlens_q"], ("query", "q")),
    **dict.fromkeys(["cum_seq_k", "cu_seqlens_k"], ("key", "k")),
}


class ReplayError(Exception):
    pass


@dataclass
class Input:
    """One argument as recorded."""

    type: str = ""
    text: str = ""
    dims: list[Any] = field(default_factory=list)
    strides: list[Any] | None = None

    @property
    def dtype(self) -> Any:
        name = self.type.replace("c10::", "").lower()
        dtype = vars(torch).get(DTYPE_NAMES.get(name, name))
        return dtype if isinstance(dtype, torch.dtype) else None

    @property
    def kind(self) -> str:
        if self.type in ("", "None", "Device", "String") or "nullptr" in self.type:
            return "empty"
        if self.type in SCALAR_TYPES:
            return "scalar"
        lists = {"ScalarList": "scalars", "TensorList": "tensors", "GenericList": "list"}
        return lists.get(self.type, "tensor")


def read_inputs(record: dict[str, Any]) -> list[Input]:
    def get_entry(key: str, index: int, kind: type, fallback: Any) -> Any:
        entries = record[key]
        value = entries[index] if isinstance(entries, list) and index < len(entries) else None
        return value if isinstance(value, kind) else fallback

    if not isinstance(record["input_types"], list):
        raise ReplayError("the trace has no inputs for it; record with record_shapes=True")
    return [
        Input(
            get_entry("input_types", index, str, ""),
            get_entry("concrete_inputs", index, str, ""),
            get_entry("input_dims", index, list, []),
            get_entry("input_strides", index, list, None),
        )
        for index in range(len(record["input_types"]))
    ]


def parse_value(text: str) -> Any:
    """A number, a boolean or a flat list of those. None for anything else."""
    if text.startswith("[") and text.endswith("]") and text.count("[") == 1:
        items = [parse_value(item.strip()) for item in text[1:-1].split(",") if item]
        return None if None in items else items
    if text in ("True", "False"):
        return text == "True"
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return None


def get_argument_type(argument: Any) -> tuple[str, bool]:
    """The name of an argument's type, such as "List[int]", and whether it may be None."""
    text = str(argument.real_type).replace("SymInt", "int").replace("SymBool", "bool")
    optional = re.fullmatch(r"Optional\[(.*)\]", text)
    return (optional[1], True) if optional else (text, False)


def get_mismatch_cost(recorded: Input, argument: Any) -> float:
    """The cost of binding `recorded` to `argument`: 0 for an exact match, inf if incompatible."""
    name, is_optional = get_argument_type(argument)
    item = name[len("List[") : -1] if name.startswith("List[") else None
    if recorded.kind == "tensor":
        return 0 if name == "Tensor" else math.inf
    if recorded.kind == "tensors":
        return 0 if item in ("Tensor", "Optional[Tensor]") else math.inf
    if recorded.kind == "scalars":
        return 0 if item in NUMBER_TYPES else math.inf
    if recorded.kind == "list":
        return 0 if item else math.inf
    if recorded.kind == "scalar":
        value = parse_value(recorded.text)
        recorded_name = SCALAR_TYPES[recorded.type] if value is None else type(value).__name__
        if name not in NUMBER_TYPES or (recorded_name == "float" and name not in ("float", "number")):
            return math.inf
        is_exact = recorded_name in (name, None) or (recorded_name == "int" and name in ENUMERATIONS)
        return 0 if is_exact else 0.5 if name == "number" else 2
    if is_optional or name in ("str", "Device"):
        return 0
    return math.inf if name in NUMBER_TYPES else 3 if name == "Tensor" else 1


def find_operator(name: str) -> Any:
    match = re.fullmatch(r"([A-Za-z_]\w*)::(\w+)", name, re.ASCII)
    if not match:
        raise ReplayError("it is a wrapper or a compiled kernel, and no operator of torch.ops")
    if match[1] in COMMUNICATION_LIBRARIES:
        raise ReplayError("it communicates, and so needs the other ranks")
    packet = getattr(getattr(torch.ops, match[1], None), match[2], None)
    if not isinstance(packet, torch._ops.OpOverloadPacket):
        raise ReplayError("this PyTorch does not have it; --import MODULE loads a library's operators")
    return packet


def find_overloads(name: str, inputs: list[Input]) -> list[Any]:
    """The overloads whose cost is within 1 of the minimum, in ascending order of cost."""
    packet = find_operator(name)
    ranked = []
    for overload in (getattr(packet, overload_name) for overload_name in packet.overloads()):
        arguments = overload._schema.arguments
        # Later releases add arguments at the end, with defaults.
        added = arguments[len(inputs) :]
        cost = sum(map(get_mismatch_cost, inputs, arguments)) + len(added)
        is_complete = len(arguments) >= len(inputs) and all(each.has_default_value() for each in added)
        # The others are TorchScript's own, which the profiler does not record.
        if is_complete and cost < math.inf and torch._C._dispatch_has_kernel(overload.name()):
            ranked.append((cost, overload))
    if not ranked:
        raise ReplayError(f"no overload in PyTorch {torch.__version__} takes the recorded inputs")
    ranked.sort(key=lambda each: each[0])
    return [overload for cost, overload in ranked if cost < ranked[0][0] + 1]


def has_kernel_with(record: dict[str, Any], substring: str) -> bool:
    return any(substring in name for name in record["kernels"])


def infer_kernel_dtype(record: dict[str, Any]) -> Any:
    return next(
        (
            getattr(torch, name)
            for substring, name in KERNEL_DTYPES.items()
            if has_kernel_with(record, substring)
        ),
        None,
    )


def is_integer(tensor: Any) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool)


def get_storage_view(tensor: Any) -> Any:
    """A view of the entire storage, which is writable even where the tensor's elements overlap."""
    return tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.element_size()], [1])


def create_random_tensor(dims: list[int], strides: list[int] | None, dtype: Any, device: Any) -> Any:
    if strides is not None and len(strides) == len(dims):
        tensor = torch.empty_strided(dims, strides, dtype=dtype, device=device)
    else:
        tensor = torch.empty(dims, dtype=dtype, device=device)
    elements = get_storage_view(tensor)
    if dtype == torch.bool:
        elements.random_(0, 2)
    elif is_integer(tensor):
        elements.fill_(1)
    elif tensor.element_size() == 1:
        # Positive and finite in the 8-bit formats.
        elements.view(torch.uint8).random_(0x20, 0x40)
    else:
        # Within the domain of roots, logarithms and probabilities.
        elements.uniform_(0.05, 0.95)
    return tensor


def convert_value(value: Any, type_name: str) -> Any:
    if type_name in ENUMERATIONS and isinstance(value, int):
        names = ENUMERATIONS[type_name].split()
        return getattr(torch, names[value], value) if 0 <= value < len(names) else value
    if isinstance(value, list):
        return [convert_value(item, type_name[len("List[") : -1]) for item in value]
    return bool(value) if type_name == "bool" else float(value) if type_name == "float" else value


@dataclass
class Call:
    """The arguments for one overload, and what had to be assumed for them."""

    overload: Any
    inputs: list[Input]
    record: dict[str, Any]
    options: argparse.Namespace
    values: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def build(self) -> None:
        overrides = dict(map(self.parse_override, self.options.set))
        for index, recorded in enumerate(self.inputs):
            argument = self.overload._schema.arguments[index]
            name = argument.name
            self.values[name] = (
                overrides[name] if name in overrides else self.rebuild_argument(argument, recorded)
            )
        self.values.update(overrides)
        for name, value in self.values.items():
            if name not in overrides and torch.is_tensor(value) and is_integer(value):
                self.fill_integers(name, value)
        if dtype := self.infer_autocast_dtype():
            self.notes.append(f"it ran under autocast to {dtype}, as its inputs or kernels show")

    def bind(self) -> Callable[[], Any]:
        arguments = [each for each in self.overload._schema.arguments if each.name in self.values]
        positional = [self.values[each.name] for each in arguments[: len(self.inputs)] if not each.kwarg_only]
        keywords = {each.name: self.values[each.name] for each in arguments[len(positional) :]}
        if torch.Tag.inplace_view in self.overload.tags:
            # It changes the shape of its first argument, so each call needs a fresh view.
            return lambda: self.overload(positional[0][...], *positional[1:], **keywords)
        run: Callable[[], Any] = functools.partial(self.overload, *positional, **keywords)
        if dtype := self.infer_autocast_dtype():
            run = torch.autocast(self.options.device.type, dtype)(run)
        return run

    def infer_autocast_dtype(self) -> Any:
        """The profiler records an operator's inputs before autocast has narrowed them."""
        dtypes = [each.dtype for each in self.inputs if each.kind == "tensor"]
        can_cast = torch._C._dispatch_has_kernel_for_dispatch_key(self.overload.name(), "AutocastCUDA")
        if not can_cast or torch.float32 not in dtypes:
            return None
        dtypes.append(infer_kernel_dtype(self.record))
        return next((each for each in dtypes if each in (torch.bfloat16, torch.float16)), None)

    def parse_override(self, setting: str) -> tuple[str, Any]:
        """One --set, whose value is JSON or else text."""
        types = {each.name: get_argument_type(each)[0] for each in self.overload._schema.arguments}
        name, _, text = setting.partition("=")
        if name not in types:
            raise ReplayError(f"--set: it has no argument {name}, only {', '.join(types)}")
        try:
            value = json.loads(text)
        except ValueError:
            value = parse_value(text) if text in ("True", "False") else text
        to_tensor = functools.partial(torch.tensor, device=self.options.device)
        if types[name] in ENUMERATIONS and isinstance(value, str):
            value = getattr(torch, value)
        elif types[name] == "Tensor" and value is not None:
            value = to_tensor(value)
        elif "Tensor]" in types[name]:
            value = [None if item is None else to_tensor(item) for item in value]
        return name, value

    def assume_value(self, name: str, value: Any) -> Any:
        self.notes.append(f"{name} is not recorded: {value!r}")
        return value

    def rebuild_argument(self, argument: Any, recorded: Input) -> Any:
        type_name, is_optional = get_argument_type(argument)
        if recorded.kind == "tensor":
            return self.rebuild_tensor(argument, recorded)
        if recorded.kind == "tensors":
            return self.rebuild_tensors(argument.name, recorded)
        if type_name == "Device":
            return torch.device("cpu") if argument.name == self.get_host_operand() else self.options.device
        value = parse_value(recorded.text)
        if value is not None:
            return convert_value(value, type_name)
        if recorded.kind == "empty" and (is_optional or type_name == "Tensor"):
            # Strings are never recorded, nor were lists before there were values.
            hides_lists = self.record["concrete_inputs"] is None
            may_be_hidden = type_name == "str" or (type_name.startswith("List") and hides_lists)
            return self.assume_value(argument.name, None) if may_be_hidden else None
        return self.infer_value(argument, type_name)

    def infer_value(self, argument: Any, type_name: str) -> Any:
        name = argument.name
        if type_name == "List[Optional[Tensor]]":
            raise ReplayError(f"the trace lacks the index tensors; give --set '{name}=[null, [0, 1]]'")
        if type_name in ("Stream", "Storage", "Generator"):
            raise ReplayError(f"{name} is a {type_name}, which a trace does not describe")
        if argument.has_default_value():
            default = argument.default_value
            return self.assume_value(name, None if default is None else convert_value(default, type_name))
        if name in FALLBACK_VALUES and type_name in NUMBER_TYPES:
            return self.assume_value(name, convert_value(FALLBACK_VALUES[name], type_name))
        raise ReplayError(f"the trace lacks the value of {name} ({type_name}); give --set {name}=VALUE")

    def rebuild_tensor(self, argument: Any, recorded: Input) -> Any:
        dtype = recorded.dtype
        if dtype is None:
            raise ReplayError(f"this PyTorch has no type {recorded.type!a}, which {argument.name} has")
        # That is how a Python number is recorded where it stands in for a tensor.
        if not recorded.dims and argument.name == "other" and dtype in (torch.float64, torch.int64):
            number = self.assume_value(argument.name, 1.0 if dtype == torch.float64 else 1)
            takes_numbers = torch._C._should_allow_numbers_as_tensors(self.overload.overloadpacket.__name__)
            return number if takes_numbers else torch.tensor(number, dtype=dtype)
        if argument.name != self.get_host_operand():
            return create_random_tensor(recorded.dims, recorded.strides, dtype, self.options.device)
        self.notes.append(f"{argument.name} is on the host, as the recorded copy shows")
        tensor = create_random_tensor(recorded.dims, recorded.strides, dtype, "cpu")
        return tensor.pin_memory() if has_kernel_with(self.record, "Pinned") and self.is_on_gpu() else tensor

    def is_on_gpu(self) -> bool:
        return bool(self.options.device.type == "cuda")

    def get_host_operand(self) -> str | None:
        """Which argument of a copy is on the host. Devices are not recorded, but its direction is."""
        source, target = COPY_OPERANDS.get(self.record["operator"], (None, None))
        return (
            source
            if has_kernel_with(self.record, "HtoD")
            else target
            if has_kernel_with(self.record, "DtoH")
            else None
        )

    def rebuild_tensors(self, name: str, recorded: Input) -> list[Any]:
        if not recorded.dims:
            raise ReplayError(f"the trace lacks the shapes in the list {name}, as for any list above 30")
        if self.options.list_type:
            dtype = getattr(torch, self.options.list_type)
        else:
            dtype = infer_kernel_dtype(self.record) or torch.float32
            self.notes.append(f"the type of the tensors in {name} is not recorded: {dtype} (--list-type)")
        strides = recorded.strides or []
        return [
            create_random_tensor(
                dims, strides[index] if index < len(strides) else None, dtype, self.options.device
            )
            for index, dims in enumerate(recorded.dims)
        ]

    def fill_integers(self, name: str, tensor: Any) -> None:
        """Integers begin as ones. Those that point into another tensor get values in its range."""
        if name in INDEX_NAMES:
            bound = self.get_index_bound(name)
            get_storage_view(tensor).random_(0, max(1, min(bound, torch.iinfo(tensor.dtype).max)))
            self.notes.append(f"the contents of {name} are not recorded: uniform, below {bound}")
        elif name == "offsets" and torch.is_tensor(self.values.get("indices")):
            bags = max(1, tensor.numel() - bool(self.values.get("include_last_offset")))
            tensor.copy_(torch.arange(tensor.numel()) * self.values["indices"].numel() // bags)
            self.notes.append("the contents of offsets are not recorded: bags of equal size")
        elif name in SEQUENCE_OFFSETS and tensor.numel() > 1:
            packed = next(self.values[each] for each in SEQUENCE_OFFSETS[name] if each in self.values)
            token_count, sequence_count = math.prod(packed.shape[:-2]), tensor.numel() - 1
            tensor.copy_(torch.arange(sequence_count + 1) * token_count // sequence_count)
            self.notes.append(f"the contents of {name} are not recorded: sequences of equal length")
        elif name == "offs" and "grouped_mm" in self.overload.name():
            extent, group_count = self.get_grouped_extent(), tensor.numel()
            # The kernels need boundaries that are multiples of 16.
            tensor.copy_(torch.arange(1, group_count + 1) * extent // group_count // 16 * 16)
            tensor[-1] = extent
            self.notes.append(f"the contents of offs are not recorded: equal groups, ending at {extent}")
        elif tensor.numel() > 0:
            self.notes.append(f"the contents of {name} are not recorded: all 1")

    def get_grouped_extent(self) -> int:
        """The extent that the offsets of a grouped GEMM divide: M, N or K."""
        first, second = self.values["self"], self.values["mat2"]
        if first.dim() == 3:
            return int(second.shape[1])
        return int(first.shape[0 if second.dim() == 3 else 1])

    def get_index_bound(self, name: str) -> int:
        values = self.values
        if "num_weights" in values:
            return int(values["num_weights"])
        source = values.get("self", values.get("weight"))
        if source is None or not torch.is_tensor(source) or source.dim() == 0:
            return 1
        if name == "target":
            return int(source.shape[min(1, source.dim() - 1)])
        if pooled_axes := re.search(r"pool(\d)d", self.overload.name()):
            return int(math.prod(source.shape[-int(pooled_axes[1]) :]))
        return int(source.shape[values.get("dim", 0)])


def get_portable_operator(name: str, inputs: list[Input]) -> tuple[str, list[Input]]:
    """An operator that does the same work, for those that only some GPUs or releases have."""
    if name in GPU_ATTENTION and len(inputs) > GPU_ATTENTION[name]:
        bias = inputs[3] if inputs[3].kind == "tensor" else Input()
        dropout, is_causal = inputs[GPU_ATTENTION[name] - 1 : GPU_ATTENTION[name] + 1]
        return "aten::scaled_dot_product_attention", [*inputs[:3], bias, dropout, is_causal]
    if name == "aten::_scaled_dot_product_flash_attention_backward" and len(inputs) >= 12:
        return "aten::_scaled_dot_product_flash_attention_for_cpu_backward", [*inputs[:6], *inputs[10:12]]
    if name == "aten::_cat":
        return "aten::cat", inputs
    if name in ("aten::cudnn_convolution", "aten::miopen_convolution") and len(inputs) >= 7:
        has_bias = name == "aten::miopen_convolution"
        padding, stride, dilation, groups = inputs[2 + has_bias : 6 + has_bias]
        settings = [stride, padding, dilation, Input("Scalar", "False"), Input("ScalarList", "[0]"), groups]
        return "aten::convolution", [*inputs[:2], inputs[2] if has_bias else Input(), *settings]
    if name in ("aten::cudnn_batch_norm", "aten::miopen_batch_norm"):
        return "aten::native_batch_norm", inputs[:8]
    if name in ("aten::cudnn_batch_norm_backward", "aten::miopen_batch_norm_backward") and len(inputs) >= 8:
        settings = [Input("Scalar", "True"), inputs[7], Input("ScalarList", "[True, True, True]")]
        return "aten::native_batch_norm_backward", [inputs[1], inputs[0], *inputs[2:7], *settings]
    return name, inputs


def synchronize(device: Any) -> None:
    if device.type not in ("cpu", "meta"):
        getattr(torch, device.type).synchronize()


def find_runnable_call(
    name: str, inputs: list[Input], record: dict[str, Any], options: argparse.Namespace
) -> Call:
    failures = []
    for overload in find_overloads(name, inputs):
        call = Call(overload, inputs, record, options)
        try:
            call.build()
            call.bind()()
            synchronize(options.device)
            return call
        except ReplayError as failure:
            failures.append(str(failure))
        except Exception as failure:
            reason = str(failure).strip().partition("\n")[0].partition(". This could be")[0]
            failures.append("; ".join([f"PyTorch rejected the call: {reason}", *call.notes]))
    raise ReplayError(failures[0])


def prepare_call(record: dict[str, Any], options: argparse.Namespace) -> Call:
    """A call that has run once."""
    name, inputs = record["operator"], read_inputs(record)
    has_float32 = any(each.dtype == torch.float32 for each in inputs)
    uses_tf32 = has_float32 and any(
        has_kernel_with(record, substring) for substring in TF32_KERNEL_SUBSTRINGS
    )
    # PyTorch's defaults differ: TF32 is on for cuDNN and off for cuBLAS.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = uses_tf32
    try:
        call = find_runnable_call(name, inputs, record, options)
    except ReplayError:
        other_name, other_inputs = get_portable_operator(name, inputs)
        if other_name == name:
            raise
        call = find_runnable_call(other_name, other_inputs, record, options)
        call.notes.insert(0, f"{name} does not run here, so {other_name} stands in")
    if record["input_strides"] is None and any(each.dims for each in inputs):
        call.notes.append("strides are not recorded: contiguous")
    if uses_tf32 and not call.infer_autocast_dtype():
        call.notes.append("TF32 is allowed, as the recorded kernel's name shows")
    return call


def measure_wall_times_us(run: Callable[[], Any], options: argparse.Namespace) -> list[float]:
    """Each time runs from the call to the end of the device synchronization."""
    times_us: list[float] = []
    deadline = time.perf_counter() + options.seconds
    while not times_us or (len(times_us) < options.repeats and time.perf_counter() < deadline):
        start = time.perf_counter()
        run()
        synchronize(options.device)
        times_us.append((time.perf_counter() - start) * 1e6)
    return times_us


def profile_calls(run: Callable[[], Any], repeats: int, device: Any) -> tuple[float | None, list[str]]:
    """Returns the mean over the calls of their GPU events' summed durations, and the events' names."""
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profile:
        for _ in range(repeats):
            run()
        synchronize(device)
    events = [each for each in profile.events() if each.device_type == torch.autograd.DeviceType.CUDA]
    gpu_us = sum(each.time_range.elapsed_us() for each in events) / repeats if events else None
    return gpu_us, list(dict.fromkeys(each.name for each in events))


def format_value(value: Any) -> str:
    if torch.is_tensor(value):
        strides = "" if value.is_contiguous() else f", strides {list(value.stride())}"
        return f"{str(value.dtype).replace('torch.', '')}{list(value.shape)}{strides}"
    if isinstance(value, list):
        return f"[{', '.join(map(format_value, value))}]"
    return repr(value)


def replay_operator(record: dict[str, Any], options: argparse.Namespace) -> dict[str, Any]:
    call = prepare_call(record, options)
    arguments = {name: format_value(value) for name, value in call.values.items()}
    run, device = call.bind(), options.device
    for _ in range(options.warmup):
        run()
    synchronize(device)
    times_us = measure_wall_times_us(run, options)
    is_gpu = device.type == "cuda"
    gpu_us, kernels = profile_calls(run, len(times_us), device) if is_gpu else (None, [])
    return {
        "overload": call.overload.name(),
        "arguments": arguments,
        "assumed": call.notes,
        "device": torch.cuda.get_device_name(device) if is_gpu else str(device),
        "repeats": len(times_us),
        "wall_us": statistics.median(times_us),
        "gpu_us": gpu_us,
        "kernels": kernels,
    }


def sanitize_text(text: str) -> str:
    return "".join(character if " " <= character <= "~" else "?" for character in text)


def format_times(gpu_us: float | None, host_us: float | None, host_label: str, flops: float | None) -> str:
    parts = [f"{us:,.1f} us {label}" for us, label in ((gpu_us, "on the GPU"), (host_us, host_label)) if us]
    if gpu_us and flops:
        parts.insert(1, f"{flops / gpu_us / 1e6:,.2f} TFLOPS/s")
    return ", ".join(parts) or "no time"


def print_result(record: dict[str, Any], result: dict[str, Any]) -> None:
    lines = [result["overload"], *(f"  {name} = {text}" for name, text in result["arguments"].items())]
    lines += [f"Assumed:  {note}" for note in result["assumed"]]
    recorded = format_times(record["gpu_us"], record["host_us"], "on the host", record["flops"])
    # The recorded FLOPs are invalid after --set or an edit of RECORD's shapes.
    replayed = format_times(result["gpu_us"], result["wall_us"], "from call to end", None)
    lines += [f"Launched: {name[:100]}" for name in record["kernels"]]
    missing_kernels = set(record["kernels"]) - set(result["kernels"])
    if missing_kernels:
        lines += [f"Instead:  {name[:100]}" for name in result["kernels"]]
    lines.append(f"Recorded: {recorded} (calls: {record['calls']}; {record['gpu'] or 'no GPU named'})")
    lines.append(f"Replayed: {replayed} (calls: {result['repeats']}; {result['device']})")
    if record["gpu_us"] and result["gpu_us"]:
        ratio = result["gpu_us"] / record["gpu_us"]
        caveat = ", with other kernels" if missing_kernels else ""
        lines.append(f"The replay takes {ratio:.2f} of the recorded GPU time{caveat}.")
    elif record["gpu_us"]:
        lines.append("The replay did no work on a GPU, so the times do not compare.")
    print("\n".join(map(sanitize_text, lines)))


def parse_options(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    default_device = "cuda" if torch.cuda.is_available() else "cpu"
    add("--device", type=torch.device, default=default_device, help="default: a GPU if there is one")
    add("--repeats", type=int, default=100, help="maximum number of timed calls (default 100)")
    add("--seconds", type=float, default=2, help="stop timing after this long (default 2)")
    add("--warmup", type=int, default=3, help="calls before the timing (default 3)")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="an argument, as JSON or text")
    add("--list-type", choices=["float16", "bfloat16", "float32", "float64", "int32", "int64"])
    add("--import", action="append", default=[], dest="modules", metavar="MODULE", help="its operators")
    add("--json", action="store_true", help="print the result as JSON")
    return parser.parse_args(argv)


def main(argv: list[str] | None = None) -> int:
    options = parse_options(argv)
    record = json.loads(RECORD)
    for module in options.modules:
        importlib.import_module(module)
    if options.device.type == "cuda" and options.device.index is not None:
        torch.cuda.set_device(options.device)
    torch.manual_seed(0)
    # Repeated in-place operators would otherwise produce denormals, which are slow on a CPU.
    torch.set_flush_denormal(True)
    try:
        with torch.no_grad():
            result = replay_operator(record, options)
    except (ReplayError, RuntimeError, IndexError) as failure:
        print(sanitize_text(f"Cannot replay {record['operator']}: {failure}"), file=sys.stderr)
        return 1
    if options.json:
        print(json.dumps({**result, "recorded": record}))
    else:
        print_result(record, result)
    return 0


if __name__ == "__main__":
    sys.exit(main())
