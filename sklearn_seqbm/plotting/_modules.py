"""Displays of the classifier's modules."""

from typing import Any, Self

import numpy as np

from .._parameters import check_values, integer, one_of
from ._base import Display, as_text, label_symbols, symbols_of


def _module_of(estimator: Any, label: Any) -> int:
    if not estimator.within_weights_.size:
        raise ValueError("This classifier has no hidden units to plot: n_hidden is 0.")
    classes = estimator.classes_.tolist()
    if label not in classes:
        raise ValueError(f"y must be one of the classes {classes}; got {label!r}.")
    return classes.index(label)


class HiddenActivityDisplay(Display):
    """The settled activities of one module's units along a string.

    Parameters
    ----------
    symbols : list
        The string's symbols.
    activities : ndarray of shape (length, n_hidden)
        Each unit's activity at each position.
    label : label, default=None
        The module's class, for the title.

    Examples
    --------
    >>> from sklearn_seqbm import MeanFieldStringClassifier
    >>> from sklearn_seqbm.plotting import HiddenActivityDisplay
    >>> model = MeanFieldStringClassifier(4, max_iter=2).fit(["abc", "cba"], ["up", "down"])
    >>> HiddenActivityDisplay.from_estimator(model, "abca", y="up").activities.shape
    (4, 4)
    """

    def __init__(self, symbols: list[Any], activities: np.ndarray, label: Any = None) -> None:
        self.symbols, self.activities, self.label = symbols, activities, label

    @classmethod
    def from_estimator(
        cls, estimator: Any, sequence: Any, *, y: Any = None, ax: Any = None
    ) -> Self:
        """Plot a module's activities.

        Parameters
        ----------
        estimator : MeanFieldStringClassifier
            Fitted.
        sequence : sequence
            One string, or one list of symbols.
        y : label, default=None
            The class whose module is shown. None takes the predicted class.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        HiddenActivityDisplay
            The drawn display.
        """
        symbols = symbols_of(sequence, estimator)
        if not symbols:
            raise ValueError("The sequence is empty, so it has no hidden units.")
        label = estimator.predict([symbols])[0] if y is None else y
        module = _module_of(estimator, label)
        return cls(symbols, estimator.hidden_activities([symbols])[0][module], label).plot(ax)

    def _draw(self, ax: Any) -> None:
        image = ax.imshow(self.activities.T, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        ax.figure.colorbar(image, ax=ax, label="Activity")
        label_symbols(ax.xaxis, self.symbols)
        label_symbols(ax.yaxis, range(self.activities.shape[1]))
        title = "" if self.label is None else f"Module of {as_text(self.label)}"
        ax.set(xlabel="Symbol", ylabel="Hidden unit", title=title)


class HintonDisplay(Display):
    """A Hinton diagram: a square per weight, white if positive, with area for size.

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
    >>> from sklearn_seqbm import MeanFieldStringClassifier
    >>> from sklearn_seqbm.plotting import HintonDisplay
    >>> model = MeanFieldStringClassifier(4, max_iter=2).fit(["abc", "cba"], ["up", "down"])
    >>> HintonDisplay.from_estimator(model, "up").sources
    ['a', 'b', 'c']
    """

    def __init__(self, weights: np.ndarray, sources: list[Any], title: str = "") -> None:
        self.weights, self.sources, self.title = weights, sources, title

    @classmethod
    def from_estimator(
        cls, estimator: Any, y: Any, *, kind: str = "symbols", offset: int = 0, ax: Any = None
    ) -> Self:
        """Plot one set of a module's weights.

        Parameters
        ----------
        estimator : MeanFieldStringClassifier
            Fitted.
        y : label
            The class whose module is shown.
        kind : {"symbols", "within", "between"}, default="symbols"
            The weights from the symbols, from the same slice, or from the slice before.
        offset : int, default=0
            For ``"symbols"``, the place in the window, relative to the slice.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        HintonDisplay
            The drawn display.
        """
        module, window = _module_of(estimator, y), estimator.symbol_weights_.shape[1]
        rules = {
            "kind": one_of("symbols", "within", "between"),
            "offset": integer(-(window // 2), (window - 1) // 2),
        }
        check_values(rules, locals())
        if kind == "symbols":
            weights = estimator.symbol_weights_[module, window // 2 + offset, :-2]
            sources, origin = estimator.symbols_[:-2].tolist(), "the symbols"
        else:
            weights = getattr(estimator, f"{kind}_weights_")[module]
            sources = list(range(len(weights)))
            origin = "the same slice" if kind == "within" else "the slice before"
        return cls(weights, sources, f"Module of {as_text(y)}: from {origin}").plot(ax)

    def _draw(self, ax: Any) -> None:
        from matplotlib.collections import PolyCollection

        n_sources, n_hidden = self.weights.shape
        weights = self.weights.ravel()
        centres = np.indices(self.weights.shape).reshape(2, -1).T
        halves = 0.47 * np.sqrt(np.abs(weights) / (np.abs(weights).max() or 1))
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
        squares = centres[:, None] + halves[:, None, None] * corners
        colours = np.where(weights > 0, "white", "black")
        ax.add_collection(PolyCollection(list(squares), facecolors=colours, linewidths=0))
        label_symbols(ax.xaxis, self.sources)
        label_symbols(ax.yaxis, range(n_hidden))
        ax.set(xlim=(-0.5, n_sources - 0.5), ylim=(n_hidden - 0.5, -0.5), aspect="equal")
        ax.set(facecolor="grey", xlabel="From", ylabel="To hidden unit", title=self.title)
