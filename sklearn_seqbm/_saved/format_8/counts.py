"""Bringing counts from format 7 to format 8."""

from ..._parts import plain_part
from ..entries import Saved, Steps, set_structural


def _weights_were_counts(saved: Saved) -> None:
    if "_structure_" in saved:
        saved["_weight_unit_"] = 1.0


def _ngram(saved: Saved) -> None:
    set_structural(saved, "keep_rare_runs", True)
    if "_grams_" in saved:
        saved["_seen_"] = plain_part("Seen")


STEPS: Steps = {"Estimator": _weights_were_counts, "NGramSequenceModel": _ngram}
