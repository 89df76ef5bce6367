// The classifier's kernels. modules.py gives the shapes; cpu_kernels.py and cpu_inference.py
// document what each computes. UNITS, the size of a group, is defined when this is compiled.
// Neighbouring threads take neighbouring chains or classes, so loads are coalesced.

enum { BIAS, AT_START, AT_END, BY_POSITION };

#define EACH(i) for (int i = 0; i < UNITS; ++i)
#define SLAB 4  // Rows whose gradient one thread sums before the atomic adds.

struct Row {
    const int* codes;
    i64 start;
    int length;

    __device__ Row(const int* all, const i64* offsets, i64 row)
        : codes(all + (offsets[row] - offsets[0])),
          start(offsets[row] - offsets[0]),
          length((int)(offsets[row + 1] - offsets[row])) {}

    __device__ int bin(int t, int n_positions) const {
        return (int)((2 * (i64)t + 1) * n_positions / (2 * (i64)length));
    }
};

// The sizes of the modules, and where a chain's values lie in arrays that end with the chains.
struct Chain {
    int window, n_codes, n_positions, n_chains, chain;

    __device__ i64 at(i64 slice, int j) const { return (slice * UNITS + j) * n_chains + chain; }

    __device__ i64 in_view(const Row& row, int t, int w) const {
        const int place = t + w - window / 2;
        return (i64)w * n_codes + (0 <= place && place < row.length ? row.codes[place] : n_codes - 2);
    }

    __device__ float input(const Row& row, const float* symbols, const float* fields, int t, int j) const {
        float sum = fields[at(BIAS, j)];
        if (n_positions) sum += fields[at(BY_POSITION + row.bin(t, n_positions), j)];
        for (int w = 0; w < window; ++w) sum += symbols[at(in_view(row, t, w), j)];
        if (t == 0) sum += fields[at(AT_START, j)];
        if (t == row.length - 1) sum += fields[at(AT_END, j)];
        return sum;
    }

    __device__ float inside(const float* within, int i, int j) const {
        return i == j ? 0.0f : i < j ? within[at(i, j)] : within[at(j, i)];
    }
};

#if UNITS > 0

// A thread per row and chain settles the whole sequence, with its couplings in registers.
KERNEL settle(i64 n_items, const int* codes, const i64* offsets, const int* only, int has_only,
              int n_groups, const float* symbols, const float* fields, const float* within,
              const float* between, int window, int n_codes, int n_positions, int n_chains,
              float* means, float* pairs, float* scores, float* inputs, const float* temperatures,
              int last, float tol, int max_sweeps) {
    TAKE_ITEM(item);
    const i64 index = item / n_chains;
    const Chain c = {window, n_codes, n_positions, n_chains, (int)(item % n_chains)};
    if (has_only && c.chain / n_groups != only[index]) return;
    const Row row(codes, offsets, index);
    float side[UNITS][UNITS], ahead[UNITS][UNITS], before[UNITS], own[UNITS], after[UNITS];
    EACH(i) EACH(j) side[i][j] = c.inside(within, i, j), ahead[i][j] = between[c.at(i, j)];
    for (int t = 0; t < row.length; ++t) EACH(j) {
        inputs[c.at(row.start + t, j)] = c.input(row, symbols, fields, t, j);
        means[c.at(row.start + t, j)] = 0.0f;
    }

    for (int sweep = 0; sweep < last + max_sweeps; ++sweep) {
        const float gain = 1.0f / temperatures[sweep < last ? sweep : last];
        float change = 0.0f;
        for (int parity = 0; parity < 2 && parity < row.length; ++parity) {
            EACH(i) after[i] = parity ? means[c.at(row.start, i)] : 0.0f;
            for (int t = parity; t < row.length; t += 2) {
                const i64 slice = row.start + t;
                EACH(i) {
                    before[i] = after[i];
                    own[i] = means[c.at(slice, i)];
                    after[i] = t + 1 < row.length ? means[c.at(slice + 1, i)] : 0.0f;
                }
                EACH(j) {
                    float field = inputs[c.at(slice, j)];
                    EACH(i) field += ahead[i][j] * before[i] + side[i][j] * own[i] + ahead[j][i] * after[i];
                    const float mean = sigmoid(field * gain);
                    change = fmaxf(change, fabsf(mean - own[j]));
                    means[c.at(slice, j)] = own[j] = mean;
                }
            }
        }
        if (change < tol && sweep >= last) break;
    }

    float score = 0.0f;
    EACH(i) EACH(j) side[i][j] = ahead[i][j] = 0.0f;  // From here on, these hold the correlations.
    EACH(i) own[i] = 0.0f;
    for (int t = 0; t < row.length; ++t) {
        EACH(i) before[i] = own[i], own[i] = means[c.at(row.start + t, i)];
        EACH(j) {
            const float off = 1.0f - own[j];
            score += own[j] * (inputs[c.at(row.start + t, j)] - logf(own[j])) - off * logf(off + 1e-20f);
            EACH(i) side[i][j] += i < j ? own[i] * own[j] : 0.0f, ahead[i][j] += before[i] * own[j];
        }
    }
    EACH(i) EACH(j) {
        pairs[c.at(2 * index * UNITS + i, j)] = side[i][j];
        pairs[c.at((2 * index + 1) * UNITS + i, j)] = ahead[i][j];
        score += side[i][j] * within[c.at(i, j)] + ahead[i][j] * between[c.at(i, j)];
    }
    scores[item] = score;
}

#if UNITS <= 8
#define STATES (1 << UNITS)
#define EACH_STATE(a) for (int a = 0; a < STATES; ++a)

// A thread per chain: each state's own weight, each move's factor, and the factors' log-scale.
KERNEL tabulate_states(i64 n_items, const float* within, const float* between, float* inner,
                       float* moves, float* scales) {
    TAKE_ITEM(chain);
    const Chain c = {0, 0, 0, (int)n_items, (int)chain};
    float top = 0.0f;
    EACH_STATE(a) {
        float weight = 0.0f;
        EACH(i) EACH(j) if (i < j && (a >> i & a >> j & 1)) weight += within[c.at(i, j)];
        inner[a * n_items + chain] = weight;
        EACH_STATE(b) {
            weight = 0.0f;
            EACH(i) EACH(j) if (a >> i & b >> j & 1) weight += between[c.at(i, j)];
            moves[(a * STATES + b) * n_items + chain] = weight;
            top = fmaxf(top, weight);
        }
    }
    for (int move = 0; move < STATES * STATES; ++move)
        moves[move * n_items + chain] = bounded_exp(moves[move * n_items + chain] - top);
    scales[chain] = top;
}

// A thread per row and chain runs forward-backward. `filtered` is positions by states by chains.
KERNEL sum_exactly(i64 n_items, const int* codes, const i64* offsets, const int* only, int has_only,
                   int n_groups, const float* symbols, const float* fields, const float* inner,
                   const float* moves, int window, int n_codes, int n_positions, int n_chains,
                   float* means, float* pairs, float* scores, float* filtered, const float* scales) {
    TAKE_ITEM(item);
    const i64 index = item / n_chains;
    const Chain c = {window, n_codes, n_positions, n_chains, (int)(item % n_chains)};
    if (has_only && c.chain / n_groups != only[index]) return;
    const Row row(codes, offsets, index);
    moves += c.chain;
    filtered += row.start * STATES * n_chains + c.chain;
    float belief[STATES], work[STATES], score = 0.0f;
    EACH_STATE(a) belief[a] = a == 0;  // Before the first slice, all is off.
    for (int t = 0; t < row.length; ++t) {
        float top = 0.0f, mass = 0.0f;
        work[0] = 0.0f;
        EACH(j) {
            const float input = c.input(row, symbols, fields, t, j);
            for (int a = 0; a < 1 << j; ++a) work[a + (1 << j)] = work[a] + input;
        }
        EACH_STATE(b) top = fmaxf(top, work[b] += inner[(i64)b * n_chains + c.chain]);
        EACH_STATE(b) {
            float flow = 0.0f;
            EACH_STATE(a) flow += belief[a] * moves[(i64)(a * STATES + b) * n_chains];
            mass += work[b] = flow * bounded_exp(work[b] - top);
        }
        EACH_STATE(b) filtered[((i64)t * STATES + b) * n_chains] = belief[b] = work[b] / mass;
        score += top + scales[c.chain] + logf(mass);
    }
    scores[item] = score;

    float side[UNITS][UNITS] = {}, ahead[UNITS][UNITS] = {};
    for (int t = row.length - 1; t >= 0; --t) {  // `belief` is now the posterior of slice t.
        EACH(j) {
            float mean = 0.0f;
            EACH_STATE(b) if (b >> j & 1) {
                mean += belief[b];
                EACH(i) if (i < j && (b >> i & 1)) side[i][j] += belief[b];
            }
            means[c.at(row.start + t, j)] = mean;
        }
        if (t == 0) break;
        const float* earlier = filtered + (i64)(t - 1) * STATES * n_chains;
        EACH_STATE(b) {
            float flow = 0.0f;
            EACH_STATE(a) flow += earlier[(i64)a * n_chains] * moves[(i64)(a * STATES + b) * n_chains];
            work[b] = belief[b] / flow;
        }
        EACH_STATE(a) {
            float into[UNITS] = {};
            belief[a] = 0.0f;
            EACH_STATE(b) {
                const float flow = earlier[(i64)a * n_chains] * moves[(i64)(a * STATES + b) * n_chains] * work[b];
                belief[a] += flow;
                EACH(j) if (b >> j & 1) into[j] += flow;
            }
            EACH(i) if (a >> i & 1) EACH(j) ahead[i][j] += into[j];
        }
    }
    EACH(i) EACH(j) {
        pairs[c.at(2 * index * UNITS + i, j)] = side[i][j];
        pairs[c.at((2 * index + 1) * UNITS + i, j)] = ahead[i][j];
    }
}
#endif

// A thread per slab of rows, unit and chain.
KERNEL hidden_gradient(i64 n_items, i64 n_rows, const int* codes, const i64* offsets,
                       const float* deltas, int n_columns, int n_classes, int n_groups,
                       const float* means, const float* pairs, int window, int n_codes,
                       int n_positions, int n_chains, float* d_symbols, float* d_fields,
                       float* d_within, float* d_between) {
    TAKE_ITEM(item);
    const Chain c = {window, n_codes, n_positions, n_chains, (int)(item % n_chains)};
    const int j = item / n_chains % UNITS, owner = c.chain / n_groups;
    if (owner >= n_classes) return;
    const i64 first = item / n_chains / UNITS * SLAB;
    float bias = 0.0f, at_start = 0.0f, at_end = 0.0f, side[UNITS] = {}, ahead[UNITS] = {};
    for (i64 index = first; index < lesser(first + SLAB, n_rows); ++index) {
        const float delta = deltas[index * n_columns + owner];
        if (fabsf(delta) < 1e-6f) continue;
        const Row row(codes, offsets, index);
        EACH(i) {
            side[i] += delta * pairs[c.at(2 * index * UNITS + i, j)];
            ahead[i] += delta * pairs[c.at((2 * index + 1) * UNITS + i, j)];
        }
        for (int t = 0; t < row.length; ++t) {
            const float share = delta * means[c.at(row.start + t, j)];
            bias += share;
            if (t == 0) at_start += share;
            if (t == row.length - 1) at_end += share;
            if (n_positions) atomicAdd(d_fields + c.at(BY_POSITION + row.bin(t, n_positions), j), share);
            for (int w = 0; w < window; ++w) atomicAdd(d_symbols + c.at(c.in_view(row, t, w), j), share);
        }
    }
    atomicAdd(d_fields + c.at(BIAS, j), bias);
    atomicAdd(d_fields + c.at(AT_START, j), at_start);
    atomicAdd(d_fields + c.at(AT_END, j), at_end);
    EACH(i) {
        if (i < j) atomicAdd(d_within + c.at(i, j), side[i]);
        atomicAdd(d_between + c.at(i, j), ahead[i]);
    }
}

#endif

// A thread per row and class.
KERNEL class_scores(i64 n_items, const int* codes, const i64* offsets, const float* chain_scores,
                    int n_chains, int n_classes, int n_groups, const float* visible,
                    int n_positions, int n_codes, int n_columns, const float* intercept, float* out) {
    TAKE_ITEM(item);
    const i64 index = item / n_columns, c = item % n_columns;
    const Row row(codes, offsets, index);
    float score = intercept[c];
    for (int t = 0; t < row.length; ++t) {
        score += visible[(i64)row.codes[t] * n_columns + c];
        if (n_positions) score += visible[((i64)(1 + row.bin(t, n_positions)) * n_codes + row.codes[t]) * n_columns + c];
    }
    for (int group = 0; group < n_groups && c < n_classes; ++group)
        score += chain_scores[index * n_chains + c * n_groups + group];
    out[item] = score;
}

// A thread per row.
KERNEL softmax_deltas(i64 n_items, const float* scores, const int* labels, const float* weights,
                      int n_classes, int n_columns, float generative, float* deltas, double* loss) {
    TAKE_ITEM(row);
    scores += row * n_columns;
    deltas += row * n_columns;
    float top = scores[0], mass = 0.0f;
    for (int c = 1; c < n_classes; ++c) top = fmaxf(top, scores[c]);
    for (int c = 0; c < n_classes; ++c) mass += bounded_exp(scores[c] - top);
    for (int c = 0; c < n_columns; ++c)
        deltas[c] = c < n_classes ? weights[row] * bounded_exp(scores[c] - top) / mass : 0.0f;
    deltas[labels[row]] -= weights[row] * (1.0f + generative);
    atomicAdd(loss, (double)(weights[row] * (logf(mass) + (top - scores[labels[row]]))));
}

// A thread per row and class.
KERNEL visible_gradient(i64 n_items, const int* codes, const i64* offsets, const float* deltas,
                        int n_positions, int n_codes, int n_columns, float* d_visible,
                        float* d_intercept) {
    TAKE_ITEM(item);
    const float delta = deltas[item];
    if (delta == 0.0f) return;
    const i64 c = item % n_columns;
    const Row row(codes, offsets, item / n_columns);
    atomicAdd(d_intercept + c, delta);
    for (int t = 0; t < row.length; ++t) {
        atomicAdd(d_visible + (i64)row.codes[t] * n_columns + c, delta);
        if (n_positions)
            atomicAdd(d_visible + ((i64)(1 + row.bin(t, n_positions)) * n_codes + row.codes[t]) * n_columns + c, delta);
    }
}

// A thread per row runs its whole chain. `on` is positions by groups by units, and starts at zero.
KERNEL gibbs(i64 n_items, int* codes, const i64* offsets, const int* labels, int n_groups,
             const float* symbols, const float* fields, const float* within, const float* between,
             int window, int n_codes, int n_positions, int n_chains, const float* visible,
             int n_columns, int n_sweeps, unsigned seed, float* on) {
    TAKE_ITEM(index);
    const Row row(codes, offsets, index);
    const int label = labels[index], n_hidden = n_groups * UNITS, half = window / 2;
    Chain c = {window, n_codes, n_positions, n_chains, 0};
    i64 counter = row.start * n_sweeps * (n_hidden + 1);
    on += row.start * n_hidden;
    for (int sweep = 0; sweep < n_sweeps; ++sweep) {
        for (int t = 0; t < row.length; ++t)
            for (int group = 0; group < n_groups; ++group) {
                float* own = on + (i64)t * n_hidden + group * UNITS;
                c.chain = label * n_groups + group;
                EACH(j) {
                    float field = c.input(row, symbols, fields, t, j);
                    EACH(i) {
                        field += own[i] * c.inside(within, i, j);
                        if (t > 0) field += own[i - n_hidden] * between[c.at(i, j)];
                        if (t + 1 < row.length) field += own[i + n_hidden] * between[c.at(j, i)];
                    }
                    own[j] = uniform(seed, counter++) < sigmoid(field);
                }
            }
        for (int t = 0; t < row.length; ++t) {
            const auto logit = [&](int k) {
                float sum = visible[(i64)k * n_columns + label];
                if (n_positions) sum += visible[((i64)(1 + row.bin(t, n_positions)) * n_codes + k) * n_columns + label];
                for (int w = 0; w < window; ++w) {
                    const int viewer = t + half - w;
                    for (int group = 0; group < n_groups && 0 <= viewer && viewer < row.length; ++group) {
                        c.chain = label * n_groups + group;
                        EACH(j) sum += on[(i64)viewer * n_hidden + group * UNITS + j] * symbols[c.at((i64)w * n_codes + k, j)];
                    }
                }
                return sum;
            };
            float top = logit(0), mass = 1.0f;
            for (int k = 1; k < n_codes - 2; ++k) {
                const float value = logit(k), higher = fmaxf(top, value);
                mass = mass * expf(top - higher) + expf(value - higher);
                top = higher;
            }
            mass *= uniform(seed, counter++);
            int code = 0;
            while (code < n_codes - 3 && (mass -= expf(logit(code) - top)) >= 0.0f) ++code;
            codes[row.start + t] = code;
        }
    }
}
