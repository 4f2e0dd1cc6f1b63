// Copies m x n matrices between any two layouts, and does on the way what the library routines
// leave undone. Arrays, all but the target optional:
//   0 source (zeros if absent, or the identity with UNIT_DIAGONAL)
//   1 target
//   2 status codes: an item with one is reported and becomes NaN
//   3 marks: with MARK_NAN, set for an item that holds NaN; otherwise a marked item becomes NaN
//   4 exponents to add, 5 exponents to subtract: with SCALE_UPPER, not below the diagonal
//   6 a term to add, after the source is multiplied by beta with ADDEND; float32 for 16-bit types
//
// A block moves 1,024 entries: a tile of one matrix, or several small ones. They pass through
// shared memory, so that both sides are accessed in their own order.
#include "arguments.cuh"

constexpr int THREADS = 256, SLOTS_LOG2 = 10, SLOTS = 1 << SLOTS_LOG2;

struct Entry {
  long long item, i, j;
  int slot;
  bool exists;
};

// The part of the work that one block does. Tile sizes are given as logarithms.
struct Patch {
  const Args& args;
  long long item, i, j;

  INLINE explicit Patch(const Args& args) : args(args) {
    const unsigned across = (args.n - 1 >> args.tile_columns) + 1;
    const unsigned down = (args.m - 1 >> args.tile_rows) + 1;
    j = (long long)(blockIdx.x % across) << args.tile_columns;
    i = (long long)(blockIdx.x / across % down) << args.tile_rows;
    item = (long long)(blockIdx.x / across / down) << SLOTS_LOG2 - args.tile_rows - args.tile_columns;
  }

  INLINE Entry entry(int number, bool down) const {
    const int rows = args.tile_rows, columns = args.tile_columns, local = number >> rows + columns;
    const int di = (down ? number : number >> columns) & (1 << rows) - 1;
    const int dj = (down ? number >> rows : number) & (1 << columns) - 1;
    const int slot = ((local << rows) + di << columns) + dj;
    const bool exists = item + local < args.items && i + di < args.m && j + dj < args.n;
    return {item + local, i + di, j + dj, slot + slot / 32, exists};
  }
};

INLINE int optional(const Args& args, int array, const Entry& e) {
  return args.data[array] ? matrix<int>(args, array, e.item)(e.i, e.j) : 0;
}

INLINE T read(const Args& args, const Entry& e) {
  if (!args.data[0]) return T(args.has(UNIT_DIAGONAL) && e.i == e.j);
  if ((args.has(LOWER) && e.i < e.j) || (args.has(UPPER) && e.i > e.j)) return T(0);
  return widen(matrix<Stored>(args, 0, e.item)(e.i, e.j));
}

INLINE T adjust(const Args& args, const Entry& e, T x) {
  x = conj_if(args.has(ADJOINT), x);
  if (args.has(HERMITIAN) && e.i == e.j) x = T(real(x));
  if (args.has(ADDEND)) x = x * from_parts(args.beta[0], args.beta[1]);
  if (args.data[6]) x = x + matrix(args, 6, e.item)(e.i, e.j);
  if ((args.data[4] || args.data[5]) && (e.i <= e.j || !args.has(SCALE_UPPER)))
    x = times_two_to(x, optional(args, 4, e) - optional(args, 5, e));
  if (args.has(MARK_NAN)) {
    // The libraries may lose a NaN, or choose pivots out of range because of it.
    if (!is_nan(x)) return x;
    matrix<int>(args, 3, e.item)(0) = 1;
    return T(0);
  }
  const int marked = optional(args, 3, e), code = marked ? 0 : optional(args, 2, e);
  if (e.i == 0 && e.j == 0) report(args, e.item, code);
  return unless_failed(marked | code, x);
}

KERNEL(copy, THREADS) {
  constexpr int EACH = SLOTS / THREADS;
  __shared__ T passing[SLOTS + SLOTS / 32];
  const Patch patch(args);
  const bool read_down = matrix<Stored>(args, 0, 0).runs_down();
  const bool write_down = matrix<Stored>(args, 1, 0).runs_down();

  T values[EACH];
#pragma unroll
  for (int p = 0; p < EACH; ++p) {
    const Entry e = patch.entry(threadIdx.x + p * THREADS, read_down);
    values[p] = e.exists ? read(args, e) : T(0);
  }
  if (read_down != write_down) {
#pragma unroll
    for (int p = 0; p < EACH; ++p)
      passing[patch.entry(threadIdx.x + p * THREADS, read_down).slot] = values[p];
    __syncthreads();
  }
#pragma unroll
  for (int p = 0; p < EACH; ++p) {
    const Entry e = patch.entry(threadIdx.x + p * THREADS, write_down);
    const T x = read_down != write_down ? passing[e.slot] : values[p];
    if (e.exists) narrow(adjust(args, e, x), matrix<Stored>(args, 1, e.item)(e.i, e.j));
  }
}
