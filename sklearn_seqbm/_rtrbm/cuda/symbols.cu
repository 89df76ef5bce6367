// The RTRBM's visible layer for symbols; ../symbols/objective.py gives the maths.
//
// A *choice* is one softmax: among all symbols, among the classes, or within a class. Its options
// are numbered so that rivals are adjacent; `rows` gives each option's row in the weights. For each
// code, `spans` has its first rival, the number of rivals, and its own rank among them.

struct Span { int first, count, rank; };

HELPER Span span_of(const int* spans, int code) {
    return {spans[3 * code], spans[3 * code + 1], spans[3 * code + 2]};
}

// `gains` is options by units and `columns` is units by options, so that threads on neighbouring
// units and threads on neighbouring options both make coalesced loads.
HELPER void tabulate_choice(i64 item, const float* drive, const int* rows, int n_options, int width,
                            float* gains, float* columns) {
    const i64 option = item / width, j = item % width;
    if (option < n_options)
        gains[item] = columns[j * n_options + option] = expm1f(drive[(i64)rows[option] * width + j]);
}

// A thread per weight of the largest matrix derives all that an update needs.
KERNEL tabulate(i64 n_items, int width, const float* recurrent, float* transposed,
                const float* drive, const int* rows, int n_options, float* gains, float* columns,
                const float* class_drive, const int* class_rows, int n_classes, float* class_gains,
                float* class_columns) {
    TAKE_ITEM(item);
    transpose(item, recurrent, width, width, transposed);
    tabulate_choice(item, drive, rows, n_options, width, gains, columns);
    tabulate_choice(item, class_drive, class_rows, n_classes, width, class_gains, class_columns);
}

// The sum over units of log(1 + prior * gain). Weights of at most 10 keep a product of eight
// factors within float32, so those share a logarithm.
HELPER float summed_out(const float* priors, const float* column, int n_options, int width) {
    float sum = 0.0f;
    for (int j = 0; j < width; j += 8) {
        float product = 1.0f;
#pragma unroll
        for (int i = j; i < j + 8; ++i) product *= fmaf(column[(i64)i * n_options], priors[i], 1.0f);
        sum += logf(product);
    }
    return sum;
}

#define EACH_OF_LANE(k, n) for (int k = threadIdx.x % WARP; k < n; k += WARP)

// A warp fills one node's priors, and the log-probabilities of the options in its span.
HELPER void log_softmax(const float* biases, int n_hidden, int width, const float* columns,
                        const float* visible, const int* rows, int n_options, Span span,
                        float* priors, float* out) {
    EACH_OF_LANE(j, width) priors[j] = j < n_hidden ? sigmoid(biases[j]) : 0.0f;
    __syncwarp();
    float top = -3e38f, mass = 0.0f;
    EACH_OF_LANE(k, span.count) {
        const int option = span.first + k;
        out[k] = visible[rows[option]] + summed_out(priors, columns + option, n_options, width);
        top = fmaxf(top, out[k]);
    }
    top = warp_max(top);
    EACH_OF_LANE(k, span.count) mass += expf(out[k] - top);
    mass = logf(warp_sum(mass));
    EACH_OF_LANE(k, span.count) out[k] = (out[k] - top) - mass;
}

// A warp runs a Gibbs chain from the true option, and gives the rank that it ends on.
// `on` and `fields` are room for the hidden units and the options.
HELPER int run_chain(const float* biases, int n_hidden, int width, const float* drive,
                 const float* visible, const int* rows, Span span, int n_sweeps, unsigned key,
                 float* on, float* fields) {
    int rank = span.rank;
    rows += span.first;
    for (i64 sweep = 0; sweep < n_sweeps; ++sweep) {
        const i64 counter = sweep * (width + 1);
        EACH_OF_LANE(j, n_hidden) {
            const float mean = sigmoid(biases[j] + drive[(i64)rows[rank] * width + j]);
            on[j] = uniform(key, counter + j) < mean;
        }
        __syncwarp();
        EACH_OF_LANE(k, span.count) {
            float field = visible[rows[k]];
            for (int j = 0; j < n_hidden; ++j) field += on[j] * drive[(i64)rows[k] * width + j];
            fields[k] = field;
        }
        __syncwarp();
        // Every lane makes the same draw.
        float top = fields[0], mass = 0.0f;
        for (int k = 1; k < span.count; ++k) top = fmaxf(top, fields[k]);
        for (int k = 0; k < span.count; ++k) mass += expf(fields[k] - top);
        mass *= uniform(key, counter + width);
        rank = 0;
        while (rank < span.count - 1 && (mass -= expf(fields[rank] - top)) >= 0.0f) ++rank;
    }
    __syncwarp();
    return rank;
}

// A warp per node adds to the loss, and fills `deltas`, its gradient by the logits: exactly, or
// from `n_sweeps` of Gibbs sampling.
KERNEL choose(i64 n_nodes, const int* targets, const float* weights, const float* biases,
              int n_hidden, int width, const float* drive, const float* visible,
              const int* spans, const int* rows, int n_options, const float* columns, int n_rivals,
              int n_sweeps, unsigned seed, float* on, float* priors, float* deltas, double* loss) {
    __shared__ float block_loss;
    if (threadIdx.x == 0) block_loss = 0.0f;
    __syncthreads();
    const i64 node = ((i64)blockIdx.x * blockDim.x + threadIdx.x) / WARP;
    if (node < n_nodes) {
        const float weight = weights[node];
        Span span = span_of(spans, targets[node]);
        if (weight == 0.0f) span.count = 0;
        biases += node * width;
        deltas += node * n_rivals;
        log_softmax(biases, n_hidden, width, columns, visible, rows, n_options, span, priors + node * width, deltas);
        if (span.count && threadIdx.x % WARP == span.rank % WARP)
            atomicAdd(&block_loss, -weight * deltas[span.rank]);

        int sampled = 0;
        if (n_sweeps && span.count)
            sampled = run_chain(biases, n_hidden, width, drive, visible, rows, span, n_sweeps,
                           random_bits(seed, node), on + node * width, deltas);
        EACH_OF_LANE(k, n_rivals) {
            const float share = k >= span.count ? 0.0f : n_sweeps ? k == sampled : expf(deltas[k]);
            deltas[k] = weight * (share - (span.count && k == span.rank));
        }
    }
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(loss, (double)block_loss);
}

// A thread per node and unit writes `d_biases`, or adds to it. Given `d_drive`, it also adds the
// node's part of the weights' gradient, which suits options that few nodes share.
KERNEL bias_gradient(i64 n_items, const int* targets, const float* deltas, const float* priors,
                     int width, const int* spans, const int* rows, const float* gains, int n_rivals,
                     int adds, float* d_biases, float* d_drive, float* d_visible) {
    TAKE_ITEM(item);
    const i64 node = item / width, j = item % width;
    const Span span = span_of(spans, targets[node]);
    const float prior = priors[item];
    float sum = 0.0f;
    for (int k = 0; k < span.count; ++k) {
        const float delta = deltas[node * n_rivals + k];
        if (delta == 0.0f) continue;
        const float gain = gains[(i64)(span.first + k) * width + j];
        const float share = __fdividef(delta, fmaf(gain, prior, 1.0f));
        sum += share;
        if (!d_drive) continue;
        const i64 row = rows[span.first + k];
        atomicAdd(d_drive + row * width + j, share * prior * (gain + 1.0f));
        if (j == 0) atomicAdd(d_visible + row, delta);
    }
    d_biases[item] = (adds ? d_biases[item] : 0.0f) + (prior > 0.0f ? sum * (prior - 1.0f) : 0.0f);
}

// A thread per slab of nodes, option and unit, for a choice whose options all nodes share.
KERNEL drive_gradient(i64 n_items, i64 n_nodes, const float* deltas, const float* priors, int width,
                      const float* gains, int n_options, float* d_drive, float* d_visible) {
    TAKE_ITEM(item);
    const i64 size = (i64)n_options * width, at = item % size, k = at / width, j = at % width;
    const i64 first = item / size * SLAB, last = lesser(first + SLAB, n_nodes);
    const float gain = gains[at];
    float for_drive = 0.0f, for_visible = 0.0f;
    for (i64 node = first; node < last; ++node) {
        const float delta = deltas[node * n_options + k], prior = priors[node * width + j];
        for_drive += __fdividef(delta * prior, fmaf(gain, prior, 1.0f));
        for_visible += delta;
    }
    atomicAdd(d_drive + at, for_drive * (gain + 1.0f));
    if (j == 0) atomicAdd(d_visible + k, for_visible);
}

// A warp per node adds the log-probability of its target to `out`. `room` is nodes by rivals.
KERNEL score_targets(i64 n_items, const int* targets, const float* biases, int n_hidden,
                     int width, const float* visible, const int* spans, const int* rows,
                     int n_options, const float* columns, int n_rivals, float* priors, float* room,
                     float* out) {
    TAKE_ITEM(item);
    const i64 node = item / WARP;
    const Span span = span_of(spans, targets[node]);
    room += node * n_rivals;
    log_softmax(biases + node * width, n_hidden, width, columns, visible, rows, n_options, span, priors + node * width, room);
    if (span.count && item % WARP == span.rank % WARP) out[node] += room[span.rank];
}

// A warp per node fills the log-probability of every option among its rivals. The sets of rivals
// begin at `starts`.
KERNEL score_options(i64 n_items, const float* biases, int n_hidden, int width,
                     const float* visible, const int* starts, const int* rows, int n_options,
                     const float* columns, float* priors, float* out) {
    TAKE_ITEM(item);
    const i64 node = item / WARP;
    for (; starts[0] < n_options; ++starts) {
        const Span span = {starts[0], starts[1] - starts[0], 0};
        log_softmax(biases + node * width, n_hidden, width, columns, visible, rows, n_options, span,
                    priors + node * width, out + node * n_options + span.first);
        __syncwarp();
    }
}
