// Exchanges among aligned runs of `lanes` threads, a power of two up to 32.
// Every thread of a warp must make the same calls: no kernel lets its runs drift apart.
#pragma once
#include "scalar.cuh"

INLINE R from_lane(R x, int lane, int lanes) { return __shfl_sync(WHOLE_WARP, x, lane, lanes); }
INLINE C from_lane(C x, int lane, int lanes) {
  return {from_lane(x.re, lane, lanes), from_lane(x.im, lane, lanes)};
}

template <class X, class Combine>
INLINE X reduce(X x, int lanes, Combine combine) {
#pragma unroll
  for (int step = 16; step > 0; step /= 2)
    if (step < lanes) x = combine(x, __shfl_xor_sync(WHOLE_WARP, x, step));
  return x;
}

INLINE R sum(R x, int lanes) { return reduce(x, lanes, [](R a, R b) { return a + b; }); }
INLINE C sum(C x, int lanes) { return {sum(x.re, lanes), sum(x.im, lanes)}; }
INLINE R maximum(R x, int lanes) { return reduce(x, lanes, [](R a, R b) { return fmax(a, b); }); }
template <class Integer>
INLINE Integer maximum(Integer x, int lanes) {
#if __CUDA_ARCH__ >= 800
  if (lanes == 32) return __reduce_max_sync(WHOLE_WARP, x);
#endif
  return reduce(x, lanes, [](Integer a, Integer b) { return max(a, b); });
}

// Magnitudes are compared by their bits. NaN then beats every number, becomes the pivot, and shows.
INLINE int key_of(float x) { return __float_as_int(x) & 0x7fffffff; }
INLINE long long key_of(double x) { return __double_as_longlong(x) & 0x7fffffffffffffffLL; }
using Key = decltype(key_of(R()));
constexpr Key NO_KEY = -1;

INLINE bool is_largest(int key, int lanes) { return key == maximum(key, lanes); }
INLINE bool is_largest(long long key, int lanes) {
  const bool high = is_largest(int(key >> 32), lanes);
  const bool low = is_largest(high ? int(key) ^ LOWEST_INT : LOWEST_INT, lanes);
  return high && low;
}

// The smallest place that is not 0, or 0: the status code of the first failure.
INLINE int first_of(int place, int lanes) {
  return __any_sync(WHOLE_WARP, place) ? 0u - maximum(0u - place, lanes) : 0;
}
