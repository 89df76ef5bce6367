"""Rules for parameter values, and the error that a broken one gives."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state


@dataclass(frozen=True)
class Rule:
    """A test of a value, and the words for what passes it."""

    accepts: Callable[[Any], bool]
    description: str

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            lambda value: self.accepts(value) or other.accepts(value),
            f"{self.description} or {other.description}",
        )


def one_of(*options: str | None) -> Rule:
    return Rule(
        lambda value: isinstance(value, str | None) and value in options,
        " or ".join(map(repr, options)),
    )


def integer(low: int, high: float = math.inf) -> Rule:
    return Rule(
        lambda value: (
            isinstance(value, Integral)
            and not isinstance(value, bool)
            and low <= int(value) <= high
        ),
        f"an integer of at least {low}" if high == math.inf else f"an integer in [{low}, {high}]",
    )


def _real(accepts: Callable[[float], bool], description: str) -> Rule:
    return Rule(lambda value: isinstance(value, Real) and accepts(float(value)), description)


AUTO = one_of("auto")
NONE = one_of(None)
BOOLEAN = Rule(lambda value: isinstance(value, bool | np.bool_), "True or False")
VERBOSE = BOOLEAN | integer(0)
POSITIVE = _real(lambda value: 0 < value < math.inf, "a positive number")
NON_NEGATIVE = _real(lambda value: 0 <= value < math.inf, "a number of at least 0")
FRACTION = _real(lambda value: 0 <= value < 1, "a number in [0, 1)")
COLLECTION = Rule(lambda value: isinstance(value, Iterable), "a collection")
SEPARATOR = NONE | Rule(lambda value: isinstance(value, str) and value != "", "a non-empty string")
N_JOBS = NONE | Rule(lambda value: isinstance(value, Integral) and value != 0, "a non-zero integer")


def check_values(rules: Mapping[str, Rule], values: Mapping[str, Any]) -> None:
    """Raise a ValueError for the first value that breaks its rule."""
    for name, rule in rules.items():
        if not rule.accepts(values[name]):
            raise ValueError(f"{name} must be {rule.description}; got {values[name]!r}.")


def generator(random_state: Any) -> np.random.Generator:
    """Turn any ``random_state`` of scikit-learn's, or a Generator, into a Generator."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(check_random_state(random_state).randint(2**31, size=4))


def draw_seed(rng: np.random.Generator) -> int:
    """Draw a seed for a kernel's counter-based random numbers."""
    return int(rng.integers(2**31))


def auto(value: Any, default: Any) -> Any:
    """Give ``default`` in place of ``"auto"``."""
    return default if isinstance(value, str) and value == "auto" else value
