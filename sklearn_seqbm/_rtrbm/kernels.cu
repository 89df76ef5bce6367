// The RTRBM's element-wise work. cpu_kernels.py documents what each computes.
// Neighbouring threads take neighbouring units or symbols, so loads are coalesced.

#define LANES 16
#define SLAB 32  // Rows that one thread sums before an atomic add.

// A thread per node and unit. It also writes the hidden bias, for cuBLAS to add the product to.
KERNEL activate(i64 n_items, const float* previous, const int* rows, int base, const int* inputs,
                const float* drive, const float* hidden, const float* live, int width,
                float dropout, unsigned seed, float* biases, float* activities) {
    TAKE_ITEM(item);
    const i64 i = item / width, j = item % width;
    float mean = sigmoid(previous[(i64)(rows[i] - base) * width + j] + drive[(i64)inputs[i] * width + j]);
    if (dropout > 0.0f) mean = uniform(seed, item) < 1.0f - dropout ? mean / (1.0f - dropout) : 0.0f;
    activities[item] = mean * live[j];
    biases[item] = hidden[j];
}

// A thread per slab of one level's nodes, and unit. Siblings are adjacent, so their sum for the
// parent is made in a register.
KERNEL pass_back(i64 n_items, i64 start, i64 stop, int width, const float* carried,
                 const float* activities, const float* d_activities, int has_direct,
                 const int* parents, const int* inputs, float keep, float* d_biases,
                 float* d_drive, float* d_hidden) {
    TAKE_ITEM(item);
    const i64 j = item % width, first = start + item / width * (SLAB / 4);
    const i64 last = lesser(first + SLAB / 4, stop);
    float for_hidden = 0.0f, for_parent = 0.0f;
    for (i64 node = first; node < last; ++node) {
        const i64 at = node * width + j;
        const float above = carried[at - start * width] + (has_direct ? d_activities[at] : 0.0f);
        const float below = above * activities[at] * (1.0f - activities[at] * keep);
        for_hidden += d_biases[at];
        for_parent += below;
        atomicAdd(d_drive + (i64)inputs[node] * width + j, below);
        if (node + 1 == last || parents[node + 1] != parents[node]) {
            atomicAdd(d_biases + (i64)parents[node] * width + j, for_parent);
            for_parent = 0.0f;
        }
    }
    atomicAdd(d_hidden + j, for_hidden);
}

// A thread per event and unit.
KERNEL pool(i64 n_items, const float* states, const int* nodes, const int* rows,
            const float* shares, int width, float* out) {
    TAKE_ITEM(item);
    const i64 event = item / width, j = item % width;
    if (shares[event] != 0.0f)
        atomicAdd(out + (i64)rows[event] * width + j, states[(i64)nodes[event] * width + j] * shares[event]);
}

// A thread per symbol and unit.
KERNEL tabulate(i64 n_items, const float* drive, int width, float* gains, float* tiles) {
    TAKE_ITEM(item);
    const i64 k = item / width, j = item % width;
    tiles[(k / LANES * width + j) * LANES + k % LANES] = gains[item] = expm1f(drive[item]);
}

// A thread per node and unit.
KERNEL priors_of(i64 n_items, const float* biases, const float* live, int width, float* priors) {
    TAKE_ITEM(item);
    priors[item] = sigmoid(biases[item]) * live[item % width];
}

// A thread per node and symbol, with one logarithm for eight factors.
KERNEL logits_of(i64 n_items, const float* priors, const float* tiles, const float* visible,
                 int width, int n_columns, float* out) {
    TAKE_ITEM(item);
    const i64 k = item % n_columns;
    const float* prior = priors + item / n_columns * width;
    const float* gain = tiles + k / LANES * width * LANES + k % LANES;
    float logit = 0.0f;
    for (int j = 0; j < width; j += 8) {
        float product = 1.0f;
#pragma unroll
        for (int i = 0; i < 8; ++i) product *= fmaf(gain[(j + i) * LANES], prior[j + i], 1.0f);
        logit += logf(product);
    }
    out[item] = logit + visible[k];
}

// A thread per node.
KERNEL log_softmax(i64 n_items, int n_columns, float* logits) {
    TAKE_ITEM(node);
    float* row = logits + node * n_columns;
    float top = row[0], mass = 0.0f;
    for (int k = 1; k < n_columns; ++k) top = fmaxf(top, row[k]);
    for (int k = 0; k < n_columns; ++k) mass += expf(row[k] - top);
    mass = logf(mass);
    for (int k = 0; k < n_columns; ++k) row[k] = (row[k] - top) - mass;
}

// A thread per event and symbol.
KERNEL exact_deltas(i64 n_items, const float* log_probas, const int* nodes, const int* targets,
                    const float* weights, int n_symbols, int n_columns, float* deltas) {
    TAKE_ITEM(item);
    const i64 event = item / n_symbols, k = item % n_symbols, at = (i64)nodes[event] * n_columns + k;
    if (targets[event] < n_symbols)
        atomicAdd(deltas + at, weights[event] * (expf(log_probas[at]) - (k == targets[event])));
}

// A thread per event and unit: the hidden half of a Gibbs step.
KERNEL draw_hidden(i64 n_items, const float* biases, const float* live, const float* drive,
                   const int* nodes, const int* symbols, int width, int sweep, int n_sweeps,
                   unsigned seed, float* on) {
    TAKE_ITEM(item);
    const i64 event = item / width, j = item % width;
    const float field = biases[(i64)nodes[event] * width + j] + drive[(i64)symbols[event] * width + j];
    on[item] = uniform(seed, (event * n_sweeps + sweep) * (width + 1) + j) < sigmoid(field) * live[j];
}

// A thread per event: the visible half, from the product of the hidden units and the drive.
KERNEL draw_symbol(i64 n_items, const float* fields, const float* visible, int n_symbols, int width,
                   int sweep, int n_sweeps, unsigned seed, int* symbols) {
    TAKE_ITEM(event);
    const float* field = fields + event * n_symbols;
    float top = field[0] + visible[0], mass = 0.0f;
    for (int k = 1; k < n_symbols; ++k) top = fmaxf(top, field[k] + visible[k]);
    for (int k = 0; k < n_symbols; ++k) mass += expf(field[k] + visible[k] - top);
    mass *= uniform(seed, (event * n_sweeps + sweep) * (width + 1) + width);
    int k = 0;
    while (k < n_symbols - 1 && (mass -= expf(field[k] + visible[k] - top)) >= 0.0f) ++k;
    symbols[event] = k;
}

// A thread per event.
KERNEL contrast(i64 n_items, const int* nodes, const int* targets, const int* symbols,
                const float* weights, int n_symbols, int n_columns, float* deltas) {
    TAKE_ITEM(event);
    if (targets[event] >= n_symbols) return;
    atomicAdd(deltas + (i64)nodes[event] * n_columns + symbols[event], weights[event]);
    atomicAdd(deltas + (i64)nodes[event] * n_columns + targets[event], -weights[event]);
}

// A thread per slab of events.
KERNEL add_loss(i64 n_items, i64 n_events, const float* log_probas, const int* nodes,
                const int* targets, const float* weights, int n_symbols, int n_columns,
                double* loss) {
    TAKE_ITEM(slab);
    double surprisal = 0.0;
    for (i64 event = slab; event < n_events; event += n_items)
        if (targets[event] < n_symbols)
            surprisal -= weights[event] * log_probas[(i64)nodes[event] * n_columns + targets[event]];
    atomicAdd(loss, surprisal);
}

// A thread per node and unit.
KERNEL bias_gradient(i64 n_items, const float* deltas, const float* priors, const float* gains,
                     int width, int n_symbols, int n_columns, float* d_biases) {
    TAKE_ITEM(item);
    const float *delta = deltas + item / width * n_columns, *gain = gains + item % width;
    const float prior = priors[item];
    float sum = 0.0f;
    for (int k = 0; k < n_symbols; ++k) sum += __fdividef(delta[k], fmaf(gain[(i64)k * width], prior, 1.0f));
    d_biases[item] = prior > 0.0f ? sum * (prior - 1.0f) : 0.0f;
}

// A thread per slab of nodes, symbol and unit.
KERNEL drive_gradient(i64 n_items, i64 n_nodes, const float* deltas, const float* priors,
                      const float* gains, int width, int n_symbols, int n_columns, float* d_drive,
                      float* d_visible) {
    TAKE_ITEM(item);
    const i64 size = (i64)n_symbols * width, at = item % size, k = at / width, j = at % width;
    const i64 first = item / size * (4 * SLAB), last = lesser(first + 4 * SLAB, n_nodes);
    const float gain = gains[at];
    float sum = 0.0f, plain = 0.0f;
    for (i64 node = first; node < last; ++node) {
        const float delta = deltas[node * n_columns + k], prior = priors[node * width + j];
        sum += __fdividef(delta * prior, fmaf(gain, prior, 1.0f));
        plain += delta;
    }
    atomicAdd(d_drive + at, sum * (gain + 1.0f));
    if (j == 0) atomicAdd(d_visible + k, plain);
}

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
