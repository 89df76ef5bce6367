// Runs recorded launches in a process of their own, which a sanitizer can watch. Each array gets an
// allocation of exactly its size, so even a step from one view into the next is caught.
// sanitizers.py writes the record, and gives its format.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "shim.h"

static std::size_t number() {
    std::size_t value = 0;
    std::fread(&value, sizeof value, 1, stdin);
    return value;
}

static char* bytes() {
    const std::size_t size = number();
    char* values = (char*)std::malloc(size);
    std::fread(values, 1, size, stdin);
    return values;
}

int main() {
    for (std::size_t n_launches = number(); n_launches--;) {
        void* library = dlopen(bytes(), RTLD_NOW);
        const char* name = bytes();
        char* arrays[64];
        char* pointers[64];
        const void* values[64];
        std::size_t sizes[64];
        Launch launch = {0, 0, 0, 0, values, sizes};
        launch.n_blocks = number();
        launch.block_size = number();
        launch.shared_bytes = number();
        for (std::size_t i = 0, n_arrays = number(); i < n_arrays; ++i) arrays[i] = bytes();
        launch.n_arguments = number();
        for (unsigned i = 0; i < launch.n_arguments; ++i) {
            sizes[i] = number();
            if (const std::size_t array = number()) {
                pointers[i] = arrays[array - 1] + number();
                values[i] = pointers + i;
            } else {
                values[i] = bytes();
            }
        }
        const auto run = (const char* (*)(const Launch*))dlsym(library, name);
        if (const char* failure = run ? run(&launch) : dlerror()) {
            std::fprintf(stderr, "In %s, %s.\n", name, failure);
            return 1;
        }
    }
}
