"""The parts of a class's score that are learnt from remembered rows, behind one interface."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._compute.device import Device
from .._input.corpus import Corpus
from .._training.rows import Rows
from .exemplars import Exemplars, exemplar_scores, fit_exemplars
from .modules import Shape
from .pairs import Form, Pairs, fit_pairs, pair_scores
from .shared import fit_shared, shared_scores

Arrays = list[np.ndarray]


class Part(NamedTuple):
    """``fit`` takes rows whose weights are counts, and ``scores`` the arrays that it gave."""

    is_on: bool
    fit: Callable[[Rows], tuple[np.ndarray, ...]]
    scores: Callable[[Arrays, Corpus], np.ndarray]


def learnt_parts(state: dict[str, Any], shape: Shape, device: Device) -> dict[str, Part]:
    """Give the parts in the blend's order, each by the entry of ``state`` that holds its arrays."""
    form, sizes = Form(*state["pair_form"]), (shape.n_codes, shape.n_classes)
    return {
        "pairs": Part(
            form.span > 0,
            lambda rows: fit_pairs(rows, form, shape.n_classes),
            lambda arrays, corpus: pair_scores(Pairs(*arrays), form, corpus, device),
        ),
        "exemplars": Part(
            state["n_exemplars"] > 0,
            lambda rows: fit_exemplars(rows, state["n_exemplars"], *sizes),
            lambda arrays, corpus: exemplar_scores(Exemplars(*arrays), corpus, device),
        ),
        "shared": Part(
            state["n_shared"] > 0,
            lambda rows: fit_shared(rows, state["n_shared"], *sizes),
            lambda arrays, corpus: shared_scores(arrays, corpus, device),
        ),
    }
