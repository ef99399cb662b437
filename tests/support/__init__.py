"""Shared helpers of the HTTP tests and the benchmarks."""
