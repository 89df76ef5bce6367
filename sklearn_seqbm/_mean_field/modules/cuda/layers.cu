// The layers around inference. ../shape.py gives the weights' shapes, and ../cpu_kernels.py the maths.
//
// A batch holds a sequence in each *slot*. Slot s has the positions offsets[s] to offsets[s + 1],
// of which its sequence fills the first. The rest are padding, and add nothing to any gradient.

enum { BIAS, AT_START, AT_END, BY_POSITION };

#define EACH_OWN(i, n) for (int i = threadIdx.x; i < (n); i += blockDim.x)
// Shares out among a block's threads each column of each run of RUN positions.
#define EACH_RUN(column, n_columns, first, n_positions)                                      \
    for (int column = threadIdx.x % max(n_columns, 1), first = threadIdx.x / max(n_columns, 1) * RUN; \
         n_columns && first < n_positions;                                                   \
         column += blockDim.x, first += column / n_columns * RUN, column %= n_columns)

// These two are passed as arrays of int.
struct Slot { int length, label; };
struct Place { int code, t, length, bin; };  // Padding has a length of 0.

HELPER float field_at(const float* fields, int n_units, int n_positions, Place place, int unit) {
    float sum = fields[BIAS * n_units + unit];
    if (n_positions) sum += fields[(i64)(BY_POSITION + place.bin) * n_units + unit];
    if (place.t == 0) sum += fields[AT_START * n_units + unit];
    if (place.t == place.length - 1) sum += fields[AT_END * n_units + unit];
    return sum;
}

// Sums the gradient of `field_at` over neighbouring positions, to need few atomic additions.
struct FieldGradient {
    float* own;  // This unit's column.
    int n_units, n_positions, bin;
    float anywhere, in_bin;

    __device__ FieldGradient(float* d_fields, int n_units, int n_positions, int unit)
        : own(d_fields + unit), n_units(n_units), n_positions(n_positions), bin(0), anywhere(0), in_bin(0) {}

    __device__ void end_bin() {
        if (n_positions && in_bin != 0.0f) atomicAdd(own + (i64)(BY_POSITION + bin) * n_units, in_bin);
        in_bin = 0.0f;
    }

    __device__ void add(Place place, float slope) {
        if (slope == 0.0f) return;
        if (place.bin != bin) end_bin();
        bin = place.bin;
        anywhere += slope;
        in_bin += slope;
        if (place.t == 0) atomicAdd(own + AT_START * n_units, slope);
        if (place.t == place.length - 1) atomicAdd(own + AT_END * n_units, slope);
    }

    __device__ void finish() {
        end_bin();
        atomicAdd(own + BIAS * n_units, anywhere);
    }
};

// A block per slot deals its row, and takes it up to the hidden units: it fills the `windows` and
// any `shared` units, and starts the hidden units' `inputs` at their biases. `rows` has the start,
// length and label of each row. Null `vectors` are one-hot.
KERNEL read_rows(i64 batch, i64 n_batches, unsigned key, i64 n_rows, const i64* rows,
                 const float* row_weights, const int* codes, const i64* offsets,
                 const float* vectors, int n_vectors, int window, int width, int n_positions,
                 float dropout, float noise, unsigned seed, const float* shared_weights,
                 const float* shared_fields, int n_shared, const float* fields, int n_hidden,
                 int* slots, float* weights, int* all_places, float* windows, float* shared,
                 float* inputs) {
    const i64 slot = blockIdx.x, row = dealt(slot, batch, n_batches, key), start = offsets[slot];
    const int room = offsets[slot + 1] - start, length = row < n_rows ? rows[3 * row + 1] : 0;
    const int n_in_view = window * width;
    Place* places = (Place*)all_places + start;
    if (threadIdx.x == 0) {
        ((Slot*)slots)[slot] = {length, row < n_rows ? (int)rows[3 * row + 2] : 0};
        weights[slot] = row < n_rows ? row_weights[row] : 0.0f;
    }
    EACH_OWN(t, room) {
        places[t] = {0, t, 0, 0};
        if (t >= length) continue;
        const int code = uniform(seed + 2, start + t) < dropout ? n_vectors - 1 : codes[rows[3 * row] + t];
        places[t] = {code, t, length, (int)((2 * (i64)t + 1) * n_positions / (2 * (i64)length))};
    }
    __syncthreads();

    windows += start * n_in_view;
    EACH_RUN(i, n_in_view, first, room) {
        const int shift = i / width - window / 2, k = i % width;
        const float common = uniform(seed + 1, slot * width + k);
        for (int t = first; t < min(first + RUN, room); ++t) {
            const bool is_inside = 0 <= t + shift && t + shift < length;
            const int code = is_inside ? places[t + shift].code : n_vectors - 2;
            float value = t >= length ? 0.0f : vectors ? vectors[(i64)code * width + k] : k == code;
            if (noise > 0.0f && is_inside && t < length)
                value += noise * sqrtf(6.0f) * (uniform(seed, (start + t + shift) * width + k) + common - 1.0f);
            windows[(i64)t * n_in_view + i] = value;
        }
    }
    EACH_RUN(unit, n_hidden, first, room)
        for (int t = first; t < min(first + RUN, room); ++t)
            inputs[(start + t) * n_hidden + unit] = field_at(fields, n_hidden, n_positions, places[t], unit);
    if (!n_shared) return;
    __syncthreads();

    // Each weight that a thread loads serves a whole run.
    EACH_RUN(unit, n_shared, first, room) {
        float sums[RUN] = {};
        for (int i = 0; i < n_in_view; ++i) {
            const float weight = shared_weights[(i64)i * n_shared + unit];
#pragma unroll
            for (int r = 0; r < RUN; ++r) sums[r] += weight * windows[(i64)min(first + r, room - 1) * n_in_view + i];
        }
#pragma unroll
        for (int r = 0; r < RUN; ++r) {
            if (first + r >= room) break;
            const float input = sums[r] + field_at(shared_fields, n_shared, n_positions, places[first + r], unit);
            shared[(start + first + r) * n_shared + unit] = input < 0.0f ? 0.0f : input;
        }
    }
}

// The rows of the flattened `visible` that a position uses: this one, and `place.code` itself.
HELPER i64 row_by_position(Place place, int n_codes) { return (i64)(1 + place.bin) * n_codes + place.code; }

HELPER double class_score(int c, const Place* places, int length, const float* chain_scores,
                          int n_groups, float gain, const float* visible, int n_codes,
                          int n_positions, int n_classes, const float* intercept) {
    double score = 0.0;
    for (int group = 0; group < n_groups; ++group) score += chain_scores[c * n_groups + group];
    score = score * gain + intercept[c];
    for (int t = 0; visible && t < length; ++t) {
        score += visible[(i64)places[t].code * n_classes + c];
        if (n_positions) score += visible[row_by_position(places[t], n_codes) * n_classes + c];
    }
    return score;
}

// A thread per slot and class.
KERNEL score_classes(i64 n_items, const i64* offsets, const int* slots, const int* places,
                     const float* chain_scores, int n_chains, int n_groups, float gain,
                     const float* visible, int n_codes, int n_positions, int n_classes,
                     const float* intercept, double* scores) {
    TAKE_ITEM(item);
    const i64 slot = item / n_classes;
    scores[item] = class_score(item % n_classes, (const Place*)places + offsets[slot],
                               ((const Slot*)slots)[slot].length, chain_scores + slot * n_chains,
                               n_groups, gain, visible, n_codes, n_positions, n_classes, intercept);
}

// A block per slot adds a loss: the cross-entropy, less `generative_weight` times the score of the
// row's class. Unless `d_intercept` is null, it then adds the gradient by the modules' weights, and
// makes `means` that by their inputs.
KERNEL differentiate(const i64* offsets, const int* slots, const float* weights,
                     const int* all_places, const float* chain_scores, int n_chains, int n_groups,
                     float gain, const float* visible, int n_codes, int n_positions, int n_classes,
                     const float* intercept, float generative_weight,
                     int n_units, const float* correlations, double* scores, float* deltas,
                     float* means, double* loss, float* d_intercept, float* d_visible,
                     float* d_within, float* d_between, float* d_fields) {
    const i64 index = blockIdx.x, start = offsets[index];
    const Slot slot = ((const Slot*)slots)[index];
    const Place* places = (const Place*)all_places + start;
    scores += index * n_classes;
    deltas += index * n_classes;
    EACH_OWN(c, n_classes)
        scores[c] = class_score(c, places, slot.length, chain_scores + index * n_chains, n_groups,
                                gain, visible, n_codes, n_positions, n_classes, intercept);
    __syncthreads();

    if (threadIdx.x < WARP) {
        const double true_score = scores[slot.label];
        const float weight = weights[index];
        float top = 0.0f, mass = 0.0f;
        for (int c = threadIdx.x; c < n_classes; c += WARP) top = fmaxf(top, scores[c] - true_score);
        top = warp_max(top);
        for (int c = threadIdx.x; c < n_classes; c += WARP)
            mass += deltas[c] = bounded_exp(scores[c] - true_score - top);
        mass = warp_sum(mass);
        for (int c = threadIdx.x; c < n_classes; c += WARP) {
            const float is_true = c == slot.label;
            deltas[c] = weight * (deltas[c] / mass - is_true * (1.0f + generative_weight));
        }
        if (threadIdx.x == 0)
            atomicAdd(loss, weight * (top + logf(mass) - generative_weight * true_score));
    }
    if (!d_intercept) return;
    __syncthreads();

    EACH_OWN(c, n_classes) {
        atomicAdd(d_intercept + c, deltas[c]);
        for (int t = 0; visible && t < slot.length; ++t) {
            atomicAdd(d_visible + (i64)places[t].code * n_classes + c, deltas[c]);
            if (n_positions) atomicAdd(d_visible + row_by_position(places[t], n_codes) * n_classes + c, deltas[c]);
        }
    }
    const auto delta_of = [&](int item) {
        const int c = item % n_chains / n_groups;
        return c < n_classes ? gain * deltas[c] : 0.0f;
    };
    const int n_links = n_units * n_units * n_chains, n_hidden = n_units * n_chains;
    EACH_OWN(link, n_links) {
        atomicAdd(d_within + link, delta_of(link) * correlations[2 * index * n_links + link]);
        atomicAdd(d_between + link, delta_of(link) * correlations[(2 * index + 1) * n_links + link]);
    }
    const int room = offsets[index + 1] - start;
    EACH_OWN(unit, n_hidden) {
        const float delta = delta_of(unit);
        FieldGradient gradient(d_fields, n_hidden, n_positions, unit);
        for (int t = 0; t < room; ++t) {
            float& mean = means[(start + t) * n_hidden + unit];
            mean = t < slot.length ? delta * mean : 0.0f;
            gradient.add(places[t], mean);
        }
        gradient.finish();
    }
}

// A thread per slab of positions and shared unit passes `d_shared` back through the rectifier.
KERNEL shared_gradient(i64 n_items, i64 n_places, const int* places, const float* shared,
                       int n_shared, int n_positions, float* d_shared, float* d_fields) {
    TAKE_ITEM(item);
    const i64 unit = item % n_shared, first = item / n_shared * SLAB;
    FieldGradient gradient(d_fields, n_shared, n_positions, unit);
    for (i64 position = first; position < lesser(first + SLAB, n_places); ++position) {
        const i64 at = position * n_shared + unit;
        if (!(shared[at] > 0.0f)) d_shared[at] = 0.0f;
        gradient.add(((const Place*)places)[position], d_shared[at]);
    }
    gradient.finish();
}

// A thread per slab of positions and column of the vectors.
KERNEL vector_gradient(i64 n_items, i64 n_places, const int* places, const float* d_windows,
                       int n_vectors, int window, int width, float* d_vectors) {
    TAKE_ITEM(item);
    const i64 k = item % width, first = item / width * SLAB;
    float for_end = 0.0f;
    for (i64 position = first; position < lesser(first + SLAB, n_places); ++position) {
        const Place place = ((const Place*)places)[position];
        if (!place.length) continue;
        float for_code = 0.0f;
        for (int tap = 0; tap < window; ++tap) {
            const int shift = tap - window / 2, seen = place.t + shift, viewer = place.t - shift;
            if (seen < 0 || seen >= place.length) for_end += d_windows[(position * window + tap) * width + k];
            if (0 <= viewer && viewer < place.length) for_code += d_windows[((position - shift) * window + tap) * width + k];
        }
        atomicAdd(d_vectors + (i64)place.code * width + k, for_code);
    }
    atomicAdd(d_vectors + (i64)(n_vectors - 2) * width + k, for_end);
}

// Gives half the squared departures of one weight's classes from their mean, and adds their gradient.
HELPER float tie_one(const float* weights, int stride, int n_classes, float strength, float* gradient) {
    float mean = 0.0f, penalty = 0.0f;
    for (int c = 0; c < n_classes; ++c) mean += weights[c * stride] / n_classes;
    for (int c = 0; c < n_classes; ++c) {
        const float departure = weights[c * stride] - mean;
        gradient[c * stride] += strength * departure;
        penalty += strength * departure * departure / 2.0f;
    }
    return penalty;
}

// A thread per row of `inputs` and group, and then one per row of `visible`.
KERNEL tie(i64 n_items, i64 n_input_items, const float* inputs, const float* visible, int n_chains,
           int n_groups, int n_classes, float strength, float* d_inputs, float* d_visible,
           double* loss) {
    TAKE_ITEM(item);
    if (item < n_input_items) {
        const i64 at = item / n_groups * n_chains + item % n_groups;
        atomicAdd(loss, (double)tie_one(inputs + at, n_groups, n_classes, strength, d_inputs + at));
    } else {
        const i64 at = (item - n_input_items) * n_classes;
        atomicAdd(loss, (double)tie_one(visible + at, 1, n_classes, strength, d_visible + at));
    }
}
