// The address of every item, as the batched library routines want them.
// Arrays: the items, whose elements have k bytes; the addresses. One thread to an item.
#include "arguments.cuh"

KERNEL(addresses, 128) {
  const long long item = blockIdx.x * 128LL + threadIdx.x;
  if (item >= args.items) return;
  char* const base = static_cast<char*>(args.data[0]);
  matrix<char*>(args, 1, item)(0) = base + (matrix<char>(args, 0, item).data - base) * args.k;
}
