"""The wait for a first result after installing: a new process, with no compiled kernels."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
from _timing import in_turn

PEER = "import sklearn.linear_model"

_FIT_AND_PREDICT = """
from sklearn_seqbm import {estimator}
from sklearn_seqbm.datasets import load_place_names

X, y = load_place_names(subset="train", return_X_y=True)
{estimator}(random_state=0).fit(X[::32], y[::32]).predict(X[::32])
"""


def _run_with_an_empty_cache(code: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        subprocess.run([sys.executable, "-c", code], env=environment, check=True)


def first_fit_seconds(estimator: str, repeats: int = 7) -> np.ndarray:
    """Time fitting this estimator on 300 names and predicting, and then ``PEER``."""
    programs = (_FIT_AND_PREDICT.format(estimator=estimator), PEER)
    return in_turn([partial(_run_with_an_empty_cache, code) for code in programs], repeats)
