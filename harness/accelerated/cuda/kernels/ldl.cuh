// What the Bunch-Kaufman factorization and its solve share.
// Both know only the lower form. The upper form is the lower one with every index reversed: the
// arrays arrive reversed, and UPPER says that pivot values and status codes must follow.
#pragma once
#include "team.cuh"

enum Role { SINGLE, FIRST_OF_PAIR, SECOND_OF_PAIR };

// The steps of a factorization, kept in the team's spare memory.
struct Steps {
  int* partner;  // the row that was swapped with the last row of column k's block
  int* role;
  INLINE Steps(const Team& team, int n)
      : partner(reinterpret_cast<int*>(team.spare)), role(partner + n) {}
};

INLINE T diagonal_entry(Tile a, int k, bool hermitian) {
  return hermitian ? T(real(a(k, k))) : a(k, k);
}

// The equations  first x + across y = p,  back x + second y = q  of a 2 x 2 pivot.
// The off-diagonal entries dominate, so dividing by them keeps everything in range.
struct Pair {
  Divisor across, back, determinant;
  T first, second;

  INLINE Pair(Tile a, int k, bool hermitian, bool transposed)
      : across(conj_if(hermitian && !transposed, a(k + 1, k))),
        back(conj_if(hermitian && transposed, a(k + 1, k))) {
    first = diagonal_entry(a, k, hermitian) / across;
    second = diagonal_entry(a, k + 1, hermitian) / back;
    determinant = Divisor(first * second - T(1));
  }

  // Replaces (p, q) by (x, y).
  INLINE void solve(T& p, T& q) const {
    const T u = p / across, v = q / back;
    p = (second * u - v) / determinant;
    q = (first * v - u) / determinant;
  }
};
