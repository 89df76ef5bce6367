"""What a reader supplies, and the machine that is built from it.

Each ``"auto"`` follows the data's size and shape alone.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

from ..._input.corpus import Corpus
from ..._parameters import auto
from ..._training.rows import Rows
from ..blend import Blend
from ..classes import Classes
from ..machine import Machine
from ..modules.fitted import Modules
from ..modules.objective import layout_of
from ..modules.shape import Shape
from ..settings import Descent, Params, resolved, settling_for
from ..terms import Coupling

RELATIVE_POSITIONS = 8


class Reader(ABC):
    """One kind of input's windows, terms, ``"auto"`` values and proposal of samples.

    ``class_size`` is the mean number of rows in a class. It is infinite for a stream, which may
    yet bring any number.
    """

    min_held_rows: int
    """The fewest held-out rows that can weigh the terms. With fewer, the rest join by folds."""

    @abstractmethod
    def usual_structure(self, params: Params, corpus: Any, class_size: float) -> Params:
        """Give what ``"auto"`` means for the parameters that the first rows fix."""

    @abstractmethod
    def largest_group(self, params: Params) -> int:
        """Give the most units that ``n_groups="auto"`` puts in a group."""

    @abstractmethod
    def usual_descent(self, params: Params, shape: Shape, mean_length: float) -> Descent:
        """Give what ``"auto"`` means for the parameters of descent."""

    @abstractmethod
    def blank_modules(self, params: Params, corpus: Any, n_codes: int, n_classes: int) -> Modules:
        """Give modules of the right shape, with no weights yet."""

    @abstractmethod
    def blank_couplings(self, params: Params, corpus: Any, shape: Shape) -> list[Coupling]:
        """Give the couplings that the parameters ask for, before they have learnt any rows."""

    @abstractmethod
    def usual_weights(self, params: Params, corpus: Any, class_size: float) -> dict[str, float]:
        """Give each term's weight in the blend, for use until held-out rows say more."""

    @abstractmethod
    def blank_proposal(self, corpus: Any, shape: Shape) -> Any:
        """Give the model that will propose samples, before it has learnt any rows."""

    def ordered(self, rows: Rows) -> Rows:
        """Put the training rows in an order that depends only on what they hold."""
        return rows

    def resolve_structure(self, params: Params, corpus: Corpus, class_size: float) -> Params:
        """Resolve the parameters that the first rows fix."""
        usual = self.usual_structure(params, corpus, class_size)
        multiple = auto(params["n_groups"], 1)
        usual["n_hidden"] = math.ceil(usual["n_hidden"] / multiple) * multiple
        n_hidden = auto(params["n_hidden"], usual["n_hidden"])
        sizes = range(1, self.largest_group(params) + 1)
        usual["n_groups"] = max(n_hidden // max(size for size in sizes if n_hidden % size == 0), 1)
        return resolved(params, usual)

    def blank_machine(
        self, params: Params, corpus: Corpus, n_codes: int, classes: Classes, class_size: float
    ) -> Machine:
        """Give a machine for sequences like these. Refuse one that is too large."""
        modules = self.blank_modules(params, corpus, n_codes, len(classes.totals))
        couplings = self.blank_couplings(params, corpus, modules.shape)
        weights = {Modules.name: 1.0}
        if couplings:
            usual = self.usual_weights(params, corpus, class_size)
            weights = {term.name: usual[term.name] for term in [modules, *couplings]}
        unknown_code = n_codes - 1 if n_codes else None
        return Machine(modules, couplings, Blend.usual(weights), classes, unknown_code)

    def warm_machine(
        self, params: Params, corpus: Corpus, earlier: Machine, classes: Classes
    ) -> Machine:
        """Give a machine with the earlier modules and blend, whose couplings will count afresh."""
        blank = self.blank_couplings(params, corpus, earlier.modules.shape)
        by_name = {coupling.name: coupling for coupling in [*earlier.couplings, *blank]}
        return replace(earlier, couplings=list(by_name.values()), classes=classes)


def modules_for(params: Params, n_classes: int, n_codes: int, **sizes: Any) -> Modules:
    """Give blank modules, whose ``window``, ``embedding_size`` and ``gain`` are the reader's."""
    n_hidden = int(params["n_hidden"])
    n_groups = int(params["n_groups"]) if n_hidden else 0
    if n_hidden and n_hidden % n_groups:
        raise ValueError(
            f"n_hidden={n_hidden} cannot be split into n_groups={n_groups} equal groups."
        )
    shape = Shape(
        n_classes,
        n_codes,
        n_groups,
        n_units=n_hidden // max(n_groups, 1),
        n_positions=int(params["n_positions"] or 0),
        n_shared=int(params["n_shared"]) if n_hidden else 0,
        **sizes,
    )
    layout_of(shape)  # Refuses too many weights.
    return Modules(shape, settling_for(params, shape), {})
