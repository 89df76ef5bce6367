"""Opening classifiers that were saved in earlier formats."""

from typing import Any

import numpy as np

from .._estimator import switched_off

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


def migrate(saved: dict[str, Any], version: int) -> dict[str, Any]:
    """Switch off each part of the score that came after this version, and keep the rest."""
    for since, parameter, off in _PARTS:
        if version < since:
            saved = switched_off(saved, parameter)
        if version < since and "_state" in saved:
            state = saved["_state"] = saved["_state"] | off
            state.update({name: np.append(state[name], 0) for name in ("blend", "usual_blend")})
            if "reserved" in state:  # Their scores by the learnt parts lack this one's.
                state["reserved"] = state["reserved"][:2]
    if version == 5 and (shared := saved.get("_state", {}).get("shared")):
        saved = saved | {"_state": saved["_state"] | {"shared": _with_one_window(shared)}}
    return saved
