"""The simulator's command-line options."""

import argparse
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    output_directory: str
    ranks: int
    tp: int
    pp: int
    microbatches: int
    gpus_per_host: int
    layers: int
    steps: int
    captures: int
    experts: bool
    broadcast: bool
    seed: int
    jitter: float
    straggler: int | None
    straggler_kind: str
    slowdown: float
    plant: str | None
    plant_us: int
    plant_rank: int | None
    clock_error_us: int
    mixed_base: bool
    late_rank: int | None
    missing_ranks: list[int]
    drop: int
    seq: bool
    peers: str
    group_names: str
    no_steps: bool
    no_metadata: bool


def parse_ranks(text: str) -> list[int]:
    return [int(token) for token in text.split(",")]


def add_job_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the job").add_argument
    add("--ranks", type=int, default=8)
    add("--tp", type=int, default=2, help="ranks in a tensor-parallel group")
    add("--pp", type=int, default=1, help="pipeline stages")
    add("--microbatches", type=int, default=1)
    add("--gpus-per-host", type=int, default=4)
    add("--layers", type=int, default=4, help="in each stage")
    add("--steps", type=int, default=3, help="in each capture")
    add("--captures", type=int, default=1, help="several go into directories iteration_N")
    add("--experts", action="store_true", help="each layer sends tokens by all_to_allv")
    add("--broadcast", action="store_true", help="each step starts with a broadcast")
    add("--seed", type=int, default=1)
    add("--jitter", type=float, default=0.01, help="kernel times vary by up to this fraction")
    add("--straggler", type=int, help="the rank that delays the others")
    add("--straggler-kind", choices=("kernels", "host", "work"), default="kernels")
    add("--slowdown", type=float, default=1.3)
    add(
        "--plant",
        choices=("host", "loader", "sync", "launches", "collective"),
        help="a cause of delay in every step: slow Python, a data loader, .item() after each block, "
        "many tiny kernels, or a slow last collective",
    )
    add("--plant-us", type=int, default=20_000, help="how long it takes in each step, unless it is sync")
    add("--plant-rank", type=int, help="only on this rank")


def add_recording_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the recording").add_argument
    add("--clock-error-us", type=int, default=0, help="each host's clock is off by up to this")
    add("--mixed-base", action="store_true", help="odd hosts use another baseTimeNanoseconds")
    add("--late-rank", type=int, help="this rank's trace misses the first step (not rank 0)")
    add("--missing-ranks", type=parse_ranks, default=[], help="write no trace for these: 2,5")
    add("--drop", type=int, default=0, help="lose this many communication kernels at random")
    add("--seq", action="store_true", help="collectives carry Seq, as in recent PyTorch")
    add(
        "--peers",
        choices=("recorded", "absent", "batched"),
        default="recorded",
        help="whether sends and receives name their peer; batched kernels have no metadata",
    )
    add(
        "--group-names",
        choices=("global", "colliding", "local"),
        default="global",
        help="colliding: one name for all groups of an axis; local: each rank has its own names",
    )
    add("--no-steps", action="store_true", help="no ProfilerStep annotations")
    add("--no-metadata", action="store_true", help="only nccl:* names and shapes, as up to 2.1")


def parse_options(description: str | None, arguments: list[str] | None = None) -> Options:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("output_directory")
    add_job_options(parser)
    add_recording_options(parser)
    options = Options(**vars(parser.parse_args(arguments)))
    if options.ranks % (options.tp * options.pp) or options.late_rank == 0:
        parser.error("--ranks must be a multiple of --tp times --pp, and --late-rank above 0")
    return options
