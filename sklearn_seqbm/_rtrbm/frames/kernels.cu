// Sampling and annealing the layers of binary units. cpu_kernels.py documents what each computes.

#define LANES 16

// A thread per row and unit.
KERNEL logistic(i64 n_items, float* fields, const float* biases, const float* live, int width,
                const unsigned* keys, int draw, unsigned seed) {
    TAKE_ITEM(item);
    const float mean = sigmoid(fields[item] + biases[item]) * live[item % width];
    fields[item] = draw ? (float)(uniform(keys[item / width], seed + item % width) < mean) : mean;
}

// A thread per row and lane: LANES partial sums a row keep the loads coalesced.
KERNEL anneal(i64 n_items, float* fields, const float* biases, const float* live, int width,
              float before, float after, const unsigned* keys, unsigned seed, float* log_weights) {
    TAKE_ITEM(item);
    float gain = 0.0f;
    for (i64 j = item % LANES; j < width; j += LANES) {
        const i64 at = item / LANES * width + j;
        const float now = biases[at] + after * fields[at];
        gain += (softplus(now) - softplus(biases[at] + before * fields[at])) * live[j];
        fields[at] = uniform(keys[item / LANES], seed + j) < sigmoid(now) * live[j] ? after : 0.0f;
    }
    atomicAdd(log_weights + item / LANES, gain);
}

// A thread per row and lane.
KERNEL follow(i64 n_items, float* fields, const float* frames, const float* base,
              const float* excess, const float* live, int width, float before, float after,
              const unsigned* keys, unsigned seed, float* log_weights) {
    TAKE_ITEM(item);
    float gain = 0.0f;
    for (i64 i = item % LANES; i < width; i += LANES) {
        const i64 at = item / LANES * width + i;
        gain += frames[at] * excess[at];
        const float mean = sigmoid(fields[at] + base[i] + excess[at] * after) * live[i];
        fields[at] = uniform(keys[item / LANES], seed + i) < mean;
    }
    atomicAdd(log_weights + item / LANES, gain * (after - before));
}
