"""Ridge regression in the dual, with every row's leave-one-out error at little further cost.

With the Gram matrix ``K``, the rows' weights on the diagonal of ``W``, and the targets ``Y``:

    A = inverse(K + penalty * inverse(W))
    duals = A @ Y
    leave-one-out error of row i = duals[i] / A[i, i]

References
----------
Rifkin and Lippert (2007). Notes on regularized least squares.
"""

import numpy as np
from scipy.linalg import cholesky, lapack

_PENALTIES = np.logspace(-4, 1, 11)  # For a Gram matrix whose diagonal is about 1.
_MAX_SEARCHED_ROWS = 500
_ROUNDING = 3e-5


def fit_ridge(
    gram: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Give the duals and the leave-one-out errors, each of the targets' shape.

    ``gram`` has shape (n_rows, n_rows), ``targets`` (n_rows, n_targets), ``weights`` (n_rows,).
    """
    matrix = gram.astype(np.float64)
    # However heavy a row is, its penalty must outweigh the rounding in its products.
    matrix[np.diag_indices_from(matrix)] += np.maximum(
        penalty / weights, _ROUNDING * gram.diagonal()
    )
    root = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    inverse_root, _ = lapack.dtrtri(root, lower=True, overwrite_c=True)
    duals = inverse_root.T @ (inverse_root @ targets)
    diagonal = np.einsum("ij,ij->j", inverse_root, inverse_root)
    return duals, duals / diagonal[:, None]


def choose_penalty(gram: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """Give the penalty of least leave-one-out squared error, on the first few hundred rows.

    The best penalty is a ratio of noise to signal, so it changes little with the number of rows.
    """
    some = slice(_MAX_SEARCHED_ROWS)
    losses = []
    penalties = _PENALTIES * weights.mean()
    for penalty in penalties:
        _, errors = fit_ridge(gram[some, some], targets[some], weights[some], penalty)
        losses.append(weights[some] @ np.square(errors).sum(axis=1))
    return float(penalties[np.argmin(losses)])
