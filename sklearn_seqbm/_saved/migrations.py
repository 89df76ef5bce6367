"""The format version, and bringing an estimator's saved attributes up to it.

An older model is first brought to format 7, and from there to format 8. Up to format 6, all private
fitted state was one dict, ``_state``. The steps to format 7 take their own entries out of that
dict, and give them names.
"""

from collections.abc import Callable
from typing import Any

from .._parts import plain_part
from . import format_8
from .classifier import migrate_classifier
from .entries import Saved, rename_entries, table_part
from .rtrbm import migrate_bernoulli, migrate_rtrbm

FORMAT_VERSION = 8


def _migrate_ngram(saved: Saved, version: int) -> None:
    state = saved["_state"]
    if "grams" in state:
        contexts, targets, labels, counts = state.pop("grams")
        saved["_grams_"] = plain_part(
            "Grams", contexts=contexts, targets=targets, labels=labels, counts=counts
        )
        saved["_table_"] = table_part(state.pop("table"))
        rename_entries(saved, "is_smoothed")


def _migrate_generative(saved: Saved, version: int) -> None:
    if "estimators_" in saved and "_alphabet_" not in saved:
        n_features = saved["estimators_"][0].n_features_in_
        saved["n_features_in_"] = n_features
        saved["_frame_form_"] = plain_part(
            "FrameForm", n_features=n_features, names=None, is_flat=False
        )


_STEPS_TO_7: dict[str, Callable[[Saved, int], None]] = {
    "GenerativeClassifier": _migrate_generative,
    "NGramSequenceModel": _migrate_ngram,
    "RTRBMSequenceModel": migrate_rtrbm,
    "BernoulliRTRBM": migrate_bernoulli,
    "MeanFieldStringClassifier": migrate_classifier,
}


def migrate(estimator_class: type, attributes: dict[str, Any], version: int) -> Saved:
    """Give the attributes that the current format would have saved for the same model."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {estimator_class.__name__} was saved in format version {version}, but this "
            f"release reads up to version {FORMAT_VERSION}. Upgrade sklearn-seqbm to open it."
        )
    if version == FORMAT_VERSION:
        return attributes

    names = [base.__name__ for base in estimator_class.__mro__]
    saved = dict(attributes) if version == 7 else _to_format_7(names, attributes, version)
    for name in names:
        if name in format_8.STEPS:
            format_8.STEPS[name](saved)
    return saved


def _to_format_7(names: list[str], attributes: dict[str, Any], version: int) -> Saved:
    saved = attributes | {"_state": dict(attributes.get("_state", {}))}
    if "_state" in attributes:
        saved["_structure_"] = dict(saved["_state"].pop("structure", {}))
    if "separator" in saved:
        saved["strip"] = False
    rename_entries(saved, "alphabet", "joiner", "longest", "symbol_counts")
    if "_alphabet_" in saved:
        saved["_case_"] = None
        saved["_census_"] = None
    for name in names:
        if name in _STEPS_TO_7:
            _STEPS_TO_7[name](saved, version)
    del saved["_state"]
    return saved
