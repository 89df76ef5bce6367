"""Both RTRBMs as steps of a pipeline."""

import numpy as np
import pandas as pd
import pytest
from support.models import WORDS, rtrbm

from sklearn_seqbm import BernoulliRTRBM

FRAMES = np.random.default_rng(0).integers(2, size=(4, 5, 3))


def bernoulli():
    return BernoulliRTRBM(4, max_iter=1, random_state=0)


@pytest.mark.parametrize(("make", "X"), [(rtrbm, WORDS), (bernoulli, list(FRAMES))])
def test_fit_transform_reads_a_generator_once(make, X):
    np.testing.assert_array_equal(make().fit_transform(iter(X)), make().fit(X).transform(X))


def test_pandas_output_of_a_panel_has_a_row_for_each_recording():
    index = pd.MultiIndex.from_product([list("wxyz"), range(5)])
    panel = pd.DataFrame(FRAMES.reshape(-1, 3), index=index)
    found = bernoulli().set_output(transform="pandas").fit_transform(panel)
    assert found.index.tolist() == list("wxyz")
    assert found.columns[0] == "bernoullirtrbm0"
    np.testing.assert_array_equal(found, bernoulli().fit_transform(FRAMES))
