"""Benchmarks: the grid, the timers and the machine's limits."""
