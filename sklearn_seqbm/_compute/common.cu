// What every kernel file starts with.

typedef long long i64;

#define KERNEL extern "C" __global__ void
#define HELPER static __device__ __forceinline__

// Declares `name` as this thread's item of work, and sends the spare threads home.
#define TAKE_ITEM(name)                                       \
    const i64 name = (i64)blockIdx.x * blockDim.x + threadIdx.x; \
    if (name >= n_items) return

#define WARP 32
#define WHOLE_WARP 0xFFFFFFFFu

// These match simd.py, so that both devices draw the same numbers and clip alike.
HELPER unsigned random_bits(unsigned seed, i64 counter) {
    unsigned x = (unsigned)counter * 0x9E3779B9u + seed;
    x = (x ^ (x >> 16)) * 0x7FEB352Du;
    return (x ^ (x >> 15)) * 0x846CA68Bu;
}

HELPER float uniform(unsigned seed, i64 counter) {
    return (float)(random_bits(seed, counter) >> 8) * (1.0f / 16777216.0f);
}

HELPER float clip(float x, float bound) {  // Unlike fminf, this lets NaN through.
    return x < -bound ? -bound : x > bound ? bound : x;
}

HELPER float bounded_exp(float x) { return expf(clip(x, 40.0f)); }

HELPER float sigmoid(float x) { return 1.0f / (1.0f + bounded_exp(-x)); }

HELPER float softplus(float x) { return fmaxf(x, 0.0f) + log1pf(expf(-fabsf(x))); }

HELPER i64 lesser(i64 a, i64 b) { return a < b ? a : b; }

// Gives place i of a random permutation of [0, n), which `key` chooses, with no sort and no table.
// A Feistel network permutes the numbers of as many bits as n needs; it is applied again until the
// result is below n (cycle walking).
HELPER i64 shuffled(i64 i, i64 n, unsigned key) {
    int half = 2;
    while ((i64)1 << 2 * half < n) ++half;
    do {
        unsigned left = (unsigned)(i >> half), right = (unsigned)(i - ((i64)left << half));
        for (int round = 0; round < 8; ++round) {
            const unsigned mixed = left ^ random_bits(random_bits(key, round), right) >> (32 - half);
            left = right;
            right = mixed;
        }
        i = (i64)left << half | right;
    } while (i >= n);
    return i;
}

// Gives the row that a slot takes in one batch of a pass; see _training/cuda_batches.py. The last
// slot is empty in some batches, where this is past the last row.
HELPER i64 dealt(i64 slot, i64 batch, i64 n_batches, unsigned key) {
    if (n_batches == 1) return slot;
    return slot * n_batches + shuffled(batch, n_batches, random_bits(key, slot));
}

// Every thread of a warp must call these, and each gets the result.
HELPER float warp_sum(float x) {
    for (int flip = WARP / 2; flip; flip /= 2) x += __shfl_xor_sync(WHOLE_WARP, x, flip);
    return x;
}

HELPER float warp_max(float x) {
    for (int flip = WARP / 2; flip; flip /= 2) x = fmaxf(x, __shfl_xor_sync(WHOLE_WARP, x, flip));
    return x;
}
