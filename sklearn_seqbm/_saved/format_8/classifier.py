"""Bringing the classifier from format 7 to format 8. It gains no runs, filters or bounds."""

import math

import numpy as np

from ..._counts.estimate import Grams
from ..._counts.tally import Tally
from ..._parts import from_plain, plain_part, to_plain
from ..entries import Saved, Steps, set_structural

_MAX_PLACES = 256


def _migrate_classifier(saved: Saved) -> None:
    set_structural(saved, "n_filters", 0 if "_scaling_" in saved else "auto")
    if "_machine_" not in saved:
        if saved["generative_weight"] == "auto":
            saved["generative_weight"] = 0.0
        return

    machine = saved["_machine_"] = dict(saved["_machine_"], unknown_code=None)
    machine["couplings"] = list(map(_coupling, machine["couplings"]))
    if windows := machine["modules"].get("frame_windows"):
        machine["modules"] = machine["modules"] | {"frame_windows": windows | {"bound": math.inf}}
    saved["_proposal_"] = _proposal(saved["_proposal_"])
    _spell_out_generative_model(saved)


def _coupling(coupling: Saved) -> Saved:
    if coupling["__part__"] == "Pairs":
        return coupling | {"longest_run": 0, "contrasts": np.zeros(len(coupling["buckets"]))}
    if coupling["__part__"] == "LinearGaussian":
        return coupling | {"bound": math.inf}
    return coupling


def _proposal(proposal: Saved) -> Saved:
    """Split trigrams that were counted by position into plain trigrams, and symbols by position."""
    if proposal["__part__"] == "FrameProposal":
        return proposal | {"model": _coupling(proposal["model"])}
    tally = from_plain(proposal["tally"])
    grams = tally.grams
    trigrams = grams._replace(contexts=grams.contexts[:, 1:])
    placed = grams._replace(contexts=np.minimum(grams.contexts[:, :1], _MAX_PLACES))
    is_placed = (grams.targets < proposal["n_codes"] - 2) & proposal["is_aligned"]
    placed = Grams(*(column[is_placed] for column in placed))
    return plain_part(
        "StringProposal",
        n_codes=proposal["n_codes"],
        tally=to_plain(Tally.empty(3, tally.max_size).add_grams(trigrams)),
        places=to_plain(Tally.empty(2, tally.max_size).add_grams(placed)),
        lengths=proposal["lengths"],
        n_copies=proposal.get("n_passes", 1.0),
    )


def _spell_out_generative_model(saved: Saved) -> None:
    """Set the parameters that ``inference`` or ``generative_weight`` used to choose.

    A generative term that needed Gibbs sampling is left out of any further training.
    """
    resolved = saved["resolved_params_"] = saved["resolved_params_"] | {"n_filters": 0}
    resolved_weight = resolved.pop("generative_weight")
    weight = resolved_weight if saved["generative_weight"] == "auto" else saved["generative_weight"]
    if weight or saved["inference"] == "exact":
        for name in ("n_hidden", "window", "embedding_size", "n_shared", "n_positions"):
            if saved[name] == "auto":
                set_structural(saved, name, resolved[name])
    n_symbols = saved["_machine_"]["modules"]["shape"]["n_codes"] - 2
    is_tractable = resolved["window"] == 1 and resolved["n_hidden"] <= 8 and n_symbols <= 256
    saved["generative_weight"] = weight if is_tractable else 0.0


STEPS: Steps = {"MeanFieldStringClassifier": _migrate_classifier}
