"""Opening classifiers of formats 1 to 6.

Their modules read one-hot symbols, and carry over unchanged. They held a sample of their training
rows, which becomes the counts that learning and sampling go on from, and is then dropped.
"""

from typing import Any

import numpy as np

from .._counts.estimate import Grams
from .._counts.table import contexts_of
from .._counts.tally import Tally, max_size_for
from .._input.corpus import Corpus
from .._parts import plain_part, to_plain
from .._training.rows import Rows
from .entries import Saved, set_structural, table_part
from .retired import Exemplars, SideNetwork
from .training import migrate_training

_TERMS = ["modules", "counts", "prior", "pairs", "exemplars", "side_network"]
"""The order of the saved blend. Earlier formats have only the first few."""


def migrate_classifier(saved: Saved, version: int) -> None:
    """Switch off each part that came later, and keep the rest."""
    state = saved["_state"]
    saved.pop("n_exemplars", None)
    saved.get("_structure_", {}).pop("n_exemplars", None)
    saved["noise"] = "auto"
    set_structural(saved, "input_type", "symbols")
    set_structural(saved, "stride", "auto")
    set_structural(saved, "embedding_size", 0)
    set_structural(saved, "n_shared", 0)  # It used to name the size of the side network.
    if not state:
        return

    span, *_ = state.get("pair_form", [0])
    if not span:
        set_structural(saved, "pair_span", 0)
    codes, offsets, counts, labels = state["memory"]
    memory = Rows(Corpus(codes, offsets), counts, labels)
    modules = _modules(state, saved)
    couplings = _couplings(state, version, saved["_structure_"]["ngram_order"], memory)
    saved["_machine_"] = plain_part(
        "Machine",
        modules=modules,
        couplings=list(couplings.values()),
        blend=_blend(state["blend"], ["modules", *couplings]),
        classes=plain_part("Classes", totals=state["class_totals"], weights=state["class_weights"]),
    )
    saved["_proposal_"] = _proposal(memory, *state["shape"][:2])
    saved["_trial_"] = None
    saved["_can_weigh_"] = False
    saved["resolved_params_"] = _resolved_params(saved, modules["shape"], span)

    # The weights are laid out anew, so Adam's moments start again.
    state.pop("optimizer", None)
    state.setdefault("sketch", np.sort(memory.corpus.fingerprints(memory.labels)))
    migrate_training(saved)


def _modules(state: Saved, saved: Saved) -> Saved:
    names = ["n_classes", "n_codes", "n_groups", "n_units", "window", "n_positions"]
    shape = dict(zip(names, state["shape"], strict=True))
    n_in_view = shape["window"] * shape["n_codes"]

    weights = dict(state["weights"])
    symbols = weights.pop("symbols")
    weights["inputs"] = symbols.reshape(n_in_view, *symbols.shape[2:])
    weights["vectors"] = np.zeros((shape["n_codes"], 0), np.float32)
    weights["shared"] = np.zeros((n_in_view, 0), np.float32)
    weights["shared_fields"] = np.zeros((len(weights["fields"]), 0), np.float32)

    # Conjugate gradient's tolerance held in prediction too.
    tolerance: dict[str, Any] = {"tol": 1e-4, "max_sweeps": 200} if saved["solver"] == "cg" else {}
    return plain_part(
        "Modules",
        shape=plain_part("Shape", **shape),
        settling=plain_part("Settling", **tolerance),
        weights=weights,
    )


def _couplings(state: Saved, version: int, order: int, memory: Rows) -> dict[str, Saved]:
    """Give the terms beside the modules, by name."""
    n_classes, n_codes = state["shape"][:2]
    couplings = {}
    if order:
        ended = memory.corpus.ended(n_codes - 2)
        tally = Tally.empty(order, max_size_for(n_classes)).add(ended, memory.counts, memory.labels)
        couplings["counts"] = plain_part(
            "NeighbourCounts",
            n_codes=n_codes,
            tally=to_plain(tally),
            table=table_part(state["table"]),
            tabled=np.bincount(tally.grams.labels, tally.grams.counts, n_classes),
        )
    if state.get("pair_form", [0])[0]:
        couplings["pairs"] = _pairs(state, float(memory.counts.sum()), n_classes)
    if state.get("exemplars"):
        couplings["exemplars"] = to_plain(Exemplars(*state["exemplars"]))
    if side := state.get("shared"):
        if version == 5:  # Its lower layer read all the points at once.
            vectors, lower, *_ = side
            side = [np.arange((len(lower) - 1) // vectors.shape[1])[None], *side]
        windows, *layers = side
        layers = [np.asarray(layer, np.float64) for layer in layers]
        couplings["side_network"] = to_plain(SideNetwork(windows, *layers))
    return couplings


def _pairs(state: Saved, n_rows: float, n_classes: int) -> Saved:
    span, n_positions, is_aligned = state["pair_form"]
    nothing = [np.zeros(0, np.int32), np.zeros(0), np.zeros((0, n_classes), np.float32)]
    buckets, rarities, weights = state.get("pairs") or nothing
    return plain_part(
        "Pairs",
        span=span,
        n_positions=n_positions,
        is_aligned=is_aligned,
        buckets=buckets,
        frequencies=np.exp(1 - np.asarray(rarities, np.float64)) * (1 + n_rows) - 1,
        n_rows=n_rows,
        weights=weights,
    )


def _blend(values: np.ndarray, names: list[str]) -> Saved:
    by_name = dict(zip(_TERMS, values.tolist(), strict=False))
    weights = {name: by_name[name] for name in names}
    return plain_part(
        "Blend", weights=weights, prior_weight=by_name["prior"], usual_weights=weights
    )


def _proposal(memory: Rows, n_classes: int, n_codes: int) -> Saved:
    """Count what sampling needs: trigrams, by position if all rows have one length, and lengths."""
    lengths, length_of_row = np.unique(memory.corpus.lengths, return_inverse=True)
    counts = np.zeros((len(lengths), n_classes))
    np.add.at(counts, (length_of_row, memory.labels), memory.counts)

    is_aligned = len(lengths) == 1
    ended = memory.corpus.ended(n_codes - 2)
    contexts = np.column_stack([ended.positions() * is_aligned, contexts_of(ended, 2)])
    grams = Grams(
        contexts.astype(np.int32),
        ended.codes,
        ended.per_symbol(memory.labels),
        ended.per_symbol(memory.counts),
    )
    return plain_part(
        "StringProposal",
        n_codes=n_codes,
        is_aligned=is_aligned,
        tally=to_plain(Tally.empty(4, max_size_for(n_classes)).add_grams(grams)),
        lengths=plain_part("Lengths", values=lengths, counts=counts),
    )


def _resolved_params(saved: Saved, shape: Saved, span: int) -> dict[str, Any]:
    """Give what the structure came to. The parameters of descent join at the next call."""
    n_hidden = shape["n_groups"] * shape["n_units"]
    generative_weight = saved["generative_weight"]
    if generative_weight == "auto":
        is_small = n_hidden <= 8 and shape["n_codes"] - 2 <= 256 and shape["window"] == 1
        generative_weight = float(saved["inference"] == "exact" and is_small)
    return {
        "input_type": "symbols",
        "n_hidden": n_hidden,
        "n_groups": max(shape["n_groups"], 1),
        "window": shape["window"],
        "stride": 1,
        "n_positions": shape["n_positions"],
        "embedding_size": 0,
        "n_shared": 0,
        "pair_span": span,
        "generative_weight": generative_weight,
    }
