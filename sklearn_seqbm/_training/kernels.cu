// The optimiser's update, in one pass over the flat weights. See cpu_kernels.py.

KERNEL update(i64 n_items, float* state, float* gradients, int n_shards, const i64* bounds,
              const float* settings, int adam, float rate, float scale, float correction,
              float blend, float forgetting) {
    TAKE_ITEM(i);
    int block = 0;
    while (i >= bounds[block + 1]) ++block;
    const float* own = settings + 5 * block;
    const float step = rate * own[0], keep = 1.0f - fminf(step * own[2], 1.0f);

    float g = 0.0f;
    for (int shard = 0; shard < n_shards; ++shard) {
        g += gradients[shard * n_items + i];
        gradients[shard * n_items + i] = 0.0f;
    }
    float w = state[i];
    if (own[4] > 0.0f && g == 0.0f) {
        state[n_items + i] += (w - state[n_items + i]) * blend;
        return;
    }
    g = g * scale + w * own[1];
    float direction = state[2 * n_items + i] = state[2 * n_items + i] * 0.9f + g * 0.1f;
    if (adam) {
        float& square = state[3 * n_items + i];
        square = square * (1.0f - forgetting) + g * g * forgetting;
        direction /= sqrtf(square) + 1e-8f;
    }
    state[i] = w = clip(w * keep - direction * step * correction, own[3]);
    state[n_items + i] += (w - state[n_items + i]) * blend;
}
