"""Implementations built for speed: `lapack` on the CPU and `cuda` on the GPU."""
