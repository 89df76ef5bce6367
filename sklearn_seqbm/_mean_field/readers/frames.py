"""The classifier's reader of frames: windows of spans, linear-Gaussian prediction and filters."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..._features.frames import FrameCorpus
from ..._training.rows import Rows
from ..couplings.gaussian import LinearGaussian
from ..couplings.readout import FilterReadout
from ..modules.fitted import Modules
from ..modules.shape import Shape
from ..modules.windows import FrameWindows
from ..sampling.signals import FrameProposal
from ..settings import Descent, Params
from ..terms import Coupling
from .base import RELATIVE_POSITIONS, Reader, modules_for

MAX_FEATURES = 1024
_MAX_COVARIANCES = 10_000_000  # Classes times features squared. A fit needs about 400 bytes each.
_N_FILTERS = 5000
_AMPLE_CLASS_SIZE = 100


class FrameReader(Reader):
    """See ``Reader`` for what each method gives."""

    min_held_rows = 100  # These terms differ far more in their worth than those for symbols.

    def usual_structure(self, params: Params, corpus: FrameCorpus, class_size: float) -> Params:
        return {
            "input_type": "frames",
            "n_hidden": 2 * math.ceil(min(class_size / 4, 8)),
            "window": 9,
            "stride": max(round(corpus.typical_length**0.75 / 8), 1),
            "n_positions": RELATIVE_POSITIONS,
            "embedding_size": 0,
            "n_shared": 0,
            "pair_span": 0,
            "n_filters": _N_FILTERS,
        }

    def largest_group(self, params: Params) -> int:
        return 2

    def usual_descent(self, params: Params, shape: Shape, mean_length: float) -> Descent:
        # Noise averages out over a wide vector, and would drown a narrow one.
        noise = min(0.075 * math.sqrt(shape.width), 0.6)
        return Descent(learning_rate=0.03, noise=noise, dropout=0.15, init_scale=3.0, patience=2)

    def blank_modules(
        self, params: Params, corpus: FrameCorpus, n_codes: int, n_classes: int
    ) -> Modules:
        _check_n_features(corpus.table.shape[1], n_classes)
        windows = FrameWindows.of(corpus, int(params["window"]), int(params["stride"]))
        # The slices of a signal all say much the same, so they are averaged.
        gain = 1 / max(corpus.typical_length / windows.stride, 1)
        # The vector of a slice already holds all that it sees.
        size = len(windows.mean)
        modules = modules_for(params, n_classes, n_codes, window=1, embedding_size=size, gain=gain)
        return replace(modules, frame_windows=windows)

    def blank_couplings(self, params: Params, corpus: FrameCorpus, shape: Shape) -> list[Coupling]:
        couplings: list[Coupling] = []
        if order := int(params["ngram_order"]):
            n_features = corpus.table.shape[1]
            couplings.append(
                LinearGaussian.empty(order, shape.n_positions, n_features, shape.n_classes)
            )
        if n_filters := int(params["n_filters"]):
            couplings.append(FilterReadout.empty(n_filters, shape.n_classes))
        return couplings

    def usual_weights(
        self, params: Params, corpus: FrameCorpus, class_size: float
    ) -> dict[str, float]:
        # Small classes leave the decision to the filters, where there are any.
        support = min(class_size / _AMPLE_CLASS_SIZE, 1) if params["n_filters"] else 1.0
        # A log-density overstates the evidence: the more so, the more numbers a sequence has.
        gaussian = 1 / corpus.typical_length / math.sqrt(corpus.table.shape[1])
        return {
            Modules.name: 0.3 * support if params["n_filters"] else 1.0,
            LinearGaussian.name: support * gaussian,
            FilterReadout.name: 6.0,  # It predicts 0 or 1, which must become several logits.
        }

    def blank_proposal(self, corpus: FrameCorpus, shape: Shape) -> FrameProposal:
        return FrameProposal.empty(RELATIVE_POSITIONS, corpus.table.shape[1], shape.n_classes)

    def ordered(self, rows: Rows) -> Rows:
        """Sort by class and by a projection of the values: unlike a hash, it ignores the units."""
        corpus: Any = rows.corpus
        features = np.sqrt(np.arange(corpus.table.shape[1]) + 2.0)
        projections = corpus.frames @ features * np.sqrt(corpus.positions() + 2.0)
        totals = np.bincount(corpus.per_symbol(np.arange(len(rows))), projections, len(rows))
        return rows.take(np.lexsort([totals, rows.labels]))


def _check_n_features(n_features: int, n_classes: int) -> None:
    limit = min(MAX_FEATURES, int((_MAX_COVARIANCES / n_classes) ** 0.5))
    if n_features > limit:
        raise ValueError(
            f"The frames have {n_features:,} features; the limit is {limit:,} for {n_classes:,} "
            "classes. Reduce them first, as with PCA. If the sequences are (n_features, length), "
            "transpose them."
        )
