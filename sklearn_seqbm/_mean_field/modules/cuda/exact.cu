// Forward-backward over the 2 ** n states of a slice, with a thread for each state. It serves exact
// inference in one group (../cpu_exact.py), and the partition function of a whole module
// (../partition.py), in which unit h is unit h / n_groups of group h % n_groups.

#define MAX_UNITS 8
#define MAX_STATES (1 << MAX_UNITS)

// Where the weights of some adjacent groups lie, if they are taken as one set of units.
struct Groups {
    int first_chain, n_groups, n_units, n_chains;

    __device__ int size() const { return n_groups * n_units; }
    __device__ bool are_joined(int i, int j) const { return i % n_groups == j % n_groups; }
    __device__ int unit(int j) const { return j / n_groups * n_chains + first_chain + j % n_groups; }
    __device__ int link(int i, int j) const { return i / n_groups * n_units * n_chains + unit(j); }

    // Sums a row of weights over the units that are on.
    __device__ float total(const float* row, int state) const {
        float sum = 0.0f;
        for (int j = 0; j < size(); ++j)
            if (state >> j & 1) sum += row[unit(j)];
        return sum;
    }
};

// A thread per set of groups and move from state a to b fills the move's factor, relative to the
// best move from a. `own` gets each state's weight inside the slice, and then that of its best move.
KERNEL tabulate_states(i64 n_items, const float* within, const float* between, int n_groups,
                       int n_units, int n_chains, float* moves, float* own) {
    TAKE_ITEM(item);
    const int n = n_groups * n_units, set = item >> 2 * n;
    const int a = item >> n & ((1 << n) - 1), b = item & ((1 << n) - 1);
    const Groups groups = {set * n_groups, n_groups, n_units, n_chains};
    float move = 0.0f, best = 0.0f, inside = 0.0f;
    for (int j = 0; j < n; ++j) {
        float field = 0.0f;
        for (int i = 0; i < n; ++i) {
            if (!(a >> i & 1) || !groups.are_joined(i, j)) continue;
            field += between[groups.link(i, j)];
            if (i < j && (a >> j & 1)) inside += within[groups.link(i, j)];
        }
        move += b >> j & 1 ? field : 0.0f;
        best += fmaxf(field, 0.0f);
    }
    moves[item] = bounded_exp(move - best);
    if (b) return;
    own[2 * (item >> n)] = inside;
    own[2 * (item >> n) + 1] = best;
}

// Gives the log of the sum over all paths. A block may hold several sets of 2 ** n threads, which
// must share one length. `moves` and `own` are this set's tables, and `filtered` has `stride` floats
// a slice. `model` gives each state's `logit`; if it `learns`, it is then told the marginals.
template <class Model>
HELPER double forward_backward(int n, int length, const float* moves, const float* own,
                               float* filtered, i64 stride, Model& model) {
    __shared__ float all_first[MAX_STATES], all_second[MAX_STATES], all_leaving[MAX_UNITS][MAX_STATES];
    const int n_states = 1 << n, state = threadIdx.x % n_states, base = threadIdx.x - state;
    float *first = all_first + base, *second = all_second + base;

    double log_sum = 0.0;
    float mass = 1.0f;
    for (int t = 0; t < length; ++t) {
        float logit = model.logit(t, state) + own[2 * state] + (t + 1 < length ? own[2 * state + 1] : 0.0f);
        if (t) {
            float arriving = 0.0f;
            for (int a = 0; a < n_states; ++a) arriving += second[a] * moves[a * n_states + state];
            logit += logf(arriving / mass);
        }
        first[state] = logit;
        __syncthreads();
        float top = logit;
        for (int b = 0; b < n_states; ++b) top = fmaxf(top, first[b]);
        second[state] = expf(logit - top);
        __syncthreads();
        mass = 0.0f;
        for (int b = 0; b < n_states; ++b) mass += second[b];
        filtered[t * stride + state] = second[state] / mass;
        log_sum += (double)top + logf(mass);
    }
    if (!model.learns) return log_sum;

    // `leaving[j]` counts the moves from this state to one in which unit j is on.
    float posterior = length ? filtered[(length - 1) * stride + state] : 0.0f;
    float visits = 0.0f, leaving[MAX_UNITS] = {};
    for (int t = length - 1; t >= 0; --t) {
        __syncthreads();
        const float* earlier = filtered + (t - 1) * stride;
        float arriving = t ? 0.0f : 1.0f;
        for (int a = 0; t && a < n_states; ++a) arriving += earlier[a] * moves[a * n_states + state];
        first[state] = posterior;
        second[state] = posterior / arriving;
        visits += posterior;
        model.take_state(t, state, posterior);
        __syncthreads();
        if (state < n) {
            float mean = 0.0f;
            for (int b = 0; b < n_states; ++b) mean += b >> state & 1 ? first[b] : 0.0f;
            model.take_mean(t, state, mean);
        }
        posterior = 0.0f;
        for (int b = 0; t && b < n_states; ++b) {
            const float flow = earlier[state] * moves[state * n_states + b] * second[b];
            posterior += flow;
#pragma unroll
            for (int j = 0; j < MAX_UNITS; ++j) leaving[j] += b >> j & 1 ? flow : 0.0f;
        }
    }

    __syncthreads();
    first[state] = visits;
#pragma unroll
    for (int j = 0; j < MAX_UNITS; ++j) all_leaving[j][threadIdx.x] = leaving[j];
    __syncthreads();
    for (int pair = state; pair < n * n; pair += n_states) {
        const int i = pair / n, j = pair % n;
        float inside = 0.0f, across = 0.0f;
        for (int a = 0; a < n_states; ++a) {
            if (!(a >> i & 1)) continue;
            if (i < j && (a >> j & 1)) inside += first[a];
            across += all_leaving[j][base + a];
        }
        model.take_pair(i, j, inside, across);
    }
    return log_sum;
}

// One chain, given its sequence.
struct Conditional {
    bool learns;
    Groups groups;
    const float* inputs;
    float *means, *correlations;

    __device__ i64 slice(int t) const { return (i64)t * groups.n_units * groups.n_chains; }
    __device__ float logit(int t, int state) const { return groups.total(inputs + slice(t), state); }
    __device__ void take_state(int, int, float) {}
    __device__ void take_mean(int t, int j, float mean) { means[slice(t) + groups.unit(j)] = mean; }

    __device__ void take_pair(int i, int j, float inside, float across) {
        if (!correlations) return;
        correlations[groups.link(i, j)] = inside;
        correlations[slice(groups.n_units) + groups.link(i, j)] = across;
    }
};

// A block per slot and as many chains as it has sets of threads. Fills what `settle` fills.
KERNEL sum_exactly(const i64* offsets, const int* slots, const float* inputs, const float* moves,
                   const float* own, int n_units, int n_chains, float* filtered, float* means,
                   float* correlations, float* scores) {
    const i64 item = ((i64)blockIdx.x * blockDim.x + threadIdx.x) >> n_units, slot = item / n_chains;
    const i64 chain = item % n_chains, start = offsets[slot], n_hidden = n_units * n_chains;
    Conditional model = {true, {(int)chain, 1, n_units, n_chains}, inputs + start * n_hidden,
                         means + start * n_hidden,
                         correlations ? correlations + 2 * slot * n_units * n_hidden : nullptr};
    const double score = forward_backward(
        n_units, ((const Slot*)slots)[slot].length, moves + (chain << 2 * n_units),
        own + (2 * chain << n_units), filtered + ((start * n_chains + chain) << n_units),
        (i64)n_chains << n_units, model);
    if (threadIdx.x % (1 << n_units) == 0) scores[item] = score;
}

// The weight of symbol k with a state of a module whose window is 1.
HELPER float emission(Groups groups, const float* symbols, const float* visible, int n_codes,
                      int n_positions, int n_classes, int label, int bin, int k, int state) {
    float sum = groups.total(symbols + (i64)k * groups.n_units * groups.n_chains, state);
    sum += visible[(i64)k * n_classes + label];
    return n_positions ? sum + visible[((i64)(1 + bin) * n_codes + k) * n_classes + label] : sum;
}

// A thread per class, position's bin and state sums the symbols out, and clears the `visits`.
KERNEL sum_symbols(i64 n_items, const float* symbols, const float* visible, int n_groups,
                   int n_units, int n_chains, int n_codes, int n_positions, int n_classes,
                   float* log_sums, float* visits) {
    TAKE_ITEM(item);
    const int n = n_groups * n_units, state = item & ((1 << n) - 1);
    const int bin = (item >> n) % max(n_positions, 1), label = (item >> n) / max(n_positions, 1);
    const Groups groups = {label * n_groups, n_groups, n_units, n_chains};
    float top = -3e38f, mass = 0.0f;
    for (int k = 0; k < n_codes - 2; ++k) {
        const float logit = emission(groups, symbols, visible, n_codes, n_positions, n_classes, label, bin, k, state);
        const float higher = fmaxf(top, logit);
        mass = mass * expf(top - higher) + expf(logit - higher);
        top = higher;
    }
    log_sums[item] = top + logf(mass);
    visits[item] = 0.0f;
}

// One class's whole module, over all strings of one length. Its marginals count `mass` times.
struct Unconditional {
    bool learns;
    Groups groups;
    const Place* places;
    int n_positions;
    float mass;
    const float *fields, *log_sums;
    float *visits, *d_fields, *d_within, *d_between;

    __device__ int n_hidden() const { return groups.n_units * groups.n_chains; }
    __device__ i64 at(int t, int state) const { return ((i64)places[t].bin << groups.size()) + state; }

    __device__ float logit(int t, int state) const {
        float sum = log_sums[at(t, state)];
        for (int j = 0; j < groups.size(); ++j)
            if (state >> j & 1) sum += field_at(fields, n_hidden(), n_positions, places[t], groups.unit(j));
        return sum;
    }

    __device__ void take_state(int t, int state, float posterior) { atomicAdd(visits + at(t, state), mass * posterior); }

    __device__ void take_mean(int t, int j, float mean) {
        FieldGradient gradient(d_fields, n_hidden(), n_positions, groups.unit(j));
        gradient.add(places[t], mass * mean);
        gradient.finish();
    }

    __device__ void take_pair(int i, int j, float inside, float across) {
        if (!groups.are_joined(i, j)) return;
        atomicAdd(d_within + groups.link(i, j), mass * inside);
        atomicAdd(d_between + groups.link(i, j), mass * across);
    }
};

// A block per slot adds `strength` times the log partition function of its class and length to the
// loss. Unless `d_intercept` is null, it adds the gradient, but for what `emit_symbols` adds.
KERNEL sum_strings(const i64* offsets, const int* slots, const float* weights, const int* places,
                   float strength, const float* fields, const float* intercept, const float* moves,
                   const float* own, const float* log_sums, int n_groups, int n_units, int n_chains,
                   int n_positions, float* filtered, float* visits, double* loss,
                   float* d_intercept, float* d_fields, float* d_within, float* d_between) {
    const Slot slot = ((const Slot*)slots)[blockIdx.x];
    const int n = n_groups * n_units;
    const i64 start = offsets[blockIdx.x], label = slot.label, table = label * max(n_positions, 1) << n;
    const float mass = strength * weights[blockIdx.x];
    Unconditional model = {d_intercept != nullptr, {slot.label * n_groups, n_groups, n_units, n_chains},
                           (const Place*)places + start, n_positions, mass, fields, log_sums + table,
                           visits + table, d_fields, d_within, d_between};
    const double log_sum = forward_backward(n, slot.length, moves + (label << 2 * n),
                                            own + (2 * label << n), filtered + (start << n), 1 << n, model);
    if (threadIdx.x) return;
    atomicAdd(loss, mass * (log_sum + intercept[label]));
    if (d_intercept) atomicAdd(d_intercept + label, mass);
}

// A thread per class, position's bin and symbol turns the states' visits into the symbols' gradient.
KERNEL emit_symbols(i64 n_items, const float* symbols, const float* visible, int n_groups,
                    int n_units, int n_chains, int n_codes, int n_positions, int n_classes,
                    const float* log_sums, const float* visits, float* d_symbols, float* d_visible) {
    TAKE_ITEM(item);
    const i64 table = item / (n_codes - 2);
    const int n = n_groups * n_units, k = item % (n_codes - 2);
    const int bin = table % max(n_positions, 1), label = table / max(n_positions, 1);
    const Groups groups = {label * n_groups, n_groups, n_units, n_chains};
    float emitted = 0.0f, with_unit[MAX_UNITS] = {};
    for (int state = 0; state < 1 << n; ++state) {
        const i64 at = (table << n) + state;
        const float logit = emission(groups, symbols, visible, n_codes, n_positions, n_classes, label, bin, k, state);
        const float joint = visits[at] * expf(logit - log_sums[at]);
        emitted += joint;
        for (int j = 0; j < n; ++j) with_unit[j] += state >> j & 1 ? joint : 0.0f;
    }
    for (int j = 0; j < n; ++j) atomicAdd(d_symbols + (i64)k * n_units * n_chains + groups.unit(j), with_unit[j]);
    atomicAdd(d_visible + (i64)k * n_classes + label, emitted);
    if (n_positions) atomicAdd(d_visible + ((i64)(1 + bin) * n_codes + k) * n_classes + label, emitted);
}
