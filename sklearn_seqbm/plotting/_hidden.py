"""Displays of hidden units: their activities and their weights."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._baselines.gaussian_hmm import GaussianHMMSequenceModel
from .._baselines.hmm import HMMSequenceModel
from .._mean_field.classifier import MeanFieldStringClassifier
from .._parameters import check_values, integer, one_of
from ._base import Display, as_text, label_steps, label_symbols
from ._models import class_index, final_step, inner_model, require, steps_of

_TAKES = "a model with hidden units: either RTRBM, either HMM, or a MeanFieldStringClassifier"
_MAX_SIDE = 320

_Sets = dict[str, tuple[np.ndarray, list[Any], str]]
"""For each ``kind``: weights of shape (n_sources, n_hidden), their sources, and words for those."""


def _module_of(classifier: MeanFieldStringClassifier, y: Any, X: Any = None) -> int:
    if not classifier.within_weights_.size:
        raise ValueError("This classifier has no hidden units to plot: n_hidden is 0.")
    return class_index(classifier, y, X)


@dataclass(eq=False, repr=False)
class HiddenActivityDisplay(Display):
    """The activities of a model's hidden units along a sequence.

    For an HMM they are the probabilities of its states.

    Parameters
    ----------
    symbols : list
        The sequence's symbols, or the positions of its frames.
    activities : ndarray of shape (length, n_hidden)
        Each unit's activity at each position.
    label : label, default=None
        The class that the units belong to, for the title.

    Examples
    --------
    >>> from sklearn_seqbm import RTRBMSequenceModel
    >>> from sklearn_seqbm.plotting import HiddenActivityDisplay
    >>> model = RTRBMSequenceModel(8, max_iter=2).fit(["abc", "cba"])
    >>> HiddenActivityDisplay.from_estimator(model, "abca").activities.shape
    (4, 8)
    """

    symbols: list[Any]
    activities: np.ndarray
    label: Any = None

    @classmethod
    def from_estimator(
        cls, estimator: Any, sequence: Any, *, y: Any = None, ax: Any = None
    ) -> Self:
        """Plot a fitted model's activities.

        Parameters
        ----------
        estimator : RTRBM, HMM or MeanFieldStringClassifier
            Fitted.
        sequence : sequence
            One string, one list of symbols, or one array of frames.
        y : label, default=None
            For a classifier, the class whose units are shown. None takes the predicted class.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        HiddenActivityDisplay
            The drawn display.
        """
        final, X = final_step(estimator, [sequence])
        model = inner_model(final, y, X)
        require(hasattr(model, "hidden_activities"), model, cls, _TAKES)
        if hasattr(final, "classes_"):
            y = final.classes_[class_index(final, y, X)]
        activities = model.hidden_activities(X)[0]
        if isinstance(model, MeanFieldStringClassifier):
            activities = activities[_module_of(model, y)]
        if not len(activities):
            raise ValueError("The sequence is empty, so it has no hidden units.")
        return cls(steps_of(model, X, len(activities)), activities, y).plot(ax)

    def _draw(self, ax: Any) -> None:
        image = ax.imshow(self.activities.T, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        ax.figure.colorbar(image, ax=ax, label="Activity")
        label_steps(ax, self.symbols)
        label_symbols(ax.yaxis, range(self.activities.shape[1]))
        title = "" if self.label is None else f"Module of {as_text(self.label)}"
        ax.set(ylabel="Hidden unit", title=title)


@dataclass(eq=False, repr=False)
class HintonDisplay(Display):
    """A Hinton diagram: a square per weight, white if positive, with area for size.

    Of more than 320 sources or units, those with the largest weights are drawn.

    Parameters
    ----------
    weights : ndarray of shape (n_sources, n_hidden)
        The weights into each hidden unit.
    sources : list
        What each row of weights comes from.
    title : str, default=""
        The title.

    Examples
    --------
    >>> from sklearn_seqbm import RTRBMSequenceModel
    >>> from sklearn_seqbm.plotting import HintonDisplay
    >>> model = RTRBMSequenceModel(8, max_iter=2).fit(["abc", "cba"])
    >>> HintonDisplay.from_estimator(model).sources
    ['a', 'b', 'c', <END>]
    """

    weights: np.ndarray
    sources: list[Any]
    title: str = ""

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        y: Any = None,
        *,
        kind: str = "symbols",
        offset: int = 0,
        ax: Any = None,
    ) -> Self:
        """Plot one set of a fitted model's weights.

        Parameters
        ----------
        estimator : RTRBM, HMM or MeanFieldStringClassifier
            Fitted. An HMM shows its emissions, or its means, and its transitions.
        y : label, default=None
            For a classifier, the class whose weights are shown.
        kind : {"symbols", "between", "within", "gates"}, default="symbols"
            The weights from the symbols or the frames' features; from the hidden units of the step
            before; among a classifier's units of one step; or from the symbols to an RTRBM's gates.
        offset : int, default=0
            For a ``MeanFieldStringClassifier``'s ``"symbols"``, the place in the window, from its
            centre.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        HintonDisplay
            The drawn display.
        """
        model = inner_model(final_step(estimator)[0], y)
        require(hasattr(model, "hidden_activities"), model, cls, _TAKES)
        if isinstance(model, MeanFieldStringClassifier):
            sets = _module_weights(model, _module_of(model, y), offset)
        else:
            check_values({"offset": integer(0, 0)}, {"offset": offset})
            is_hmm = isinstance(model, HMMSequenceModel | GaussianHMMSequenceModel)
            sets = _hmm_weights(model) if is_hmm else _rtrbm_weights(model)
        check_values({"kind": one_of(*sets)}, {"kind": kind})
        weights, sources, origin = sets[kind]
        title = origin.capitalize() if y is None else f"Module of {as_text(y)}: {origin}"
        return cls(weights, sources, title).plot(ax)

    def _draw(self, ax: Any) -> None:
        from matplotlib.collections import PolyCollection

        sizes = np.abs(self.weights)
        sources = np.sort(np.argsort(-sizes.max(axis=1))[:_MAX_SIDE])
        units = np.sort(np.argsort(-sizes.max(axis=0))[:_MAX_SIDE])
        weights = self.weights[np.ix_(sources, units)].ravel()
        centres = np.indices((len(sources), len(units))).reshape(2, -1).T
        halves = 0.47 * np.sqrt(np.abs(weights) / (sizes.max() or 1))
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
        squares = centres[:, None] + halves[:, None, None] * corners
        colours = np.where(weights[:, None] > 0, np.ones(3), np.zeros(3))
        ax.add_collection(PolyCollection(list(squares), facecolors=colours, linewidths=0))
        label_symbols(ax.xaxis, [self.sources[source] for source in sources])
        label_symbols(ax.yaxis, units.tolist())
        # True squares would leave a tall diagram too narrow for its labels.
        ax.set_aspect("equal" if len(units) <= max(2 * len(sources), 16) else "auto")
        ax.set(xlim=(-0.5, len(sources) - 0.5), ylim=(len(units) - 0.5, -0.5))
        ax.set(facecolor="grey", xlabel="From", ylabel="To hidden unit", title=self.title)


def _from_inputs(model: Any, weights: np.ndarray) -> tuple[np.ndarray, list[Any], str]:
    """Name the rows of weights from the visible units."""
    if hasattr(model, "_alphabet_"):
        return weights, model.symbols_[: len(weights)].tolist(), "from the symbols"
    names = model._frame_form_.names if hasattr(model, "_frame_form_") else None
    return weights, list(names or range(len(weights))), "from the features"


def _from_units(weights: np.ndarray, origin: str) -> tuple[np.ndarray, list[Any], str]:
    return weights, list(range(len(weights))), origin


def _module_weights(classifier: MeanFieldStringClassifier, module: int, offset: int) -> _Sets:
    if hasattr(classifier, "_alphabet_"):
        inputs = classifier.symbol_weights_[module, :, :-2]
    else:
        inputs = classifier.frame_weights_[module]
    window = len(inputs)
    check_values({"offset": integer(-(window // 2), (window - 1) // 2)}, {"offset": offset})
    return {
        "symbols": _from_inputs(classifier, inputs[window // 2 + offset]),
        "within": _from_units(classifier.within_weights_[module], "from the same slice"),
        "between": _from_units(classifier.between_weights_[module], "from the slice before"),
    }


def _rtrbm_weights(model: Any) -> _Sets:
    sets = {
        "symbols": _from_inputs(model, model.components_.T),
        "between": _from_units(model.recurrent_weights_.T, "from the step before"),
    }
    if getattr(model, "gate_weights_", None) is not None:
        weights, symbols, _ = _from_inputs(model, model.gate_weights_.T)
        sets["gates"] = weights, symbols, "from the symbols to the gates"
    return sets


def _hmm_weights(model: Any) -> _Sets:
    emitted = model.emissionprob_ if isinstance(model, HMMSequenceModel) else model.means_
    return {
        "symbols": _from_inputs(model, emitted.T),
        "between": _from_units(model.transmat_[:, :-1], "from the step before"),
    }
