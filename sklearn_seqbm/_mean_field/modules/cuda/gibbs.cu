// Gibbs sampling in a module that reads one-hot symbols; ../cpu_gibbs.py gives the maths.

// A thread per slot runs a chain from its string, in the module of its class. It leaves the codes in
// `places`, the `windows` and the `inputs` as `read_rows` would for the string that it gets to.
// `on` is room for positions by groups by units.
KERNEL gibbs(i64 n_items, const i64* offsets, const int* slots, const float* symbols,
             const float* fields, const float* within, const float* between, const float* visible,
             int n_groups, int n_units, int n_chains, int window, int n_codes, int n_positions,
             int n_classes, int n_sweeps, unsigned seed, float* on, int* all_places, float* windows,
             float* inputs) {
    TAKE_ITEM(index);
    const Slot slot = ((const Slot*)slots)[index];
    const Groups groups = {slot.label * n_groups, n_groups, n_units, n_chains};
    const i64 start = offsets[index], n = groups.size(), n_hidden = n_units * n_chains;
    const int length = slot.length, half = window / 2, n_symbols = n_codes - 2;
    Place* places = (Place*)all_places + start;
    on += start * n;
    for (i64 at = 0; at < length * n; ++at) on[at] = 0.0f;

    const auto in_view = [&](int t, int tap) {
        const int seen = t + tap - half;
        return 0 <= seen && seen < length ? places[seen].code : n_symbols;  // END follows the symbols.
    };
    const auto weight = [&](int tap, int code, int j) {
        return symbols[((i64)tap * n_codes + code) * n_hidden + groups.unit(j)];
    };
    const auto logit = [&](int t, int k) {
        float sum = visible[(i64)k * n_classes + slot.label];
        if (n_positions) sum += visible[((i64)(1 + places[t].bin) * n_codes + k) * n_classes + slot.label];
        for (int viewer = max(t + half - window + 1, 0); viewer < min(t + half + 1, length); ++viewer)
            for (int j = 0; j < n; ++j) sum += on[viewer * n + j] * weight(t - viewer + half, k, j);
        return sum;
    };

    const unsigned key = random_bits(seed, index);
    i64 counter = 0;
    for (int sweep = 0; sweep < n_sweeps; ++sweep) {
        for (int t = 0; t < length; ++t)
            for (int j = 0; j < n; ++j) {
                float* own = on + t * n;
                float field = field_at(fields, n_hidden, n_positions, places[t], groups.unit(j));
                for (int tap = 0; tap < window; ++tap) field += weight(tap, in_view(t, tap), j);
                for (int i = j % n_groups; i < n; i += n_groups) {
                    if (t > 0) field += own[i - n] * between[groups.link(i, j)];
                    if (i != j) field += own[i] * within[groups.link(min(i, j), max(i, j))];
                    if (t + 1 < length) field += own[i + n] * between[groups.link(j, i)];
                }
                own[j] = uniform(key, counter++) < sigmoid(field);
            }
        // Each symbol in turn takes the place of the choice so far, by its share of the mass so far.
        for (int t = 0; t < length; ++t) {
            float log_mass = logit(t, 0);
            places[t].code = 0;
            for (int k = 1; k < n_symbols; ++k) {
                const float lead = logit(t, k) - log_mass;
                if (uniform(key, counter++) < sigmoid(lead)) places[t].code = k;
                log_mass += softplus(lead);
            }
        }
    }

    for (int t = 0; t < length; ++t) {
        for (int tap = 0; tap < window; ++tap)
            for (int k = 0; k < n_codes; ++k) windows[((start + t) * window + tap) * n_codes + k] = k == in_view(t, tap);
        for (int unit = 0; unit < n_hidden; ++unit)
            inputs[(start + t) * n_hidden + unit] = field_at(fields, n_hidden, n_positions, places[t], unit);
    }
}
