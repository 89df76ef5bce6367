"""The classifier's reader of symbols: windows of learnt vectors, n-gram counts, pairs and runs."""

import math

import numpy as np

from ..._input.corpus import Corpus
from ..._parameters import auto
from ..couplings.counts import NeighbourCounts
from ..couplings.pairs import Pairs
from ..modules.fitted import Modules
from ..modules.shape import Shape
from ..sampling.strings import StringProposal
from ..settings import Descent, Params
from ..terms import Coupling
from .base import RELATIVE_POSITIONS, Reader, modules_for

_MAX_ALIGNED_LENGTH = 256
_LONG_STRING = 15
_EMBEDDING_SIZE = 12


def _has_one_length(corpus: Corpus) -> bool:
    return bool(np.ptp(corpus.lengths) == 0)


class SymbolReader(Reader):
    """See ``Reader`` for what each method gives."""

    min_held_rows = 1

    def usual_structure(self, params: Params, corpus: Corpus, class_size: float) -> Params:
        length = int(corpus.lengths[0])
        has_places = _has_one_length(corpus) and length <= _MAX_ALIGNED_LENGTH
        # In long strings of unequal length, a pattern comes at several scales.
        may_stretch = not _has_one_length(corpus) and corpus.typical_length >= _LONG_STRING
        return {
            "input_type": "symbols",
            "n_hidden": 16 if may_stretch else 8,
            "window": 11 if may_stretch else 7,
            "stride": 1,
            "n_positions": length if has_places else RELATIVE_POSITIONS,
            "embedding_size": _EMBEDDING_SIZE,
            "n_shared": 64,
            "pair_span": 8 if _has_one_length(corpus) else 16,
            "n_filters": 0,
        }

    def largest_group(self, params: Params) -> int:
        # Small groups settle quickly. Units that read one-hot symbols lean more on each other.
        return 2 if auto(params["embedding_size"], _EMBEDDING_SIZE) else 4

    def usual_descent(self, params: Params, shape: Shape, mean_length: float) -> Descent:
        if not shape.is_one_hot:
            return Descent(learning_rate=0.02, noise=0.3, dropout=0.1, init_scale=2.0, patience=1)
        # The paper's score is a plain sum over slices, so a step moves it more on longer strings.
        rate = 0.03 / math.sqrt(max(mean_length / 20, 1))
        if shape.window > 1:
            return Descent(rate, noise=0.0, dropout=0.15, init_scale=0.5, patience=2, penalty=0.4)
        penalty = 0.7 if params["generative_weight"] else 0.05
        return Descent(
            2 * rate, noise=0.0, dropout=0.0, init_scale=1.0, patience=4, penalty=penalty
        )

    def blank_modules(
        self, params: Params, corpus: Corpus, n_codes: int, n_classes: int
    ) -> Modules:
        size = int(params["embedding_size"])
        # One motif may decide a string, so its slices are not averaged outright. With one-hot
        # symbols, the score is the paper's plain sum.
        gain = corpus.typical_length**-0.5 if size else 1.0
        window = int(params["window"])
        return modules_for(
            params, n_classes, n_codes, window=window, embedding_size=size, gain=gain
        )

    def blank_couplings(self, params: Params, corpus: Corpus, shape: Shape) -> list[Coupling]:
        couplings: list[Coupling] = []
        if order := int(params["ngram_order"]):
            couplings.append(NeighbourCounts.empty(order, shape.n_codes, shape.n_classes))
        if span := int(params["pair_span"]):
            is_aligned = _has_one_length(corpus)
            couplings.append(Pairs.empty(span, shape.n_positions, is_aligned, shape.n_classes))
        return couplings

    def usual_weights(self, params: Params, corpus: Corpus, class_size: float) -> dict[str, float]:
        # A log-probability overstates the evidence, as its terms are not independent: the more so,
        # the longer the string. Pairs and runs, whose scale is fixed, then take over.
        length = corpus.typical_length
        counts = min(4 / length, 0.5)
        pairs = min((length / 30) ** 2, 0.6)
        if params["generative_weight"]:  # The modules' scores are log-probabilities as they stand.
            return {Modules.name: 1.0, NeighbourCounts.name: counts / 10, Pairs.name: pairs / 10}
        return {Modules.name: 0.3, NeighbourCounts.name: counts, Pairs.name: pairs}

    def blank_proposal(self, corpus: Corpus, shape: Shape) -> StringProposal:
        return StringProposal.empty(shape.n_codes, shape.n_classes)
