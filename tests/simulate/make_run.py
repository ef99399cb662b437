#!/usr/bin/env python3
"""Simulate a parallel training run; write one PyTorch trace a rank, and truth.json.

The traces are simulated, so the ground truth is known: truth.json contains each
collective's participants, latency, skew and bandwidth on the true clock, each rank's clock error,
the straggler, and rank 0's forward and backward GPU time by module.
"""

from pathlib import Path

from sim_files import draw_clock_errors_ns, write_capture
from sim_job import Job
from sim_options import Options, parse_options

STEPS_BETWEEN_CAPTURES = 2


def clear_recording(job: Job) -> None:
    job.network.collectives.clear()
    for rank in job.ranks:
        rank.events.clear()
        rank.module_ns.clear()
        rank.gemm_flops = 0


def make_run(options: Options) -> None:
    job = Job(options)
    clock_errors_ns: list[int] = []
    for capture in range(options.captures):
        first_step = capture * (options.steps + STEPS_BETWEEN_CAPTURES)
        for step in range(max(0, first_step - STEPS_BETWEEN_CAPTURES), first_step):
            job.step(step)
        clear_recording(job)
        for step in range(first_step, first_step + options.steps):
            job.step(step)
        directory = Path(options.output_directory)
        if options.captures > 1:
            directory /= f"iteration_{capture}"
        clock_errors_ns = clock_errors_ns or draw_clock_errors_ns(job)
        write_capture(job, first_step, clock_errors_ns, directory)


if __name__ == "__main__":
    make_run(parse_options(__doc__))
