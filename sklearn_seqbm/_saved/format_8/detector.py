"""Bringing detectors and HMMs from format 7 to format 8."""

import math

from ..._parts import plain_part
from ..entries import Saved, Steps


def _migrate_generative(saved: Saved) -> None:
    """Let unknown symbols and wild frames count as evidence, as they did."""
    if "_alphabet_" in saved:
        saved["_skips_unknown_"] = False
    elif "estimators_" in saved:
        saved["_log_floor_"] = -math.inf


def _migrate_detector(saved: Saved) -> None:
    saved["input_type"] = "auto"
    if "_habits_" not in saved:
        return
    saved["_profile_"] = saved.pop("_habits_") | {"__part__": "Profile"}
    calibration = saved.pop("_calibration_")
    effects = calibration["length_effects"]
    saved["_alarm_"] = plain_part(
        "RetiredAlarm",
        trend=plain_part("Trend", mean=effects["total_mean"], variance=effects["total_variance"]),
        peak_slope=effects["peak_slope"],
        tails=calibration["tails"],
        threshold=-saved["offset_"],
    )
    saved["_open_alarm_"] = None


STEPS: Steps = {
    "GenerativeClassifier": _migrate_generative,
    "SequenceAnomalyDetector": _migrate_detector,
}
