"""Marking an estimator as public, and the docstring passages that estimators share."""

import re
from textwrap import indent
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)

_PASSAGES = {
    "input": """\
separator : str, default=None
    How a string splits into symbols. None: characters, after Unicode NFC. ``" "``: on runs of
    white space. Any other string: on that string.
strip : bool, default=True
    Whether white space, line breaks and a byte-order mark at the ends of a whole string are
    padding, and are dropped. A prefix keeps its trailing space.
alphabet : collection of symbols, default=None
    The symbols, if known in advance. None takes the sorted symbols of the training data, and
    appends any that later training meets.
handle_unknown : {"warn", "ignore", "error"}, default="warn"
    A symbol outside the alphabet is read as ``UNKNOWN``. ``"warn"`` warns where those are clearly
    more common than the training data foretell, and of any row that has nothing else. ``"ignore"``
    never warns, and ``"error"`` refuses any.""",
    "stopping": """\
early_stopping : bool, default=True
    Whether to hold rows out to decide when to cut the rate and stop. They are learnt in a few last
    passes. With fewer than 20 to hold out, or False, the rate falls to zero at ``max_iter``.
validation_fraction : float, default=0.1
    The share of the distinct rows to hold out, up to 20,000 rows.
n_iter_no_change : int or "auto", default="auto"
    Epochs without a gain of ``tol`` before the rate is cut, and then before training ends.
averaging : float, default=2.0
    The fitted weights are a running average over about this many epochs, or over more in the last
    passes. 0 turns that off.
warm_start : bool, default=False
    Whether ``fit`` continues from the fitted weights.""",
    "device": """\
device : {"cpu", "cuda", "auto"}, default="cpu"
    Where to compute. ``"auto"`` takes a GPU for large work, where one works.
n_jobs : int, default=None
    CPU threads; None means 1, and -1 all. Results do not depend on it.""",
    "random_state": """\
random_state : int, RandomState or Generator, default=None
    Seeds training and ``sample``.""",
    "verbose": """\
verbose : int, default=0
    Whether to show a progress bar.""",
    "symbols": """\
symbols_ : ndarray of objects
    The alphabet, then ``END`` and ``UNKNOWN``.
n_features_in_ : int
    The number of columns, where ``X`` was a table. Only 2-D arrays are held to it.""",
    "frames": """\
n_features_in_ : int
    The number of features in a frame; or of columns, where ``X`` was one 2-D array.
feature_names_in_ : ndarray of shape (n_features,)
    Their names, where they had any.""",
    "classes": """\
classes_ : ndarray of shape (n_classes,)
    The labels.
class_prior_ : ndarray of shape (n_classes,)
    Each class's share of the training rows, by weight.""",
    "recurrent": """\
components_ : ndarray of shape (n_hidden, n_visible)
    The weights between hidden and visible units.
recurrent_weights_ : ndarray of shape (n_hidden, n_hidden)
    The weights to each hidden unit from the activities of the step before.
intercept_hidden_ : ndarray of shape (n_hidden,)
    The hidden biases.
intercept_initial_ : ndarray of shape (n_hidden,)
    The hidden biases at the first step.
intercept_visible_ : ndarray of shape (n_visible,)
    The visible biases.""",
    "resolved": """\
resolved_params_ : dict
    What each ``"auto"`` became. A clone with these parameters fits the same model.""",
    "curves": """\
n_iter_ : int
    The number of epochs so far.
loss_curve_ : ndarray of shape (n_epochs,)
    The training loss in each epoch, with dropout.
validation_loss_curve_ : ndarray of shape (n_epochs,)
    The loss on the held-out rows; NaN for epochs that held none out.
monitor_curves_ : dict of ndarray of shape (n_epochs,)
    What the ``monitor`` given to ``fit`` returned after each epoch.""",
}


def public(cls: _Class) -> _Class:
    """Fill in the docstring's ``{passage}`` lines, and make pickles name the package alone."""
    cls.__module__ = "sklearn_seqbm"
    cls.__doc__ = re.sub(
        r"^( *)\{(\w+)\}$",
        lambda match: indent(_PASSAGES[match[2]], match[1]),
        cls.__doc__ or "",
        flags=re.MULTILINE,
    )
    return cls
