"""A batched Cholesky factorization as a CuPy RawKernel: one block per matrix, one thread per row.

harness verify examples/cupy_cholesky.py
"""

import cupy

arrays = "cupy"
dtypes = ["float32"]
limits = {"layouts": ["contiguous"], "max_size": 32}

SOURCE = r"""
extern "C" __global__ void cholesky(const float* a, float* factor, int n) {
    __shared__ float l[32][33];
    const size_t start = (size_t)blockIdx.x * n * n;
    const int row = threadIdx.x;
    for (int j = 0; j < n; ++j) l[row][j] = j <= row ? a[start + row * n + j] : 0.0f;

    for (int j = 0; j < n; ++j) {
        float rest = l[row][j];
        for (int p = 0; p < j; ++p) rest -= l[row][p] * l[j][p];
        __syncthreads();
        // NaN reports a matrix that is not positive definite.
        if (row == j) l[j][j] = rest > 0.0f ? sqrtf(rest) : nanf("");
        __syncthreads();
        if (row > j) l[row][j] = rest / l[j][j];
        __syncthreads();
    }
    for (int j = 0; j < n; ++j) factor[start + row * n + j] = l[row][j];
}
"""
kernel = cupy.RawKernel(SOURCE, "cholesky")


def cholesky(a):
    factor = cupy.empty(a.shape, a.dtype)
    n = a.shape[-1]
    if a.size:
        kernel((a.size // n**2,), (n,), (a, factor, cupy.int32(n)))
    return factor
