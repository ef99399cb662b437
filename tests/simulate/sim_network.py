"""The process groups of a simulated job, and the collectives that run in them."""

import random
from dataclasses import dataclass

from sim_options import Options
from sim_rank import BF16_BYTES, COMPUTE_STREAM, Event, Json, Rank

STREAMS = {"tp": 20, "dp": 24, "ep": 28, "pp": 32}
WITHIN_HOST_BYTES_PER_NS = 350
BETWEEN_HOSTS_BYTES_PER_NS = 45
SETUP_NS = 15_000
MAX_LIST_LENGTH = 30


@dataclass(frozen=True)
class Kind:
    op: str
    annotation: str
    kernel: str


KINDS = {
    "allreduce": Kind("all_reduce", "nccl:all_reduce", "AllReduce_Sum_bf16_RING_LL"),
    "_allgather_base": Kind("all_gather", "nccl:_all_gather_base", "AllGather_RING_LL"),
    "_reduce_scatter_base": Kind(
        "reduce_scatter", "nccl:_reduce_scatter_base", "ReduceScatter_Sum_bf16_RING_LL"
    ),
    "all_to_allv": Kind("all_to_allv", "nccl:all_to_all", "SendRecv"),
    "broadcast": Kind("broadcast", "nccl:broadcast", "Broadcast_RING_LL"),
    "send": Kind("send_recv", "nccl:send", "SendRecv"),
    "recv": Kind("send_recv", "nccl:recv", "SendRecv"),
}


@dataclass
class Group:
    name: str
    axis: str
    members: list[int]
    issued: int = 0


@dataclass
class Call:
    """One rank's part in a collective."""

    rank: Rank
    name: str
    in_elements: int
    out_elements: int
    extra: Json


@dataclass
class Collective:
    group: Group
    op: str
    bytes: int
    bus_factor: float
    kernels: dict[int, Event]
    sent_bytes: dict[int, list[int]] | None = None  # all_to_allv: by source, in group order


def format_truncated_list(values: list[int]) -> str:
    """Truncates a long list, as the profiler does."""
    arguments = [str(value) for value in values]
    if len(arguments) > MAX_LIST_LENGTH:
        arguments = [*arguments[: MAX_LIST_LENGTH - 1], "...", arguments[-1]]
    return "[" + ", ".join(arguments) + "]"


def make_groups(options: Options) -> list[Group]:
    width = options.ranks // options.pp
    stages = range(0, options.ranks, width)
    data = [list(range(s + t, s + width, options.tp)) for s in stages for t in range(options.tp)]
    axes = {
        "tp": [list(range(r, r + options.tp)) for r in range(0, options.ranks, options.tp)],
        "dp": data,
        "ep": data if options.experts else [],
        "pp": [list(range(r, options.ranks, width)) for r in range(width) if options.pp > 1],
    }
    listed = [(axis, members) for axis, groups in axes.items() for members in groups]
    return [Group(str(i + 1), axis, members) for i, (axis, members) in enumerate(listed)]


class Network:
    def __init__(self, options: Options, ranks: list[Rank], rng: random.Random) -> None:
        self.options = options
        self.ranks = ranks
        self.rng = rng
        self.delay_ns = 0  # added to each transfer
        self.groups = make_groups(options)
        self.collectives: list[Collective] = []

    def get_groups_within(self, axis: str, ranks: list[Rank]) -> list[Group]:
        first, last = ranks[0].rank, ranks[-1].rank
        return [
            group
            for group in self.groups
            if group.axis == axis and len(group.members) > 1 and first <= group.members[0] <= last
        ]

    def get_recorded_name(self, group: Group, rank: int) -> str:
        names = {"global": group.name, "colliding": group.axis, "local": f"{group.name}.{rank}"}
        return names[self.options.group_names]

    def metadata(self, group: Group, call: Call) -> Json:
        if self.options.no_metadata:
            return {}
        return {
            "Collective name": call.name,
            "In msg nelems": call.in_elements,
            "Out msg nelems": call.out_elements,
            "Group size": len(group.members),
            "dtype": "BFloat16",
            "In split size": "[]",
            "Out split size": "[]",
            "Process Group Name": self.get_recorded_name(group, call.rank.rank),
            "Process Group Description": group.axis,
            "Process Group Ranks": format_truncated_list(group.members),
            **({"Seq": group.issued} if self.options.seq else {}),
            **call.extra,
        }

    def launch(self, group: Group, call: Call) -> Json:
        """Records the host events, and returns the kernel's arguments."""
        rank = call.rank
        metadata = self.metadata(group, call)
        if group.axis == "pp" and self.options.peers == "batched":
            with rank.span("cpu_op", "record_param_comms", metadata):
                pass
            with rank.span("user_annotation", "nccl:coalesced"):
                return rank.launch()
        with rank.span("cpu_op", "record_param_comms", metadata):
            if metadata:
                return {**rank.launch(), **metadata}
            shapes = {"Input Dims": [[call.in_elements]], "Input type": ["c10::BFloat16"]}
            with rank.span("user_annotation", KINDS[call.name].annotation, shapes):
                return rank.launch()

    def transfer_ns(self, calls: list[Call], wire_bytes: float) -> int:
        hosts = {call.rank.rank // self.options.gpus_per_host for call in calls}
        speed = WITHIN_HOST_BYTES_PER_NS if len(hosts) == 1 else BETWEEN_HOSTS_BYTES_PER_NS
        return SETUP_NS + self.delay_ns + int(wire_bytes / speed * self.rng.uniform(1.0, 1.08))

    def run(
        self, group: Group, calls: list[Call], size_bytes: int, factor: float, blocking: bool
    ) -> Collective:
        group.issued += 1
        stream = STREAMS[group.axis]
        kind = KINDS[calls[0].name]
        arguments = [self.launch(group, call) for call in calls]
        starts_ns = [call.rank.get_ready_ns(stream) for call in calls]
        transfer_ns = self.transfer_ns(calls, size_bytes * factor)
        kernels = {}
        for index, call in enumerate(calls):
            # A broadcast travels along the ring: a rank waits only for those before it.
            awaited_ns = starts_ns[: index + 1] if kind.op == "broadcast" else starts_ns
            end_ns = max(awaited_ns) + transfer_ns + self.rng.randrange(4000)
            name = f"ncclDevKernel_{kind.kernel}(ncclDevKernelArgsStorage<4096ul>)"
            kernels[call.rank.rank] = call.rank.kernel(
                name, stream, starts_ns[index], end_ns, arguments[index]
            )
            if blocking:
                call.rank.free_ns[COMPUTE_STREAM] = end_ns + 1000
        self.collectives.append(Collective(group, kind.op, size_bytes, factor, kernels))
        return self.collectives[-1]

    def collective(self, group: Group, name: str, elements: int, blocking: bool) -> None:
        size = len(group.members)
        shard = elements // size
        full = elements if name in ("allreduce", "broadcast") else shard * size
        in_elements = shard if name == "_allgather_base" else full
        out_elements = shard if name == "_reduce_scatter_base" else full
        calls = [Call(self.ranks[r], name, in_elements, out_elements, {}) for r in group.members]
        fraction = (size - 1) / size
        factor = {"allreduce": 2 * fraction, "broadcast": 1.0}.get(name, fraction)
        self.run(group, calls, full * BF16_BYTES, factor, blocking)

    def all_to_allv(self, group: Group, elements: int) -> None:
        size = len(group.members)
        sent = [[int(elements / size * self.rng.uniform(0.5, 1.5)) for _ in range(size)] for _ in range(size)]
        calls = []
        for index, member in enumerate(group.members):
            received = [row[index] for row in sent]
            splits = {
                "In split size": format_truncated_list(sent[index]),
                "Out split size": format_truncated_list(received),
            }
            calls.append(Call(self.ranks[member], "all_to_allv", sum(sent[index]), sum(received), splits))
        mean_bytes = sum(sum(row) for row in sent) * BF16_BYTES // size
        collective = self.run(group, calls, mean_bytes, (size - 1) / size, blocking=True)
        collective.sent_bytes = {
            member: [count * BF16_BYTES for count in row]
            for member, row in zip(group.members, sent, strict=True)
        }

    def send_between_stages(self, source_stage: int, target_stage: int, elements: int) -> None:
        has_peers = self.options.peers != "absent"
        for group in self.get_groups_within("pp", self.ranks):
            source, target = group.members[source_stage], group.members[target_stage]
            to_target = {"Dst Rank": target} if has_peers else {}
            from_source = {"Src Rank": source} if has_peers else {}
            calls = [
                Call(self.ranks[source], "send", elements, elements, to_target),
                Call(self.ranks[target], "recv", elements, elements, from_source),
            ]
            self.run(group, calls, elements * BF16_BYTES, 1.0, blocking=True)
