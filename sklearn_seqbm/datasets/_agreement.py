"""Strings whose two halves agree in many ways at once."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._parameters import FRACTION, check_values, generator, integer, one_of

_STREAMS = ("train", "validation", "test")
_RULES = {
    "n_samples": integer(1),
    "n_bits": integer(1),
    "violations": FRACTION,
    "n_flips": integer(1),
    "subset": one_of(*_STREAMS, "all"),
}


def make_agreement_strings(
    n_samples: int = 4000,
    *,
    n_bits: int = 10,
    violations: float = 0.0,
    n_flips: int = 1,
    subset: str = "train",
    return_X_y: bool = False,
    random_state: Any = None,
) -> Any:
    """Generate strings whose second half repeats the random bits of the first.

    Position ``i`` holds the symbol ``2 * i + bit``, so no symbol occurs at two positions. To
    predict the second half, a hidden Markov model needs ``2 ** n_bits`` states, and a network
    needs ``n_bits`` units. A sequence model carries ``2 * n_bits + model.score(data) / log(2)``
    bits from one half to the other, which is at most ``n_bits`` on new strings.

    Parameters
    ----------
    n_samples : int, default=4000
        Strings in each subset.
    n_bits : int, default=10
        The number of ways in which the halves agree. A string has twice as many symbols.
    violations : float, default=0.0
        The share of the strings whose halves disagree. 0.5 gives a balanced task for a classifier.
    n_flips : int, default=1
        How many bits differ between the halves of such a string.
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
        ``data`` is the list of strings, each a list of integers. ``target`` is 1 where the halves
        agree, and otherwise 0. ``bits`` holds the bits, strings by 2 halves by ``n_bits``.

    References
    ----------
    Williams and Hinton (1990). Mean field networks that learn to discriminate temporally
    distorted strings. Connectionist Models: Proceedings of the 1990 Summer School.

    Examples
    --------
    >>> from sklearn_seqbm.datasets import make_agreement_strings
    >>> string = make_agreement_strings(n_bits=3, random_state=0).data[0]
    >>> [symbol // 2 for symbol in string]
    [0, 1, 2, 3, 4, 5]
    >>> [symbol + 6 for symbol in string[:3]] == string[3:]
    True
    """
    check_values(_RULES, locals())
    if n_flips > n_bits:
        raise ValueError(f"n_flips={n_flips} is greater than n_bits={n_bits}.")
    streams = dict(zip(_STREAMS, generator(random_state).spawn(len(_STREAMS)), strict=True))
    parts = []
    for name in ["train", "test"] if subset == "all" else [subset]:
        rng = streams[name]
        first = rng.integers(2, size=(n_samples, n_bits))
        disagrees = rng.permutation(n_samples) < round(violations * n_samples)
        flips = rng.permuted(np.outer(disagrees, np.arange(n_bits) < n_flips), axis=1)
        parts.append(np.stack([first, first ^ flips], axis=1))

    bits = np.concatenate(parts)
    data = (2 * np.arange(2 * n_bits) + bits.reshape(len(bits), -1)).tolist()
    target = (bits[:, 0] == bits[:, 1]).all(axis=1).astype(np.int64)
    return (data, target) if return_X_y else Bunch(data=data, target=target, bits=bits)
