"""Displays of the sequence models."""

from typing import Any, Self

import numpy as np

from .._input.sentinels import END
from .._parameters import check_values, integer
from ..metrics import pairwise_hidden_distances
from ._base import Display, as_text, label_symbols, symbols_of


def _observed_after(estimator: Any, prefix: Any, X: Any) -> np.ndarray:
    head = estimator._encode([prefix], "ignore", prefixes=True).codes
    n_codes = len(estimator.symbols_)
    ended = estimator._encode(X).ended(n_codes - 2)
    starts = ended.offsets[:-1][ended.lengths > len(head)]
    starts = starts[(ended.codes[starts[:, None] + np.arange(len(head))] == head).all(axis=1)]
    if not len(starts):
        raise ValueError(
            f"No sequence of X starts with {prefix!r}. Leave X out to plot the model alone."
        )
    return np.bincount(ended.codes[starts + len(head)], minlength=n_codes) / len(starts)


class NextSymbolDisplay(Display):
    """The distribution of the symbol after a prefix, beside the empirical one.

    Parameters
    ----------
    symbols : list
        The symbols shown.
    predicted : ndarray
        The model's probability of each.
    empirical : ndarray, default=None
        Each one's share in a corpus.
    prefix : sequence, default=""
        For the title.

    Examples
    --------
    >>> from sklearn_seqbm import NGramSequenceModel
    >>> from sklearn_seqbm.plotting import NextSymbolDisplay
    >>> words = ["cat", "cab", "cats", "cat"]
    >>> display = NextSymbolDisplay.from_estimator(NGramSequenceModel().fit(words), "ca", words)
    >>> display.symbols[0], float(display.empirical[0])
    ('t', 0.75)
    """

    def __init__(
        self,
        symbols: list[Any],
        predicted: np.ndarray,
        empirical: np.ndarray | None = None,
        prefix: Any = "",
    ) -> None:
        self.symbols, self.predicted, self.empirical, self.prefix = (
            symbols,
            predicted,
            empirical,
            prefix,
        )

    @classmethod
    def from_estimator(
        cls, estimator: Any, prefix: Any, X: Any = None, *, max_symbols: int = 30, ax: Any = None
    ) -> Self:
        """Plot what a fitted model expects after a prefix.

        Parameters
        ----------
        estimator : sequence model
            Fitted.
        prefix : sequence
            One sequence, which may be empty.
        X : collection of sequences, default=None
            The corpus of the empirical distribution.
        max_symbols : int, default=30
            How many of the likeliest symbols to show.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        NextSymbolDisplay
            The drawn display.
        """
        check_values({"max_symbols": integer(1)}, locals())
        predicted = estimator.predict_proba([prefix])[0]
        observed = np.zeros_like(predicted) if X is None else _observed_after(estimator, prefix, X)
        shown = np.argsort(-np.maximum(predicted, observed), kind="stable")[:max_symbols]
        empirical = None if X is None else observed[shown]
        return cls(estimator.symbols_[shown].tolist(), predicted[shown], empirical, prefix).plot(ax)

    def _draw(self, ax: Any) -> None:
        places = np.arange(len(self.symbols))
        if self.empirical is None:
            ax.bar(places, self.predicted)
        else:
            ax.bar(places - 0.2, self.predicted, 0.4, label="model")
            ax.bar(places + 0.2, self.empirical, 0.4, label="empirical")
            ax.legend()
        label_symbols(ax.xaxis, self.symbols)
        title = f"After {as_text(self.prefix)}" if len(self.prefix) else "At the start"
        ax.set(xlabel="Next symbol", ylabel="Probability", title=title)


class SurprisalDisplay(Display):
    """The surprisal of each symbol of a sequence, and of its end.

    Parameters
    ----------
    symbols : list
        The sequence's symbols, then ``END``.
    surprisal : ndarray
        A value for each, in nats.

    Examples
    --------
    >>> from sklearn_seqbm import NGramSequenceModel
    >>> from sklearn_seqbm.plotting import SurprisalDisplay
    >>> model = NGramSequenceModel().fit(["cat", "cot", "act"])
    >>> SurprisalDisplay.from_estimator(model, "cat").symbols
    ['c', 'a', 't', <END>]
    """

    def __init__(self, symbols: list[Any], surprisal: np.ndarray) -> None:
        self.symbols, self.surprisal = symbols, surprisal

    @classmethod
    def from_estimator(cls, estimator: Any, sequence: Any, *, ax: Any = None) -> Self:
        """Plot a fitted model's surprisal along a sequence.

        Parameters
        ----------
        estimator : sequence model
            Fitted.
        sequence : sequence
            One string, or one list of symbols.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        SurprisalDisplay
            The drawn display.
        """
        symbols = symbols_of(sequence, estimator)
        return cls([*symbols, END], estimator.surprisal([symbols])[0]).plot(ax)

    def _draw(self, ax: Any) -> None:
        is_finite = np.isfinite(self.surprisal)
        ax.stem(np.where(is_finite, self.surprisal, np.nan), basefmt=" ")
        for place in np.flatnonzero(~is_finite):
            ax.axvline(place, color="C3", linestyle=":")
        label_symbols(ax.xaxis, self.symbols)
        ax.set(xlabel="Symbol", ylabel="Surprisal (nats)", ylim=(0, None))


class HiddenDistanceDisplay(Display):
    """The distance between hidden states against the edit distance, over pairs of sequences.

    Parameters
    ----------
    hidden : ndarray of shape (n_pairs,)
        Euclidean distances between hidden states.
    edit : ndarray of shape (n_pairs,)
        Levenshtein distances.

    Examples
    --------
    >>> from sklearn_seqbm import RTRBMSequenceModel
    >>> from sklearn_seqbm.plotting import HiddenDistanceDisplay
    >>> words = ["cat", "cot", "dog", "dogs"]
    >>> model = RTRBMSequenceModel(8, max_iter=2).fit(words)
    >>> len(HiddenDistanceDisplay.from_estimator(model, words).edit)
    6
    """

    def __init__(self, hidden: np.ndarray, edit: np.ndarray) -> None:
        self.hidden, self.edit = hidden, edit

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        max_pairs: int = 200_000,
        random_state: Any = 0,
        ax: Any = None,
    ) -> Self:
        """Plot the spread of hidden distances at each edit distance.

        Parameters
        ----------
        estimator : RTRBMSequenceModel or HMMSequenceModel
            Fitted.
        X : collection of sequences
            At least two.
        max_pairs : int, default=200000
            Where there are more pairs, this many are drawn at random.
        random_state : int, RandomState or Generator, default=0
            Seeds that draw.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        HiddenDistanceDisplay
            The drawn display.
        """
        pairs = pairwise_hidden_distances(
            estimator, X, max_pairs=max_pairs, random_state=random_state
        )
        return cls(*pairs).plot(ax)

    def _draw(self, ax: Any) -> None:
        steps = np.unique(self.edit)
        groups = [self.hidden[self.edit == step] for step in steps]
        ax.boxplot(groups, positions=steps, showfliers=False, manage_ticks=False)
        ax.xaxis.get_major_locator().set_params(integer=True)
        ax.set(xlabel="Edit distance", ylabel="Distance between hidden states")
        if len(steps) > 1 and np.ptp(self.hidden):
            ax.set_title(f"r = {np.corrcoef(self.hidden, self.edit)[0, 1]:.2f}")
