"""The display of a tagged sequence."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._features.frames import FrameCorpus
from .._parameters import check_values, integer
from .._tagger.tagger import SequenceTagger
from ._base import Display, as_text, label_steps
from ._models import final_step, require, steps_of

_MAX_MARKERS = 100


@dataclass(eq=False, repr=False)
class TagDisplay(Display):
    """The probability of each tag at each step, with the likeliest path drawn over it.

    Parameters
    ----------
    symbols : list
        The sequence's symbols, or the positions of its steps.
    proba : ndarray of shape (length, n_tags)
        As ``SequenceTagger.predict_proba`` gives it.
    classes : list
        The tags of its columns.
    path : list
        The predicted tag of each step.
    truth : list, default=None
        The true tag of each step, or None where it is not known.
    signal : ndarray of shape (length, n_features), default=None
        Frames to draw above the tags.
    max_tags : int, default=12
        How many tags to draw. The predicted and the true ones are all drawn, even if they are more.

    Examples
    --------
    >>> from sklearn_seqbm import SequenceTagger
    >>> from sklearn_seqbm.plotting import TagDisplay
    >>> tagger = SequenceTagger(4, max_iter=2).fit(["cat", "at"], ["CVC", "VC"])
    >>> display = TagDisplay.from_estimator(tagger, "tac", "CVC")
    >>> display.symbols, display.proba.shape
    (['t', 'a', 'c'], (3, 2))
    """

    symbols: list[Any]
    proba: np.ndarray
    classes: list[Any]
    path: list[Any]
    truth: list[Any] | None = None
    signal: np.ndarray | None = None
    max_tags: int = 12

    @classmethod
    def from_estimator(
        cls, estimator: Any, sequence: Any, y: Any = None, *, max_tags: int = 12, ax: Any = None
    ) -> Self:
        """Plot a fitted tagger's tags along a sequence.

        Parameters
        ----------
        estimator : SequenceTagger
            Fitted.
        sequence : sequence
            One string, one list of symbols or of feature dicts, or one array of frames. Frames are
            drawn too, standardised.
        y : sequence of tags, default=None
            The true tags, to draw beside the predicted ones.
        max_tags : int, default=12
            How many tags to draw.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        TagDisplay
            The drawn display.
        """
        check_values({"max_tags": integer(1)}, locals())
        model, X = final_step(estimator, [sequence])
        require(isinstance(model, SequenceTagger), model, cls, "a SequenceTagger")
        (path,) = model.predict(X)
        if not path:
            raise ValueError("The sequence is empty, so there are no tags to draw.")
        inputs = model._read_inputs(X)
        truth = None
        if y is not None:
            tags, corpus = model._read_tags([y], inputs, np.ones(1))
            truth = [tags[code] if code >= 0 else None for code in corpus.codes]
        signal = inputs.frames if isinstance(inputs, FrameCorpus) else None
        symbols = steps_of(model, X, len(path))
        (proba,) = model.predict_proba(X)
        return cls(symbols, proba, model.classes_.tolist(), path, truth, signal, max_tags).plot(ax)

    def _draw(self, ax: Any) -> None:
        used = {*self.path, *(self.truth or [])}
        is_used = np.array([tag in used for tag in self.classes])
        ranked = np.lexsort([-self.proba.max(axis=0), ~is_used])
        shown = np.sort(ranked[: max(self.max_tags, is_used.sum())])
        image = ax.imshow(self.proba[:, shown].T, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        image.set_interpolation("nearest")
        ax.figure.colorbar(image, ax=ax, label="Probability")
        ax.set_yticks(range(len(shown)), [as_text(self.classes[i]) for i in shown])
        ax.set_ylabel("Tag")
        label_steps(ax, self.symbols)

        row_of = {self.classes[i]: row for row, i in enumerate(shown)}
        is_short = len(self.path) <= _MAX_MARKERS
        for tags, label, marker, color, shift in [
            (self.path, "predicted", "o", "darkorange", -0.12),
            (self.truth, "true", "x", "limegreen", 0.12),
        ]:
            if tags is not None:
                rows = np.array([row_of.get(tag, np.nan) for tag in tags]) + shift
                ax.plot(rows, marker if is_short else "-", color=color, label=label)
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
        if self.signal is not None:
            _draw_signal_above(ax, self.signal, len(shown))


def _draw_signal_above(ax: Any, signal: np.ndarray, n_rows: int) -> None:
    """Draw the frames in a band as high as the rows of tags. The y axis points down."""
    low, high = np.quantile(signal, [0.001, 0.999])
    heights = (signal.clip(low, high) - low) / (high - low or 1)
    ax.plot(-0.5 - n_rows * (0.05 + 0.9 * heights), linewidth=0.6)
    ax.axhline(-0.5, color="grey", linewidth=0.8)
    ax.set_ylim(n_rows - 0.5, -0.5 - n_rows)
