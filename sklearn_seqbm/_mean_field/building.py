"""The parts that resolved parameters ask for, before they have learnt anything."""

import math
from dataclasses import replace

import numpy as np

from .._compute.device import Device
from .._features.frames import FrameCorpus
from .._input.corpus import Corpus
from .._training.schedule import Schedule
from .blend import Blend
from .classes import Classes
from .couplings.counts import NeighbourCounts
from .couplings.gaussian import LinearGaussian
from .couplings.pairs import Pairs
from .machine import Machine
from .modules.fitted import Modules
from .modules.objective import Settings, layout_of
from .modules.partition import MAX_HIDDEN, MAX_SYMBOLS, is_tractable
from .modules.shape import Settling, Shape
from .modules.training import Trainer
from .modules.windows import FrameWindows
from .sampling.signals import FrameProposal
from .sampling.strings import StringProposal
from .settings import RELATIVE_POSITIONS, Params, has_one_length, is_exact_model
from .terms import Coupling

MAX_GROUP = 128
MAX_EXACT_GROUP = 8
MAX_FEATURES = 1024
_MAX_COVARIANCES = 10_000_000  # Classes times features squared. A fit needs about 400 bytes each.
_LEAST_FINAL_SLICES = 300_000


def blank_machine(params: Params, corpus: Corpus, n_codes: int, classes: Classes) -> Machine:
    """Give a machine for sequences like these. Refuse one that is too large, before any work."""
    modules = _blank_modules(params, corpus, n_codes, len(classes.totals))
    couplings = _blank_couplings(params, corpus, modules.shape)
    blend = _usual_blend(params, corpus, modules.shape, couplings)
    return Machine(modules, couplings, blend, classes)


def warm_machine(params: Params, corpus: Corpus, earlier: Machine, classes: Classes) -> Machine:
    """Give a machine with the earlier modules and blend, whose couplings will count afresh."""
    blank = _blank_couplings(params, corpus, earlier.modules.shape)
    by_name = {coupling.name: coupling for coupling in [*earlier.couplings, *blank]}
    return replace(earlier, couplings=list(by_name.values()), classes=classes)


def trainer_for(params: Params, machine: Machine, corpus: Corpus, device: Device) -> Trainer:
    shape = machine.modules.shape
    return Trainer(
        _settings_for(params, shape),
        _schedule_for(params, shape, corpus.lengths / machine.modules.stride),
        params["init_scale"],
        is_exact_model(params, shape),
        machine.classes,
        device,
    )


def settling_for(params: Params, shape: Shape, earlier: Settling | None = None) -> Settling:
    """Give the way to infer that the parameters ask for, with the tolerance of ``earlier``."""
    is_exact = params["inference"] == "exact"
    limit = MAX_EXACT_GROUP if is_exact else MAX_GROUP
    if shape.n_units > limit:
        raise ValueError(
            f"A group has {shape.n_units} units, and the limit for "
            f"inference={params['inference']!r} is {limit}. Raise n_groups or lower n_hidden"
            + ", or use inference='mean_field'" * is_exact
            + "."
        )
    earlier = earlier or Settling()
    temperatures = tuple(map(float, params["temperatures"]))
    return Settling(is_exact, temperatures, earlier.tol, earlier.max_sweeps)


def _blank_modules(params: Params, corpus: Corpus, n_codes: int, n_classes: int) -> Modules:
    """Give modules of the right shape, with no weights yet. Refuse what is too large."""
    n_hidden = int(params["n_hidden"])
    n_groups = int(params["n_groups"]) if n_hidden else 0
    if n_hidden and n_hidden % n_groups:
        raise ValueError(
            f"n_hidden={n_hidden} cannot be split into n_groups={n_groups} equal groups."
        )
    window = int(params["window"])
    width = int(params["embedding_size"])
    n_slices = corpus.typical_length
    frame_windows = None
    if isinstance(corpus, FrameCorpus):
        _check_n_features(corpus.table.shape[1], n_classes)
        frame_windows = FrameWindows.of(corpus, window, int(params["stride"]))
        window = 1  # The vector of a slice already holds all that it sees.
        width = len(frame_windows.mean)
        n_slices = max(n_slices / frame_windows.stride, 1)

    shape = Shape(
        n_classes,
        n_codes,
        n_groups,
        n_hidden // max(n_groups, 1),
        window,
        int(params["n_positions"] or 0),
        width,
        int(params["n_shared"]) if n_hidden else 0,
        _gain(n_slices, width, frame_windows is not None),
    )
    layout_of(shape)
    return Modules(shape, settling_for(params, shape), {}, frame_windows)


def _gain(n_slices: float, width: int, has_frames: bool) -> float:
    """Give the factor on the free energy, which lets one learning rate suit all lengths.

    The slices of a signal all say much the same, so they are averaged. One motif may decide a
    string, so its slices keep more say. With one-hot symbols the score is the paper's plain sum.
    """
    if has_frames:
        return 1 / n_slices
    return n_slices**-0.5 if width else 1.0


def _check_n_features(n_features: int, n_classes: int) -> None:
    limit = min(MAX_FEATURES, int((_MAX_COVARIANCES / n_classes) ** 0.5))
    if n_features > limit:
        raise ValueError(
            f"The frames have {n_features:,} features; the limit is {limit:,} for {n_classes:,} "
            "classes. Reduce them first, as with PCA. If the sequences are (n_features, length), "
            "transpose them."
        )


def _blank_couplings(params: Params, corpus: Corpus, shape: Shape) -> list[Coupling]:
    """Give the couplings that the parameters ask for, before they have learnt any rows."""
    order = int(params["ngram_order"])
    couplings: list[Coupling] = []
    if isinstance(corpus, FrameCorpus):
        n_features = corpus.table.shape[1]
        if order:
            couplings.append(
                LinearGaussian.empty(order, shape.n_positions, n_features, shape.n_classes)
            )
        return couplings
    if order:
        couplings.append(NeighbourCounts.empty(order, shape.n_codes, shape.n_classes))
    if span := int(params["pair_span"]):
        is_aligned = has_one_length(corpus)
        couplings.append(Pairs.empty(span, shape.n_positions, is_aligned, shape.n_classes))
    return couplings


def blank_proposal(corpus: Corpus, shape: Shape) -> StringProposal | FrameProposal:
    if isinstance(corpus, FrameCorpus):
        return FrameProposal.empty(RELATIVE_POSITIONS, corpus.table.shape[1], shape.n_classes)
    return StringProposal.empty(shape.n_codes, has_one_length(corpus), shape.n_classes)


def _usual_blend(params: Params, corpus: Corpus, shape: Shape, couplings: list[Coupling]) -> Blend:
    """Give the weights to use without evidence.

    A log-probability overstates the evidence, as its terms are not independent: the more so, the
    more numbers a sequence has. Pairs, whose scale is fixed, take over on long strings.
    """
    if not couplings:
        return Blend.usual({Modules.name: 1.0})
    length = corpus.typical_length
    weights = {Modules.name: 0.3, NeighbourCounts.name: min(4 / length, 0.5)}
    weights[Pairs.name] = min((length / 30) ** 2, 0.6)
    if isinstance(corpus, FrameCorpus):
        weights = {
            Modules.name: 1.0,
            NeighbourCounts.name: 1 / length / corpus.table.shape[1] ** 0.5,
        }
    if is_exact_model(params, shape):  # Its scores are log-probabilities as they stand.
        weights = {name: weight / 10 for name, weight in weights.items()} | {Modules.name: 1.0}
    names = [Modules.name, *(coupling.name for coupling in couplings)]
    return Blend.usual({name: weights[name] for name in names})


def _settings_for(params: Params, shape: Shape) -> Settings:
    """Give what the objective needs. Refuse a generative term that cannot be had."""
    generative_weight = float(params["generative_weight"])
    if generative_weight and (shape.n_shared or not shape.is_one_hot):
        raise ValueError(
            "generative_weight needs modules that read the symbols themselves: "
            "input_type='symbols', embedding_size=0 and n_shared=0."
        )
    if params["solver"] == "cg" and generative_weight and not is_tractable(shape):
        raise ValueError(
            "solver='cg' needs an exact loss, and the generative term has one only with window=1, "
            f"n_hidden of at most {MAX_HIDDEN} and at most {MAX_SYMBOLS} symbols. Set "
            "generative_weight=0 or solver='adam'."
        )
    return Settings(
        params["batch_size"], params["alpha"], params["dropout"], params["noise"], generative_weight
    )


def _schedule_for(params: Params, shape: Shape, n_slices: np.ndarray) -> Schedule:
    # The validation loss of small data stalls early by chance, and more passes over it cost little.
    n_rows = max(len(n_slices), Schedule.min_updates * params["batch_size"])
    min_final_epochs = min(round(_LEAST_FINAL_SLICES / n_rows / (n_slices.mean() + 1)), 15)
    return Schedule(
        params["solver"],
        params["learning_rate"],
        params["max_iter"],
        params["n_iter_no_change"],
        params["tol"],
        params["averaging"],
        params["early_stopping"],
        final_share=0.8 if shape.is_one_hot else 0.5,
        # The exact model starts near an optimum, so its best validation loss comes early.
        min_final_epochs=30 if is_exact_model(params, shape) else min_final_epochs,
        max_final_share=math.inf if is_exact_model(params, shape) else 4,
        stream_updates=200,
    )
