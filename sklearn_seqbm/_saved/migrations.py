"""The format version, and bringing an estimator's saved attributes up to it.

Up to format 6, all private fitted state was one dict, ``_state``. Each step here takes its own
entries out of that dict, and gives them names.
"""

from collections.abc import Callable
from typing import Any

from .._parts import plain_part
from .classifier import migrate_classifier
from .entries import Saved, rename_entries, table_part
from .rtrbm import migrate_bernoulli, migrate_rtrbm

FORMAT_VERSION = 7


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


_STEPS: dict[str, Callable[[Saved, int], None]] = {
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

    saved = attributes | {"_state": dict(attributes.get("_state", {}))}
    if "_state" in attributes:
        saved["_structure_"] = dict(saved["_state"].pop("structure", {}))
    if "separator" in saved:
        saved["strip"] = False
    rename_entries(saved, "alphabet", "joiner", "longest", "symbol_counts")
    if "_alphabet_" in saved:
        saved["_case_"] = None
        saved["_census_"] = None
    for base in estimator_class.__mro__:
        if base.__name__ in _STEPS:
            _STEPS[base.__name__](saved, version)
    del saved["_state"]
    return saved
