"""Displays of the sequence models."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._anomaly.detector import SequenceAnomalyDetector
from .._input.sentinels import END
from .._parameters import check_values, integer
from .._sequence_model.base import SequenceModel
from ..metrics import pairwise_hidden_distances
from ._base import Display, as_text, label_steps, label_symbols
from ._models import final_step, inner_model, require, steps_of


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


@dataclass(eq=False, repr=False)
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

    symbols: list[Any]
    predicted: np.ndarray
    empirical: np.ndarray | None = None
    prefix: Any = ""

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        prefix: Any,
        X: Any = None,
        *,
        max_symbols: int = 30,
        y: Any = None,
        ax: Any = None,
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
        y : label, default=None
            For a ``GenerativeClassifier``, the class whose model is shown.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        NextSymbolDisplay
            The drawn display.
        """
        check_values({"max_symbols": integer(1)}, locals())
        final, prefixes = final_step(estimator, [prefix])
        model = inner_model(final, y)
        takes = "an RTRBMSequenceModel, an NGramSequenceModel or an HMMSequenceModel"
        require(isinstance(model, SequenceModel), model, cls, takes)
        predicted = model.predict_proba(prefixes)[0]
        observed = np.zeros_like(predicted)
        if X is not None:
            observed = _observed_after(model, prefixes[0], final_step(estimator, X)[1])
        shown = np.argsort(-np.maximum(predicted, observed), kind="stable")[:max_symbols]
        empirical = None if X is None else observed[shown]
        return cls(model.symbols_[shown].tolist(), predicted[shown], empirical, prefix).plot(ax)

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


@dataclass(eq=False, repr=False)
class SurprisalDisplay(Display):
    """The surprisal of each symbol of a sequence, and of its end.

    Parameters
    ----------
    symbols : list
        The sequence's symbols, or the positions of its frames, then ``END``.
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

    symbols: list[Any]
    surprisal: np.ndarray

    @classmethod
    def from_estimator(
        cls, estimator: Any, sequence: Any, *, y: Any = None, ax: Any = None
    ) -> Self:
        """Plot a fitted model's surprisal along a sequence.

        Parameters
        ----------
        estimator : sequence model or SequenceAnomalyDetector
            Fitted. A detector shows its ``explain``.
        sequence : sequence
            One string, one list of symbols, or one array of frames.
        y : label, default=None
            For a ``GenerativeClassifier``, the class whose model is shown. None takes the predicted
            class.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        SurprisalDisplay
            The drawn display.
        """
        final, X = final_step(estimator, [sequence])
        model = inner_model(final, y, X)
        takes = "a sequence model, a GenerativeClassifier or a SequenceAnomalyDetector"
        require(hasattr(model, "surprisal"), model, cls, takes)
        measure = final.explain if isinstance(final, SequenceAnomalyDetector) else model.surprisal
        values = measure(X)[0]
        if not len(values):
            raise ValueError("The sequence is empty, so there is nothing to plot.")
        # A BernoulliRTRBM has no end.
        symbols = [*steps_of(model, X, len(X[0])), END][: len(values)]
        return cls(symbols, values).plot(ax)

    def _draw(self, ax: Any) -> None:
        is_finite = np.isfinite(self.surprisal)
        ax.stem(np.where(is_finite, self.surprisal, np.nan), basefmt=" ")
        for place in np.flatnonzero(~is_finite):
            ax.axvline(place, color="C3", linestyle=":")
        label_steps(ax, self.symbols)
        # A density above 1 has a negative surprisal.
        ax.set(ylabel="Surprisal (nats)", ylim=(None if min(self.surprisal) < 0 else 0, None))


@dataclass(eq=False, repr=False)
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

    hidden: np.ndarray
    edit: np.ndarray

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        max_pairs: int = 200_000,
        random_state: Any = 0,
        y: Any = None,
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
        y : label, default=None
            For a ``GenerativeClassifier``, the class whose model is shown.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        HiddenDistanceDisplay
            The drawn display.
        """
        final, X = final_step(estimator, X)
        model = inner_model(final, y)
        is_suited = isinstance(model, SequenceModel) and hasattr(model, "hidden_activities")
        require(is_suited, model, cls, "an RTRBMSequenceModel or an HMMSequenceModel")
        pairs = pairwise_hidden_distances(model, X, max_pairs=max_pairs, random_state=random_state)
        return cls(*pairs).plot(ax)

    def _draw(self, ax: Any) -> None:
        steps = np.unique(self.edit)
        groups = [self.hidden[self.edit == step] for step in steps]
        ax.boxplot(groups, positions=steps, showfliers=False, manage_ticks=False)
        ax.xaxis.get_major_locator().set_params(integer=True)
        ax.set(xlabel="Edit distance", ylabel="Distance between hidden states")
        if len(steps) > 1 and np.ptp(self.hidden):
            ax.set_title(f"r = {np.corrcoef(self.hidden, self.edit)[0, 1]:.2f}")
