"""The strings of Williams and Hinton (1990): the cross product of two cyclic generators."""

import string
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.utils import Bunch

from .._parameters import FRACTION, check_values, generator, integer, one_of

_SYMBOLS = np.array(list(string.digits[1:] + string.ascii_letters))
_STREAMS = ("train", "validation", "test")
_RULES = {
    "n_per_class": integer(1),
    "n_states": integer(3, 7),
    "length": integer(1),
    "stay": FRACTION,
    "noise": FRACTION,
    "subset": one_of(*_STREAMS, "all"),
}


def _log_likelihood(outputs: np.ndarray, moves: np.ndarray, emissions: np.ndarray) -> np.ndarray:
    """Run the forward algorithm over ``outputs``, strings by generators by positions."""
    belief = np.full((*outputs.shape[:2], len(moves)), 1 / len(moves))
    total = np.zeros(outputs.shape[:2])
    for t in range(outputs.shape[2]):
        belief *= emissions[outputs[:, :, t]]
        mass = np.maximum(belief.sum(axis=2), 1e-300)
        total += np.log(mass)
        belief = (belief / mass[..., None]) @ moves
    return total.sum(axis=1)


def make_cross_product_strings(
    n_per_class: int = 1000,
    *,
    n_states: int = 3,
    length: int = 6,
    stay: float = 1 / 3,
    noise: float = 0.06,
    subset: str = "train",
    return_X_y: bool = False,
    random_state: Any = None,
) -> Any:
    """Generate the two classes of strings of Williams and Hinton (1990).

    A string's symbols each encode the outputs of two independent generators. A generator steps
    round a cycle of states, forward in class 0 (the paper's ABC) and backward in class 1 (ACB).

    Parameters
    ----------
    n_per_class : int, default=1000
        Strings of each class, in each subset.
    n_states : int, default=3
        States of each generator, from 3 to 7. There are ``n_states ** 2`` symbols.
    length : int, default=6
        Symbols in a string.
    stay : float, default=1/3
        The probability that a generator keeps its state. The paper does not give it; this value
        gives error counts close to the paper's.
    noise : float, default=0.06
        The probability that a generator outputs another state's letter.
    subset : {"train", "validation", "test", "all"}, default="train"
        With one integer ``random_state``, the subsets are independent draws. ``"all"`` is the
        training and then the test strings.
    return_X_y : bool, default=False
        Whether to return ``(data, target)`` alone.
    random_state : int, RandomState or Generator, default=None
        Seeds the draws.

    Returns
    -------
    Bunch or tuple
        ``data`` is the list of strings and ``target`` their classes. ``bayes_prediction`` and
        ``bayes_proba`` come from the true generators, which no classifier beats on average.
        ``states`` holds the generators' states, strings by 2 by positions.

    Examples
    --------
    >>> from sklearn_seqbm.datasets import make_cross_product_strings
    >>> task = make_cross_product_strings(random_state=0)
    >>> len(task.data), len(task.data[0])
    (2000, 6)
    >>> bool((task.bayes_prediction == task.target).mean() > 0.98)
    True
    """
    check_values(_RULES, locals())
    streams = dict(zip(_STREAMS, generator(random_state).spawn(len(_STREAMS)), strict=True))
    shape, parts = (2 * n_per_class, 2, length), []
    for rng in map(streams.__getitem__, ["train", "test"] if subset == "all" else [subset]):
        target = rng.permutation(np.repeat([0, 1], n_per_class))
        steps = (rng.random(shape) >= stay) * (1 - 2 * target)[:, None, None]
        steps[:, :, 0] = rng.integers(n_states, size=shape[:2])
        states = steps.cumsum(axis=2) % n_states
        slips = (rng.random(shape) < noise) * rng.integers(1, n_states, size=shape)
        parts.append((target, states, (states + slips) % n_states))
    target, states, outputs = map(np.concatenate, zip(*parts, strict=True))
    data = list(map("".join, _SYMBOLS[outputs[:, 0] * n_states + outputs[:, 1]].tolist()))
    if return_X_y:
        return data, target

    same = np.eye(n_states)
    emissions = np.where(same, 1 - noise, noise / (n_states - 1))
    cycles = [stay * same + (1 - stay) * np.roll(same, step, axis=1) for step in (1, -1)]
    scores = np.column_stack([_log_likelihood(outputs, moves, emissions) for moves in cycles])
    return Bunch(
        data=data,
        target=target,
        states=states,
        bayes_prediction=scores.argmax(axis=1),
        bayes_proba=softmax(scores, axis=1),
    )
