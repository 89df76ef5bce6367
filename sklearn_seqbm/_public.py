"""Marking an estimator as public, and the docstring passages that estimators share."""

import re
from inspect import isfunction
from textwrap import indent
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)

_CONSTRAINTS = """\
prefix : sequence, default=None
    Symbols that every sequence starts with. They count toward its length.
pattern : str or list, default=None
    What the whole sequence must match. A string is a glob: ``?`` is one symbol, ``*`` any run,
    and ``[abc]`` and ``[!abc]`` a choice. With a separator its items are split as the data is:
    ``"[P T K] ? *"``. In a list, an item is a symbol, a set of symbols, None (one symbol) or
    ``...`` (any run). A pattern that nothing can match is refused.
min_length : int, default=0
    The fewest symbols.
max_length : int, default=None
    The most symbols. None allows, beyond the fewest that the other options need, 1,000 or ten
    times the longest training sequence, whichever is more.
exclude : collection of sequences, default=None
    Sequences to leave out, such as the real words."""
_SAMPLING = """\
accept : callable, default=None
    Takes a finished sequence, and says whether to keep it.
n_steps : int, default=None
    In place of the lengths: run the model for this many symbols after the prefix, with the end
    ruled out at each step. For models of long recordings.
temperature : float, default=1.0
    Divides each step's log-probabilities. Below 1 gives more typical sequences.
unique : bool, default=False
    Whether to leave out repeats."""
_UNLABELLED = """\
y : None
    Ignored.
sample_weight : array-like of shape (n_sequences,), default=None
    How many times each sequence counts."""

_PASSAGES = {
    "constraints": _CONSTRAINTS,
    "sampling": f"{_CONSTRAINTS}\n{_SAMPLING}",
    "unlabelled": _UNLABELLED,
    "fit_symbols": f"""\
X : collection of sequences
    Strings, or lists of symbols.
{_UNLABELLED}""",
    "fit_frames": f"""\
X : list of arrays of shape (length, n_features), or one 3-D array
    Sequences of frames.
{_UNLABELLED}""",
    "judged": """\
X : collection of sequences
    Sequences to judge.
finished : bool, default=True
    False judges each as the start of a longer one.""",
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
    "chain": """\
startprob_ : ndarray of shape (n_states + 1,)
    The probability of each first state, and then of the empty sequence.
transmat_ : ndarray of shape (n_states, n_states + 1)
    The probability of each next state, and then of ending.
n_iter_ : int
    The iterations that the kept start took.""",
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
    """Fill in the class's and its methods' docstrings, and make pickles name the package alone."""
    cls.__module__ = "sklearn_seqbm"
    bases = [base for base in cls.__mro__ if base.__module__.startswith("sklearn_seqbm")]
    methods = [item for base in bases for item in vars(base).values() if isfunction(item)]
    for item in (cls, *methods):
        _fill_passages(item)
    return cls


def _fill_passages(item: Any) -> None:
    """Fill in the ``{passage}`` lines of one docstring."""
    if item.__doc__:
        item.__doc__ = re.sub(
            r"^( *)\{(\w+)\}$",
            lambda match: indent(_PASSAGES[match[2]], match[1]),
            item.__doc__,
            flags=re.MULTILINE,
        )
