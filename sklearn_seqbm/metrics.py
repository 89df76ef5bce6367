"""The measures of Testolin et al. (2012), a table of surprisals, span F1, and scorers.

A measure can be followed during training, through the ``monitor`` argument of ``fit``.
"""

import re
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist
from sklearn.pipeline import Pipeline

from ._compute.threads import serial_blas
from ._input.alphabet import case_of, decode, object_array
from ._input.corpus import Corpus
from ._input.reading import read
from ._input.sentinels import END
from ._input.targets import read_weights
from ._parameters import SEPARATOR, check_values, generator, integer
from ._sequence_model.base import SequenceModel
from ._sequence_model.constraints import as_rows, naming
from ._sequence_model.successors import entropies, successors
from ._tagger.tags import tag_lists

__all__ = [
    "hidden_distance_correlation",
    "neg_perplexity_scorer",
    "neg_prediction_error_scorer",
    "pairwise_hidden_distances",
    "prediction_error",
    "sample_accuracy",
    "sample_completeness",
    "span_f1",
    "surprisal_table",
]

_CHUNK = 4096


def _last_step(model: Any, *inputs: Any) -> tuple[Any, ...]:
    """Give the sequence model inside a search or a pipeline, and the inputs as it sees them."""
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, Pipeline):
        if len(model) > 1:
            inputs = tuple(None if X is None else model[:-1].transform(X) for X in inputs)
        return _last_step(model[-1], *inputs)
    if not isinstance(model, SequenceModel):
        raise TypeError(f"This needs a model of symbol sequences; got {type(model).__name__}.")
    return model, *inputs


def prediction_error(
    model: Any, X: Any, *, reference: Any = None, sample_weight: Any = None
) -> float:
    """Give the mean distance between the model's next-symbol distribution and the empirical one.

    The distance is Euclidean. The mean is over the distinct prefixes of ``X``, from the empty one
    to the whole sequences.

    Parameters
    ----------
    model : sequence model
        Fitted; a pipeline or search that ends in one will do.
    X : collection of sequences
        Whose prefixes are averaged over.
    reference : collection of sequences, default=None
        Further sequences that count toward the empirical distributions, such as the training
        words when ``X`` is a test set.
    sample_weight : array-like of shape (n_sequences,), default=None
        How many times each sequence of ``X`` counts toward them.

    Returns
    -------
    float
        Between 0 and the square root of 2. Lower is better.

    Examples
    --------
    >>> from sklearn_seqbm import NGramSequenceModel
    >>> from sklearn_seqbm.metrics import prediction_error
    >>> words = ["ab", "ac", "b"]
    >>> round(prediction_error(NGramSequenceModel(3, smoothing=None).fit(words), words), 6)
    0.0
    """
    model, X, reference = _last_step(model, X, reference)
    corpus, end = model._encode(X), len(model._alphabet)
    if not len(corpus):
        raise ValueError("X has 0 samples, so there is nothing to average over.")
    weights = read_weights(sample_weight, len(corpus))
    corpus, weights = corpus.take(np.flatnonzero(weights)), weights[weights > 0]
    others = model._encode([] if reference is None else reference)
    both = Corpus.concatenate([corpus, others]).ended(end)
    weights = np.concatenate([weights, np.ones(len(others))])
    total, count = 0.0, 0
    for predicted, observed in successors(model._predictor(), both, weights, len(corpus)):
        total += np.linalg.norm(predicted - observed, axis=1).sum()
        count += len(observed)
    return float(total / count)


def surprisal_table(model: Any, X: Any) -> dict[str, np.ndarray]:
    """Give a table with a row for each symbol of each sequence, and one for each end.

    Parameters
    ----------
    model : sequence model
        Fitted; a pipeline or search that ends in one will do.
    X : collection of sequences
        Whole sequences.

    Returns
    -------
    dict of ndarray
        Columns for a ``DataFrame``.

        - ``row``: the sequence's index in ``X``.
        - ``sequence``: the sequence as the model read it, a string or a tuple of symbols.
        - ``position``: from 0. The end's is the length.
        - ``symbol``: the symbol, even if the model does not know it, or ``END``.
        - ``surprisal``: minus the symbol's log-probability, in nats.
        - ``entropy``: the model's uncertainty just before it saw the symbol, in nats.

    Examples
    --------
    >>> from sklearn_seqbm import NGramSequenceModel
    >>> from sklearn_seqbm.metrics import surprisal_table
    >>> model = NGramSequenceModel(smoothing=None).fit(["at", "an"])
    >>> table = surprisal_table(model, ["at"])
    >>> table["symbol"].tolist(), table["entropy"].round(2).tolist()
    (['a', 't', <END>], [0.0, 0.69, 0.0])
    """
    model, X = _last_step(model, X)
    reading = model._read(X)
    corpus = model._encode(reading)
    n_symbols = len(model._alphabet)
    joiner = (model.separator or "") if reading.is_text else None
    sequences = decode(reading.corpus, reading.symbols, joiner)
    if joiner is None:
        sequences = list(map(tuple, sequences))
    spelt = reading.corpus.ended(len(reading.symbols))
    with serial_blas:
        entropy = entropies(model._predictor(), corpus.ended(n_symbols), n_symbols + 2)
    return {
        "row": spelt.per_symbol(np.arange(len(spelt))),
        "sequence": spelt.per_symbol(object_array(sequences)),
        "position": spelt.positions(),
        "symbol": object_array([*reading.symbols, END])[spelt.codes],
        "surprisal": -model._log_proba_along(corpus),
        "entropy": entropy,
    }


def _matches(samples: Any, lexicon: Any, separator: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Number the sequences of both, so that equal sequences have equal numbers."""
    check_values({"separator": SEPARATOR}, locals())
    with naming("lexicon"):
        words = read(as_rows(lexicon), separator)
    with naming("samples"):
        drawn = read(as_rows(samples), separator, case=case_of(words.symbols))
    index: dict[Any, int] = {}
    prints = []
    for name, reading in (("samples", drawn), ("lexicon", words)):
        if not len(reading.corpus):
            raise ValueError(f"{name} is empty.")
        table = np.array([index.setdefault(s, len(index)) for s in reading.symbols], np.int32)
        prints.append(Corpus(table[reading.corpus.codes], reading.corpus.offsets).fingerprints())
    return prints[0], prints[1]


def sample_accuracy(samples: Any, lexicon: Any, *, separator: str | None = None) -> float:
    """Give the share of the samples that are in the lexicon.

    Parameters
    ----------
    samples : collection of sequences
        Generated sequences; repeats count.
    lexicon : collection of sequences
        The real words.
    separator : str, default=None
        How strings split into symbols, as for the models.

    Returns
    -------
    float
        Between 0 and 1.

    Examples
    --------
    >>> from sklearn_seqbm.metrics import sample_accuracy
    >>> sample_accuracy(["cat", "cat", "cag", "dog"], ["cat", "dog", "emu"])
    0.75
    """
    drawn, words = _matches(samples, lexicon, separator)
    return float(np.isin(drawn, words).mean())


def sample_completeness(samples: Any, lexicon: Any, *, separator: str | None = None) -> float:
    """Give the share of the lexicon's distinct words that are among the samples.

    Parameters
    ----------
    samples : collection of sequences
        Generated sequences.
    lexicon : collection of sequences
        The real words.
    separator : str, default=None
        How strings split into symbols, as for the models.

    Returns
    -------
    float
        Between 0 and 1.

    Examples
    --------
    >>> from sklearn_seqbm.metrics import sample_completeness
    >>> sample_completeness(["cat", "cat", "cag"], ["cat", "dog"])
    0.5
    """
    drawn, words = _matches(samples, lexicon, separator)
    return float(np.isin(np.unique(words), drawn).mean())


def pairwise_hidden_distances(
    model: Any, X: Any, *, max_pairs: int = 200_000, random_state: Any = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Give the hidden-state distance and the edit distance of pairs of sequences.

    Parameters
    ----------
    model : RTRBMSequenceModel or HMMSequenceModel
        Fitted. The state is the one after a sequence's last symbol.
    X : collection of sequences
        At least two.
    max_pairs : int, default=200000
        Where there are more pairs, this many are drawn at random.
    random_state : int, RandomState or Generator, default=0
        Seeds that draw.

    Returns
    -------
    hidden : ndarray of shape (n_pairs,)
        Euclidean distances.
    edit : ndarray of shape (n_pairs,)
        Levenshtein distances, in symbols.

    Examples
    --------
    >>> from sklearn_seqbm import RTRBMSequenceModel
    >>> from sklearn_seqbm.metrics import pairwise_hidden_distances
    >>> words = ["cat", "cot", "dogs"]
    >>> model = RTRBMSequenceModel(8, max_iter=2, random_state=0).fit(words)
    >>> pairwise_hidden_distances(model, words)[1].tolist()
    [1, 4, 3]
    """
    check_values({"max_pairs": integer(1)}, locals())
    model, X = _last_step(model, X)
    if not hasattr(model, "_pooled_states"):
        raise TypeError(f"{type(model).__name__} has no hidden state.")
    reading = model._read(X)
    corpus, n = model._encode(reading), len(reading.corpus)
    if n < 2:
        raise ValueError(f"X has {n} sequences; distances need at least 2.")
    if n * (n - 1) // 2 <= max_pairs:
        left, right = np.triu_indices(n, 1)
    else:
        rng = generator(random_state)
        left = rng.integers(n, size=max_pairs)
        right = (left + rng.integers(1, n, size=max_pairs)) % n
    states = model._pooled_states(corpus, "last")
    hidden = [
        np.linalg.norm(states[left[i : i + _CHUNK]] - states[right[i : i + _CHUNK]], axis=1)
        for i in range(0, len(left), _CHUNK)
    ]
    rows = [codes.tolist() for codes in reading.corpus.split(reading.corpus.codes)]
    sides = ([rows[i] for i in side] for side in (left, right))
    return np.concatenate(hidden), cpdist(*sides, scorer=Levenshtein.distance, dtype=np.int64)


def hidden_distance_correlation(
    model: Any, X: Any, *, max_pairs: int = 200_000, random_state: Any = 0
) -> float:
    """Give the correlation of distances between hidden states with edit distances.

    Parameters
    ----------
    model : RTRBMSequenceModel or HMMSequenceModel
        Fitted.
    X : collection of sequences
        At least three.
    max_pairs : int, default=200000
        Where there are more pairs, this many are drawn at random.
    random_state : int, RandomState or Generator, default=0
        Seeds that draw.

    Returns
    -------
    float
        Pearson's r; NaN where either distance is constant.

    Examples
    --------
    >>> from sklearn_seqbm import RTRBMSequenceModel
    >>> from sklearn_seqbm.datasets import load_monosyllables
    >>> from sklearn_seqbm.metrics import hidden_distance_correlation
    >>> words = load_monosyllables().data[::20]
    >>> model = RTRBMSequenceModel(32, random_state=0).fit(words)
    >>> hidden_distance_correlation(model, words) > 0.1
    True
    """
    distances = pairwise_hidden_distances(model, X, max_pairs=max_pairs, random_state=random_state)
    return float(np.corrcoef(*distances)[0, 1])


def neg_prediction_error_scorer(
    estimator: Any, X: Any, y: Any = None, sample_weight: Any = None
) -> float:
    """Give minus the prediction error, for the ``scoring`` of a search.

    Parameters
    ----------
    estimator : sequence model
        Fitted; a pipeline that ends in one will do.
    X : collection of sequences
        Held-out sequences.
    y : None
        Ignored.
    sample_weight : array-like of shape (n_sequences,), default=None
        How many times each sequence counts.

    Returns
    -------
    float
        Higher is better.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn_seqbm import NGramSequenceModel
    >>> from sklearn_seqbm.metrics import neg_prediction_error_scorer
    >>> model, words = NGramSequenceModel(), ["ab", "ba"] * 5
    >>> cross_val_score(model, words, scoring=neg_prediction_error_scorer).shape
    (5,)
    """
    return -prediction_error(estimator, X, sample_weight=sample_weight)


def neg_perplexity_scorer(
    estimator: Any, X: Any, y: Any = None, sample_weight: Any = None
) -> float:
    """Give minus the perplexity per symbol, for the ``scoring`` of a search.

    Parameters
    ----------
    estimator : sequence model
        Fitted; a pipeline that ends in one will do.
    X : collection of sequences
        Held-out sequences.
    y : None
        Ignored.
    sample_weight : array-like of shape (n_sequences,), default=None
        How many times each sequence counts.

    Returns
    -------
    float
        Higher is better.

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn_seqbm import NGramSequenceModel
    >>> from sklearn_seqbm.metrics import neg_perplexity_scorer
    >>> grid = {"order": [1, 3]}
    >>> search = GridSearchCV(NGramSequenceModel(), grid, scoring=neg_perplexity_scorer)
    >>> search.fit(["abc", "cba"] * 10).best_params_
    {'order': 3}
    """
    model, X = _last_step(estimator, X)
    return -model.perplexity(X, sample_weight)


def _spans(tags: list[Any], row: int, name: str) -> set[tuple[int, int, str]]:
    """Give the start, the stop and the type of each span in one sequence's tags."""
    spans: list[tuple[int, int, str]] = []
    open_type = None  # The type of the span that the next step may continue.
    for step, tag in enumerate(tags):
        if not (isinstance(tag, str) and re.fullmatch(r"O|[BIES](-.+)?", tag)):
            raise ValueError(
                f"{name} has the tag {tag!r:.40} in row {row}. Each tag must be 'O', or one of B, "
                "I, E and S with an optional type, such as 'B-PER'."
            )
        prefix, _, kind = tag.partition("-")
        if prefix in "IE" and kind == open_type:
            spans[-1] = (spans[-1][0], step + 1, kind)
        elif prefix != "O":
            spans.append((step, step + 1, kind))
        open_type = kind if prefix in "BI" else None
    return set(spans)


def span_f1(
    y_true: Any, y_pred: Any, *, separator: str | None = None, sample_weight: Any = None
) -> float:
    """Give the F1 score of whole spans in BIO tags, as the CoNLL evaluation script does.

    A predicted span is right if its start, its end and its type are all those of a true span.
    The score is ``2 * n_right / (n_true + n_predicted)``, or 0 if there are no spans.

    Parameters
    ----------
    y_true : collection of sequences of tags
        ``"B-X"`` begins a span of type X, ``"I-X"`` continues it, and ``"O"`` is outside any. An
        ``"I-X"`` with nothing to continue begins a span. ``"E-X"`` ends one, and ``"S-X"`` is a
        span of one step. The type may be left out.
    y_pred : collection of sequences of tags
        The predicted tags, such as ``SequenceTagger.predict`` gives.
    separator : str, default=None
        How a string of tags splits. None: into characters. ``" "``: on white space.
    sample_weight : array-like of shape (n_sequences,), default=None
        How many times each sequence counts.

    Returns
    -------
    float
        Between 0 and 1. For a search, pass ``scoring=make_scorer(span_f1)``.

    Examples
    --------
    >>> from sklearn_seqbm.metrics import span_f1
    >>> span_f1([["B-PER", "I-PER", "O", "B-LOC"]], [["B-PER", "O", "O", "B-LOC"]])
    0.5
    """
    check_values({"separator": SEPARATOR}, locals())
    true_rows = tag_lists(y_true, separator)
    predicted_rows = tag_lists(y_pred, separator)
    if len(true_rows) != len(predicted_rows):
        raise ValueError(f"y_true has {len(true_rows)} rows, but y_pred has {len(predicted_rows)}.")
    weights = read_weights(sample_weight, len(true_rows))

    n_right = n_spans = 0.0
    for row, (truth, guess) in enumerate(zip(true_rows, predicted_rows, strict=True)):
        if len(truth) != len(guess):
            raise ValueError(
                f"Row {row} has {len(truth)} tags in y_true, but {len(guess)} in y_pred."
            )
        true_spans = _spans(truth, row, "y_true")
        predicted_spans = _spans(guess, row, "y_pred")
        n_right += weights[row] * len(true_spans & predicted_spans)
        n_spans += weights[row] * (len(true_spans) + len(predicted_spans))
    return float(2 * n_right / n_spans) if n_spans else 0.0
