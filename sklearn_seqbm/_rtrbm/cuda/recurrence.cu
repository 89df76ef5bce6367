// The recurrence of both RTRBMs; ../recurrence.py gives the maths.
//
// Sequences lie end to end, one in each *slot*, with a node for each step. A block runs ROWS slots
// from their first step to their last, so that each weight that it loads serves ROWS products.
// Thread i looks after units i, i + blockDim.x and so on in every array. It therefore reads back
// only what it wrote itself, and the only barriers are those of `multiply`.

#define EACH_ROW(r) _Pragma("unroll") for (int r = 0; r < ROWS; ++r)
#define EACH_OWN(j, n) for (int j = threadIdx.x; j < n; j += blockDim.x)

// The slots of one block. Without `offsets`, each slot is one node.
struct Tile {
    int starts[ROWS], lengths[ROWS], n_steps;

    __device__ Tile(const i64* offsets, int n_slots) : n_steps(0) {
        EACH_ROW(r) {
            const int slot = blockIdx.x * ROWS + r;
            starts[r] = slot < n_slots && offsets ? offsets[slot] : slot;
            lengths[r] = slot >= n_slots ? 0 : offsets ? offsets[slot + 1] - starts[r] : 1;
            n_steps = max(n_steps, lengths[r]);
        }
    }

    __device__ bool has(int r, int t) const { return t < lengths[r]; }
    __device__ i64 node(int r, int t) const { return starts[r] + t; }
};

// Multiplies the rows of `left` at step t by a matrix of n_in by n_out. Each thread then gets
// `finish(j, sums)` for its own columns, with a sum for each row. Needs ROWS shared floats a thread.
template <class Finish>
HELPER void multiply(const Tile& tile, int t, const float* left, const float* matrix, int n_in,
                     int n_out, Finish finish) {
    extern __shared__ __align__(16) float staged[];
    for (int first_out = 0; first_out < n_out; first_out += blockDim.x) {
        const int j = first_out + threadIdx.x;
        float sums[ROWS] = {};
        for (int first_in = 0; first_in < n_in; first_in += blockDim.x) {
            const int own = first_in + threadIdx.x;
            EACH_ROW(r) {
                const bool exists = tile.has(r, t) && own < n_in;
                staged[threadIdx.x * ROWS + r] = exists ? left[tile.node(r, t) * n_in + own] : 0.0f;
            }
            __syncthreads();
            const int n_staged = j < n_out ? min((int)blockDim.x, n_in - first_in) : 0;
#pragma unroll 4
            for (int i = 0; i < n_staged; ++i) {
                const float weight = matrix[(i64)(first_in + i) * n_out + j];
                EACH_ROW(r) sums[r] += staged[i * ROWS + r] * weight;
            }
            __syncthreads();
        }
        if (j < n_out) finish(j, sums);
    }
}

// Gives 0 for a unit that is dropped, and the scale that makes up for that for the others.
HELPER float dropout_factor(float dropout, unsigned seed, i64 at) {
    return dropout > 0.0f ? (uniform(seed, at) < 1.0f - dropout) / (1.0f - dropout) : 1.0f;
}

// Gives a node's row of the drive and of the gate. Frames have a row for each node, by its target.
HELPER i64 input_of(const int* inputs, i64 node) { return inputs ? inputs[node] : node - 1; }

// A thread per node fills one batch of a shuffled pass. `pieces` has the start, the first counted
// code and the stop of each piece. Lead-in and padding get a weight of 0.
KERNEL deal(i64 n_items, const int* slots, const i64* offsets, i64 batch, i64 n_batches,
            unsigned key, i64 n_pieces, const i64* pieces, const float* piece_weights,
            const int* codes, int* inputs, int* targets, float* weights, i64* positions) {
    TAKE_ITEM(node);
    const i64 piece = dealt(slots[node], batch, n_batches, key);
    const i64 t = node - offsets[slots[node]];
    positions[node] = inputs[node] = targets[node] = 0;
    weights[node] = 0.0f;
    if (piece >= n_pieces) return;
    const i64 index = pieces[3 * piece] + t;
    if (index >= pieces[3 * piece + 2]) return;
    if (t > 0) inputs[node] = codes[index - 1];
    if (index >= pieces[3 * piece + 1]) weights[node] = piece_weights[piece];
    targets[node] = codes[index];
    positions[node] = index;
}

// A slot's first node is the root; or, given `parents`, it follows row `parents[slot]` of the
// earlier states. `gate` may be null. `means` and `kept` may be `activities` itself, where they
// are equal to it or are not wanted. `cuts`, `previous` and `current` are those of ../carry.py, or
// null.
KERNEL __launch_bounds__(1024)
unroll(int n_slots, const i64* offsets, const int* inputs, const int* parents,
       const float* earlier_biases, const float* earlier_activities, int width, const float* drive,
       const float* gate, const float* gate_bias, const float* recurrent, const float* hidden,
       const float* initial, int n_hidden, int n_slow, float dropout, unsigned seed, float* biases,
       float* activities, float* means, float* kept, const i64* positions, const int* cuts,
       const float* previous, float* current) {
    const Tile tile(offsets, n_slots);
    if (!parents)
        EACH_OWN(j, width) EACH_ROW(r) if (tile.has(r, 0)) {
            const i64 at = tile.node(r, 0) * width + j;
            biases[at] = initial[j];
            kept[at] = 0.0f;
            activities[at] = cuts ? previous[(i64)cuts[positions[tile.node(r, 0)]] * width + j] : 0.0f;
        }
    for (int t = parents ? 0 : 1; t < tile.n_steps; ++t) {
        const float* old_biases = t ? biases : earlier_biases;
        const float* old_activities = t ? activities : earlier_activities;
        EACH_OWN(j, width) EACH_ROW(r) if (tile.has(r, t)) {
            const i64 node = tile.node(r, t), at = node * width + j;
            const i64 before = (t ? node - 1 : parents[blockIdx.x * ROWS + r]) * width + j;
            const i64 input = input_of(inputs, node) * width + j;
            const float mean = j < n_hidden ? sigmoid(old_biases[before] + drive[input]) : 0.0f;
            float activity = j < n_slow ? 2.0f * mean - 1.0f : mean;
            if (gate) {
                const float old = old_activities[before];
                activity = old + sigmoid(gate_bias[j] + gate[input]) * (activity - old);
            }
            means[at] = mean;
            activities[at] = activity;
            kept[at] = activity * dropout_factor(dropout, seed, at);
            if (cuts && cuts[positions[node]]) current[(i64)cuts[positions[node]] * width + j] = activity;
        }
        multiply(tile, t, kept, recurrent, width, width, [&](int j, const float* sums) {
            EACH_ROW(r) if (tile.has(r, t)) biases[tile.node(r, t) * width + j] = hidden[j] + sums[r];
        });
    }
}

// Carries `d_biases`, and `d_kept` unless it is null, back through time. Only the first `n_learnt`
// rows of the drive and the gate get a gradient. `carried` has room for each slot's units.
KERNEL __launch_bounds__(1024)
pass_back(int n_slots, const i64* offsets, const int* inputs, int n_learnt, int width,
          const float* gate, const float* gate_bias, const float* transposed, int n_slow,
          float dropout, unsigned seed, const float* activities, const float* means,
          const float* d_kept, float* carried, float* d_biases, float* d_drive, float* d_gate,
          float* d_gate_bias, float* d_hidden, float* d_initial) {
    const Tile tile(offsets, n_slots);
    carried += (i64)blockIdx.x * ROWS * width;
    for (int t = tile.n_steps - 1; t > 0; --t)
        multiply(tile, t, d_biases, transposed, width, width, [&](int j, const float* sums) {
            float for_hidden = 0.0f, for_gate_bias = 0.0f;
            EACH_ROW(r) if (tile.has(r, t)) {
                const i64 node = tile.node(r, t), at = node * width + j;
                const i64 input = input_of(inputs, node) * width + j;
                const bool learns = input_of(inputs, node) < n_learnt;
                float d = (sums[r] + (d_kept ? d_kept[at] : 0.0f)) * dropout_factor(dropout, seed, at);
                if (gate) {
                    const float open = sigmoid(gate_bias[j] + gate[input]);
                    if (tile.has(r, t + 1)) d += carried[r * width + j];
                    carried[r * width + j] = d * (1.0f - open);
                    const float d_logit = d * (1.0f - open) * (activities[at] - activities[at - width]);
                    if (learns) atomicAdd(d_gate + input, d_logit);
                    for_gate_bias += d_logit;
                    d *= open;
                }
                d *= (j < n_slow ? 2.0f : 1.0f) * means[at] * (1.0f - means[at]);
                if (learns) atomicAdd(d_drive + input, d);
                d_biases[at - width] += d;
                for_hidden += d_biases[at];
            }
            atomicAdd(d_hidden + j, for_hidden);
            if (gate) atomicAdd(d_gate_bias + j, for_gate_bias);
        });
    EACH_OWN(j, width) {
        float sum = 0.0f;
        EACH_ROW(r) if (tile.has(r, 0)) {
            sum += d_biases[tile.node(r, 0) * width + j];
            d_biases[tile.node(r, 0) * width + j] = 0.0f;  // They do not come from `recurrent`.
        }
        atomicAdd(d_initial + j, sum);
    }
}

// A thread per node and unit adds a share of the node's states to those of a row.
KERNEL pool(i64 n_items, int width, const float* biases, const float* activities, const int* rows,
            const float* shares, float* pooled_biases, float* pooled_activities) {
    TAKE_ITEM(item);
    const float share = shares[item / width];
    if (share == 0.0f) return;
    const i64 at = (i64)rows[item / width] * width + item % width;
    atomicAdd(pooled_biases + at, share * biases[item]);
    atomicAdd(pooled_activities + at, share * activities[item]);
}

HELPER void transpose(i64 item, const float* matrix, int n_rows, int n_columns, float* out) {
    if (item < (i64)n_rows * n_columns) out[item] = matrix[item % n_rows * n_columns + item / n_rows];
}
