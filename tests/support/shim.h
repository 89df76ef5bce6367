// Lets a .cu file compile as host C++: the part of CUDA that the kernels may use.
// scheduler.cpp runs the threads. Grids and blocks have one dimension.
#include <cmath>
#include <cstddef>
#include <cstring>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))

struct Index { unsigned x; };
extern Index gridDim, blockDim, blockIdx, threadIdx;

struct Launch {
    unsigned n_blocks, block_size, shared_bytes, n_arguments;
    const void* const* values;
    const std::size_t* sizes;
};

// Runs `thread` once for each thread of the grid. Gives null, or what went wrong.
const char* run_grid(void (*thread)(const Launch&), const Launch& launch);
// This block's copy of a `__shared__` array, full of NaN at first. Id 0 is the dynamic one.
void* shared_array(int id, std::size_t n_bytes);
// Gives whether any thread of the block voted yes.
bool wait_for_block(int line, bool vote);
void wait_for_warp(unsigned mask);
unsigned long long exchange_in_warp(unsigned mask, unsigned long long value, unsigned lane);

#define __syncthreads() (void)wait_for_block(__LINE__, false)
#define __syncthreads_or(vote) wait_for_block(__LINE__, vote)
inline void __syncwarp(unsigned mask = ~0u) { wait_for_warp(mask); }

template <class T> T __shfl_sync(unsigned mask, T value, int lane, int width = 32) {
    unsigned long long bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    bits = exchange_in_warp(mask, bits, threadIdx.x % 32 / width * width + (lane & (width - 1)));
    std::memcpy(&value, &bits, sizeof value);
    return value;
}

template <class T> T __shfl_xor_sync(unsigned mask, T value, int flip) {
    return __shfl_sync(mask, value, threadIdx.x ^ flip);
}

template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned delta) {
    return __shfl_sync(mask, value, threadIdx.x + (threadIdx.x % 32 + delta < 32 ? delta : 0));
}

template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned delta) {
    return __shfl_sync(mask, value, threadIdx.x - (threadIdx.x % 32 >= delta ? delta : 0));
}

// Threads change only at barriers, so this is atomic already. The thread sanitizer must be told.
template <class T, class Change> T change_atomically(T* place, Change change) {
#ifdef __SANITIZE_THREAD__
    T old;
    __atomic_load(place, &old, __ATOMIC_RELAXED);
    T changed = change(old);
    __atomic_store(place, &changed, __ATOMIC_RELAXED);
#else
    const T old = *place;
    *place = change(old);
#endif
    return old;
}

#define ATOMIC(name, T, result) \
    inline T name(T* place, T value) { return change_atomically(place, [=](T old) { return result; }); }
ATOMIC(atomicAdd, int, old + value)
ATOMIC(atomicAdd, unsigned, old + value)
ATOMIC(atomicAdd, float, old + value)
ATOMIC(atomicAdd, double, old + value)
ATOMIC(atomicMax, int, old > value ? old : value)
ATOMIC(atomicExch, int, value)

struct __align__(16) float4 { float x, y, z, w; };
inline float __fdividef(float a, float b) { return a / b; }
inline float rsqrtf(float x) { return 1.0f / sqrtf(x); }
inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }

template <class T> T argument(const void* bytes) {
    T value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
}

template <auto kernel, class... T, std::size_t... i>
const char* run_checked(const Launch& launch, std::index_sequence<i...>) {
    if (launch.n_arguments != sizeof...(T) || !(... && (launch.sizes[i] == sizeof(T))))
        return "the arguments do not match the signature";
    return run_grid([](const Launch& own) { kernel(argument<T>(own.values[i])...); }, launch);
}

template <auto kernel, class... T> const char* run(void (*)(T...), const Launch& launch) {
    return run_checked<kernel, T...>(launch, std::index_sequence_for<T...>{});
}

#define LAUNCHER(name) \
    extern "C" const char* launch_##name(const Launch* launch) { return run<name>(name, *launch); }
