import sys

import numba
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sklearn_seqbm._compute.products import (
    _blas_integer,
    multiply,
    multiply_by_slim_tiles,
    multiply_by_tiles,
)
from sklearn_seqbm._compute.simd import LANES
from sklearn_seqbm._rtrbm.cpu_recurrence import transpose


def random_matrix(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@pytest.mark.parametrize(
    ("function", "n_vectors"),
    [
        (multiply_by_tiles, st.integers(6, 14)),
        (multiply_by_slim_tiles, st.integers(6, 14)),
        (numba.njit(lambda a, b, out: multiply(a, b, out)), st.sampled_from([1, 5, 6, 20, 21])),
    ],
)
@given(n_rows=st.integers(1, 22), depth=st.integers(1, 700), flip=st.booleans(), data=st.data())
def test_products_match_numpy_and_write_only_their_rows(
    function, n_vectors, n_rows, depth, flip, data
):
    a = random_matrix(depth, n_rows).T if flip else random_matrix(n_rows, depth)
    b = random_matrix(depth, LANES * data.draw(n_vectors))
    out = np.full((n_rows + 2, b.shape[1]), np.nan, np.float32)
    function(a, b, out[1:-1])
    np.testing.assert_allclose(out[1:-1], a.astype(float) @ b, atol=1e-3)
    assert np.isnan(out[[0, -1]]).all()


def test_a_product_leaves_its_operands_references_as_they_were():
    @numba.njit
    def twice(a, b, out):
        multiply(a, b, out)
        multiply(a, b, out)

    a, b, out = random_matrix(4, 8), random_matrix(8, 96), random_matrix(4, 96)
    twice(a, b, out)
    before = sys.getrefcount(a)
    twice(a, b, out)
    assert sys.getrefcount(a) == before


@pytest.mark.parametrize("byte_order", ["little", "big"])
@pytest.mark.parametrize(("c_type", "n_bytes"), [("int", 4), ("int64_t", 8)])
def test_blas_reads_the_sizes_that_it_is_passed(c_type, n_bytes, byte_order):
    kind = _blas_integer(f"void (char *, char *, {c_type} *, {c_type} *)", byte_order)
    passed = (320).to_bytes(kind.width // 8, byte_order) + b"\xff" * 8
    assert int.from_bytes(passed[:n_bytes], byte_order) == 320


@given(st.integers(1, 5))
@example(13)
def test_transposing_by_tiles_matches_numpy(n_vectors):
    matrix = random_matrix(LANES * n_vectors, LANES * n_vectors)
    out = np.empty_like(matrix)
    transpose(matrix, out)
    np.testing.assert_array_equal(out, matrix.T)
