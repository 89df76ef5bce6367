"""The weights that descent starts from."""

import math

import numpy as np
from scipy.sparse import coo_array, diags_array
from sklearn.utils.extmath import randomized_svd

from ..._input.corpus import Corpus
from ..._parameters import draw_seed
from ..._training.layout import Weights
from .objective import VECTOR_BOUND
from .shape import BIAS, BY_POSITION, Shape

_VECTOR_JITTER = 0.1


def neighbour_vectors(
    corpus: Corpus, n_codes: int, size: int, rng: np.random.Generator
) -> np.ndarray:
    """Give each symbol a vector, near those of the symbols that have the same neighbours.

    These are the leading eigenvectors of two random steps from symbol to neighbouring symbol,
    scaled so that the numbers along the strings have a root mean square of 1.
    """
    codes = corpus.ended(n_codes - 2).codes
    steps = coo_array((np.ones(len(codes) - 1), (codes[:-1], codes[1:])), (n_codes, n_codes))
    neighbours = (steps + steps.T).tocsr()
    # The added counts keep rare symbols near the origin, as little is known of them.
    counts = neighbours.sum(axis=1) + 3
    scaling = diags_array(counts**-0.5)
    walk = scaling @ neighbours @ scaling
    axes, strengths, _ = randomized_svd(walk, min(size + 1, n_codes), random_state=draw_seed(rng))

    vectors = np.zeros((n_codes, size))
    # The first eigenvector is the same for every symbol.
    vectors[:, : len(strengths) - 1] = (scaling @ axes * strengths**2)[:, 1:]
    spread = math.sqrt(np.average(np.square(vectors).mean(axis=1), weights=counts))
    return vectors / max(spread, 1e-12)


def initial_weights(
    shape: Shape, corpus: Corpus, init_scale: float, rng: np.random.Generator
) -> Weights:
    """Draw unpadded weights. A hidden unit's input from below has a spread near ``init_scale``."""
    weights = {name: np.zeros(size, np.float32) for name, size in shape.arrays().items()}

    def same_for_every_class(name: str, spread: float) -> np.ndarray:
        """Draw one module's array and repeat it, so that all classes start equally likely."""
        module = rng.standard_normal((*weights[name].shape[:-1], shape.n_groups), np.float32)
        return np.tile(module * spread, shape.n_classes)

    if weights["vectors"].size:
        vectors = neighbour_vectors(corpus, shape.n_codes, shape.embedding_size, rng)
        vectors += rng.normal(0, _VECTOR_JITTER, vectors.shape)
        weights["vectors"][:] = vectors.clip(-VECTOR_BOUND, VECTOR_BOUND)

    weights["shared"][:] = rng.normal(0, shape.n_active**-0.5, weights["shared"].shape)
    if shape.n_codes:
        # A symbol may count only at one place. Descent finds that slowly, unless each shared unit
        # starts with some places of its own.
        spread = min(0.2 * math.sqrt(shape.n_positions), 2)
        by_position = weights["shared_fields"][BY_POSITION:]
        by_position[:] = rng.normal(0, spread, by_position.shape)
        weights["shared_fields"][BIAS] = -0.8 * spread

    n_inputs = shape.n_shared or shape.n_active
    weights["inputs"] = same_for_every_class("inputs", init_scale / math.sqrt(n_inputs))
    if shape.is_one_hot and shape.window == 1:
        # All order then lies in the links between slices, and zero is a saddle point for them.
        weights["between"] = same_for_every_class("between", init_scale / 2)
    # Units that are mostly off respond to rare events, wherever in a long sequence those come.
    weights["fields"][BIAS] = -1 if shape.is_one_hot else -3
    return weights
