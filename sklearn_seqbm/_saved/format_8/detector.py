"""Bringing detectors and HMMs from format 7 to format 8."""

import math

from ..entries import Saved, Steps


def _migrate_generative(saved: Saved) -> None:
    """Let unknown symbols and wild frames count as evidence, as they did."""
    if "_alphabet_" in saved:
        saved["_skips_unknown_"] = False
    elif "estimators_" in saved:
        saved["_log_floor_"] = -math.inf


STEPS: Steps = {"GenerativeClassifier": _migrate_generative}
