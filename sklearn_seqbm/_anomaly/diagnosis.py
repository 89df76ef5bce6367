"""From the levels of a flagged sequence to the test, the place and the event to report."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._input.alphabet import object_array
from .._input.corpus import Corpus
from .._input.reading import Reading
from .._input.sentinels import END
from .calibration import Alarm
from .measures import Profile, Sequences, take
from .retired import RetiredAlarm

_PRECISE_TESTS = ("unseen", "flat", "step")
"""These point at one step, so they are reported before the others if they fire by themselves."""


def diagnose(
    model: Any, profile: Profile, alarm: Alarm | RetiredAlarm, rows: Sequences
) -> dict[str, Any]:
    """Give the columns ``test``, ``position``, ``event`` and ``expected``, for flagged rows."""
    measures = profile.measure(model, rows)
    levels = alarm.levels(measures)
    tests, positions, missing = [], [], []
    for row, steps in enumerate(rows.corpus.ended(0).split(measures.surprisals)):
        fired = [test for test in levels if levels[test][row] > alarm.threshold]
        highest = max(levels, key=lambda test: levels[test][row])
        test = next((test for test in _PRECISE_TESTS if test in fired), highest)
        if test == "step" and levels["end"][row] >= levels["step"][row]:
            test = "end"
        one = take(rows, np.array([row]))
        surplus, lack = None, None
        if test == "counts" or "counts" in fired:
            surplus, lack = _miscounted(model, profile, one, alarm.finished)
        if test == "end" and lack is not None and not _may_follow(model, one, lack):
            lack = None  # It was cut short and lacks several events, so the next is named instead.
        tests.append(test)
        positions.append(_position(test, model, profile, one, steps, surplus))
        missing.append(lack)

    events, expected = _events_at(model, rows, np.array(positions, int))
    for row, lack in enumerate(missing):
        if lack is not None:
            expected[row] = model.symbols_[lack]
        elif isinstance(rows, Reading) and expected[row] == events[row]:
            expected[row] = None
    return {"test": tests, "position": positions, "event": events, "expected": expected}


def _miscounted(
    model: Any, profile: Profile, one: Sequences, finished: bool
) -> tuple[int | None, int | None]:
    """Give the code that one sequence has too many of, or else the code that it lacks."""
    corpus = model._encode(one, "ignore")
    if finished and profile.invariants is not None:
        code, is_lacking = profile.invariants.best_repair(corpus.codes)
        return (None, code) if is_lacking else (code, None)
    assert profile.ceilings is not None
    counts = np.bincount(corpus.codes, minlength=len(model.symbols_))
    return int(np.argmax(counts - profile.ceilings)), None


def _may_follow(model: Any, one: Sequences, code: int) -> bool:
    return model._map_next(model._encode(one, "ignore"), np.exp)[0, code] > 0.01


def _position(
    test: str, model: Any, profile: Profile, one: Any, steps: np.ndarray, surplus: int | None
) -> int:
    """Give the step of one sequence that ``test`` points at. ``steps`` are its surprisals."""
    length = len(steps) - 1
    if test == "end" or not length:
        return length
    if test == "length":
        return min(length, int(profile.lengths[-1]))
    if test == "flat" and profile.liveliness is not None:
        return int(profile.liveliness.stillness(one).argmax())
    if not isinstance(one, Reading):
        # A wrong frame spoils the predictions that follow it, which may then surprise more.
        excess = steps[:-1] - steps[:-1].min()
        return int(np.argmax(excess >= excess.max() / 2))

    codes = model._encode(one, "ignore").codes
    if test == "unseen":
        return int(codes.argmax())  # UNKNOWN has the highest code.
    if test == "counts" and surplus is not None:
        return int(np.where(codes == surplus, steps[:-1], -np.inf).argmax())
    worst = int((steps if test == "counts" else steps[:-1]).argmax())
    # A wrong event surprises on the way out too, and sometimes more than on the way in.
    return worst - 1 if worst and steps[worst - 1] > steps[worst] / 2 else worst


def _events_at(model: Any, rows: Sequences, positions: np.ndarray) -> tuple[list[Any], list[Any]]:
    """Give what each sequence has at its position, and what the model expects there."""
    corpus = rows.corpus
    is_before = corpus.positions() < corpus.per_symbol(positions)
    if isinstance(rows, Reading):
        values = object_array(rows.symbols)[corpus.codes]
        prefixes = replace(rows, corpus=Corpus.from_lengths(corpus.codes[is_before], positions))
        expected = model._likeliest_next(model._encode(prefixes, "ignore"))
    else:
        values = rows.table[:, 0] if rows.form.is_flat else rows.table
        pasts = [x[:position] for x, position in zip(rows.sequences(), positions, strict=True)]
        expected = model.predict(pasts).reshape(-1, *values.shape[1:]) if pasts else []
    pairs = zip(corpus.split(values), positions, strict=True)
    return [x[position] if position < len(x) else END for x, position in pairs], list(expected)
