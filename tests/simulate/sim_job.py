"""A simulated training job: a stack of MLP blocks, run step by step on every rank."""

import random
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from sim_network import Network
from sim_options import Options
from sim_rank import COMPUTE_STREAM, GEMM_FLOPS_PER_NS, Rank

TOKENS = 8192
HIDDEN = 4096
FIRST_STEP_NUMBER = 5
OPS_PER_LAYER = 3
GEMMS_PER_LAYER = 6
BACKWARD_THREAD = 100
AFTER_ITEM_NS = 300_000  # the Python that uses the number
TINY_OP_NS = 9_500  # about the host's time for one operator


@contextmanager
def enter_on_all_ranks(
    ranks: list[Rank], enter: Callable[[Rank], AbstractContextManager[object]]
) -> Iterator[None]:
    with ExitStack() as stack:
        for rank in ranks:
            stack.enter_context(enter(rank))
        yield


class Job:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.rng = random.Random(options.seed)
        self.ranks = [
            Rank(rank, rank % options.gpus_per_host, options.jitter, self.rng)
            for rank in range(options.ranks)
        ]
        width = options.ranks // options.pp
        self.stages = [self.ranks[r : r + width] for r in range(0, options.ranks, width)]
        self.network = Network(options, self.ranks, self.rng)
        self.wide = 4 * HIDDEN // options.tp
        self.weights = 8 * HIDDEN * HIDDEN // options.tp
        self.sequence = 1
        if options.straggler is not None and options.straggler_kind == "kernels":
            self.ranks[options.straggler].slowdown = options.slowdown

    def collective(
        self, ranks: list[Rank], axis: str, name: str, elements: int, blocking: bool = True
    ) -> None:
        for group in self.network.get_groups_within(axis, ranks):
            self.network.collective(group, name, elements, blocking)

    def step(self, step: int) -> None:
        for rank in self.ranks:
            rank.step = step
        name = f"ProfilerStep#{step + FIRST_STEP_NUMBER}"
        annotated = [] if self.options.no_steps else self.ranks
        with enter_on_all_ranks(annotated, lambda rank: rank.span("user_annotation", name)):
            self.delay_straggler()
            self.delay_start()
            if self.options.broadcast:
                self.collective(self.ranks, "dp", "broadcast", HIDDEN)
            sequences = [self.forward_pass() for _ in range(self.options.microbatches)]
            for rank in self.ranks:
                rank.tid += BACKWARD_THREAD
            for sequence in sequences:
                self.backward_pass(sequence, reduces=sequence == sequences[-1])
            for rank in self.ranks:
                rank.tid -= BACKWARD_THREAD
            self.update_weights()

    def delay_straggler(self) -> None:
        """A slow host, or extra work, that costs about what slow kernels would."""
        options = self.options
        if options.straggler is None:
            return
        rank = self.ranks[options.straggler]
        gemms = (options.slowdown - 1) * GEMMS_PER_LAYER * options.layers * options.microbatches
        if options.straggler_kind == "host":
            with rank.span("user_annotation", "enumerate(DataLoader)#__next__"):
                rank.cpu_ns += int(gemms * 2 * TOKENS * HIDDEN * self.wide / GEMM_FLOPS_PER_NS)
        elif options.straggler_kind == "work":
            for _ in range(round(gemms)):
                rank.mm(TOKENS, HIDDEN, self.wide)

    def get_affected_ranks(self, cause: str, ranks: list[Rank]) -> list[Rank]:
        options = self.options
        return [rank for rank in ranks if options.plant == cause and options.plant_rank in (None, rank.rank)]

    def delay_start(self) -> None:
        delay_ns = 1000 * self.options.plant_us
        for rank in self.get_affected_ranks("host", self.ranks):
            with rank.span("python_function", "train.py(31): augment"):
                rank.cpu_ns += delay_ns
        for rank in self.get_affected_ranks("loader", self.ranks):
            with rank.span(
                "user_annotation", "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"
            ):
                rank.cpu_ns += delay_ns
        for rank in self.get_affected_ranks("launches", self.ranks):
            with rank.module("Embedding_0"):
                for _ in range(delay_ns // TINY_OP_NS):
                    rank.pointwise("aten::mul", [1, HIDDEN], 2)

    def forward_pass(self) -> int:
        """Returns the autograd sequence number of its first operator."""
        first = self.sequence
        self.sequence += OPS_PER_LAYER * self.options.layers
        for stage, ranks in enumerate(self.stages):
            if stage > 0:
                self.network.send_between_stages(stage - 1, stage, TOKENS * HIDDEN)
            with enter_on_all_ranks(ranks, lambda rank: rank.module("Model_0")):
                for layer in range(self.options.layers):
                    self.forward_layer(ranks, layer, first + OPS_PER_LAYER * layer)
        return first

    def forward_layer(self, ranks: list[Rank], layer: int, sequence: int) -> None:
        with enter_on_all_ranks(ranks, lambda rank: rank.module(f"Block_{layer}")):
            for group in self.network.get_groups_within("ep", ranks):
                self.network.all_to_allv(group, TOKENS * HIDDEN // 4)
            for rank in ranks:
                with rank.module(f"Linear_{2 * layer}"):
                    rank.mm(TOKENS, HIDDEN, self.wide, sequence)
                with rank.module(f"ReLU_{layer}"):
                    rank.pointwise("aten::relu", [TOKENS, self.wide], 1, sequence + 1)
                with rank.module(f"Linear_{2 * layer + 1}"):
                    rank.mm(TOKENS, self.wide, HIDDEN, sequence + 2)
            self.collective(ranks, "tp", "allreduce", TOKENS * HIDDEN)
            for rank in self.get_affected_ranks("sync", ranks):
                with rank.span("python_function", "model.py(88): check_finite"):
                    rank.item()
                    rank.cpu_ns += AFTER_ITEM_NS

    def backward_pass(self, first: int, reduces: bool) -> None:
        for stage, ranks in reversed(list(enumerate(self.stages))):
            for layer in reversed(range(self.options.layers)):
                for rank in ranks:
                    self.backward_layer(rank, layer, first + OPS_PER_LAYER * layer)
                if reduces:
                    self.collective(ranks, "dp", "_reduce_scatter_base", self.weights, False)
            if stage > 0:
                self.network.send_between_stages(stage, stage - 1, TOKENS * HIDDEN)

    def backward_layer(self, rank: Rank, layer: int, sequence: int) -> None:
        above = ["Model_0", f"Block_{layer}"]
        with rank.backward("MmBackward0", sequence + 2, [*above, f"Linear_{2 * layer + 1}"]):
            rank.mm(TOKENS, HIDDEN, self.wide)
            rank.mm(self.wide, TOKENS, HIDDEN)
        with rank.backward("ReluBackward0", sequence + 1, [*above, f"ReLU_{layer}"]):
            rank.pointwise("aten::threshold_backward", [TOKENS, self.wide], 2)
        with rank.backward("MmBackward0", sequence, [*above, f"Linear_{2 * layer}"]):
            rank.mm(TOKENS, self.wide, HIDDEN)
            rank.mm(HIDDEN, TOKENS, self.wide)

    def update_weights(self) -> None:
        for rank in self.ranks:
            rank.free_ns[COMPUTE_STREAM] = max(rank.free_ns.values())
            with rank.span("user_annotation", "Optimizer.step#SGD.step"):
                rank.pointwise("aten::add_", [HIDDEN, self.wide], 2)
        self.network.delay_ns = 1000 * self.options.plant_us if self.options.plant == "collective" else 0
        self.collective(self.ranks, "dp", "_allgather_base", self.weights)
        self.network.delay_ns = 0
        for rank in self.ranks:
            rank.synchronize()
