// Runs a kernel's grid on one host thread: the blocks in shuffled order, and a block's threads as
// fibres. A fibre runs until it waits at a barrier, which releases its threads in shuffled order.
// A fibre whose thread ends takes the next thread, so a kernel without barriers never switches.
//
// This file is never instrumented. With WATCH_RACES it tells the thread sanitizer that each fibre
// is a thread, ordered only by the kernel's own barriers.
#include <sys/mman.h>
#include <ucontext.h>

#include <cstdlib>

#include "shim.h"

#ifdef WATCH_RACES
#include <sanitizer/tsan_interface.h>
constexpr bool watches_races = true;
#else
constexpr bool watches_races = false;
static void* __tsan_get_current_fiber() { return nullptr; }
static void* __tsan_create_fiber(unsigned) { return nullptr; }
static void __tsan_switch_to_fiber(void*, unsigned) {}
static void __tsan_acquire(void*) {}
static void __tsan_release(void*) {}
constexpr unsigned __tsan_switch_to_fiber_no_sync = 1;
#endif

Index gridDim, blockDim, blockIdx, threadIdx;

namespace {

constexpr unsigned MAX_THREADS = 1024, WARP = 32, MAX_ARRAYS = 256;
constexpr std::size_t STACK_BYTES = 1 << 18, MAX_SHARED_BYTES = 48 * 1024;

struct Fibre {
    void* place[5];  // For __builtin_setjmp, which unlike swapcontext makes no system call.
    char* stack;
    void* identity;
    unsigned thread;
    bool has_begun;
};

struct Barrier {
    Fibre* waiting[MAX_THREADS];
    unsigned n_waiting, round;
    int line;
    unsigned long long values[2][WARP];
    long long clocks[2];  // Addresses that stand for odd and even rounds.
};

// Blocks alternate between two crews, so that the sanitizer also sees races between blocks.
struct Crew {
    Fibre fibres[MAX_THREADS];
    Barrier block, warps[MAX_THREADS / WARP];
    void* arrays[MAX_ARRAYS];
    std::size_t shared_bytes;
} crews[2], *crew;

Fibre host, *current, *ready[MAX_THREADS];
unsigned n_ready, order[MAX_THREADS], n_unstarted, n_fibres, n_ended, random_state;
long long launch_began, launch_ended;
const char* failure;
const Launch* launch;
void (*thread_body)(const Launch&);

unsigned draw_below(unsigned n) {
    random_state = random_state * 1664525u + 1013904223u;
    return (unsigned long long)random_state * n >> 32;
}

void shuffle(unsigned* items, unsigned n) {
    for (unsigned i = 0; i < n; ++i) {
        const unsigned other = draw_below(i + 1);
        items[i] = other == i ? i : items[other];
        items[other] = i;
    }
}

void run_threads();

[[noreturn, gnu::noinline]] void enter(Fibre* fibre) {
    current = fibre;
    threadIdx.x = fibre->thread;
    __tsan_switch_to_fiber(fibre->identity, __tsan_switch_to_fiber_no_sync);
    if (fibre->has_begun) __builtin_longjmp(fibre->place, 1);
    fibre->has_begun = true;
    static ucontext_t start;
    getcontext(&start);
    start.uc_stack = {fibre->stack, 0, STACK_BYTES};
    makecontext(&start, run_threads, 0);
    setcontext(&start);
    std::abort();
}

[[gnu::noinline]] void switch_to(Fibre* fibre) {
    if (fibre != current && !__builtin_setjmp(current->place)) enter(fibre);
}

// Give the fibre that was released last, so that one warp runs far ahead of the others; or else
// one for a thread that has not started; or else the host.
Fibre* next_fibre() {
    if (n_ready) return ready[--n_ready];
    if (!n_unstarted) return &host;
    return crew->fibres + n_fibres++;
}

// The host makes these before a launch, since a thread is ordered after the one that made it.
void make_fibres(Crew& crew) {
    for (Fibre* fibre = crew.fibres; fibre < crew.fibres + blockDim.x; ++fibre) {
        if (fibre->stack) continue;
        const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        fibre->stack = (char*)mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
        fibre->identity = __tsan_create_fiber(0);
    }
}

// The thread sanitizer takes malloc and free for writes, and reuse for a race.
char* never_used(std::size_t n_bytes) {
    alignas(16) static char room[watches_races ? 1 << 28 : 1];
    static std::size_t n_used;
    char* start = room + n_used;
    n_used += (n_bytes + 15) / 16 * 16;
    if (n_used > sizeof room) std::abort();
    return start;
}

void run_threads() {
    for (;;) {
        do {
            threadIdx.x = current->thread = order[--n_unstarted];
            __tsan_acquire(&launch_began);
            thread_body(*launch);
            __tsan_release(&launch_ended);
            ++n_ended;
        } while (n_unstarted && !watches_races);
        switch_to(next_fibre());
    }
}

void fail(const char* why) {
    failure = why;
    switch_to(&host);
}

void wait_at(Barrier& barrier, unsigned n_expected, bool orders_memory) {
    void* clock = barrier.clocks + barrier.round % 2;
    if (orders_memory) __tsan_release(clock);
    barrier.waiting[barrier.n_waiting++] = current;
    if (barrier.n_waiting == n_expected) {
        for (unsigned& n = barrier.n_waiting; n; --n) {
            std::swap(barrier.waiting[draw_below(n)], barrier.waiting[n - 1]);
            ready[n_ready++] = barrier.waiting[n - 1];
        }
        ++barrier.round;
    }
    switch_to(next_fibre());
    if (orders_memory) __tsan_acquire(clock);
}

Barrier& whole_warp(unsigned mask) {
    if (mask != ~0u) fail("only a whole warp may shuffle or wait");
    return crew->warps[threadIdx.x / WARP];
}

void order_threads() {
    const unsigned n_warps = (blockDim.x + WARP - 1) / WARP;
    unsigned warps[MAX_THREADS / WARP], lanes[WARP];
    shuffle(warps, n_warps);
    shuffle(lanes, WARP);
    n_unstarted = 0;
    for (unsigned i = 0; i < n_warps * WARP; ++i) {
        const unsigned thread = warps[i / WARP] * WARP + lanes[i % WARP];
        if (thread < blockDim.x) order[n_unstarted++] = thread;
    }
}

void run_block() {
    order_threads();
    n_ready = n_fibres = n_ended = 0;
    crew->shared_bytes = launch->shared_bytes;
    switch_to(next_fibre());
    if (!failure && n_ended < blockDim.x) failure = "some threads wait for others that never come";
    for (void*& array : crew->arrays) {
        if (!array) continue;
        if (!watches_races) std::free(array);
        array = nullptr;
    }
}

void forget_waiting_threads() {
    for (Fibre& fibre : crew->fibres) fibre.has_begun = false;
    for (Barrier& warp : crew->warps) warp.n_waiting = 0;
    crew->block.n_waiting = 0;
}

}  // namespace

bool wait_for_block(int line, bool vote) {
    Barrier& barrier = crew->block;
    if (barrier.n_waiting && barrier.line != line) fail("threads wait at different barriers");
    barrier.line = line;
    unsigned long long& result = barrier.values[barrier.round % 2][0];
    result = vote || (barrier.n_waiting && result);
    wait_at(barrier, blockDim.x, true);
    return result;
}

void wait_for_warp(unsigned mask) { wait_at(whole_warp(mask), WARP, true); }

unsigned long long exchange_in_warp(unsigned mask, unsigned long long value, unsigned lane) {
    Barrier& warp = whole_warp(mask);
    unsigned long long* values = warp.values[warp.round % 2];
    values[threadIdx.x % WARP] = value;
    wait_at(warp, WARP, false);
    return values[lane];
}

void* shared_array(int id, std::size_t n_bytes) {
    if (crew->arrays[id]) return crew->arrays[id];
    crew->shared_bytes += n_bytes;
    if (crew->shared_bytes > MAX_SHARED_BYTES) fail("a block has over 48 kB of shared memory");
    if (id == 0) n_bytes = launch->shared_bytes;
    volatile char* array = watches_races ? never_used(n_bytes) : (char*)std::malloc(n_bytes);
    for (std::size_t i = 0; i < n_bytes; ++i) array[i] = -1;
    return crew->arrays[id] = (void*)array;
}

const char* run_grid(void (*thread)(const Launch&), const Launch& given) {
    thread_body = thread;
    launch = &given;
    gridDim.x = given.n_blocks;
    blockDim.x = given.block_size;
    failure = nullptr;
    random_state = given.n_blocks;
    host.has_begun = true;
    host.identity = __tsan_get_current_fiber();
    current = &host;

    unsigned* blocks = (unsigned*)std::malloc(gridDim.x * sizeof(unsigned));
    shuffle(blocks, gridDim.x);
    make_fibres(crews[0]);
    if (watches_races) make_fibres(crews[1]);
    __tsan_release(&launch_began);
    for (unsigned i = 0; i < gridDim.x && !failure; ++i) {
        blockIdx.x = blocks[i];
        crew = crews + (watches_races ? i % 2 : 0);
        run_block();
    }
    __tsan_acquire(&launch_ended);
    std::free(blocks);
    if (failure) forget_waiting_threads();
    return failure;
}
