// Blocked algorithms for a whole block of threads. They advance by a panel of columns, which a
// thread holds a row of in registers, so that most loads feed many multiplications.
// Tiles are padded to whole panels: args.columns is n, rounded up.
#pragma once
#include "factors.cuh"
#include "packets.cuh"

constexpr int PANEL = sizeof(T) > 8 ? 8 : 16;
constexpr int PANEL_THREADS = 512;

// Room for one panel, PANEL x args.columns, after the pivots.
INLINE T* panel_space(const Args& args, const Team& team) { return team.spare + 2 * args.columns; }

// Solves in registers with a PANEL x PANEL triangle. Its diagonal is ones if it has no divisors.
template <bool IS_UPPER>
INLINE void solve_block(T (&x)[PANEL], Tile block, const Divisor* diagonal) {
#pragma unroll
  for (int done = 0; done < PANEL; ++done) {
    const int k = IS_UPPER ? PANEL - 1 - done : done;
    if (diagonal) x[k] = x[k] / diagonal[k];
    T column[PANEL];
    load_packets(column, block.column(k));
#pragma unroll
    for (int i = 0; i < PANEL; ++i)
      if (IS_UPPER ? i < k : i > k) x[i] = subtract_product(x[i], column[i], x[k]);
  }
}

template <int COUNT>
INLINE void update_entries(Tile x, Tile top, const T (&left)[PANEL], int i, int j) {
  T entries[COUNT];
#pragma unroll
  for (int p = 0; p < COUNT; ++p) entries[p] = x(i, j + p);
#pragma unroll
  for (int p = 0; p < COUNT; ++p) {
    T right[PANEL], sum = T(0);
    load_packets(right, top.column(j + p));
#pragma unroll
    for (int t = 0; t < PANEL; ++t) sum = add_product(sum, left[t], right[t]);
    entries[p] = entries[p] - sum;
  }
#pragma unroll
  for (int p = 0; p < COUNT; ++p) x(i, j + p) = entries[p];
}

struct Range {
  int from, to;
};

// x(i, j) -= the sum over t of left(i, t) top(t, j), where load_left(row, i) gives left's rows.
// The warps take turns at patches of 32 rows by 16 columns.
template <bool LOWER_ONLY = false, class LoadLeft>
INLINE void update(const Team& team, Tile x, Tile top, Range rows, Range columns,
                   LoadLeft load_left) {
  constexpr int STRIP = 16, IN_FLIGHT = SCOPE == IN_GLOBAL ? 64 / sizeof(T) : 4;
  const int warps = team.size / 32;
  int turn = team.rank / 32;
  for (int first = rows.from; first < rows.to; first += 32) {
    const int i = first + team.lane(), end = LOWER_ONLY ? min(columns.to, first + 32) : columns.to;
    const int strips = (end - columns.from + STRIP - 1) / STRIP;
    for (; turn < strips; turn += warps) {
      if (i >= rows.to) continue;
      T left[PANEL];
      load_left(left, i);
      const int start = columns.from + turn * STRIP, stop = min(start + STRIP, end);
      int j = start;
#pragma unroll 1
      for (; j + IN_FLIGHT <= stop; j += IN_FLIGHT) update_entries<IN_FLIGHT>(x, top, left, i, j);
#pragma unroll 1
      for (; j < stop; ++j) update_entries<1>(x, top, left, i, j);
    }
    turn -= strips;
  }
  team.sync();
}

// Where the panel's PANEL rows of the trailing columns are kept for `update`: in shared memory.
INLINE Tile top_rows(const Args& args, const Team& team, int k) {
  return SCOPE == IN_GLOBAL ? Tile{panel_space(args, team), PANEL}
                            : Tile{&team.work(k, 0), team.work.ld};
}

// The update of the work matrix's trailing part by its own panel at k.
template <bool LOWER_ONLY>
INLINE void update_trailing(const Args& args, const Team& team, int k) {
  const Range rest{k + PANEL, int(args.n)};
  update<LOWER_ONLY>(team, team.work, top_rows(args, team, k), rest, rest,
                     [&](T (&left)[PANEL], int i) {
#pragma unroll
                       for (int t = 0; t < PANEL; ++t) left[t] = team.work(i, k + t);
                     });
}

// Solves for the chunk's `count` columns in place. They are zero above row `zeros`.
// Only the diagonal blocks are copied: every other entry is needed once, and is read where it lies.
template <bool IS_UPPER>
INLINE void substitute(const Args& args, const Team& team, Triangle a, int count, int zeros = 0) {
  if (!a.used) return;
  const int n = args.n, panels = args.columns / PANEL;
  const Tile blocks{panel_space(args, team), PANEL};
  const auto entry = [&](int i, int j) { return conj_if(a.conjugate, a.entries(i, j)); };
  team.each(0, args.columns,
            [&](int i) { team.diagonal[i] = Divisor(i < n && !a.unit ? entry(i, i) : T(1)); });
  team.load(blocks, PANEL, args.columns, true, [&](int t, int j) {
    const int i = j / PANEL * PANEL + t;
    return (IS_UPPER ? i < j : i > j) && max(i, j) < n ? entry(i, j) : T(0);
  });

  for (int done = zeros / PANEL; done < panels; ++done) {
    const int k = (IS_UPPER ? panels - 1 - done : done) * PANEL;
    team.each(0, count, [&](int j) {
      T x[PANEL];
      load_packets(x, &team.chunk(k, j));
      solve_block<IS_UPPER>(x, {blocks.column(k), PANEL}, team.diagonal + k);
#pragma unroll
      for (int t = 1; t < PANEL; ++t)
        if (k + t >= n) x[t] = T(0);  // infinity times a padding zero must not spread
      store_packets(x, &team.chunk(k, j));
    });
    team.sync();
    const Range rows = IS_UPPER ? Range{0, k} : Range{k + PANEL, n};
    const Tile solved{&team.chunk(k, 0), team.chunk.ld};
    update(team, team.chunk, solved, rows, {0, count}, [&](T (&left)[PANEL], int i) {
      load_row(left, a.entries, i, min(PANEL, n - k), k);
#pragma unroll
      for (int t = 0; t < PANEL; ++t) left[t] = conj_if(a.conjugate, left[t]);
    });
  }
}

// x from b, whose row order[i] belongs to row i of the factors.
INLINE void solve_with(const Args& args, const Team& team, Factors factors, Order order,
                       Matrix<T> b, Matrix<T> x, int code) {
  const int n = args.n;
  each_chunk(
      args, team, b.runs_down(), args.columns, x, n, code,
      [&](int i, long long j) { return i < n ? b(order[i], j) : T(0); },
      [&](int count) {
        substitute<false>(args, team, factors.lower, count);
        substitute<true>(args, team, factors.upper, count);
      });
}
