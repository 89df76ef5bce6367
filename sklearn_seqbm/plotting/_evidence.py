"""The display of why a classifier chose a class."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from .._baselines.generative import GenerativeClassifier
from .._input.sentinels import END
from .._mean_field.classifier import MeanFieldStringClassifier
from .._parameters import check_values, integer
from ._base import Display, as_text, label_steps
from ._models import final_step, require, steps_of

_MAX_COLUMNS = 300
_IMPOSSIBLE = 100.0
"""The surprisal, in nats, that stands for a probability of zero."""


@dataclass(eq=False, repr=False)
class EvidenceDisplay(Display):
    """Each position's evidence for each class: red for, and blue against.

    The likeliest class is at the top. The last column holds the end and the prior. Along more than
    300 positions, neighbours are summed. A sequence of frames is drawn below, on ``signal_ax_``.

    Parameters
    ----------
    symbols : list
        The sequence's symbols, or the positions of its frames, then ``END``.
    evidence : ndarray of shape (length + 1, n_classes)
        As a classifier's ``explain`` gives it, in nats.
    classes : list
        The labels of its columns.
    max_classes : int, default=12
        How many of the likeliest classes to draw.
    signal : ndarray of shape (length, n_features), default=None
        The frames, if the sequence has them.

    Examples
    --------
    >>> from sklearn_seqbm import MeanFieldStringClassifier
    >>> from sklearn_seqbm.plotting import EvidenceDisplay
    >>> model = MeanFieldStringClassifier(4, max_iter=2).fit(["abc", "cba"], ["up", "down"])
    >>> display = EvidenceDisplay.from_estimator(model, "abc")
    >>> display.symbols, display.evidence.shape
    (['a', 'b', 'c', <END>], (4, 2))
    """

    symbols: list[Any]
    evidence: np.ndarray
    classes: list[Any]
    max_classes: int = 12
    signal: np.ndarray | None = None

    @classmethod
    def from_estimator(
        cls, estimator: Any, sequence: Any, *, max_classes: int = 12, ax: Any = None
    ) -> Self:
        """Plot a fitted classifier's evidence along a sequence.

        Parameters
        ----------
        estimator : MeanFieldStringClassifier or GenerativeClassifier
            Fitted. For the second, a step's evidence is its log-probability in each class's model.
        sequence : sequence
            One string, one list of symbols, or one array of frames.
        max_classes : int, default=12
            How many of the likeliest classes to draw.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        EvidenceDisplay
            The drawn display.
        """
        check_values({"max_classes": integer(1)}, locals())
        model, X = final_step(estimator, [sequence])
        is_suited = isinstance(model, MeanFieldStringClassifier | GenerativeClassifier)
        require(is_suited, model, cls, "a MeanFieldStringClassifier or a GenerativeClassifier")
        if isinstance(model, GenerativeClassifier):
            evidence = _log_likelihood_ratios(model, X)
        else:
            evidence = model.explain(X)[0]
        symbols = [*steps_of(model, X, len(evidence) - 1), END]
        signal = None if hasattr(model, "_alphabet_") else model._read_frames(X).table
        return cls(symbols, evidence, model.classes_.tolist(), max_classes, signal).plot(ax)

    def _draw(self, ax: Any) -> None:
        proba = softmax(self.evidence.sum(axis=0))
        shown = np.argsort(-proba, kind="stable")[: self.max_classes]
        length = len(self.evidence) - 1
        step = max(math.ceil(length / _MAX_COLUMNS), 1)
        starts = [*range(0, length, step), length]
        sums = np.add.reduceat(self.evidence[:, shown], starts)
        limit = np.abs(sums[np.isfinite(sums)]).max(initial=0) or 1
        image = ax.imshow(
            sums.T,
            cmap="RdBu_r",
            vmin=-limit,
            vmax=limit,
            aspect="auto",
            interpolation="nearest",
            extent=(-0.5, len(starts) * step - 0.5, len(shown) - 0.5, -0.5),
        )
        ax.axvline((len(starts) - 1) * step - 0.5, color="grey", linewidth=0.8)
        ax.figure.colorbar(image, ax=ax, label="Evidence (nats)")
        label_steps(ax, self.symbols)
        ax.set_yticks(
            range(len(shown)), [f"{as_text(self.classes[i])} ({proba[i]:.0%})" for i in shown]
        )
        if self.signal is not None:
            self._draw_signal(ax, self.signal)

    def _draw_signal(self, ax: Any, signal: np.ndarray) -> None:
        """Give the bottom third of the axes to the frames, which share their positions."""
        bottom, top = ax.get_ylim()
        ax.set_ylim(bottom + (bottom - top) / 2, top)
        self.signal_ax_ = ax.inset_axes([0, 0, 1, 1 / 3])
        self.signal_ax_.plot(signal, linewidth=0.8)
        self.signal_ax_.set(xlim=ax.get_xlim(), xticks=[], ylabel="Signal")


def _log_likelihood_ratios(classifier: GenerativeClassifier, X: Any) -> np.ndarray:
    """Give each step's log-probability in each class, less the mean over the classes."""
    evidence = np.column_stack(list(classifier._log_steps(X)[1]))
    evidence = np.nan_to_num(evidence, neginf=-_IMPOSSIBLE)
    evidence[-1] += np.log(classifier.class_prior_)
    return evidence - evidence.mean(axis=1, keepdims=True)
