"""Opening RTRBMs that were saved in earlier formats."""

import numpy as np

from .._counts.estimate import Grams, build_table, kneser_ney
from .._counts.table import Table
from .._counts.tally import Tally
from .._input.corpus import Corpus
from .._parts import plain_part, to_plain
from .entries import Saved, rename_entries, set_structural
from .training import migrate_training


def migrate_rtrbm(saved: Saved, version: int) -> None:
    state = saved["_state"]
    # "auto" used to leave the counts out of some machines, which stay as they were.
    if version < 4 or state.get("ngram_order") == 0:
        set_structural(saved, "ngram_order", 0)
    set_structural(saved, "gated", False)
    set_structural(saved, "n_symbol_classes", 1)
    if "shape" not in state:
        return

    order = state.pop("ngram_order", 0)
    _migrate_machine(saved)
    saved["resolved_params_"]["ngram_order"] = order
    saved["resolved_params_"]["n_symbol_classes"] = 1
    saved["symbol_classes_"] = np.zeros(len(saved["intercept_visible_"]), np.int32)
    saved["gate_weights_"] = saved["intercept_gate_"] = None
    saved["class_components_"] = saved["intercept_class_"] = None
    saved["ngram_share_"] = state.pop("ngram_share", 0.0)
    saved["_is_share_final_"] = state.pop("is_share_final", False)
    saved["_share_evidence_"] = None
    saved["_counts_"] = None
    if old := state.pop("counts", None):
        saved["_counts_"] = _counts_part(old, order, len(saved["_alphabet_"]) + 2)


def migrate_bernoulli(saved: Saved, version: int) -> None:
    if "shape" in saved["_state"]:
        _migrate_machine(saved)
        rename_entries(saved, "means")


def _migrate_machine(saved: Saved) -> None:
    """Of what each "auto" became, only the sizes were kept."""
    _, n_hidden = saved["_state"].pop("shape")
    saved["resolved_params_"] = {"n_hidden": n_hidden}
    migrate_training(saved)


def _counts_part(old: Saved, order: int, n_codes: int) -> Saved:
    """Turn the remembered rows into a tally, and drop them. The table stays as it was."""
    codes, offsets, counts, labels = old["memory"]
    ended = Corpus(codes.copy(), offsets.copy())
    tally = Tally.empty(order).add(ended, counts, labels)
    if "table" in old:
        table = Table(*old["table"])
    else:
        table = build_table(Grams.of(ended, order, counts, labels), n_codes, kneser_ney)
    return plain_part("Counts", tally=to_plain(tally), table=to_plain(table), pending=0.0)
