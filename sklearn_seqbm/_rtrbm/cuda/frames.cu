// Contrastive divergence for binary frames; ../frames/objective.py gives the maths.

// A thread per weight of the largest matrix.
KERNEL transpose_weights(i64 n_items, int width, int n_columns, const float* recurrent,
                         const float* drive, const float* feedback, float* transposed,
                         float* reverse, float* feedback_transposed) {
    TAKE_ITEM(item);
    transpose(item, recurrent, width, width, transposed);
    transpose(item, drive, n_columns, width, reverse);
    transpose(item, feedback, width, n_columns, feedback_transposed);
}

// A block looks up the frames of ROWS nodes, and multiplies them by the drive.
KERNEL __launch_bounds__(1024)
project(int n_nodes, const float* table, const int* targets, int width, int n_columns,
        const float* drive, float* frames, float* driven) {
    const Tile tile(nullptr, n_nodes);
    EACH_OWN(i, n_columns) EACH_ROW(r) if (tile.has(r, 0))
        frames[tile.node(r, 0) * n_columns + i] = table[(i64)targets[tile.node(r, 0)] * n_columns + i];
    multiply(tile, 0, frames, drive, n_columns, width, [&](int j, const float* sums) {
        EACH_ROW(r) if (tile.has(r, 0)) driven[tile.node(r, 0) * width + j] = sums[r];
    });
}

// A block runs the whole Gibbs chains of ROWS nodes. `driven` is `frames @ drive`.
//
// It fills the gradients by each node's hidden biases, visible biases (`d_fed`) and kept
// activities. The drive's is then `frames.T @ d_driven + samples.T @ negative`.
KERNEL __launch_bounds__(1024)
contrast(int n_nodes, const float* frames, const float* weights, const float* biases,
         const float* kept, const float* driven, int width, int n_columns, const float* drive,
         const float* reverse, const float* feedback, const float* feedback_transposed,
         const float* visible, const float* base, int n_hidden, int n_features,
         int from_noise_one_in, int n_sweeps, unsigned seed, float* samples, float* negative,
         float* d_driven, float* d_biases, float* d_fed, float* d_kept, float* d_visible,
         float* log_odds, double* loss) {
    const Tile tile(nullptr, n_nodes);
    float *fed = d_fed, *on = negative, *positive = d_kept;  // Each is done with before it is overwritten.
    // A node has a key, and each of its draws a number.
    const auto draw = [&](i64 node, i64 number, float mean) {
        return (float)(uniform(random_bits(seed, node), number) < mean);
    };
    const auto from_noise = [&](i64 node) { return draw(node, -1, 1.0f / from_noise_one_in) > 0.0f; };

    multiply(tile, 0, kept, feedback, width, n_columns, [&](int i, const float* sums) {
        EACH_ROW(r) if (tile.has(r, 0)) {
            const i64 node = tile.node(r, 0), at = node * n_columns + i;
            if (i == 0) log_odds[node] = 0.0f;
            fed[at] = visible[i] + sums[r];
            samples[at] = from_noise(node) ? draw(node, i, sigmoid(base[i]) * (i < n_features)) : frames[at];
        }
    });
    for (i64 sweep = 1; sweep <= n_sweeps; ++sweep) {
        const i64 number = sweep * (width + n_columns);
        multiply(tile, 0, samples, drive, n_columns, width, [&](int j, const float* sums) {
            EACH_ROW(r) if (tile.has(r, 0)) {
                const i64 node = tile.node(r, 0), at = node * width + j;
                on[at] = draw(node, number + j, sigmoid(biases[at] + sums[r]) * (j < n_hidden));
            }
        });
        multiply(tile, 0, on, reverse, width, n_columns, [&](int i, const float* sums) {
            EACH_ROW(r) if (tile.has(r, 0)) {
                const i64 node = tile.node(r, 0), at = node * n_columns + i;
                samples[at] = draw(node, number + width + i, sigmoid(fed[at] + sums[r]) * (i < n_features));
            }
        });
    }

    // A chain from noise counts with probability p(its end) / (p(its end) + p(the frame)).
    multiply(tile, 0, samples, drive, n_columns, width, [&](int j, const float* sums) {
        EACH_ROW(r) if (tile.has(r, 0) && j < n_hidden && from_noise(tile.node(r, 0))) {
            const i64 at = tile.node(r, 0) * width + j;
            const float gain = softplus(biases[at] + sums[r]) - softplus(biases[at] + driven[at]);
            atomicAdd(log_odds + tile.node(r, 0), gain);
        }
    });
    EACH_OWN(i, n_columns) EACH_ROW(r) if (tile.has(r, 0) && from_noise(tile.node(r, 0))) {
        const i64 at = tile.node(r, 0) * n_columns + i;
        atomicAdd(log_odds + tile.node(r, 0), fed[at] * (samples[at] - frames[at]));
    }
    __syncthreads();
    EACH_OWN(i, n_columns) EACH_ROW(r) if (tile.has(r, 0) && from_noise(tile.node(r, 0))) {
        const i64 node = tile.node(r, 0), at = node * n_columns + i;
        if (draw(node, -2, sigmoid(log_odds[node])) == 0.0f) samples[at] = frames[at];
    }

    multiply(tile, 0, samples, drive, n_columns, width, [&](int j, const float* sums) {
        EACH_ROW(r) if (tile.has(r, 0)) {
            const i64 at = tile.node(r, 0) * width + j;
            const float weight = weights[tile.node(r, 0)];
            positive[at] = sigmoid(biases[at] + driven[at]) * (j < n_hidden);
            negative[at] = weight * sigmoid(biases[at] + sums[r]) * (j < n_hidden);
            d_driven[at] = -weight * positive[at];
            d_biases[at] = negative[at] + d_driven[at];
        }
    });

    // The loss that is reported is the cross-entropy of a one-step reconstruction.
    float own_loss = 0.0f;
    multiply(tile, 0, positive, reverse, width, n_columns, [&](int i, const float* sums) {
        float for_visible = 0.0f;
        EACH_ROW(r) if (tile.has(r, 0)) {
            const i64 at = tile.node(r, 0) * n_columns + i;
            const float weight = weights[tile.node(r, 0)];
            const float guess = sigmoid(fed[at] + sums[r]) * (i < n_features);
            own_loss -= weight * logf(guess * frames[at] + (1.0f - guess) * (1.0f - frames[at]) + 1e-20f);
            for_visible += d_fed[at] = weight * (samples[at] - frames[at]);
        }
        atomicAdd(d_visible + i, for_visible);
    });
    own_loss = warp_sum(own_loss);
    if (threadIdx.x % WARP == 0) atomicAdd(loss, (double)own_loss);

    multiply(tile, 0, d_fed, feedback_transposed, n_columns, width, [&](int j, const float* sums) {
        EACH_ROW(r) if (tile.has(r, 0)) d_kept[tile.node(r, 0) * width + j] = sums[r];
    });
}
