// Mean-field settling; ../cpu_settling.py gives the maths.

#define LANES 16  // Chains that settle together and stop together, as they do on the CPU.
#define MAX_TURNS 16

// A block per slot and LANES chains. Even slices do not depend on each other, nor do odd ones, so
// each chain has blockDim.x / LANES threads, which take its slices in turn. Nothing is held for
// each unit, so a thread's frame does not grow with the group. `correlations` may be null.
KERNEL settle(const i64* offsets, const int* slots, const float* __restrict__ inputs,
              const float* __restrict__ within, const float* __restrict__ between, int n_units,
              int n_chains, const float* gains, int last, float tol, int max_sweeps, float* means,
              float* correlations, float* scores) {
    const i64 slot = blockIdx.x / (n_chains / LANES);
    const int chain = blockIdx.x % (n_chains / LANES) * LANES + threadIdx.x % LANES;
    const int turn = threadIdx.x / LANES, n_turns = blockDim.x / LANES;
    const int length = ((const Slot*)slots)[slot].length, n_hidden = n_units * n_chains;
    inputs += offsets[slot] * n_hidden + chain;
    means += offsets[slot] * n_hidden + chain;
    within += chain;
    between += chain;

    for (i64 t = turn; t < length; t += n_turns)
        for (int j = 0; j < n_hidden; j += n_chains) means[t * n_hidden + j] = 0.0f;
    __syncthreads();
    // Here i and j count in steps of n_chains, so link (i, j) is at i * n_units + j.
    for (int sweep = 0; sweep < last + max_sweeps; ++sweep) {
        const float gain = gains[min(sweep, last)];
        bool has_moved = false;
        for (int parity = 0; parity < 2; ++parity) {
            for (i64 t = 2 * turn + parity; t < length; t += 2 * n_turns) {
                float* own = means + t * n_hidden;
                for (int j = 0; j < n_hidden; j += n_chains) {
                    float field = inputs[t * n_hidden + j];
                    for (int i = 0; i < n_hidden; i += n_chains) {
                        if (t > 0) field += between[i * n_units + j] * own[i - n_hidden];
                        if (i != j) field += within[min(i, j) * n_units + max(i, j)] * own[i];
                        if (t + 1 < length) field += between[j * n_units + i] * own[i + n_hidden];
                    }
                    const float mean = sigmoid(field * gain);
                    has_moved |= !(fabsf(mean - own[j]) < tol);
                    own[j] = mean;
                }
            }
            has_moved = __syncthreads_or(has_moved);
        }
        if (!has_moved && sweep >= last) break;
    }

    // Minus the free energy: each unit's input and entropy, and each link's correlation.
    float score = 0.0f;
    for (i64 t = turn; t < length; t += n_turns)
        for (int j = 0; j < n_hidden; j += n_chains) {
            const float on = means[t * n_hidden + j], off = 1.0f - on;
            score += on * (inputs[t * n_hidden + j] - logf(on)) - off * logf(off + 1e-20f);
        }
    const int n_links = n_units * n_hidden;
    for (int pair = turn; pair < n_units * n_units; pair += n_turns) {
        const int i = pair / n_units * n_chains, j = pair % n_units * n_chains, link = pair * n_chains;
        float inside = 0.0f, across = 0.0f, before = 0.0f;
        for (i64 t = 0; t < length; ++t) {
            const float first = means[t * n_hidden + i], second = means[t * n_hidden + j];
            if (i < j) inside += first * second;
            across += before * second;
            before = first;
        }
        score += inside * within[link] + across * between[link];
        if (!correlations) continue;
        correlations[2 * slot * n_links + link + chain] = inside;
        correlations[(2 * slot + 1) * n_links + link + chain] = across;
    }
    __shared__ float shares[MAX_TURNS * LANES];
    shares[threadIdx.x] = score;
    __syncthreads();
    if (turn) return;
    for (int other = 1; other < n_turns; ++other) score += shares[other * LANES + threadIdx.x];
    scores[slot * n_chains + chain] = score;
}
