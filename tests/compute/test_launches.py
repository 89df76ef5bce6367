"""Launching kernels, the helpers in ``common.cu``, and the host stand-in's own faithfulness."""

from importlib.resources import files

import numpy as np
import pytest
from scipy.stats import chisquare

from sklearn_seqbm._compute.cuda import Program, cupy_module
from sklearn_seqbm._training.cuda_batches import slots_for

SOURCE = (
    (files("sklearn_seqbm._compute") / "common.cu").read_text()
    + """
KERNEL permute(i64 n_items, i64 n, i64* out) {
    TAKE_ITEM(item);
    out[item] = shuffled(item % n, n, item / n);
}

KERNEL deal(i64 n_items, i64 n_slots, unsigned key, i64* out) {
    TAKE_ITEM(item);
    out[item] = dealt(item % n_slots, item / n_slots, n_items / n_slots, key);
}

KERNEL reverse_and_sum(int waits, const float* values, float* reversed, float* sums) {
    extern __shared__ float row[];
    __shared__ float by_warp[4], unused[2][3];
    const int i = threadIdx.x, at = blockIdx.x * blockDim.x + i;
    row[i] = values[at];
    const float sum = warp_sum(values[at]);
    if (i % WARP == 0) by_warp[i / WARP] = sum;
    if (waits) __syncthreads();
    reversed[at] = row[blockDim.x - 1 - i];
    if (i == 0) sums[blockIdx.x] = by_warp[0] + by_warp[1] + by_warp[2];
}

KERNEL queue_up(int* n_seen, int* order) { order[atomicAdd(n_seen, 1)] = threadIdx.x; }

KERNEL leave_early(int n_staying) {
    if (threadIdx.x < n_staying) __syncthreads();
}
"""
)


def permutations(n, n_keys):
    cupy = cupy_module()
    out = cupy.empty((n_keys, n), np.int64)
    Program(cupy, SOURCE).permute(out.size, n, out)
    return cupy.asnumpy(out)


@pytest.mark.parametrize("n", [1, 2, 3, 16, 17, 1000, 65_537])
def test_a_shuffle_holds_every_row_once(gpu, n):
    assert (np.sort(permutations(n, 3)) == np.arange(n)).all()


@pytest.mark.parametrize("n", [5, 40])
def test_a_shuffle_makes_any_two_rows_neighbours_equally_often(gpu, n):
    drawn = permutations(n, 20_000)
    pairs = np.bincount(drawn[:, 0] * n + drawn[:, 1], minlength=n * n).reshape(n, n)
    assert chisquare(pairs[~np.eye(n, dtype=bool)]).pvalue > 1e-3


@pytest.mark.parametrize("batch_size", [1, 7, 100, 2000])
def test_a_pass_deals_every_row_once_to_a_slot_that_holds_it(gpu, batch_size):
    cupy = cupy_module()
    lengths = np.random.default_rng(0).geometric(0.1, 1003)
    order, n_batches, offsets = slots_for(lengths, batch_size)
    room = np.diff(offsets)
    passes = []
    for key in (1, 2):
        out = cupy.empty((n_batches, len(room)), np.int64)
        Program(cupy, SOURCE).deal(out.size, len(room), key, out)
        passes.append(cupy.asnumpy(out))
    is_filled = passes[0] < len(lengths)
    assert sorted(passes[0][is_filled]) == list(range(len(lengths)))
    spare = room - np.where(is_filled, lengths[order].take(passes[0], mode="clip"), 0)
    assert len(room) <= batch_size
    assert spare.min() >= 0
    assert spare.sum(axis=1).max() <= lengths.max()
    assert n_batches == 1 or (passes[0] != passes[1]).mean() > 0.8


def reverse_and_sum(values, waits):
    cupy = cupy_module()
    flipped, sums = cupy.empty(values.shape, np.float32), cupy.empty(len(values), np.float32)
    Program(cupy, SOURCE).reverse_and_sum.in_blocks(
        *values.shape, waits, cupy.asarray(values), flipped, sums, shared_bytes=values[0].nbytes
    )
    return cupy.asnumpy(flipped), cupy.asnumpy(sums)


def test_a_block_shares_memory_and_waits(gpu):
    values = np.arange(5 * 96, dtype=np.float32).reshape(5, 96)
    flipped, sums = reverse_and_sum(values, waits=True)
    np.testing.assert_array_equal(flipped, values[:, ::-1])
    np.testing.assert_array_equal(sums, values.sum(axis=1))


def test_the_stand_in_shows_a_missing_barrier(host_cupy):
    flipped, _ = reverse_and_sum(np.ones((5, 96), np.float32), waits=False)
    assert np.isnan(flipped).any(axis=1).all()


def test_the_stand_in_shuffles_threads(host_cupy):
    order = host_cupy.zeros(64, np.int32)
    Program(host_cupy, SOURCE).queue_up.in_blocks(1, 64, host_cupy.zeros(1, np.int32), order)
    order = host_cupy.asnumpy(order)
    assert sorted(order) == list(range(64))
    assert (np.abs(np.diff(order)) > 1).mean() > 0.5


def test_the_stand_in_refuses_a_barrier_that_some_threads_skip(host_cupy):
    kernel = Program(host_cupy, SOURCE).leave_early
    with pytest.raises(AssertionError, match="never come"):
        kernel.in_blocks(2, 64, 63)
    kernel.in_blocks(2, 64, 64)


def test_the_stand_in_counts_what_reaches_the_device(host_cupy):
    values = host_cupy.asarray(np.arange(600))
    Program(host_cupy, SOURCE).permute(300, 300, values[300:].reshape(3, 100))
    assert int((values + 1).sum()) == 2 * sum(range(300)) + 600
    assert host_cupy.counts == {
        "uploads": 1,
        "launches": 1,
        "operations": 2,
        "downloads": 1,
        "synchronisations": 1,
    }
    assert host_cupy.threads == {"permute": 384}


def test_the_stand_in_refuses_what_cupy_refuses(host_cupy):
    on_device, on_host = host_cupy.zeros(3), np.zeros(3)
    for mistake in (np.asarray, np.exp, on_host.__iadd__, lambda x: x + on_host):
        with pytest.raises(TypeError):
            mistake(on_device)
