// What every kernel file starts with.

typedef long long i64;

#define KERNEL extern "C" __global__ void
#define HELPER static __device__ __forceinline__

// Declares `name` as this thread's item of work, and sends the spare threads home.
#define TAKE_ITEM(name)                                       \
    const i64 name = (i64)blockIdx.x * blockDim.x + threadIdx.x; \
    if (name >= n_items) return

// These match simd.py, so that both devices draw the same numbers and clip alike.
HELPER float uniform(unsigned seed, i64 counter) {
    unsigned x = (unsigned)counter * 0x9E3779B9u + seed;
    x = (x ^ (x >> 16)) * 0x7FEB352Du;
    x = (x ^ (x >> 15)) * 0x846CA68Bu;
    return (float)(x >> 8) * (1.0f / 16777216.0f);
}

HELPER float clip(float x, float bound) {  // Unlike fminf, this lets NaN through.
    return x < -bound ? -bound : x > bound ? bound : x;
}

HELPER float bounded_exp(float x) { return expf(clip(x, 40.0f)); }

HELPER float sigmoid(float x) { return 1.0f / (1.0f + bounded_exp(-x)); }

HELPER float softplus(float x) { return fmaxf(x, 0.0f) + log1pf(expf(-fabsf(x))); }

HELPER i64 lesser(i64 a, i64 b) { return a < b ? a : b; }
