"""What the displays share: axes, and users' symbols as plain text."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

_MAX_LABELS = 60
_MAX_LABEL_LENGTH = 24


class Display(ABC):
    """Holds the numbers of one plot. ``ax_`` and ``figure_`` are set once it is drawn."""

    @abstractmethod
    def _draw(self, ax: Any) -> None:
        """Draw on these axes."""

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        self
            With ``ax_`` and ``figure_``.
        """
        if ax is None:
            try:
                from matplotlib import pyplot
            except ImportError as error:
                raise ImportError("Plotting needs matplotlib: pip install matplotlib.") from error
            _, ax = pyplot.subplots(layout="constrained")
        self._draw(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self


def as_text(symbol: Any) -> str:
    """Spell a symbol so that it is visible, and so that matplotlib reads no maths in it."""
    text = str(symbol)
    text = text if text.isprintable() and text.strip() else repr(text)
    text = text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 3] + "..."
    return text.replace("$", r"\$")


def label_symbols(axis: Any, symbols: Sequence[Any]) -> None:
    """Put a symbol at each whole number of an axis, or at every few if there are many."""
    most = _MAX_LABELS if axis.axis_name == "x" else _MAX_LABELS // 3
    places = range(0, len(symbols), max(math.ceil(len(symbols) / most), 1))
    labels = [as_text(symbols[place]) for place in places]
    axis.set_ticks(list(places), labels)
    for label in axis.get_ticklabels() if axis.axis_name == "x" else ():
        if sum(len(text) > 2 for text in labels) > 1 or len(label.get_text()) > 2:
            label.set_rotation(90)


def add_legend(ax: Any, lines: list[Any], labels: list[Any]) -> None:
    """Make a legend that keeps labels with a leading underscore, which matplotlib would hide."""
    legend = ax.legend(lines, ["label"] * len(lines))
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(as_text(label))


def label_steps(ax: Any, symbols: Sequence[Any]) -> None:
    """Label the x axis by a sequence's symbols, or by position for frames or too many symbols."""
    if len(symbols) <= _MAX_LABELS and not isinstance(symbols[0], Position):
        label_symbols(ax.xaxis, symbols)
        ax.set_xlabel("Symbol")
    else:
        ax.xaxis.get_major_locator().set_params(integer=True)
        ax.set_xlabel("Position")


class Position(int):
    """Stands for a frame where a symbol would be shown."""
