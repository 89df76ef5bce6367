"""Opening classifiers that were saved in earlier formats."""

from typing import Any

import numpy as np

from .entries import Saved, set_structural

# A part's first format version, its parameter, and the fitted state that switches it off.
_PARTS: list[tuple[int, str, dict[str, Any]]] = [
    (2, "pair_span", {"pair_form": [0, 0, False]}),
    (3, "n_exemplars", {"n_exemplars": 0}),
    (5, "n_shared", {"n_shared": 0}),
]


def _with_one_window(shared: list[np.ndarray]) -> list[np.ndarray]:
    """Describe format 5's shared units, whose lower layer read the whole track at once."""
    vectors, lower, *_ = shared
    return [np.arange((len(lower) - 1) // vectors.shape[1])[None], *shared]


def migrate_classifier(saved: Saved, version: int) -> None:
    """Switch off each part of the score that came after this version, and keep the rest."""
    state = saved["_state"]
    for since, parameter, off in _PARTS:
        if version < since:
            set_structural(saved, parameter, 0)
        if version < since and state:
            state.update(off)
            state.update({name: np.append(state[name], 0) for name in ("blend", "usual_blend")})
            if "reserved" in state:  # Their scores by the learnt parts lack this one's.
                state["reserved"] = state["reserved"][:2]
    if version == 5 and state.get("shared"):
        state["shared"] = _with_one_window(state["shared"])
