// Gaussian elimination with partial pivoting in registers.
// Rows never move: each thread notes the position that its row takes in the factors.
#pragma once
#include "rows.cuh"

enum class Goal { factors, solution, inverse };

template <Goal GOAL>
struct Elimination {
  T row[N];
  int position;
  int holder[N];     // the lane whose row is at each position
  int pivot;         // LAPACK's pivot number `lane`; only for Goal::factors
  Divisor diagonal;  // of this row of U; only for Goal::solution
  int info = 0;

  INLINE Elimination(Matrix<T> a, int lane, int n) : position(GOAL == Goal::factors ? lane : N) {
    load_row(row, a, lane, lane < n ? n : 0);
#pragma unroll
    for (int k = 0; k < N; ++k) {
      if (k >= n) break;
      choose_pivot(k, lane, lane < n);
      eliminate(k);
    }
  }

  INLINE void choose_pivot(int k, int lane, bool exists) {
    bool best = is_largest(exists && position >= k ? key_of(magnitude(row[k])) : NO_KEY, N);
    if (GOAL == Goal::factors) {
      // Visible pivots follow LAPACK: the first of equal candidates, and a swap with row k.
      const int first = -maximum(best ? -position : LOWEST_INT, N);
      best = position == first;
      if (position == k) position = first;
      if (lane == k) pivot = first + 1;
    }
    holder[k] = __ffs(__ballot_sync(WHOLE_WARP, best) >> (threadIdx.x % 32 - lane)) - 1;
    if (lane == holder[k]) position = k;
  }

  // For the inverse, a row that has been the pivot goes on to solve y U = e by the same updates,
  // which leaves the inverse of U in place of U.
  INLINE void eliminate(int k) {
    const T value = from_lane(row[k], holder[k], N);
    if (is_zero(value) && !info) info = k + 1;
    const Divisor divisor(value);
    if (GOAL == Goal::solution && position == k) diagonal = divisor;

    const bool restarts = GOAL == Goal::inverse && position == k;
    const bool changes = GOAL == Goal::inverse || position > k;
    if (changes) row[k] = (restarts ? T(1) : row[k]) / divisor;
#pragma unroll
    for (int j = k + 1; j < N; ++j) {
      const T u = from_lane(row[j], holder[k], N);
      if (changes) row[j] = subtract_product(restarts ? T(0) : row[j], row[k], u);
    }
  }
};
