// Lets a .cu file compile as host C++. No kernel waits for another thread, so they can run in turn.
#include <cmath>
#include <cstring>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline

struct Index { unsigned x; };
static thread_local Index blockIdx, blockDim, threadIdx;

template <class T> static void atomicAdd(T* place, T value) { *place += value; }
static float __fdividef(float a, float b) { return a / b; }

template <class T> static T argument(const void* bytes) {
    T value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
}

// Runs the threads last first, so that a kernel that relies on their order fails.
template <class... T, std::size_t... i>
static int run_all(void (*kernel)(T...), unsigned grid, unsigned block, const void** values,
                   const std::size_t* sizes, std::index_sequence<i...>) {
    if (!(... && (sizes[i] == sizeof(T)))) return 1;
    blockDim.x = block;
    for (blockIdx.x = grid; blockIdx.x-- > 0;)
        for (threadIdx.x = block; threadIdx.x-- > 0;) kernel(argument<T>(values[i])...);
    return 0;
}

template <class... T>
static int run(void (*kernel)(T...), unsigned grid, unsigned block, std::size_t count,
               const void** values, const std::size_t* sizes) {
    return count != sizeof...(T) || run_all(kernel, grid, block, values, sizes, std::index_sequence_for<T...>{});
}

#define LAUNCHER(name)                                                                             \
    extern "C" int launch_##name(unsigned grid, unsigned block, std::size_t count, const void** values, \
                                 const std::size_t* sizes) {                                       \
        return run(name, grid, block, count, values, sizes);                                       \
    }
