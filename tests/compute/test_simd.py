import numba
import numpy as np
import pytest
from scipy.special import expit

from sklearn_seqbm._compute import simd
from sklearn_seqbm._compute.simd import LANES, load, store


@pytest.mark.parametrize(
    ("function", "reference", "x", "atol"),
    [
        (simd.exp, np.exp, np.linspace(-40, 40, 4096), 0),
        (simd.log, np.log, np.geomspace(1e-30, 1e30, 4096), 2e-7),
        (simd.sigmoid, expit, np.linspace(-40, 100, 4096), 0),
        (simd.softplus, lambda x: np.logaddexp(0, x), np.linspace(-100, 100, 4096), 3e-7),
    ],
)
def test_functions_match_numpy(function, reference, x, atol):
    @numba.njit
    def apply(values):
        for i in range(0, len(values), LANES):
            store(values, (i,), function(load(values, (i,))))
        return values

    x = x.astype(np.float32)
    np.testing.assert_allclose(apply(x.copy()), reference(x.astype(float)), rtol=1e-6, atol=atol)


def test_random_lanes_are_uniform_and_match_the_scalar_form():
    @numba.njit
    def draw(out):
        for i in range(0, out.shape[1], LANES):
            store(out, (0, i), simd.uniform_lanes(7, i))
        for i in range(out.shape[1]):
            out[1, i] = simd.uniform(7, i)
        return out

    lanes, scalars = draw(np.empty((2, 2**16), np.float32))
    np.testing.assert_array_equal(lanes, scalars)
    np.testing.assert_allclose(np.histogram(lanes, 8, (0, 1))[0], 2**13, rtol=0.05)
    assert abs(np.corrcoef(lanes[1:], lanes[:-1])[0, 1]) < 0.02
