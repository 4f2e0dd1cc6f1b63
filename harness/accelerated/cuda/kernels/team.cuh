// For matrices of any size: a team of threads works on a column-major copy of one item.
//
// SCOPE says what a team is and where the copy lies:
//   IN_WARP    up to 32 threads, several teams to a block, in shared memory
//   IN_BLOCK   the whole block, in shared memory
//   IN_GLOBAL  the whole block, in a workspace in device memory
//
// Right-hand sides pass through in chunks of columns.
#pragma once
#include "arguments.cuh"
#include "warp.cuh"

enum Scope { IN_WARP, IN_BLOCK, IN_GLOBAL };
constexpr int TEAM_THREADS = SCOPE == IN_WARP ? 64 : 1024;

struct Tile {
  T* data;
  int ld;
  INLINE T* column(int j) const { return data + j * ld; }
  INLINE T& operator()(int i, int j) const { return data[i + j * ld]; }
};

// The threads that share a column: `width` neighbours within a warp.
struct Group {
  int rank, width;

  // A group without a column keeps in step with its warp, and this rank empties its loops.
  static constexpr int IDLE = 1 << 30;

  INLINE bool leads() const { return rank == 0; }
  INLINE void sync() const { __syncwarp(); }

  // y -= x factor on rows [from, to). Loads come before stores, which could alias them.
  INLINE void subtract_multiple(T* y, const T* x, T factor, int from, int to) const {
    int i = from + rank;
    for (; i + 3 * width < to; i += 4 * width) {
      T updated[4];
#pragma unroll
      for (int p = 0; p < 4; ++p)
        updated[p] = subtract_product(y[i + p * width], x[i + p * width], factor);
#pragma unroll
      for (int p = 0; p < 4; ++p) y[i + p * width] = updated[p];
    }
#pragma unroll 1
    for (; i < to; i += width) y[i] = subtract_product(y[i], x[i], factor);
  }

  // The sum of x y over rows [from, to) and of every thread's `start`.
  INLINE T dot(const T* x, bool conjugate, const T* y, int from, int to, T start = T(0)) const {
    int i = from + rank;
    T other = T(0);
    for (; i + 3 * width < to; i += 4 * width) {
#pragma unroll
      for (int p = 0; p < 4; ++p) {
        T& total = p % 2 ? other : start;
        total = add_product(total, conj_if(conjugate, x[i + p * width]), y[i + p * width]);
      }
    }
#pragma unroll 1
    for (; i < to; i += width) start = add_product(start, conj_if(conjugate, x[i]), y[i]);
    return sum(start + other, width);
  }
};

INLINE int log2_of(int power_of_two) { return __ffs(power_of_two) - 1; }

struct Team {
  int rank, size;
  int width;  // of the groups on the work matrix
  long long item;
  // The team's memory. planning/teams.py adds up the same parts.
  Tile work, chunk;
  Divisor* diagonal;  // one for each column of `work`
  T* spare;           // two for each column, then what the kernel needs besides

  INLINE Team(const Args& args, int size, T* matrix, T* rest, long long item)
      : rank(threadIdx.x & size - 1), size(size), width(SCOPE == IN_WARP ? 1 : args.width),
        item(item), work{matrix, args.ld}, chunk{rest, args.chunk_ld} {
    diagonal = reinterpret_cast<Divisor*>(chunk.column(args.chunk));
    spare = chunk.column(args.chunk) + 2 * args.columns;
  }

  INLINE void sync() const { SCOPE == IN_WARP ? __syncwarp() : __syncthreads(); }

  // Searches and norms are repeated by every warp, which costs less than a barrier.
  INLINE int lanes() const { return SCOPE == IN_WARP ? size : 32; }
  INLINE int lane() const { return rank % 32; }

  template <class Body>
  INLINE void each(int from, int to, Body body) const {
#pragma unroll 1
    for (int i = from + rank; i < to; i += size) body(i);
  }

  // body(group, j) for the columns [from, to), with groups of this width.
  template <class Body>
  INLINE void each_column(int width, int from, int to, Body body) const {
    const int shift = log2_of(width);
#pragma unroll 1
    for (int first = from + (rank - lane() >> shift); first < to; first += size >> shift) {
      const int j = first + (lane() >> shift);
      body(Group{j < to ? rank & width - 1 : Group::IDLE, width}, min(j, to - 1));
    }
  }

  // The first i in [from, to) with the largest size_of(i), or the last. The range must not be empty.
  template <class Size>
  INLINE int largest(int from, int to, Size size_of, bool last = false) const {
    Key best = NO_KEY;
    int index = from;
#pragma unroll 1
    for (int i = from + lane(); i < to; i += lanes()) {
      const Key key = key_of(size_of(i));
      if (key > best || (last && key == best)) best = key, index = i;
    }
    return abs(maximum(is_largest(best, lanes()) ? (last ? index : -index) : LOWEST_INT, lanes()));
  }

  // put(i, j, get(i, j)) for every entry, with neighbouring threads going down or across.
  template <class Get, class Put>
  INLINE void transfer(int rows, int columns, bool down, Get get, Put put) const {
    constexpr int IN_FLIGHT = sizeof(T) > 8 ? 4 : 8;
    const int inner = down ? rows : columns, outer = down ? columns : rows;
    const int shift = min(32 - __clz(inner - 1), log2_of(size)), step = size >> shift;
    const auto walk = [&](auto get, auto put) INLINED {
      for (int a = rank & (1 << shift) - 1; a < inner; a += 1 << shift) {
        int b = rank >> shift;
#pragma unroll 1
        for (; b + (IN_FLIGHT - 1) * step < outer; b += IN_FLIGHT * step) {
          T values[IN_FLIGHT];
#pragma unroll
          for (int p = 0; p < IN_FLIGHT; ++p) values[p] = get(a, b + p * step);
#pragma unroll
          for (int p = 0; p < IN_FLIGHT; ++p) put(a, b + p * step, values[p]);
        }
#pragma unroll 1
        for (; b < outer; b += step) put(a, b, get(a, b));
      }
    };
    if (down) walk(get, put);
    else walk([&](int j, int i) { return get(i, j); }, [&](int j, int i, T x) { put(i, j, x); });
    sync();
  }

  template <class Get>
  INLINE void load(Tile tile, int rows, int columns, bool down, Get get) const {
    transfer(rows, columns, down, get, [&](int i, int j, T x) { tile(i, j) = x; });
  }

  // Writes NaN instead if the status code is not 0.
  template <class Get>
  INLINE void store(Matrix<T> to, int rows, int columns, int code, Get get) const {
    transfer(rows, columns, to.runs_down(), get,
             [&](int i, int j, T x) { to(i, j) = unless_failed(code, x); });
  }

  INLINE void load_triangle(Matrix<T> a, int n, bool upper) const {
    load(work, n, n, a.runs_down(),
         [&](int i, int j) { return (upper ? i <= j : i >= j) ? a(i, j) : T(0); });
  }

  // Its 1-based place in the work matrix, or 0.
  INLINE int first_zero_on_diagonal(int n) const {
    int place = 0;
    for (int i = lane(); i < n; i += lanes())
      if (is_zero(work(i, i)) && !place) place = i + 1;
    return first_of(place, lanes());
  }
};

// body(team) for every item. Teams past the last item repeat it, and write the same values.
// With REST_SHARED, only the work matrix ever goes to device memory.
template <bool REST_SHARED = false, class Body>
INLINE void each_item(const Args& args, int size, Body body) {
  extern __shared__ __align__(16) unsigned char shared[];
  const int teams = SCOPE == IN_WARP ? blockDim.x >> log2_of(size) : 1;
  const int slot = SCOPE == IN_WARP ? threadIdx.x >> log2_of(size) : 0;
  const long long block = blockIdx.y * (long long)gridDim.x + blockIdx.x;
  const int matrix_size = args.ld * args.columns;
  T* const fast = reinterpret_cast<T*>(shared) + slot * args.area;
  T* const work = SCOPE == IN_GLOBAL ? static_cast<T*>(args.workspace) + block * args.area : fast;
  T* const rest = SCOPE == IN_GLOBAL && REST_SHARED ? fast : work + matrix_size;
  for (long long first = blockIdx.x * (long long)teams; first < args.items;
       first += gridDim.x * (long long)teams) {
    const long long item = min(first + slot, args.items - 1);
    const Team team(args, size, work, rest, item);
    const int code = body(team);
    if (team.rank == 0) report(args, team.item, code);
  }
}

// Passes b's k columns to x, a chunk at a time, through solve(count).
// A chunk has `length` rows, each from get(i, column), and x takes the first `rows` of them.
template <class Get, class Solve>
INLINE void each_chunk(const Args& args, const Team& team, bool down, int length, Matrix<T> x,
                       int rows, int code, Get get, Solve solve) {
  for (long long first = blockIdx.y * (long long)args.chunk; first < args.k;
       first += gridDim.y * (long long)args.chunk) {
    const int count = min(args.k - first, (long long)args.chunk);
    team.load(team.chunk, length, count, down, [&](int i, int j) { return get(i, first + j); });
    solve(count);
    team.sync();
    team.store({&x(0, first), x.row, x.column}, rows, count, code, team.chunk);
  }
}
