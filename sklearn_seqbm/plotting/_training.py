"""The display of a fit's progress."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ._base import Display, add_legend
from ._models import final_step, inner_model, require


@dataclass(eq=False, repr=False)
class TrainingCurveDisplay(Display):
    """Losses, or monitored measures, by epoch.

    Parameters
    ----------
    curves : dict of ndarray
        A value per epoch for each name.

    Examples
    --------
    >>> from sklearn_seqbm import RTRBMSequenceModel
    >>> from sklearn_seqbm.plotting import TrainingCurveDisplay
    >>> model = RTRBMSequenceModel(8, max_iter=5).fit(["cat", "cot", "dog"])
    >>> list(TrainingCurveDisplay.from_estimator(model).curves)
    ['training loss']
    """

    curves: dict[str, np.ndarray]

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, monitored: bool = False, y: Any = None, ax: Any = None
    ) -> Self:
        """Plot a fitted estimator's curves.

        Parameters
        ----------
        estimator : RTRBMSequenceModel, MeanFieldStringClassifier or BernoulliRTRBM
            Fitted.
        monitored : bool, default=False
            Whether to plot ``monitor_curves_`` in place of the losses.
        y : label, default=None
            For a ``GenerativeClassifier``, the class whose model is shown.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        TrainingCurveDisplay
            The drawn display.
        """
        estimator = inner_model(final_step(estimator)[0], y)
        takes = "an RTRBMSequenceModel, a BernoulliRTRBM or a MeanFieldStringClassifier"
        require(hasattr(estimator, "loss_curve_"), estimator, cls, takes)
        if monitored and not estimator.monitor_curves_:
            raise ValueError("Nothing was monitored. Pass a function to fit as monitor.")
        losses = {
            "training loss": estimator.loss_curve_,
            "validation loss": estimator.validation_loss_curve_,
        }
        curves = estimator.monitor_curves_ if monitored else losses
        return cls({name: c for name, c in curves.items() if np.isfinite(c).any()}).plot(ax)

    def _draw(self, ax: Any) -> None:
        lines = []
        for curve in self.curves.values():
            epochs = np.flatnonzero(np.isfinite(curve))
            lines += ax.plot(epochs + 1, curve[epochs], marker="." if len(epochs) < 30 else "")
        ax.set_xlabel("Epoch")
        ax.xaxis.get_major_locator().set_params(integer=True)
        add_legend(ax, lines, list(self.curves))
