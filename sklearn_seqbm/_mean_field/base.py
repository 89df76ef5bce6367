"""The classifier's fitted state, and the steps that ``fit`` and ``partial_fit`` share."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._classifier import SequenceClassifier
from .._compute.device import Device
from .._features.reading import SymbolOrFrameEstimator
from .._input.containers import open_rows, rereadable
from .._input.corpus import Corpus
from .._input.targets import read_class_weights, read_labels, refuse_tags
from .._parameters import auto, check_values, draw_seed
from .._training.estimator import DescentEstimator
from .._training.rows import Rows, balanced_rows
from .._training.seen import Seen
from .._training.stream import Stream
from .blend import Trial
from .classes import Classes
from .machine import Machine
from .modules.objective import layout_of
from .modules.training import Trainer
from .readers import READERS, Reader
from .settings import RULES, Params, resolve_training, settling_for, trainer_for
from .terms import Chunk, Split
from .trials import folds

_PASSES_IN_A_FIT = 30  # Ten epochs, at three times the work of scoring.


class MachineClassifier(SequenceClassifier, SymbolOrFrameEstimator, DescentEstimator):
    """A classifier that scores with a ``Machine``, which the reader for its input builds."""

    class_weight: Any

    _machine_: Machine
    _proposal_: Any
    """The model that proposes samples."""
    _trial_: Trial | None
    """In a stream from scratch: the latest rows' scores from before they were learnt."""
    _can_weigh_: bool
    """Whether there are terms to weigh, and the modules have learnt no held-out row."""

    @property
    def _reader(self) -> Reader:
        return READERS[self._fitted_input_type]

    def _class_scores(self, X: Any) -> np.ndarray:
        corpus = self._read_sequences(X)
        return self._current_machine().scores(corpus, self._device_for(corpus))

    def _current_machine(self) -> Machine:
        """Give the fitted machine, with the way to infer that the parameters name now."""
        check_values({name: RULES[name] for name in ("inference", "temperatures")}, vars(self))
        modules = self._machine_.modules
        settling = settling_for(dict(vars(self)), modules.shape, modules.settling)
        return replace(self._machine_, modules=replace(modules, settling=settling))

    def _device_for(self, corpus: Corpus, n_passes: int = 1) -> Device:
        modules = self._machine_.modules
        work = n_passes * len(corpus.codes) / modules.stride * modules.shape.multiply_adds
        return self._device(work)

    def _params(self) -> Params:
        """Give the parameters, with each ``"auto"`` as it was last resolved."""
        params = self.get_params()
        resolved = {
            name: auto(params[name], value) for name, value in self.resolved_params_.items()
        }
        return params | resolved

    def _read_rows(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Rows:
        """Give the training rows. A first call fixes the classes."""
        X = rereadable(X)
        refuse_tags(X, y)
        labels = read_labels(y, len(open_rows(X)))
        corpus, weights = self._read_training_sequences(X, sample_weight, labels)

        declared = None if classes is None else np.unique(np.asarray(list(classes)))
        if not hasattr(self, "classes_"):
            self._set_classes(labels[weights > 0] if declared is None else declared)
        elif declared is not None and declared.tolist() != self.classes_.tolist():
            raise ValueError(f"classes={classes!r} differs from the fitted {self.classes_!r}.")

        rows = balanced_rows(corpus, weights, self._class_indices(labels, weights))
        return self._reader.ordered(rows)

    def _add_symbols(self, n_old: int, n_added: int) -> None:
        super()._add_symbols(n_old, n_added)
        modules = self._machine_.modules
        self._machine_ = self._machine_.with_more_symbols(n_old, n_added)
        self._proposal_ = self._proposal_.with_more_symbols(n_old, n_added)
        if self._stream_.optimizer_state is not None:
            # The optimiser's averages and moments are laid out as the weights are, and grow alike.
            old, new = layout_of(modules.shape), layout_of(self._machine_.modules.shape)
            states = [modules.with_weights(old.views(row)) for row in self._stream_.optimizer_state]
            grown = [new.pack(state.with_more_symbols(n_old, n_added).weights) for state in states]
            self._stream_ = replace(self._stream_, optimizer_state=np.array(grown))

    def _count_classes(self, rows: Rows, earlier: Classes | None = None) -> Classes:
        """Give the classes of these rows and any earlier ones, and set ``class_prior_``."""
        totals = np.bincount(rows.labels, rows.counts, len(self.classes_))
        if earlier is not None:
            totals += earlier.totals
        self.class_prior_ = totals / totals.sum()
        return Classes(totals, read_class_weights(self.class_weight, self.classes_, totals))

    def _begin(self, rows: Rows, class_size: float) -> Machine:
        """Set up a machine that has learnt no rows, or on a warm start only its modules have."""
        corpus = rows.corpus
        reader = self._reader
        classes = self._count_classes(rows)
        if hasattr(self, "_machine_"):
            machine = reader.warm_machine(self._params(), corpus, self._current_machine(), classes)
        else:
            n_codes = len(getattr(self, "symbols_", ()))
            self.resolved_params_ = reader.resolve_structure(self.get_params(), corpus, class_size)
            machine = reader.blank_machine(self._params(), corpus, n_codes, classes, class_size)
            self._can_weigh_ = bool(machine.couplings)
        self._machine_ = machine
        self._proposal_ = reader.blank_proposal(corpus, machine.modules.shape)
        self._seen_ = Seen()
        self._stream_ = Stream()
        self._trial_ = None
        return machine

    def _chunk_of(self, rows: Rows, rng: np.random.Generator, is_streamed: bool) -> Chunk:
        """Note that the rows have been seen, and wrap them for the couplings."""
        self._seen_ = self._seen_.add(rows.corpus.fingerprints(rows.labels), rows.counts)
        class_weights = self._machine_.classes.relative_weights
        return Chunk(rows, class_weights, draw_seed(rng), self._seen_.n_copies, is_streamed)

    def _trainer(self, rows: Rows) -> Trainer:
        """Resolve the parameters of descent, which follow the number of rows so far."""
        device = self._device_for(rows.corpus, _PASSES_IN_A_FIT)
        params = self.get_params()
        modules = self._machine_.modules
        mean_length = float(rows.corpus.lengths.mean())
        descent = self._reader.usual_descent(params, modules.shape, mean_length)
        n_rows = self._seen_.n_distinct
        training = resolve_training(params, descent, modules, n_rows, mean_length, device)
        self.resolved_params_ = self.resolved_params_ | training
        return trainer_for(self._params(), self._machine_, rows.corpus, device)

    def _splits_to_weigh_on(self, fitting: Rows, held: Rows | None, seed: int) -> list[Split]:
        """Give the held-out rows and, if those are too few, three folds of the others too."""
        splits = [(fitting, held)] if held else []
        if len(held or ()) < self._reader.min_held_rows:
            splits += folds(fitting, np.random.default_rng(seed))
        return splits
